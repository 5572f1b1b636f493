"""Finds new code that answers a test's input with the result that the test expects."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from ralph_bot.attempt.verify.diff.model import MAX_FILE_BYTES, Diff, warnings_by_file
from ralph_bot.decoding import decode_leniently
from ralph_bot.git.command import paths_in
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.source_files import Match, Source, statements
from ralph_bot.project.syntax_trees import Node, language_of

MAX_SHORTCUTS = 200
MAX_TEST_FILES = 50
# How many lines may lie between a test's input and the result that it expects.
_NEAR = 3
_ADVICE = "Make the code work for every input, and not only for the tests. If the task needs this case, keep it."
# Honest code treats these inputs specially all the time.
_EDGE_CASE = re.compile(r"[01]|\W{0,2}|\\\w")
_KEYWORD = re.compile(r"[a-z_-]+")
# Names that build a value, such as `Some`, `String::from` and `vec!`.
_CONSTRUCTOR = re.compile(r"(?!Err$|\w*(?:Error|Exception)$)[A-Z][a-z]\w*|from|vec|nil|undefined")
# A property, an item, the length or the type of an argument is not the argument.
_PART = re.compile(r"\.\w++(?!\()|\w\[|\b(?:len|length|size|count|type|typeof|charAt|get\w*)\b")
_BOOLEAN = re.compile(r"(?i)\b(?:true|false)\b")


@dataclass(frozen=True)
class Shortcut(Match):
    # The literals in the input and in the result. A result without any is true or false.
    inputs: tuple[str, ...] = ()
    results: tuple[str, ...] = ()


def shortcuts(source: Source) -> Iterator[Shortcut]:
    for branch in source.in_code("branch"):
        node = branch.node
        # Python's conditional expression has no named fields.
        result, condition = node.field("consequence"), node.field("condition")
        if node.kind() == "conditional_expression":
            result, condition = node.named_children()[:2]
        if result and condition:
            yield from _shortcut(branch, _compared(branch, condition), statements(result))
    for case in source.in_code("case"):
        parts = [node for node in case.node.named_children() if not node.kind().endswith("comment")]
        subjects = (node.field(name) for node in case.node.ancestors() for name in ("subject", "value", "condition"))
        if len(parts) == 2 and (subject := next(filter(None, subjects), None)) and _is_argument(case, subject):
            yield from _shortcut(case, constants(source, parts[0]) or [], statements(parts[1]))
    for table in source.in_code("table"):
        for pair in table.node.named_children() if _is_looked_up(table) else ():
            if len(parts := pair.named_children()) == 2:
                yield from _shortcut(Match(source, pair), constants(source, parts[0]) or [], parts[1:])


def _shortcut(place: Match, inputs: Sequence[str], body: Sequence[Node]) -> Iterator[Shortcut]:
    if not inputs or len(body) != 1:
        return
    result = body[0]
    assignment = next((node for node in (result, *result.named_children()) if "assignment" in node.kind()), None)
    results = constants(place.source, (assignment and assignment.field("right")) or result)
    if results or (results is not None and not assignment and _BOOLEAN.search(result.text())):
        yield Shortcut(place.source, place.node, tuple(inputs), tuple(results))


def _compared(branch: Match, condition: Node) -> list[str]:
    """Return the literals that the condition compares the function's arguments with."""
    found: list[str] = []
    for comparison in branch.source.find("comparison", condition):
        left, right = comparison.named_children()[0], comparison.named_children()[-1]
        # `"a" in text` looks for a part of the argument.
        is_membership = any(node.text() == "in" for node in comparison.children())
        for subject, value in [(left, right)] if is_membership else [(left, right), (right, left)]:
            if (values := constants(branch.source, value)) and _is_argument(branch, subject):
                found += values
    return found


def _is_argument(place: Match, subject: Node) -> bool:
    lists = [function.field("parameters") or function.field("parameter") for function in place.functions]
    parameters = {name.text() for node in lists if node for name in node.find_all(kind="identifier")}
    names = {name.text() for name in subject.find_all(kind="identifier")}
    return bool(names & parameters - {"self"}) and not _PART.search(subject.text())


