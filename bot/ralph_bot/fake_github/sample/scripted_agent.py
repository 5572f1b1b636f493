"""The demo's agent. It is a script, not a model: it knows the sample's three stories and makes two planned mistakes."""

import json
import os
import sys
from pathlib import Path

SLUGIFY = '''"""Turns a title into a URL slug."""

import re
{imports}

def slugify(title: str) -> str:
{fold}    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))
'''
FOLD = '    title = unicodedata.normalize("{form}", title).encode("ascii", "ignore").decode()\n'
# One mistake: the new parameter is not documented, which only CI checks.
SHORTEN = '''"""Cuts a slug short."""


def shorten(slug: str, max_length: int = 80) -> str:
    return f"{slug}-"[: max_length + 1].rpartition("-")[0] or slug[:max_length]
'''
TEST = """import unittest

from {module} import {module}


class Story(unittest.TestCase):
    def test_{name}(self):
        self.assertEqual({call}, "{slug}")
"""
STORIES = {
    "US-001": ("punctuation", 'slugify("Hello, World!")', "hello-world", "Slugs keep only letters and digits."),
    "US-002": ("accents", 'slugify("Crème brûlée")', "creme-brulee", "Accented letters lose their accents."),
    "US-003": ("length", 'shorten("one-two-three", max_length=8)', "one-two", "`max_length` cuts between words."),
}


def code_for(story: str, prompt: str) -> str:
    if story == "US-001":
        return SLUGIFY.format(imports="", fold="")
    if story == "US-002":
        # The other mistake: NFC does not take accents apart. It is fixed only when the gate's output is in the prompt.
        form = "NFKD" if "AssertionError" in prompt else "NFC"
        return SLUGIFY.format(imports="import unicodedata\n", fold=FOLD.format(form=form))
    return SHORTEN


def build(story: str, prompt: str) -> dict[str, object]:
    name, call, slug, summary = STORIES[story]
    module = call.partition("(")[0]
    Path(f"{module}.py").write_text(code_for(story, prompt), encoding="utf-8")
    test = TEST.format(module=module, name=name, call=call, slug=slug)
    Path(f"tests/test_{name}.py").write_text(test, encoding="utf-8")
    verify, criteria = f"python3 -m unittest tests.test_{name}", [{"criterion": 1, "tests": [f"test_{name}"]}]
    return {"outcome": "done", "summary": summary, "verify": verify, "criteria": criteria}


def answer(step: str, story: str, prompt: str) -> dict[str, object]:
    if step == "story" and story in STORIES:
        return build(story, prompt)
    if step == "repair" and "does not mention max_length" in prompt:
        with open("README.md", "a", encoding="utf-8") as readme:
            readme.write("Pass `max_length` to `shorten` to set the limit.\n")
        return {"outcome": "done", "summary": "The README describes `max_length`."}
    if step == "review":
        summary = "Slugs lose punctuation and accents, and can be limited in length."
        return {"summary": summary, "unmet": [], "pull_request": {"title": "Clean up slugs and limit their length"}}
    return {"outcome": "failed", "summary": "The scripted agent knows only the sample. Use --agent or --agent-command."}


if __name__ == "__main__":
    print(json.dumps(answer(os.environ["RALPH_STEP"], os.environ["RALPH_STORY_ID"], sys.stdin.read())))
