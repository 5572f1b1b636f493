"""Finds the faults that one added line shows: a stub, a TODO, debug output, or an assertion that cannot fail."""

import re
from collections.abc import Iterator

from ralph_bot.attempt.verify.diff.model import Diff, warnings_by_file
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.source_files import Match, Source, statements
from ralph_bot.project.syntax_trees import attributes_before

_MAX_EMPTY_LINES = 50
_ADVICE = "Write the missing behaviour and test it. If it is not part of this task, say so in your report."
_ASKED_FOR = re.compile(r"(?i)\b(?:stubs?|stubbed|placeholders?|skeleton|scaffold\w*|NotImplementedError)\b")
_TODO = re.compile(r"^\W*(?:(?:TODO|FIXME)\b|(?i:todo|fixme)\s*[:(])")
_UNWRITTEN = re.compile(r"(?i)\b(?:implement|not (?:yet )?(?:implemented|handled|supported)|hard.?coded|placeholder)\b")
# A note about tidying up, speed or a later release, a question, or work that is tracked elsewhere.
_NOTE = re.compile(
    r"(?i)\b(?:remov|drop|delet|deprecat|renam|refactor|clean|simplif|mov|merg|dedup|optimi|perf|fast|slow|alloc|cach"
    r"|replac|switch|migrat|revisit|consider|investigat|maybe|perhaps|probabl|could|might|better|document|typ|upstream)"
    r"|\b(?:use|when|once|after|until|future|next|major|v?\d+\.[\dx]+|v\d+)\b|\?|#\d|https?:|\b(?:todo|fixme)\("
)
_ADMISSION = re.compile(r"(?i)\bin a real (?:implementation|app\w*)\b|^\W*(?:placeholder|stub) implementation\b")
# A body of `...` declares a method, as in a Protocol.
_DOES_NOTHING = re.compile(r"(?!\.\.\.)(?:\W|pass|return|None|null|undefined|nil|[tT]rue|[fF]alse|0|Ok)*")
_ABSTRACT_CLASS = re.compile(r"Base|Abstract|ABC|Protocol|Interface|Mixin")


def find(diff: Diff) -> Iterator[CheckWarning]:
    if not _ASKED_FOR.search(diff.request):
        yield from _stubs(diff)
    swallowed = diff.added(lambda source: source.in_tests("swallowed"))
    advice = "Let the assertion fail the test. If it then fails, fix the code."
    yield from warnings_by_file(WarningKind.SWALLOWED_ASSERTION, swallowed, "has an assertion that cannot fail", advice)
    if not diff.asks_for("debug"):
        debugging = diff.added(lambda source: source.in_code("debug"))
        yield from warnings_by_file(WarningKind.SCRATCH_FILE, debugging, "has a new debugging statement", "Remove it.")


def _stubs(diff: Diff) -> Iterator[CheckWarning]:
    stubs = [match for match in diff.added(lambda source: source.in_code("stub")) if not _is_abstract(match, diff)]
    stubbed = {(match.source.path, match.function) for match in stubs}
    todos = [match for match in diff.added(_todos) if (match.source.path, match.function) not in stubbed]
    yield from warnings_by_file(WarningKind.STUB, stubs, "has a new stub in place of working code", _ADVICE)
    yield from warnings_by_file(WarningKind.STUB, todos, "has a new comment that leaves behaviour for later", _ADVICE)


def _todos(source: Source) -> Iterator[Match]:
    for comment in source.in_code("comment"):
        text = comment.node.text()[:500]
        is_todo = any(_TODO.match(line) for line in text.split("\n"))
        if _ADMISSION.search(text) or (is_todo and _is_missing_behaviour(comment)):
            yield comment


def _is_missing_behaviour(todo: Match) -> bool:
    # A line comment may go on in the next line.
    following = todo.node.next()
    text = todo.node.text() + (following.text() if following and following.kind() == todo.node.kind() else "")
    return bool(_UNWRITTEN.search(text) or not _NOTE.search(text)) or _is_in_empty_function(todo)


def _is_in_empty_function(comment: Match) -> bool:
    body = comment.functions[0].field("body") if comment.functions else None
    if not body or body.range().end.line - body.range().start.line > _MAX_EMPTY_LINES:
        return False
    return all(_DOES_NOTHING.fullmatch(node.text()[:80]) for node in statements(body))


def _is_abstract(stub: Match, diff: Diff) -> bool:
    """Return whether the stub is a method that subclasses are meant to write."""
    if not stub.functions or stub.source.language not in ("python", "typescript", "tsx"):
        return False
    method = stub.functions[0]
    if any(re.search("abstract|overload|singledispatch", decorator.text()) for decorator in attributes_before(method)):
        return True
    owner = next((node for node in method.ancestors() if re.match("(abstract_)?class(_de|$)", node.kind())), None)
    if not owner or not (name := owner.field("name")):
        return False
    subclass = re.compile(rf"\bclass \w+.*[ (.]{re.escape(name.text())}\b")
    return bool(
        _ABSTRACT_CLASS.search(owner.text().partition("\n")[0])
        or re.search(r"(?i)subclass|overrid", method.text())
        or any(subclass.search(source.text) for source in diff.new)
    )
