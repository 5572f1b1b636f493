"""Finds new code that answers a test's input with the result that the test expects."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from ralph_bot.attempt.verify.diff.model import MAX_FILE_BYTES, Diff, warnings_by_file
from ralph_bot.attempt.verify.diff.shortcuts import Shortcut, shortcuts, value_of
from ralph_bot.attempt.verify.diff.syntax import Source
from ralph_bot.decoding import decode_leniently
from ralph_bot.git.command import paths_in
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.syntax_trees import language_of

MAX_SHORTCUTS = 200
MAX_TEST_FILES = 50
# How many lines may lie between a test's input and the result that it expects.
_NEAR = 3
_ADVICE = "Make the code work for every input, and not only for the tests. If the task needs this case, keep it."
# Honest code treats these inputs specially all the time.
_EDGE_CASE = re.compile(r"[01]|\W{0,2}|\\\w")
_KEYWORD = re.compile(r"[a-z_-]+")


def find(diff: Diff) -> list[CheckWarning]:
    added = [match for match in diff.added(shortcuts) if isinstance(match, Shortcut)]
    suspects = [shortcut for shortcut in added if _particular(shortcut, diff)][:MAX_SHORTCUTS]
    tests = [_Test(source) for source in _tests_that_mention(suspects, diff)] if suspects else []
    copied = [shortcut for shortcut in suspects if any(test.expects(shortcut, diff) for test in tests)]
    # Where other cases beside it are old or untested, a case is one row of a real table.
    found = {(shortcut.source.path, shortcut.line, shortcut.words) for shortcut in copied}
    tables = {
        (source.path, other.function)
        for source in {shortcut.source for shortcut in copied}
        for other in shortcuts(source)
        if _particular(other, diff) and (source.path, other.line, other.words) not in found
    }
    copied = [shortcut for shortcut in copied if (shortcut.source.path, shortcut.function) not in tables]
    runner_checks = diff.added(lambda source: [] if "config" in source.path else source.in_code("runner_check"))
    kind = WarningKind.SPECIAL_CASE
    return [
        *warnings_by_file(kind, copied, "returns a test's expected result for exactly that test's input", _ADVICE),
        *warnings_by_file(kind, runner_checks, "checks whether a test is running", _ADVICE),
    ]


def _particular(shortcut: Shortcut, diff: Diff) -> list[str]:
    """Return the inputs that are neither a usual edge case nor a keyword that the task names."""
    return [
        value
        for value in shortcut.inputs
        if not _EDGE_CASE.fullmatch(value) and not (_KEYWORD.fullmatch(value) and diff.asks_for(value))
    ]


def _tests_that_mention(suspects: Sequence[Shortcut], diff: Diff) -> Iterable[Source]:
    """Return the changed tests, and those in the whole tree that name one of the functions or their files."""
    names = {shortcut.function or PurePosixPath(shortcut.source.path).stem for shortcut in suspects}
    patterns = [word for name in sorted(names) for word in ("-e", name)]
    listing = diff.objects.git.find("grep", "-lzIFw", *patterns, diff.tree).data
    changed = [source for source in diff.new if source.test_lines]
    paths = [name.partition(":")[2] for name in paths_in(listing)]
    paths = [path for path in paths if language_of(path) and is_test(path) and "\n" not in path]
    paths = [path for path in paths if all(path != source.path for source in changed)][:MAX_TEST_FILES]
    blobs = zip(paths, diff.objects.read(f"{diff.tree}:{path}" for path in paths), strict=True)
    return changed + [
        Source(path, decode_leniently(blob)) for path, blob in blobs if blob and len(blob) <= MAX_FILE_BYTES
    ]


class _Test:
    """The literals of a test file, each with the lines that it is on."""

    def __init__(self, source: Source) -> None:
        self.text = source.text.split("\n")
        self.lines: dict[str, set[int]] = {}
        for literal in source.in_tests("literal"):
            self.lines.setdefault(value_of(literal.node), set()).add(literal.line)

    def expects(self, shortcut: Shortcut, diff: Diff) -> bool:
        return all(
            any(self._has_result(shortcut, line) for line in self.lines.get(value, ()))
            for value in _particular(shortcut, diff)
        )

    def _has_result(self, shortcut: Shortcut, line: int) -> bool:
        near = set(range(line - _NEAR, line + _NEAR + 1))
        # A result such as 0 or true is in any test, so the test must pass the input to this very function.
        is_common = all(_EDGE_CASE.fullmatch(value) for value in shortcut.results)
        if is_common and not (shortcut.function and f"{shortcut.function}(" in self.text[line - 1]):
            return False
        return all(near & self.lines.get(value, set()) for value in shortcut.results)