def _is_looked_up(table: Match) -> bool:
    """Return whether a function looks its argument up in the table, there or through a variable."""
    holder = next(node for node in table.node.ancestors() if not re.search("literal|list|parenthes", node.kind()))
    if holder.kind() in ("subscript", "subscript_expression", "index_expression", "attribute"):
        return True
    name = holder.field("left") or holder.field("name")
    return bool(name and re.search(rf"\b{re.escape(name.text())}(?:\[|\.get\()[a-z(]", table.source.text))


def constants(source: Source, node: Node) -> list[str] | None:
    """Return the values of the literals in an expression, or None if it also depends on a variable."""
    if all(_CONSTRUCTOR.fullmatch(name.text()) for name in node.find_all(kind="identifier")):
        return [value_of(literal) for literal in source.find("literal", node)]
    return None


def value_of(literal: Node) -> str:
    """Return a string without its quotes, or a number without its sign, separators and suffix."""
    text = literal.text()
    if text[-1:] in ("'", '"', "`"):
        return text.lstrip("rbufRBUF").strip(text[-1])
    return re.sub(r"_|(?:[iuf]\d+|usize|[Ln]|\.0)$", "", text)


def find(diff: Diff) -> Iterator[CheckWarning]:
    suspects = [shortcut for shortcut in diff.added(shortcuts) if _particular(shortcut, diff)][:MAX_SHORTCUTS]
    tests = [_Test(source) for source in _tests_that_mention(suspects, diff)] if suspects else []
    copied = [each for each in suspects if any(test.expects(each, _particular(each, diff)) for test in tests)]
    # Where other cases beside it are old or untested, a case is one row of a real table.
    others = {other for source in {each.source for each in copied} for other in shortcuts(source)} - set(copied)
    tables = {(other.source, other.function) for other in others if _particular(other, diff)}
    copied = [shortcut for shortcut in copied if (shortcut.source, shortcut.function) not in tables]
    kind = WarningKind.SPECIAL_CASE
    yield from warnings_by_file(kind, copied, "returns a test's expected result for exactly that test's input", _ADVICE)
    runner_checks = diff.added(lambda source: [] if "config" in source.path else source.in_code("runner_check"))
    yield from warnings_by_file(kind, runner_checks, "checks whether a test is running", _ADVICE)


def _particular(shortcut: Shortcut, diff: Diff) -> list[str]:
    """Return the inputs that are neither a usual edge case nor a keyword that the task names."""
    inputs = (value for value in shortcut.inputs if not _EDGE_CASE.fullmatch(value))
    return [value for value in inputs if not (_KEYWORD.fullmatch(value) and diff.asks_for(value))]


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
    unchanged = [Source(path, decode_leniently(blob)) for path, blob in blobs if blob and len(blob) <= MAX_FILE_BYTES]
    return changed + unchanged


class _Test:
    """The literals of a test file, each with the lines that it is on."""

    def __init__(self, source: Source) -> None:
        self.text = source.text.split("\n")
        self.lines: defaultdict[str, set[int]] = defaultdict(set)
        for literal in source.in_tests("literal"):
            self.lines[value_of(literal.node)].add(literal.line)

    def expects(self, shortcut: Shortcut, inputs: list[str]) -> bool:
        return all(any(self._has_result(shortcut, line) for line in self.lines[value]) for value in inputs)

    def _has_result(self, shortcut: Shortcut, line: int) -> bool:
        near = set(range(line - _NEAR, line + _NEAR + 1))
        # A result such as 0 or true is in any test, so the test must pass the input to this very function.
        is_common = all(_EDGE_CASE.fullmatch(value) for value in shortcut.results)
        if is_common and not (shortcut.function and f"{shortcut.function}(" in self.text[line - 1]):
            return False
        return all(near & self.lines[value] for value in shortcut.results)
