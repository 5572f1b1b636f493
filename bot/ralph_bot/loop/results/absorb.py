"""Applies a result to the state."""

from collections.abc import Callable

from ralph_bot.config.preview import MAX_PAGES, as_page
from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.report import Outcome, Report
from ralph_bot.loop.model.result import Fault, Offer, Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.steps import (
    BuildStep,
    FeedbackStep,
    FirstStep,
    GainStep,
    GoalStep,
    MeasureStep,
    MergeStep,
    PlanStep,
    RepairStep,
    ReviewStep,
    SplitStep,
    Step,
    StepName,
)
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results import failures, goal_results, interruptions, progress, replies, step_results, story_results
from ralph_bot.loop.results.plan_edits import adopt
from ralph_bot.loop.results.pull_text import apply_pull_answer
from ralph_bot.loop.results.saved_work import clear_work

# What each kind of step does to the state when it succeeds, besides recording its commit.
_ON_SUCCESS: dict[type[Step], Callable[[State, Ticket, Received], None]] = {
    PlanStep: step_results.apply_plan,
    FirstStep: step_results.apply_plan,
    SplitStep: step_results.apply_split,
    BuildStep: story_results.advance_story,
    GoalStep: story_results.advance_story,
    GainStep: goal_results.apply_gain,
    MeasureStep: goal_results.apply_reading,
    RepairStep: step_results.count_repair,
    FeedbackStep: replies.close_feedback,
    ReviewStep: step_results.apply_review,
}


def absorb(state: State, received: Received) -> State:
    """Return the state after an open ticket's result. A result for any other ticket changes nothing."""
    if received.result.ticket not in state.tickets:
        return state
    state = state.model_copy(deep=True)
    ticket = state.tickets.pop(received.result.ticket)
    name = ticket.step.name
    if ticket.was_built(received.result):
        ticket = _adopt_as_the_story(state, ticket, received.result.report)
    received = step_results.checked(state, ticket, received)
    result, failure = received.result, received.result.failure
    _enter_in_ledger(state, ticket, name, received)
    state.linked.record_downloads(result.not_downloaded, result.agent_ran)
    if received.offer:
        _record_offer(state, ticket, received.offer)
    if received.cancelled and not ticket.is_cancelled and not (state.halt and state.halt.until is None):
        state.stop(Halt(reason=Reason.CANCELLED, url=received.run_url))
    if failure and failure.fault in interruptions.FAULTS:
        if failure.fault is Fault.UNVERIFIED:
            _mark_notes_read(state, ticket)
        halt = interruptions.apply(state, ticket, received, failure)
    else:
        state.streaks.lost = state.streaks.provider = 0
        if result.reached_the_model:
            _mark_notes_read(state, ticket)
        progress.remember(state, ticket, received)
        replies.post_replies(state, ticket, received)
        halt = failures.apply(state, ticket, received, failure) if failure else _apply_outcome(state, ticket, received)
    if received.saved in state.saved_commits:
        state.ledger[-1].saved = received.saved
    # A pause or a stop that a person asked for during the run takes priority.
    if halt and state.halt is None:
        state.stop(halt)
    return state


def _adopt_as_the_story(state: State, ticket: Ticket, report: Report) -> Ticket:
    """Make the first call's work the loop's one story. Passed or not, it counts as an attempt at that story."""
    adopt(state, report.as_plan(state.follow_up.partition("\n")[0] or state.issue_text.title), by_agent=True)
    if report.outcome is Outcome.DONE:
        state.pull_text.title = state.pull_text.title or report.title or None
    state.work.pop(ticket.key, None)
    state.streaks.failures.pop(ticket.step.name, None)
    return ticket.as_built()


def _apply_outcome(state: State, ticket: Ticket, received: Received) -> Halt | None:
    report = received.result.report
    if report.pull_request and report.outcome is not Outcome.QUESTION:
        apply_pull_answer(state, ticket, report.pull_request)
    if report.outcome not in (Outcome.QUESTION, Outcome.ANSWER):
        _succeeded(state, ticket, received)
    elif report.outcome is Outcome.QUESTION:
        return story_results.apply_question(state, ticket, received)
    else:
        return story_results.apply_answer(state, ticket, received)
    return None


