"""The demo's agent. It is a script, not a model: it knows the sample's three stories and makes two planned mistakes."""

import json
import os
import sys
from pathlib import Path

MODULE = '''"""Turns a title into a URL slug."""

import re
{imports}

def slugify(title: str{parameters}) -> str:
{fold}    slug = "-".join(re.findall(r"[a-z0-9]+", title.lower()))
{limit}    return slug
'''
TEST = """import unittest

from slugify import slugify


class Story(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual({call}, "{slug}")
"""
FOLD = '    title = unicodedata.normalize("{form}", title).encode("ascii", "ignore").decode()\n'
LIMIT = """    if max_length is not None and len(slug) > max_length:
        slug = slug[: max_length + 1].rpartition("-")[0] or slug[:max_length]
"""
STORIES = {
    "US-001": ("punctuation", 'slugify("Hello, World!")', "hello-world", "Slugs keep only letters and digits."),
    "US-002": ("accents", 'slugify("Crème brûlée")', "creme-brulee", "Accented letters lose their accents."),
    "US-003": ("length", 'slugify("one two three", max_length=8)', "one-two", "`max_length` cuts between words."),
}


def build(story: str, prompt: str) -> dict[str, object]:
    name, call, slug, summary = STORIES[story]
    # The first mistake: NFC does not take accents apart. It is fixed only when the gate's output is in the prompt.
    form = "NFC" if story == "US-002" and "AssertionError" not in prompt else "NFKD"
    module = MODULE.format(
        imports="import unicodedata\n" if story >= "US-002" else "",
        fold=FOLD.format(form=form) if story >= "US-002" else "",
        # The second mistake: the new parameter is not documented, which only CI checks.
        parameters=", max_length: int | None = None" if story == "US-003" else "",
        limit=LIMIT if story == "US-003" else "",
    )
    Path("slugify.py").write_text(module, encoding="utf-8")
    Path(f"tests/test_{name}.py").write_text(TEST.format(name=name, call=call, slug=slug), encoding="utf-8")
    return {"outcome": "done", "summary": summary, "verify": f"python3 -m unittest tests.test_{name}"}


def answer(step: str, story: str, prompt: str) -> dict[str, object]:
    if step == "story" and story in STORIES:
        return build(story, prompt)
    if step == "repair" and "does not mention max_length" in prompt:
        with open("README.md", "a", encoding="utf-8") as readme:
            readme.write("Pass `max_length` to cut it short between two words.\n")
        return {"outcome": "done", "summary": "The README describes `max_length`."}
    if step == "review":
        return {"summary": "Slugs lose punctuation and accents, and can be limited in length.", "unmet": []}
    return {"outcome": "failed", "summary": "The scripted agent knows only the sample. Use --agent or --agent-command."}


if __name__ == "__main__":
    print(json.dumps(answer(os.environ["RALPH_STEP"], os.environ["RALPH_STORY_ID"], sys.stdin.read())))
