"""Closes the tickets of an interrupted run, and saves what their agents had done. It uses only what is on disk."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from ralph_bot.attempt.publish.publisher import publish
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import existing_trees
from ralph_bot.config import Config
from ralph_bot.drivers.local.records import Record, Records
from ralph_bot.file_sync import write_atomically
from ralph_bot.git.command import GitError
from ralph_bot.loop.model.result import Failure, Fault, Received, Result
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.updates import halted

_CHECKPOINT = "checkpoint.json"
_INTERRUPTED = Failure(fault=Fault.INTERRUPTED, message="The run was interrupted.")


def write_checkpoint(folder: Path, result: Result) -> None:
    write_atomically(folder / _CHECKPOINT, result.model_dump_json().encode())


def _checkpoint_in(folder: Path, ticket: Ticket) -> Result | None:
    with suppress(FileNotFoundError, ValidationError):
        result = Result.model_validate_json((folder / _CHECKPOINT).read_bytes())
        return result if result.ticket == ticket.id else None
    return None


def recover(checkout: Checkout) -> list[str]:
    """Return messages for the user."""
    records = Records(checkout)
    if (record := records.running()) is None:
        return []
    lines = []
    for ticket in list(record.state.tickets.values()):
        ticket = ticket.model_copy(update={"start": record.starts.get(ticket.id, record.start)})
        lines += [f"{ticket.story or ticket.step.name}: {line}" for line in _close(checkout, record, ticket)]
    records.mark_ended(record)
    return lines


def _close(checkout: Checkout, record: Record, ticket: Ticket) -> list[str]:
    result, lines = Result(ticket=ticket.id, failure=_INTERRUPTED), []
    try:
        result = _left_behind(checkout, record, ticket) or result
    except GitError as error:
        # Otherwise every later run would fail here too.
        lines.append(f"Its files could not be saved, and stay in the clone until the next attempt. {error}")
    state, received = halted(record.state, Halt(reason=Reason.PAUSED)), Received(result=result, at=datetime.now(UTC))
    # The next attempt checks the saved work against the real configuration.
    published = publish(state, ticket, received, checkout.objects, Config(), None)
    record.state = published.state
    if (saved := record.state.work.get(ticket.key)) and saved.finished and result.agent_ran:
        return ["The agent's finished work is kept. The next iteration runs the checks on it, with no agent."]
    return ["The unfinished work is kept, and the next iteration starts from it."] if published.saved else lines


def _left_behind(checkout: Checkout, record: Record, ticket: Ticket) -> Result | None:
    """Return the ticket's checkpoint, with its agent's files. Until there is a checkpoint, no agent has started."""
    for tree in existing_trees(checkout):
        if (result := _checkpoint_in(tree.folder, ticket)) is None:
            continue
        was_cut_off = result.failure and result.failure.fault is Fault.INTERRUPTED
        if was_cut_off and not (result.tree or ticket.step.is_read_only):
            tree.restore_git_state()
            guarded = [] if isinstance(ticket.step, MergeStep) else record.guarded
            changes = tree.objects.changes(ticket.start, files := tree.snapshot())
            result = result.replace(tree=tree.objects.without(files, (c for c in changes if c.path in guarded)))
        if result.tree:
            checkout.objects.copy_tree_from(tree.objects, result.tree)
        return result
    # Formats 1 and 2 kept checkpoints in the checkout's git folder, and in those of its linked work trees.
    folders = (checkout.folder, *checkout.common_dir.glob("worktrees/*/ralph"))
    return next(filter(None, (_checkpoint_in(folder, ticket) for folder in folders)), None)
