"""Only loop/ changes a State. This reads the other packages' source for statements that would."""

import ast

import pytest

from tests.rig import ROOT

SOURCE = ROOT / "bot/ralph_bot"
CHANGING_METHODS = {
    "stop",
    "lift_halt",
    "queue_notice",
    "record",
    "append",
    "extend",
    "pop",
    "update",
    "clear",
    "remove",
}


def changes_of_state(source):
    """Return each assignment to a part of a `state`, and each call of a method that changes one."""

    def is_in_a_state(node):
        while isinstance(node, ast.Attribute | ast.Subscript) and getattr(node, "attr", "") != "state":
            node = node.value
        return "state" in (getattr(node, "id", ""), getattr(node, "attr", ""))

    parts = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute | ast.Subscript)]
    changed = [
        node for node in parts if not isinstance(node.ctx, ast.Load) or getattr(node, "attr", "") in CHANGING_METHODS
    ]
    return [ast.unparse(node) for node in changed if is_in_a_state(node.value)]


@pytest.mark.parametrize("line", ["state.halt = None", "del record.state.tickets[a]", "self.state.stop(halt)"])
def test_the_search_finds_a_change(line):
    assert changes_of_state(line) and not changes_of_state("record.state = halted(record.state, state.halt)")


def test_no_other_package_changes_the_state():
    # Migrations work on a plain dictionary, before there is a State.
    paths = [
        path
        for path in SOURCE.rglob("*.py")
        if "loop" not in path.relative_to(SOURCE).parts and path.name != "formats.py"
    ]
    assert {path.name: found for path in paths if (found := changes_of_state(path.read_text()))} == {}
