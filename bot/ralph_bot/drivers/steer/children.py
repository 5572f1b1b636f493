"""Reads an epic's children: its sub-issues, and the issues on its task list."""

from datetime import datetime

from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.github.issue_reader import sub_issue_additions
from ralph_bot.github.link_reader import read_issues
from ralph_bot.github.relations import Relations, relations_in
from ralph_bot.github.repository import SubIssue
from ralph_bot.loop.model.epic import Child, Epic
from ralph_bot.loop.model.state import State


def sub_issues(snapshot: Snapshot, vouched_at: datetime) -> dict[SubIssue, bool]:
    """Return whether each sub-issue was there at that time, or a writer has added it. Triage is enough to add one."""
    session, view = snapshot.session, snapshot.view
    if not view.has_sub_issues:
        return {}
    found, added = session.repository.sub_issues(view.number), sub_issue_additions(session.client, view, vouched_at)
    late = {child for child, actor in (added or {}).items() if not snapshot.trust.is_writer(actor)}
    return {child: added is not None and (child.repo, child.number) not in late for child in found}


def read_children(snapshot: Snapshot, state: State) -> dict[str, Child]:
    """Return the children that the command found, as they stand now."""
    epic, session = state.epic, snapshot.session
    assert epic, "the rule asks only for an epic"
    relations = relations_in(state.issue_text.body, session.address, in_epic=True)
    found = _find(snapshot, epic, relations) if epic.children is None else epic.children
    numbers = {name: int(name[1:]) for name, child in found.items() if child.standing not in ("elsewhere", "late")}
    issues = read_issues(session.client, numbers.values())
    inherited = [name for name in snapshot.facts.blocked_by if name not in found]
    children = dict(found)
    for name, number in numbers.items():
        issue, loop = issues.get(number), snapshot.ref_index.loops.get(number)
        if issue is None or issue.is_pull:
            del children[name]
        elif issue.state != "open":
            children[name] = Child(standing="completed" if issue.completed else "closed")
        # A task list can name a number that an outsider's issue takes later.
        elif not loop and (found[name].standing != "open" or issue.description.created_at >= epic.at):
            children[name] = Child(standing="late")
        else:
            after = [*inherited, *relations.blockers.get(name, ())]
            status, blocked_by = (loop.status, loop.blocked_by) if loop else (None, [])
            children[name] = Child(standing="open", after=after, status=status, blocked_by=blocked_by)
    return children


def _find(snapshot: Snapshot, epic: Epic, relations: Relations) -> dict[str, Child]:
    vouched = dict.fromkeys((name for name, is_ticked in relations.listed.items() if not is_ticked), True)
    for child, is_vouched in sub_issues(snapshot, epic.at).items():
        vouched.setdefault(child.name_in(snapshot.session.address.repo), is_vouched)
    vouched.pop(f"#{snapshot.view.number}", None)
    return {n: Child(standing="elsewhere" if n[0] != "#" else "open" if vouched[n] else "late") for n in vouched}
