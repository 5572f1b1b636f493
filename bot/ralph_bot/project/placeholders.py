"""Finds what stands in place of working code: a stub, a TODO comment, or a constant result for one particular input."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ralph_bot.project.syntax_trees import Match, Node, SourceFile, attributes_before, statements

_MAX_EMPTY_LINES = 50
_TODO = re.compile(r"^\W*(?:(?:TODO|FIXME)\b|(?i:todo|fixme)\s*[:(])")
_UNWRITTEN = re.compile(r"(?i)\b(?:implement|not (?:yet )?(?:implemented|handled|supported)|hard.?coded|placeholder)\b")
# A note about tidying up, speed or a later release, a question, or work that is tracked elsewhere.
_NOTE = re.compile(
    r"(?i)\b(?:remov|drop|delet|deprecat|renam|refactor|clean|simplif|mov|merg|dedup|optimi|perf|fast|slow|alloc|cach"
    r"|replac|switch|migrat|revisit|consider|investigat|maybe|perhaps|probabl|could|might|better|document|typ|upstream)"
    r"|\b(?:use|once|after|until|future|next|major|v?\d+\.[\dx]+|v\d+)\b|\?|#\d|https?:|\b(?:todo|fixme)\("
)
_ADMISSION = re.compile(r"(?i)\bin a real (?:implementation|app\w*)\b|^\W*(?:placeholder|stub) implementation\b")
# A body of `...` declares a method, as in a Protocol.
_DOES_NOTHING = re.compile(r"(?!\.\.\.)(?:\W|pass|return|None|null|undefined|nil|[tT]rue|[fF]alse|0|Ok)*")
_ABSTRACT_CLASS = re.compile(r"Base|Abstract|ABC|Protocol|Interface|Mixin")
# Names that build a value, such as `Some`, `String::from` and `vec!`.
_CONSTRUCTOR = re.compile(r"(?!Err$|\w*(?:Error|Exception)$)[A-Z][a-z]\w*|from|vec|nil|undefined")
# A property, an item, the length or the type of an argument is not the argument.
_PART = re.compile(r"\.\w++(?!\()|\w\[|\b(?:len|length|size|count|type|typeof|charAt|get\w*)\b")
_BOOLEAN = re.compile(r"(?i)\b(?:true|false)\b")


def todos(source: SourceFile) -> Iterator[Match]:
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


def is_abstract(stub: Match, sources: Sequence[SourceFile]) -> bool:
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
        or any(subclass.search(source.text) for source in sources)
    )


@dataclass(frozen=True)
class Shortcut(Match):
    # The literals in the input and in the result. A result without any is true or false.
    inputs: tuple[str, ...] = ()
    results: tuple[str, ...] = ()


def shortcuts(source: SourceFile) -> Iterator[Shortcut]:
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


def constants(source: SourceFile, node: Node) -> list[str] | None:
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