def _enter_in_ledger(state: State, ticket: Ticket, name: StepName, received: Received) -> None:
    result, failure = received.result, received.result.failure
    final_review = isinstance(ticket.step, ReviewStep) and not state.stories_that_are("open")
    is_free = (
        final_review or (result.reading and result.reading.is_gain) or (failure and failure.fault in interruptions.FREE)
    )
    # Only the newest failures are ever shown whole.
    for iteration in state.ledger[-6:-5]:
        if iteration.failure:
            iteration.failure = iteration.failure.replace(detail="")
    state.ledger.append(
        Iteration(
            ticket=ticket.id,
            step=name,
            story=ticket.story,
            at=received.at,
            agent_ran=result.agent_ran,
            counted=result.agent_ran and not is_free,
            outcome=Outcome.FAILED if failure else result.report.outcome,
            summary=(result.report.summary or (result.report.notes if failure else ""))[:500],
            failure=failure,
            usage=interruptions.charged(state, ticket, received),
            timing=result.timing,
            gates=[gate.replace(output="") for gate in (result.head_check or result).gates],
            commit=received.commit,
            tree=result.tree if received.commit else None,
            run_url=received.run_url,
            has_no_report=result.report.is_missing,
            left_out=result.left_out,
            blocked_hosts=result.blocked_hosts,
            warnings=result.warnings if received.commit and (not ticket.story or state.is_batch(ticket.story)) else [],
        )
    )


def _mark_notes_read(state: State, ticket: Ticket) -> None:
    """Mark the ticket's new notes as read, unless the step cannot act on notes or a note was edited since."""
    if not ticket.step.acts_on_notes:
        return
    delivered = {note.fingerprint for note in ticket.notes if not note.read}
    for note in state.inbox.notes:
        note.read = note.read or note.fingerprint in delivered
    if ticket.story in state.stories:
        state.stories[ticket.story].replies = []


def _succeeded(state: State, ticket: Ticket, received: Received) -> None:
    streaks, review, result = state.streaks, state.review, received.result
    clear_work(state, ticket)
    streaks.failures.pop(ticket.step.name, None)
    # The review has not seen this work, so it has dismissed nothing about it, even if the words are the same.
    raised = [*(warning.message for warning in result.warnings), result.proof.doubt if result.proof else ""]
    review.dismissed = [each for each in review.dismissed if each.story != ticket.story or each.text not in raised]
    if received.commit:
        state.target.head = received.commit
        state.preview.is_wanted |= received.changes_pages
        pages = dict.fromkeys([*state.preview.pages, *filter(None, map(as_page, result.report.pages))])
        state.preview.pages = list(pages)[-MAX_PAGES:]
        if not isinstance(ticket.step, MergeStep):
            state.target.removal_head = None
        state.target.deleted_paths = [path for path in state.target.deleted_paths if path not in received.files]
        step_results.record_passes(state, received.commit, result.gates, [result.proof])
        state.weakenings += [weakening.replace(story=ticket.story) for weakening in result.weakenings]
        # Going back to a tree that the branch has had before is no progress.
        flipped = result.report.outcome is Outcome.MORE and any(run.tree == result.tree for run in state.ledger[:-1])
        streaks.no_change = streaks.no_change + 1 if flipped else 0
        streaks.same_error = streaks.claims = streaks.broken_gate = streaks.blocked = 0
        streaks.error = ""
        streaks.merges = streaks.merges + 1 if isinstance(ticket.step, MergeStep) else 0
    if apply := _ON_SUCCESS.get(type(ticket.step)):
        apply(state, ticket, received)


def _record_offer(state: State, ticket: Ticket, offer: Offer) -> None:
    """It is posted even if the attempt fails, because the gates may fail for lack of it."""
    if ticket.story:
        state.record(ticket.story).has_offer = True
    paths = "\n".join(offer.paths)
    is_new = state.notify(Topic.OFFER, offer.key, patch=offer.patch, diff=offer.diff, paths=paths, work=ticket.key)
    if is_new or offer.patch in state.offers:
        state.offers[offer.patch] = list(offer.paths)
