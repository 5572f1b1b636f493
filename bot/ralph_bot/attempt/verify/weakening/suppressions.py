"""Comments and attributes that hide code from a type checker, a linter or a coverage tool."""

import re
from collections import Counter
from collections.abc import Iterator

from ralph_bot.attempt.verify.changes import Edit
from ralph_bot.attempt.verify.weakening.findings import Found
from ralph_bot.attempt.verify.weakening.permissions import to_suppress
from ralph_bot.project.syntax_trees import SourceFile, is_unsupported, language_of, read_rules

_DOUBTS = {"any": "That may only hide a type error."}


def may_have(path: str) -> bool:
    return bool(language_of(path)) or is_unsupported(path) or path.endswith(".pyi")


def added(edits: list[Edit]) -> Iterator[Found]:
    """Report a group only if the files together have more of it than before, so that moved code is not refused."""
    for group, pattern in read_rules("goal_rules.yml")["suppressions"].items():
        search = re.compile(pattern, re.VERBOSE | re.MULTILINE)
        before = Counter(line for path, old, _ in edits for line, _ in _in(path, old, search))
        after = [(path, *found) for path, _, new in edits for found in _in(path, new, search)]
        for path, line, marker in after if len(after) > before.total() else ():
            before[line] -= 1
            if before[line] < 0:
                yield Found(path, f"added `{marker}`", _DOUBTS.get(group, ""), request=to_suppress(marker))


def _in(path: str, text: str, search: re.Pattern[str]) -> Iterator[tuple[str, str]]:
    """Yield the text that leads up to each marker, and the marker. One inside a string does not count."""
    if language_of(path) and search.search(text):
        source = SourceFile(path, text)
        text = source.root.commit_edits([node.replace('""') for node in source.find("literal")])
    for found in search.finditer(text):
        yield text[max(0, found.start() - 100) : found.end()].rpartition("\n")[2].strip(), found[0].strip()
