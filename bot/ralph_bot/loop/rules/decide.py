"""What happens next: the first rule that has a move makes it."""

from collections.abc import Callable
from datetime import datetime

from ralph_bot.config import Config
from ralph_bot.loop.model.facts import Facts, Sight
from ralph_bot.loop.model.state import State
from ralph_bot.loop.rules import checks, comments, completion, halts, plan, runs, stories, sync
from ralph_bot.loop.rules.moves import Change, Look, Move, Rest, Turn

MAX_MOVES = 200
RULES: tuple[Callable[[Turn], Move | None], ...] = (
    # Take in the present.
    sync.forget_what_was_said,
    sync.end_when_merged,
    sync.report_each_iteration,
    sync.follow_the_label,
    sync.follow_the_issue,
    comments.drop_deleted_notes,
    comments.hear_remarks,
    halts.stop_when_told,
    sync.follow_the_branch,
    halts.lift_when_over,
    runs.watch_the_ticket,
    halts.stay_halted,
    # Choose a step.
    plan.read_the_issue,
    plan.plan,
    plan.await_approval,
    completion.stay_ready,
    completion.merge_conflicts,
    stories.answer_reviewers,
    completion.review_claims_early,
    stories.split_a_story,
    stories.work_on_a_story,
    stories.answer_last_notes,
    stories.report_blocked,
    # Finish.
    completion.review,
    completion.report_unconfirmed,
    completion.finish_without_pull_request,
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
