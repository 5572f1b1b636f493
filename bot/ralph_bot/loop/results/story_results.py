"""Applies the outcome of a step that did not fail: a story that advances, a question, or an answer with no change."""

from ralph_bot.loop.model.report import Outcome
from ralph_bot.loop.model.result import MAX_WARNINGS, Received, Result
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.steps import BuildStep, FeedbackStep, PlanStep
from ralph_bot.loop.model.stories import Question, StoryRecord
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results import replies
from ralph_bot.loop.results.saved_work import clear_work, save_work

MAX_DECISIONS = 10


def advance_story(state: State, ticket: Ticket, received: Received) -> None:
    result, story = received.result, state.story(ticket.story)
    if state.plan is None or story is None:
        return
    record = state.record(story.id)
    if received.commit:
        record.earlier_commits, record.was_edited = [] if state.plan.open_ended else record.commits, False
        record.commit, record.run_url, record.gates = received.commit, received.run_url, state.ledger[-1].gates
        # A story that was reopened, and an open-ended loop, are checked one change at a time.
        _record_evidence(record, result, is_whole=not (state.plan.open_ended or record.proof))
        # A fix that changes only tests or documentation is not worth another review.
        state.review.due = state.review.due or (story.id in state.review.built and received.changes_code)
    # The author's notes are kept. The note that reopened the story is removed when it is done again.
    was_reopened = story.notes.partition("\n")[0] in record.tried and result.report.outcome is Outcome.DONE
    story.notes = result.report.notes or ("" if was_reopened else story.notes)
    record.summary = result.report.summary
    if result.report.outcome is Outcome.MORE:
        return
    if received.commit or state.plan.open_ended:
        story.passes, record.standing, record.proof = True, "open", result.proof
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


def _record_evidence(record: StoryRecord, result: Result, is_whole: bool) -> None:
    """Keep the earlier warnings about changes that this attempt's checks did not look at again."""
    earlier = [
        warning
        for warning in record.warnings
        if (warning.kind.has_reason or not is_whole) and warning not in result.warnings
    ]
    record.warnings, record.not_checked = [*earlier, *result.warnings][-2 * MAX_WARNINGS :], result.not_checked
    record.criteria = result.report.criteria or record.criteria
    record.decisions = list(dict.fromkeys([*record.decisions, *result.report.decisions]))[:MAX_DECISIONS]


def apply_question(state: State, ticket: Ticket, received: Received) -> Halt | None:
    """A story's question holds up only that story. Any other step's question halts the loop."""
    question, saved = received.result.report.question, save_work(state, ticket, received)
    saved.notes = f"You asked: {question}\n{saved.notes}".strip()
    if ticket.story is None:
        return Halt(reason=Reason.QUESTION, subject=question)
    # A reply to an earlier question does not answer this one, unless it names this story.
    for_others = [n.fingerprint for n in state.inbox.notes if n.is_reply and ticket.story not in n.missed_stories]
    state.record(ticket.story).question = Question(text=question, seen_notes=[*saved.seen_notes, *for_others])
    return None


def apply_answer(state: State, ticket: Ticket, received: Received) -> Halt | None:
    """Return the halt that the answer calls for. A loop that has built something, or is doing so, goes on if it can."""
    answer = received.result.report.answer
    awaits_approval = state.planning.notice and not state.planning.approved
    is_building = state.head or state.tickets or any(saved.finished for saved in state.work.values())
    if isinstance(ticket.step, FeedbackStep):
        clear_work(state, ticket)
        replies.close_feedback(state, ticket, received)
        return None
    if isinstance(ticket.step, PlanStep) and state.plan and (state.head or awaits_approval):
        # The plan stays as it is, and still awaits approval if it did.
        state.planning.wanted = state.planning.needs_criteria = False
    elif is_building and isinstance(ticket.step, BuildStep):
        clear_work(state, ticket)
        advance_story(state, ticket, received)
    else:
        saved = save_work(state, ticket, received)
        saved.notes = f"You answered: {answer}\n{saved.notes}".strip()
        reason = Reason.STEP_DECLINED if state.head else Reason.ANSWERED
        halt = Halt(reason=reason, subject=answer, cause=state.issue_text.source)
        # A pause or a stop that came during the run stays in force, and the answer is posted all the same.
        if state.halt is None:
            return halt
    replies.post_answer(state, ticket, answer)
    return None
