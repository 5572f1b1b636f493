"""Applies the outcomes `question` and `answer`. With the second, an agent says that nothing needs to change."""

from ralph_bot.loop.model.result import Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.steps import BuildStep, FeedbackStep, PlanStep
from ralph_bot.loop.model.stories import Question
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results import replies, story_results
from ralph_bot.loop.results.saved_work import clear_work, save_work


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


def apply(state: State, ticket: Ticket, received: Received) -> Halt | None:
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
        story_results.advance_story(state, ticket, received)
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
