"""Applies a result to the state."""

from typing import assert_never

from ralph_bot.loop.model.base_update import UpdateStage
from ralph_bot.loop.model.result import Failure, Fault, Outcome, Received
from ralph_bot.loop.model.state import Iteration, State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.ticket import Step, Ticket
from ralph_bot.loop.results import answers, interruptions, progress, replies, step_results, story_results
from ralph_bot.loop.results.offers import record_offer
from ralph_bot.loop.results.saved_work import clear_work, save_finished_work, save_work
from ralph_bot.loop.signature import signature

# Ralph's own rules reject such a change, whatever the gates would say.
_REFUSALS = (Fault.PROTECTED, Fault.SECRET, Fault.UNSUPPORTED, Fault.TOO_LARGE, Fault.WEAKENED)


def absorb(state: State, received: Received) -> State:
    """Return the state after an open ticket's result. A result for any other ticket changes nothing."""
    if received.result.ticket not in state.tickets:
        return state
    state = state.model_copy(deep=True)
    ticket = state.tickets.pop(received.result.ticket)
    received = step_results.checked(state, ticket, received)
    result, failure = received.result, received.result.failure
    _enter_in_ledger(state, ticket, received)
    state.linked.record_downloads(result.not_downloaded, result.agent_ran)
    if received.offer:
        record_offer(state, ticket, received.offer)
    if received.cancelled and not ticket.is_cancelled and not (state.halt and state.halt.until is None):
        state.stop(Halt(reason=Reason.CANCELLED, url=received.run_url))
    if failure and failure.fault in interruptions.FAULTS:
        if failure.fault is Fault.UNVERIFIED:
            _mark_notes_read(state, ticket)
        if halt := interruptions.apply(state, ticket, received, failure):
            _halt(state, halt)
        return state

    state.streaks.lost = state.streaks.provider = 0
    if result.agent_ran:
        _mark_notes_read(state, ticket)
    progress.remember(state, ticket, received)
    replies.post_replies(state, ticket, received)
    if failure and failure.fault is Fault.SUPERSEDED:
        save_finished_work(state, ticket, received)
    elif ticket.warnings and ticket.story and (failure or result.report.outcome in (Outcome.QUESTION, Outcome.ANSWER)):
        # The story's commit is on the branch already, so it stays as it is, with its warnings.
        state.record(ticket.story).was_warned = True
        state.work.pop(ticket.key, None)
        if result.report.answer:
            replies.post_answer(state, ticket, result.report.answer)
    elif failure and (slow := [gate for gate in result.gates if gate.is_too_slow]):
        save_finished_work(state, ticket, received)
        _halt(state, Halt(reason=Reason.GATE_TOO_SLOW, subject=slow[0].name, url=received.run_url))
    elif failure and (update := state.base_update) and update.stage is UpdateStage.AUTOMATIC:
        # This merge had no agent, so it uses up no attempt.
        update.stage, update.conflicts = UpdateStage.WAITING, list(result.conflicts)
    elif failure and _is_refused_again(state, ticket, failure):
        save_work(state, ticket, received)
        halt = Halt(reason=Reason.CHANGE_REFUSED, subject=failure.message, detail=failure.detail, url=received.run_url)
        _halt(state, halt)
    elif failure:
        _failed(state, ticket, received, failure)
    elif result.report.outcome is Outcome.QUESTION:
        saved = save_work(state, ticket, received)
        saved.notes = f"You asked: {result.report.question}\n{saved.notes}".strip()
        _halt(state, Halt(reason=Reason.QUESTION, subject=result.report.question))
    elif result.report.outcome is Outcome.ANSWER:
        if halt := answers.apply(state, ticket, received):
            _halt(state, halt)
    else:
        _succeeded(state, ticket, received)
    return state


def _enter_in_ledger(state: State, ticket: Ticket, received: Received) -> None:
    result, failure = received.result, received.result.failure
    final_review = ticket.step is Step.REVIEW and not state.stories_that_are("open")
    # Only the newest failures are ever shown whole.
    for iteration in state.ledger[-6:-5]:
        if iteration.failure:
            iteration.failure = iteration.failure.replace(detail="")
    state.ledger.append(
        Iteration(
            ticket=ticket.id,
            step=ticket.step,
            story=ticket.story,
            at=received.at,
            agent_ran=result.agent_ran,
            counted=result.agent_ran and not final_review and not (failure and failure.fault in interruptions.FREE),
            outcome=Outcome.FAILED if failure else result.report.outcome,
            summary=result.report.summary[:500],
            failure=failure,
            usage=interruptions.charged(state, ticket, received),
            timing=result.timing,
            gates=[gate.replace(output="") for gate in result.gates],
            commit=received.commit,
            tree=result.tree if received.commit else None,
            run_url=received.run_url,
            has_no_report=result.report.is_missing,
            left_out=result.left_out,
            warnings=result.warnings if received.commit and not ticket.story else [],
            fixes_warnings=bool(ticket.warnings),
        )
    )


