"""Rules between the last story and `ready`, apart from the checks."""

from ralph_bot.loop import limits
from ralph_bot.loop.model.facts import Sight
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.ticket import Step
from ralph_bot.loop.rules.moves import Look, Move, Turn
from ralph_bot.loop.rules.tickets import start

CLAIMS_BEFORE_REVIEW = 3


def stay_ready(turn: Turn) -> Move | None:
    """A finished loop wakes for people's requests and for its own head, never because the base moved."""
    state, facts = turn.state, turn.facts
    asked = any(note.needs_answer or note.is_news for note in state.notes)
    if state.status is not Status.READY or asked or state.stories_that_are("open", "claimed", "blocked"):
        return None
    if facts.delivery == "branch":
        return turn.rest("stay ready")
    if state.watch and state.watch.head == state.head:
        if facts.checks is None:
            return Look(Sight.CHECKS)
        if all(check.verdict in ("passed", "skipped") for check in facts.checks.reported):
            return turn.rest("stay ready")
    state.status, state.watch = Status.AWAITING_CHECKS, None
    return turn.change("look at the checks again")


def merge_conflicts(turn: Turn) -> Move | None:
    state, pull = turn.state, turn.facts.pull
    if not (pull and pull.state == "open" and pull.head == state.head and pull.conflicts):
        return None
    if turn.facts.merge_base is None:
        return Look(Sight.MERGE_BASE)
    # GitHub's verdict can lag behind a merge that has already been made.
    return None if turn.facts.merge_base == turn.facts.base_head else start(turn, Step.MERGE)


def review_claims_early(turn: Turn) -> Move | None:
    if turn.config.review and turn.state.streaks.claims >= CLAIMS_BEFORE_REVIEW:
        return start(turn, Step.REVIEW)
    return None


def review(turn: Turn) -> Move | None:
    """One run holds the diff against the issue, and first makes sure that earlier proofs still hold."""
    state, config = turn.state, turn.config
    if not (state.head or state.stories_that_are("claimed")):
        return None
    recheck = _verify_commands(state) if config.proof != "off" and state.review.rechecked != state.head else {}
    wanted = config.review and state.review.due and not limits.out_of_money(state, config)
    return start(turn, Step.REVIEW, needs_agent=wanted, recheck=recheck) if wanted or recheck else None


def _verify_commands(state: State) -> dict[str, str]:
    """Those that Ralph itself saw pass. Claims count, since this review may be the one that passes them."""
    proofs = {story.id: state.stories.get(story.id) for story in state.stories_that_are("passed", "claimed")}
    return {name: seen.proof.command for name, seen in proofs.items() if seen and seen.proof and seen.proof.command}


def report_unconfirmed(turn: Turn) -> Move | None:
    claimed = turn.state.stories_that_are("claimed")
    return turn.halt(Reason.UNCONFIRMED, ", ".join(story.id for story in claimed)) if claimed else None


def finish_without_pull_request(turn: Turn) -> Move | None:
    if turn.facts.delivery == "branch":
        return turn.rest("ready", Status.READY)
    return None if turn.state.head else turn.halt(Reason.NOTHING_TO_DO, cause=turn.state.brief.source)
