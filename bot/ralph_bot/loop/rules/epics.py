"""The rules for an epic, for the loops that it has started, and for issues that block each other."""

from collections.abc import Mapping, Sequence

from ralph_bot.loop.model.epic import Epic
from ralph_bot.loop.model.facts import LazyFact
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.state import CHOICE_LABELS, PLAN_FIRST_LABEL
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.model import digest


def follow_the_children(ctx: RuleContext) -> Move | None:
    """Record how far the children are, and whether they must pause or stop."""
    state, epic = ctx.state, ctx.state.epic
    if epic is None:
        return None
    if ctx.facts.children is None:
        return Fetch(LazyFact.CHILDREN)
    is_stopped = state.status is Status.STOPPED and not ctx.halted_for(Reason.NO_OPEN_CHILD)
    halt = Reason.STOPPED if is_stopped else Reason.PAUSED if ctx.halted_for(Reason.PAUSED) else None
    labels = sorted(name for name in ctx.facts.labels if name.startswith((PLAN_FIRST_LABEL, *CHOICE_LABELS)))
    state.epic = Epic(
        by=epic.by, at=epic.at, children=ctx.facts.children, base=state.target.chosen_base, labels=labels, halt=halt
    )
    if ctx.halted_for(Reason.NO_OPEN_CHILD) and state.epic.open_children:
        return ctx.lift_halt("a child is open again")
    return ctx.update("follow the children") if state.epic != epic else None


def wait_for_children(ctx: RuleContext) -> Move | None:
    """An epic builds nothing itself, and takes no slot."""
    state = ctx.state
    if state.epic is None:
        return None
    state.blocked_by = [f"#{number}" for number in state.epic.open_children]
    if state.blocked_by:
        return ctx.idle("wait for the children", Status.QUEUED)
    state.epic = state.epic if state.epic.children else None
    return ctx.halt(Reason.NO_OPEN_CHILD)


def follow_the_epic(ctx: RuleContext) -> Move | None:
    """Pause, stop or continue when the epic does. A writer can still give this loop a command of its own."""
    state, link = ctx.state, ctx.facts.child_of
    if link is None or state.child_of is None or state.child_of == link:
        return None
    earlier, state.child_of, halt = state.child_of, link, state.halt
    if link.halt == earlier.halt:
        return ctx.update("follow the epic")
    is_from_epic = ctx.halted_for(Reason.PAUSED, Reason.STOPPED) and halt is not None and halt.issue == link.epic
    is_by_a_person = state.status is Status.STOPPED or ctx.halted_for(Reason.PAUSED, Reason.CANCELLED)
    if link.halt and (is_from_epic or not is_by_a_person):
        return ctx.stop(Halt(reason=link.halt, subject=f"the epic #{link.epic}", issue=link.epic))
    return ctx.lift_halt("the epic continues") if is_from_epic else ctx.update("follow the epic")


def follow_the_blockers(ctx: RuleContext) -> Move | None:
    state, facts = ctx.state, ctx.facts
    if state.named_blockers != facts.named_blockers:
        state.named_blockers = facts.named_blockers
        return ctx.update("read the blockers")
    if not facts.blocked_by or state.halt or state.epic:
        return None
    if facts.other_loops is None:
        return Fetch(LazyFact.OTHER_LOOPS)
    names = ", ".join(_cycle(f"#{state.issue}", {**facts.other_loops.blocked_by, f"#{state.issue}": facts.blocked_by}))
    is_new = names and state.notify(Topic.ANSWER, f"cycle-{digest(names)}", answer="cycle", issues=names)
    return ctx.update("report a cycle") if is_new else None


def _cycle(start: str, blocked_by: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the shortest chain of issues by which `start` waits for itself, if there is one."""
    paths, seen = [[start]], {start}
    for path in paths:
        if start in (blockers := blocked_by.get(path[-1], ())):
            return path
        paths += [[*path, name] for name in blockers if name not in seen]
        seen.update(blockers)
    return []
