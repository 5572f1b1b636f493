"""Applies the result of an attempt that ran to its end and was not committed."""

from ralph_bot.loop import schedule
from ralph_bot.loop.model.base_update import UpdateStage
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.result import Failure, Fault, Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.steps import GainStep, RepairStep, StoryStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results.goal_results import apply_miss
from ralph_bot.loop.results.interruptions import count_failure, halt_for_network
from ralph_bot.loop.results.saved_work import save_finished_work, save_work
from ralph_bot.loop.signature import signature

# Ralph's own rules reject such a change, whatever the gates would say.
_REFUSALS = (Fault.PROTECTED, Fault.SECRET, Fault.UNSUPPORTED, Fault.TOO_LARGE, Fault.WEAKENED)


def apply(state: State, ticket: Ticket, received: Received, failure: Failure) -> Halt | None:
    """Save the work, and return the halt that the failure calls for."""
    result, url = received.result, received.run_url
    slow = [gate for gate in result.gates if gate.is_too_slow]
    if failure.is_only_deferred:
        save_finished_work(state, ticket, received)
    elif failure.is_about_the_network:
        save_finished_work(state, ticket, received)
        return halt_for_network(failure, url)
    elif failure.paths and failure.fault is Fault.GATE and not _names_them_again(ticket, failure):
        save_finished_work(state, ticket, received)
        return Halt(reason=Reason.FILES_MISSING, subject=", ".join(failure.paths), detail=failure.detail)
    elif failure.paths and failure.fault is Fault.CONFLICT and result.agent_ran:
        save_work(state, ticket, received)
        return Halt(reason=Reason.CONFLICT, subject=", ".join(failure.paths), detail=failure.detail, url=url)
    elif _is_clash(ticket, received) and not slow:
        _apply_clash(state, ticket, received)
    elif slow:
        save_finished_work(state, ticket, received)
        return Halt(reason=Reason.GATE_TOO_SLOW, subject=slow[0].name, url=url)
    elif (update := state.base_update) and update.stage is UpdateStage.AUTOMATIC:
        # This merge had no agent, so it uses up no attempt.
        update.stage, update.conflicts = UpdateStage.WAITING, list(result.conflicts)
    elif isinstance(ticket.step, GainStep):
        apply_miss(state, ticket, received, failure)
        return _count_broken_gates(state, received, count_failure(state, ticket))
    elif _is_refused_again(state, ticket, failure):
        save_work(state, ticket, received)
        return Halt(reason=Reason.CHANGE_REFUSED, subject=failure.message, detail=failure.detail, url=url)
    else:
        _use_an_attempt(state, ticket, received, failure)
        return _lengthen_streaks(state, ticket, received, failure)
    return None


def _names_them_again(ticket: Ticket, failure: Failure) -> bool:
    """A person who runs again without providing the files has decided that the gate does not need them."""
    earlier = ticket.saved_work.failure if ticket.saved_work else None
    return earlier is not None and earlier.paths == failure.paths


def _is_refused_again(state: State, ticket: Ticket, failure: Failure) -> bool:
    earlier = saved.failure if (saved := state.work.get(ticket.key)) else None
    return failure.fault in _REFUSALS and earlier is not None and earlier.fault is failure.fault


def _use_an_attempt(state: State, ticket: Ticket, received: Received, failure: Failure) -> None:
    streaks = state.streaks
    if isinstance(ticket.step, StoryStep):
        record = state.record(ticket.step.story)
        record.attempts += 1
        record.wants_split = record.wants_split or failure.fault is Fault.OVERFLOW
        record.tried = [*record.tried[-5:], failure.message]
        story, findings = state.story(ticket.story), state.review.built.get(ticket.step.story, [])
        if story and findings[1:] and failure.fault is Fault.UNPROVEN:
            # One wrong finding must not hold back the other fixes. Each bug's command still runs on the head.
            story.verify = None
    elif isinstance(ticket.step, RepairStep):
        streaks.repairs += 1
    else:
        streaks.failures[ticket.step.name] = streaks.failures.get(ticket.step.name, 0) + 1


def _lengthen_streaks(state: State, ticket: Ticket, received: Received, failure: Failure) -> Halt | None:
    streaks, error, step = state.streaks, _error(failure), count_failure(state, ticket)
    is_repeated = _repeats_its_error(state, ticket, error)
    saved = save_work(state, ticket, received)
    streaks.same_error = streaks.same_error + step if error == streaks.error else 1
    streaks.error, streaks.claims = error, 0
    if not ticket.step.is_read_only:
        streaks.no_change = 0 if received.files else streaks.no_change + step
    if halt := _count_broken_gates(state, received, step):
        return halt
    # The same failure twice means that the approach is wrong, unless the agent only ran out of time or turns.
    saved.starts_clean = is_repeated and failure.fault not in (Fault.TIMEOUT, Fault.TURN_LIMIT)
    return None


def _count_broken_gates(state: State, received: Received, step: int) -> Halt | None:
    streaks = state.streaks
    broken = [gate for gate in received.result.gates if gate.blocking and gate.already_broken]
    streaks.broken_gate = streaks.broken_gate + step if broken else 0
    if streaks.broken_gate >= 2:
        names = ", ".join(gate.name for gate in broken)
        return Halt(reason=Reason.GATE_BROKEN, subject=names, detail=broken[0].output, url=received.run_url)
    return None


def _repeats_its_error(state: State, ticket: Ticket, error: str) -> bool:
    if (earlier := state.work.get(ticket.key)) is None or earlier.has_clashed:
        return False
    # If other stories' results came in between, the loop's last error may be one of theirs.
    if any(run.story != ticket.story for run in state.ledger[-2:]):
        return earlier.failure is not None and _error(earlier.failure) == error
    return error == state.streaks.error and state.streaks.same_error > 0


def _error(failure: Failure) -> str:
    return f"{failure.fault}:{signature(failure.detail or failure.message)}"


def _is_clash(ticket: Ticket, received: Received) -> bool:
    saved, result = ticket.saved_work, received.result
    is_on_a_new_head = saved is not None and saved.finished is not None and saved.start != ticket.start
    return (
        isinstance(ticket.step, StoryStep) and is_on_a_new_head and result.failure is not None and not result.agent_ran
    )


def _apply_clash(state: State, ticket: Ticket, received: Received) -> None:
    """Give the work back to the agent. It uses up no attempt, so a clash never leads to a split."""
    assert ticket.story and ticket.saved_work and ticket.saved_work.finished
    saved = save_work(state, ticket, received)
    saved.has_clashed, saved.notes = True, ticket.saved_work.finished.notes
    # A clash with a person's commit says nothing about how independent the stories are.
    if not (ticket.is_integration and any(run.story and run.commit == ticket.start for run in state.ledger)):
        return
    was_serial = schedule.is_serial(state)
    state.planning.clashes.append(ticket.story)
    if schedule.is_serial(state) and not was_serial:
        state.notify(Topic.SERIAL, f"serial-{ticket.id}", stories=", ".join(dict.fromkeys(state.planning.clashes)))
