"""The definition of ready. The status comes from it, and all that people see of a pull request comes from the two."""

from ralph_bot.config import Config
from ralph_bot.loop.model.goal import Reading
from ralph_bot.loop.model.report import ReviewFinding
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import CHECK_HALTS, CONDITION_HALTS, Halt, Reason, Status
from ralph_bot.loop.model.stories import StoryRecord
from ralph_bot.plan.story import Story


def why_not_ready(state: State, config: Config) -> Halt | None:
    """Return the most important thing that keeps the head commit from being ready, as the halt that reports it."""
    if state.head is None:
        return None
    tests = state.head_tests
    if tests and tests.failure:
        return Halt(reason=Reason.HEAD_FAILS, subject=tests.failure.message, detail=tests.failure.detail)
    if bugs := standing_bugs(state):
        shown = "\n\n".join(f"$ {bug.reproduce}\n{bug.output}" for bug in bugs)
        return Halt(reason=Reason.BUG_STANDS, subject="; ".join(bug.title for bug in bugs), detail=shown)
    if (goal := state.goal) and not (goal.commit == state.head and goal.allows_ready):
        return goal_halt(state, Reason.GOAL_UNMET)
    if needs_review(state, config):
        return Halt(reason=Reason.NOT_REVIEWED)
    is_done = goal and goal.lines.done_when
    if not (tests and (tests.passed or tests.is_documentation or (is_done and tests.ran_every_gate))):
        return Halt(reason=Reason.NOT_VERIFIED, subject=state.head[:12])
    return None


def goal_halt(state: State, reason: Reason) -> Halt:
    reading = (state.goal and state.goal.latest) or Reading()
    detail = reading.output if reading.error or reading.is_done is False else ""
    subject = reading.error or str((state.goal and state.goal.without_gain) or "")
    return Halt(reason=reason, subject=subject, detail=detail, cause=state.issue_text.source)


def needs_review(state: State, config: Config) -> bool:
    return config.review and state.review.due and not state.review.is_skipped


def standing_bugs(state: State) -> list[ReviewFinding]:
    """Return the reproduced bugs whose command Ralph has not seen pass on the head."""
    fixed = state.review.fixed if state.review.rechecked == state.head else []
    return [bug for bug in state.review.bugs if bug.reproduced and bug.reproduce not in fixed]


def is_untested(state: State) -> bool:
    """Return whether nothing has passed on the head, and Ralph has yet to try all of its gates there."""
    tests = state.head_tests
    return state.head is not None and not (tests and (tests.passed or tests.ran_every_gate))


def must_be_a_draft(state: State, config: Config) -> bool:
    """Return whether the loop waits for a person with a head that is not ready. Work in progress may still fix it."""
    if not (state.status is Status.NEEDS_HELP and state.halt):
        return False
    # A person has put the pull request in the queue, and a draft would leave it.
    if state.halt.reason in (*CONDITION_HALTS, Reason.MERGE_QUEUE):
        return False
    return state.halt.reason in (Reason.MAX_REPAIRS, Reason.RED_AFTER_REMOVAL) or bool(why_not_ready(state, config))


def is_ready_to_merge(state: State, config: Config) -> bool:
    """Return whether the head is ready. A pause, or a request that has yet to change it, does not alter that."""
    if state.status in (Status.READY, Status.MERGED):
        return True
    if state.ready_after is None or (state.halt and state.halt.reason in CHECK_HALTS):
        return False
    return not (state.stories_that_are("open", "claimed", "blocked") or why_not_ready(state, config))


def built_children(state: State) -> list[str]:
    """Return the child issues that the branch has built in full. A story that was split has ids such as `GH-12.1`."""
    is_replanned = not state.planning.is_authored
    # What the review or a planner has left undone may belong to any child.
    if any(not found.reproduced for found in state.review.remaining) or (is_replanned and missing_parts(state)):
        return []
    if any(story.id in state.review.built for story in state.stories_that_are("skipped")):
        return []
    stories, built = state.plan.user_stories if state.plan else [], []
    for name, issue in state.child_issues.items():
        parts = [(story, state.stories.get(story.id)) for story in stories if f"{story.id}.".startswith(f"{name}.")]
        if parts and all(record and _is_built(state, story, record) for story, record in parts):
            built.append(issue)
    return built


def _is_built(state: State, story: Story, record: StoryRecord) -> bool:
    """A story that was ticked or closed beforehand passes too, but has no record of any work."""
    if record.has_offer:
        return not (state.offered_paths or record.removed_in)
    return story.passes and bool(record.commit or record.confirmed_by_review)


def missing_parts(state: State) -> list[str]:
    """Name what the issue asks for and the branch lacks. The pull request closes the issue only if there is none."""
    bug_fixes, parts = state.review.bug_fixes, []
    for story in state.stories_that_are("skipped"):
        record = state.stories[story.id]
        if story.id not in bug_fixes and (record.removed_in or state.offered_paths or not record.has_offer):
            why = "reverted" if record.removed_in else "offered as a diff" if record.has_offer else "skipped"
            parts.append(f"{story.id} {story.title} ({why})")
    parts += ["the rest of the goal"] if state.goal and state.goal.has_stopped and not state.goal.is_met else []
    parts += [f"the change to {path} (offered as a diff)" for path in state.offered_paths]
    return parts + [f"{found.title} (found by the review)" for found in state.review.remaining if not found.reproduced]