def _halt(state: State, halt: Halt) -> None:
    # A pause or a stop that a person asked for during the run takes priority.
    if state.halt is None:
        state.stop(halt)


def _is_refused_again(state: State, ticket: Ticket, failure: Failure) -> bool:
    earlier = saved.failure if (saved := state.work.get(ticket.key)) else None
    return failure.fault in _REFUSALS and earlier is not None and earlier.fault is failure.fault


def _mark_notes_read(state: State, ticket: Ticket) -> None:
    """Mark the ticket's notes as read, unless the step cannot act on notes or a note was edited since."""
    if ticket.step in (Step.REVIEW, Step.MERGE, Step.SPLIT) or ticket.warnings:
        return
    delivered = {(note.key, note.text) for note in ticket.notes}
    for note in state.inbox.notes:
        note.read = note.read or (note.key, note.text) in delivered


def _failed(state: State, ticket: Ticket, received: Received, failure: Failure) -> None:
    streaks, result, is_retry = state.streaks, received.result, ticket.key in state.work
    saved = save_work(state, ticket, received)
    error = f"{failure.fault}:{signature(failure.detail or failure.message)}"
    streaks.same_error = streaks.same_error + 1 if error == streaks.error else 1
    streaks.error, streaks.claims = error, 0
    if not ticket.step.is_read_only:
        streaks.no_change = 0 if received.files else streaks.no_change + 1
    # The same failure twice means that the approach is wrong, unless the agent only ran out of time or turns.
    saved.starts_clean = is_retry and streaks.same_error > 1 and failure.fault not in (Fault.TIMEOUT, Fault.TURN_LIMIT)

    if ticket.step is Step.STORY and ticket.story:
        record = state.record(ticket.story)
        record.attempts += 1
        record.wants_split = record.wants_split or failure.fault is Fault.OVERFLOW
        record.tried = [*record.tried[-5:], failure.message]
    elif ticket.step is Step.REVIEW:
        step_results.apply_review(state, ticket, result)
    elif ticket.step is Step.REPAIR:
        streaks.repairs += 1
    else:
        streaks.failures[ticket.step] = streaks.failures.get(ticket.step, 0) + 1

    broken = [gate for gate in result.gates if gate.blocking and gate.already_broken]
    streaks.broken_gate = streaks.broken_gate + 1 if broken else 0
    if streaks.broken_gate >= 2:
        saved.starts_clean = False
        names = ", ".join(gate.name for gate in broken)
        _halt(state, Halt(reason=Reason.GATE_BROKEN, subject=names, detail=broken[0].output, url=received.run_url))


def _succeeded(state: State, ticket: Ticket, received: Received) -> None:
    streaks, result = state.streaks, received.result
    clear_work(state, ticket)
    streaks.failures.pop(ticket.step, None)
    if received.commit:
        state.target.head = received.commit
        state.weakenings += [weakening.replace(story=ticket.story) for weakening in result.weakenings]
        # Going back to a tree that the branch has had before is no progress.
        flipped = result.report.outcome is Outcome.MORE and any(run.tree == result.tree for run in state.ledger[:-1])
        streaks.no_change = streaks.no_change + 1 if flipped else 0
        streaks.same_error = streaks.claims = streaks.broken_gate = 0
        streaks.error = ""
        streaks.merges = streaks.merges + 1 if ticket.step is Step.MERGE else 0
    match ticket.step:
        case Step.PLAN:
            step_results.apply_plan(state, result)
        case Step.SPLIT:
            step_results.apply_split(state, ticket, result)
        case Step.REVIEW:
            step_results.apply_review(state, ticket, result)
        case Step.STORY:
            story_results.advance_story(state, ticket, received)
        case Step.FEEDBACK:
            replies.close_feedback(state, ticket, received)
        case Step.REPAIR:
            streaks.repairs += 1
        case Step.MERGE:
            pass
        case _:
            assert_never(ticket.step)
