"""The ordered list of rules. The first rule that returns a move decides what happens next."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

from ralph_bot.config import Config
from ralph_bot.loop.model.facts import Facts, LazyFact
from ralph_bot.loop.model.state import State
from ralph_bot.loop.rules import (
    adoption,
    base_updates,
    checks,
    comments,
    completion,
    epics,
    follow_up,
    goals,
    halts,
    plan,
    questions,
    repository,
    requested_review,
    runs,
    stories,
    sync,
)
from ralph_bot.loop.rules.follow_up import keep_lessons
from ralph_bot.loop.rules.moves import Fetch, Idle, Move, RepoChange, RuleContext
from ralph_bot.loop.rules.stories import Rule, alone

MAX_MOVES = 200
RULES: tuple[Rule, ...] = (
    # Bring the state up to date with the facts.
    follow_up.wait_for_facts,
    keep_lessons,
    sync.drop_posted_notices,
    sync.end_when_merged,
    sync.report_each_iteration,
    sync.follow_the_label,
    sync.follow_the_issue,
    comments.drop_deleted_notes,
    comments.read_comments,
    halts.halt_on_condition,
    sync.follow_the_branch,
    questions.take_replies,
    halts.lift_expired_halt,
    epics.follow_the_epic,
    epics.follow_the_children,
    epics.follow_the_blockers,
    follow_up.end_answered_follow_up,
    adoption.announce_own_pull,
    repository.share_refused_key,
    repository.follow_the_repository,
    plan.read_linked_material,
    runs.cancel_when_stopped,
    runs.follow_the_runs,
    questions.post_questions,
    completion.withdraw_ready,
    stories.wait_for_room,
    halts.stay_halted,
    alone(epics.wait_for_children),
    # Choose a step. Other stories may be running.
    alone(adoption.wait_for_branch),
    alone(requested_review.start_review),
    alone(base_updates.update_from_base),
    alone(plan.read_the_issue),
    alone(goals.only_measure),
    stories.integrate_a_story,
    alone(goals.measure_before_the_first_call),
    alone(plan.plan),
    alone(plan.await_approval),
    alone(completion.stay_ready),
    alone(base_updates.merge_conflicts),
    alone(stories.answer_reviewers),
    alone(completion.review_claims_early),
    alone(goals.measure),
    goals.work_towards_the_goal,
    stories.split_a_story,
    stories.work_on_a_story,
    runs.wait_for_runs,
    # No story is running, and none can start.
    stories.answer_last_notes,
    questions.wait_for_replies,
    stories.report_blocked,
    # Finish.
    completion.review,
    completion.report_unconfirmed,
    completion.report_known_faults,
    completion.finish_without_pull_request,
    checks.wait_for_checks,
)
# For a pull request that Ralph only reviews. None of them follows its branch, its checks or its discussion.
REVIEW_RULES: tuple[Rule, ...] = (
    sync.drop_posted_notices,
    requested_review.adopt_when_labelled,
    requested_review.read_commands,
    repository.share_refused_key,
    repository.follow_the_repository,
    requested_review.stop_when_reviewed,
    halts.halt_on_condition,
    halts.lift_expired_halt,
    plan.read_linked_material,
    runs.cancel_when_stopped,
    runs.follow_the_runs,
    runs.wait_for_runs,
    requested_review.announce_pause,
    halts.stay_halted,
    requested_review.start_review,
)


def decide(state: State, facts: Facts, config: Config, now: datetime) -> Move:
    ctx = RuleContext(state.model_copy(deep=True), facts, config, now)
    return next(move for rule in (REVIEW_RULES if state.is_review_only else RULES) if (move := rule(ctx)))


@dataclass
class Settled:
    """The state in which the loop is idle, the facts that were used, and what the moves to it add up to."""

    state: State
    facts: Facts
    moves: list[str]
    repo: RepoChange


def settle(
    state: State, facts: Facts, config: Config, now: datetime, load_fact: Callable[[LazyFact, State, Facts], Facts]
) -> Settled:
    """Call `decide` until the loop is idle."""
    moves, repo = [], RepoChange()
    for _ in range(MAX_MOVES):
        if isinstance(move := decide(state, facts, config, now), Fetch):
            facts = load_fact(move.at, state, facts)
            continue
        state, facts, repo = (
            move.state,
            replace(facts, repo_pause=move.repo.pause or facts.repo_pause),
            repo.then(move.repo),
        )
        moves.append(move.name)
        if isinstance(move, Idle):
            return Settled(state, facts, moves, repo)
    raise AssertionError(f"The rules never reached an idle state: {moves[-6:]}")
