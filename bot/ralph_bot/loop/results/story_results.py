"""Applies the result of a `story` step that succeeded."""

from ralph_bot.loop.model.result import MAX_WARNINGS, Outcome, Received, Result
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import WarningsStep
from ralph_bot.loop.model.stories import StoryRecord
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results import replies

MAX_DECISIONS = 10


def advance_story(state: State, ticket: Ticket, received: Received) -> None:
    result, fixes_warnings = received.result, isinstance(ticket.step, WarningsStep)
    story = state.story(ticket.story)
    if state.plan is None or story is None:
        return
    record = state.record(story.id)
    if received.commit:
        record.earlier_commits, record.was_edited = [] if state.plan.open_ended else record.commits, False
        record.commit, record.run_url, record.gates = received.commit, received.run_url, state.ledger[-1].gates
    if received.commit or fixes_warnings:
        # A story that was reopened, and an open-ended loop, are checked one change at a time.
        is_whole = not (state.plan.open_ended or (record.proof and not fixes_warnings))
        _record_evidence(record, result, is_whole)
    if fixes_warnings:
        record.proof, record.was_warned = result.proof, True
        return
    # The author's notes are kept. The note that reopened the story is removed when it is done again.
    was_reopened = story.notes.partition("\n")[0] in record.tried and result.report.outcome is Outcome.DONE
    story.notes = result.report.notes or ("" if was_reopened else story.notes)
    record.summary = result.report.summary
    if result.report.outcome is Outcome.MORE:
        return
    if received.commit or state.plan.open_ended:
        story.passes, record.standing, record.proof = True, "open", result.proof
        # An open-ended loop has one story, whose commits were each checked alone.
        record.was_warned = record.was_warned or state.plan.open_ended
    elif record.standing == "open" and received.offer and not record.commit:
        # All of the story is in protected files, so only a person can finish it.
        record.standing = "skipped"
    elif record.standing == "open":
        record.standing = "claimed"
        # A later story may have moved its test, and the claim names where that is now.
        record.proof = result.proof if result.proof and result.proof.command else record.proof
        state.streaks.claims += 1
        state.streaks.no_change += 1
        state.review.due = True


def keep_warnings(state: State, ticket: Ticket, received: Received) -> None:
    """End a fix of warnings that gave no commit. The story is on the branch already, so it stays as it is."""
    assert ticket.story
    state.record(ticket.story).was_warned = True
    state.work.pop(ticket.key, None)
    if answer := received.result.report.answer:
        replies.post_answer(state, ticket, answer)


def _record_evidence(record: StoryRecord, result: Result, is_whole: bool) -> None:
    """Keep the earlier warnings about changes that this attempt's checks did not look at again."""
    earlier = [
        warning.replace(advice="")
        for warning in record.warnings
        if (warning.kind.has_reason or not is_whole) and warning not in result.warnings
    ]
    record.warnings, record.not_checked = [*earlier, *result.warnings][-2 * MAX_WARNINGS :], result.not_checked
    record.criteria = result.report.criteria or record.criteria
    record.decisions = list(dict.fromkeys([*record.decisions, *result.report.decisions]))[:MAX_DECISIONS]
