"""What happens next: the first rule that has a move makes it."""

from collections.abc import Callable
from datetime import datetime

from ralph_bot.config import Config
from ralph_bot.loop import checks, finishing, halts, listening, planning, runs, stories, tracking
from ralph_bot.loop.facts import Facts, Sight
from ralph_bot.loop.state import State
from ralph_bot.loop.turn import Change, Look, Move, Rest, Turn

MAX_MOVES = 200
RULES: tuple[Callable[[Turn], Move | None], ...] = (
    # Take in the present.
    tracking.forget_what_was_said,
    tracking.end_when_merged,
    tracking.report_each_iteration,
    tracking.follow_the_label,
    tracking.follow_the_issue,
    listening.drop_deleted_notes,
    listening.hear_remarks,
    halts.stop_when_told,
    tracking.follow_the_branch,
    halts.lift_when_over,
    runs.watch_the_ticket,
    halts.stay_halted,
    # Choose a step.
    planning.read_the_issue,
    planning.plan,
    planning.await_approval,
    finishing.stay_ready,
    finishing.merge_conflicts,
    stories.answer_reviewers,
    finishing.review_claims_early,
    stories.split_a_story,
    stories.work_on_a_story,
    stories.answer_last_notes,
    stories.report_blocked,
    # Finish.
    finishing.review,
    finishing.report_unconfirmed,
    finishing.finish_without_pull_request,
    checks.get_to_green,
)


def decide(state: State, facts: Facts, config: Config, now: datetime) -> Move:
    turn = Turn(state.model_copy(deep=True), facts, config, now)
    return next(move for rule in RULES if (move := rule(turn)))


def settle(
    state: State, facts: Facts, config: Config, now: datetime, look: Callable[[Sight, State, Facts], Facts]
) -> tuple[State, Facts, list[str]]:
    """Decide until the loop rests. Gives that state, the facts that it took, and the names of the moves."""
    names: list[str] = []
    for _ in range(MAX_MOVES):
        match decide(state, facts, config, now):
            case Look(sight):
                facts = look(sight, state, facts)
            case Change(name, state):
                names.append(name)
            case Rest(name, state):
                return state, facts, [*names, name]
    raise AssertionError(f"The rules never came to rest: {names[-6:]}")
