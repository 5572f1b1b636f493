"""Rules for halts that outside facts cause and end."""

from ralph_bot.loop.model.facts import Sight
from ralph_bot.loop.model.status import ABOUT_CHECKS, STANDING, Halt, Reason, Status
from ralph_bot.loop.rules.checks import fingerprint
from ralph_bot.loop.rules.moves import Look, Move, Turn


def _obstacle(turn: Turn) -> Halt | None:
    state, facts = turn.state, turn.facts
    if not facts.issue_open:
        return Halt(reason=Reason.ISSUE_CLOSED)
    if facts.labelling is None or facts.labelling.event != state.label_event:
        # A label that a triage user put back is no label.
        return Halt(reason=Reason.UNLABELLED)
    if state.head and facts.branch_head is None:
        return Halt(reason=Reason.BRANCH_DELETED, subject=state.head)
    is_closed = facts.pull and facts.pull.state == "closed" and facts.pull.number > state.pull_floor
    if is_closed or (facts.pull_reopened_by_outsider and turn.halted_for(Reason.PULL_CLOSED)):
        return Halt(reason=Reason.PULL_CLOSED)
    if facts.config_error:
        return Halt(reason=Reason.BAD_CONFIG, detail=facts.config_error)
    if facts.base_head is None:
        return Halt(reason=Reason.NO_BASE, subject=facts.base_branch)
    if state.head is None and facts.branch_head:
        return Halt(reason=Reason.FOREIGN_BRANCH)
    return None


def stop_when_told(turn: Turn) -> Move | None:
    obstacle = _obstacle(turn)
    if obstacle is None:
        return turn.go_on("the obstacle is gone") if turn.halted_for(*STANDING) else None
    # A person's own pause or stop outlasts an obstacle that comes and goes.
    if obstacle == turn.state.halt or turn.halted_for(Reason.STOPPED):
        return None
    if turn.halted_for(Reason.PAUSED) and obstacle.reason.status is not Status.STOPPED:
        return None
    turn.state.stop(obstacle)
    return turn.change(f"halt: {obstacle.reason}")


def lift_when_over(turn: Turn) -> Move | None:
    state, halt = turn.state, turn.state.halt
    if halt is None:
        return None
    if halt.until and halt.until <= turn.now:
        return turn.go_on("the pause is over")
    if halt.reason in (Reason.BAD_PLAN, Reason.NOTHING_TO_DO) and halt.cause not in ("", state.brief.source):
        return turn.go_on("the issue was edited")
    if halt.reason is Reason.QUESTION:
        if any(note.is_news for note in state.notes):
            return turn.go_on("the question has a reply")
        if turn.config.questions == "assume":
            state.assumptions.append(f"Nobody was asked, so the agent decided: {halt.subject}")
            # An agent that only ever asks is stuck.
            state.streaks.no_change += 1
            return turn.go_on("assume an answer")
    if halt.reason in ABOUT_CHECKS:
        if turn.facts.checks is None:
            return Look(Sight.CHECKS)
        if fingerprint(state, turn.facts.checks) != halt.cause:
            return turn.go_on("the checks have changed")
    return None


def stay_halted(turn: Turn) -> Move | None:
    return turn.rest("stay halted") if turn.state.halt else None
