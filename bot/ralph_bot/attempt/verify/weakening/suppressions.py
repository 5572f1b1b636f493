"""Comments and attributes that hide code from a type checker, a linter or a coverage tool."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import partial

from ralph_bot.attempt.verify.changes import Edit
from ralph_bot.attempt.verify.weakening.findings import Found
from ralph_bot.attempt.verify.weakening.permissions import to_suppress, words_of
from ralph_bot.project.syntax_trees import SourceFile, is_unsupported, language_of, read_rules


def may_have(path: str) -> bool:
    return bool(language_of(path)) or is_unsupported(path) or path.endswith(".pyi")


def added(edits: list[Edit], goal: str, may_run_a_checker: bool) -> Iterator[Found]:
    """Report the markers that are new to their code. One is certain only if the files have more of its group."""
    rules = read_rules("goal_rules.yml")
    # If the goal's commands count markers themselves, it is no gain to put others in their place.
    counted = goal if not may_run_a_checker and re.search(rules["marker_words"], goal) else ""
    for group, pattern in rules["suppressions"].items():
        find = partial(_in, re.compile(pattern, re.VERBOSE | re.MULTILINE), counted)
        before = Counter(place for path, old, _ in edits for place, _ in find(path, old))
        after = [(path, *found) for path, _, new in edits for found in find(path, new)]
        doubt = "" if len(after) > before.total() else "The change removes as many, but they hid other things."
        if group == "any":
            after, doubt = [] if doubt else after, "That may only hide a type error."
        elif not (may_run_a_checker or counted or group.startswith("coverage")):
            after, doubt = [] if doubt else after, "The goal does not seem to depend on it."
        for path, (code, named), marker in after:
            # A marker that named no rule hid them all.
            before[place := (code, named if before[code, named] > 0 else "")] -= 1
            if before[place] < 0:
                yield Found(path, f"added `{marker}`", doubt, request=to_suppress(marker))


def _in(search: re.Pattern[str], counted: str, path: str, text: str) -> Iterator[tuple[tuple[str, str], str]]:
    """Yield the first words of the code that a marker is for, its rules, and the marker. Strings do not count."""
    if language_of(path) and search.search(text):
        source = SourceFile(path, text)
        text = source.root.commit_edits([node.replace('""') for node in source.find("literal")])
    for found in search.finditer(text):
        lead = text[max(0, found.start() - 300) : found.start()].rpartition("\n")[2]
        rules, _, below = text[found.end() : found.end() + 300].partition("\n")
        code = re.findall(r"\w+", lead) or re.findall(r"\w+", below)
        if not re.search(words_of(found[0]), counted):
            yield (" ".join(code[:2]), " ".join(re.findall(r"\w+", rules))), found[0].strip()
