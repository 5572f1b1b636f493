"""Returns the checkout to its branch after a run, after Ctrl+C, or at the next start after a crash."""

import contextlib
import os
from datetime import UTC, datetime
from pathlib import Path

import psutil

from ralph_bot.config import Config
from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.git.objects import ABSENT, Changed
from ralph_bot.local.branches import advance_branch, undo_agents_moves
from ralph_bot.local.heartbeat import ended_at
from ralph_bot.local.stashes import RESTORED, restore_stashes
from ralph_bot.loop.model.result import Failure, Fault, Received, Result
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.updates import halted
from ralph_bot.messages.warnings import saved_work_note
from ralph_bot.publish.publisher import publish
from ralph_bot.store.local_file import Record, Records
from ralph_bot.workspace.checkout import Checkout

# Set for the agent and the gates, to the work tree's git folder.
RUN_TAG = "RALPH_LOCAL_RUN"


def return_to_branch(checkout: Checkout, record: Record, files: str | None = None) -> None:
    checkout.return_to_branch(record.branch, record.head, files or record.start)
    theirs = {change.path for change in checkout.objects.changes(record.head, files or record.start)}
    record.products = [path for path in checkout.workspace.untracked.list_with_excluded() if path not in theirs]
    Records(checkout.folder).mark_attached(record)
    checkout.workspace.untracked.release_user_files()


def recover(checkout: Checkout, crashed: bool) -> list[str]:
    """Clean up after an interrupted run, using only what it saved on disk. Return messages for the user."""
    records = Records(checkout.folder)
    if (record := records.detached()) is None:
        return []
    _end_leftover_processes(checkout, crashed)
    if crashed:
        checkout.workspace.untracked.recall()
    ended = ended_at(checkout.folder) if crashed else float("inf")
    person_moved_head = checkout.person_moved_head_after(ended)
    tip_before = record.tips.get(record.branch)
    lines = undo_agents_moves(checkout, record, supervised=not crashed)
    tip = record.tips.get(record.branch)
    if tip and tip == tip_before != record.head and checkout.objects.merge_base(f"{record.head}^", record.head) == tip:
        advance_branch(checkout, record)

    left, files = checkout.workspace.agent_tree, None
    stayed = checkout.branch() in (None, record.branch) and checkout.head() in (record.head, record.start)
    if person_moved_head and not stayed:
        _restore_settings(checkout, record, ended)
        checkout.workspace.untracked.release_user_files()
    else:
        tree = checkout.clean_up(record.start)
        theirs = _changed_since(checkout, record, tree, ended)
        files = checkout.objects.edited_tree(record.start, ((c.path, c.new_mode, c.new_blob) for c in theirs))
        left = checkout.objects.without(tree, theirs) if left == "" else left
    restored, taken = restore_stashes(checkout, record, left, supervised=not crashed)
    lines += [RESTORED] if restored else []
    lines += _close_ticket(checkout, record, left, taken)
    records.save(record)
    if files:
        return_to_branch(checkout, record, files)
    else:
        records.mark_attached(record)
    return lines


def _close_ticket(checkout: Checkout, record: Record, tree: str | None, holds_stash: bool) -> list[str]:
    """Close the interrupted ticket with its checkpoint, and say what was saved. `tree` has the agent's files."""
    if record.state.ticket is None:
        return []
    state, objects = halted(record.state, Halt(reason=Reason.PAUSED)), checkout.objects
    ticket = record.state.ticket.model_copy(update={"start": record.start})
    failure = Failure(fault=Fault.INTERRUPTED, message="The run was interrupted.")
    result = Records(checkout.folder).checkpoint(ticket.id)
    result = result or Result(ticket=ticket.id, agent_ran=tree is not None, failure=failure)
    is_partial = result.failure is not None and result.failure.fault is Fault.INTERRUPTED
    if holds_stash:
        result = result.replace(tree=None, failure=failure)
    elif is_partial and tree and not (result.tree or ticket.step.is_read_only):
        guarded = [change for change in objects.changes(record.start, tree) if change.path in record.guarded]
        result = result.replace(tree=objects.without(tree, guarded))
    # The agent may have edited the configuration on disk. The next attempt checks the patch against the real one.
    published = publish(state, ticket, Received(result=result, at=datetime.now(UTC)), objects, Config(), None)
    record.state, record.patches = published.state, record.patches | published.patches
    saved = record.state.work.get(ticket.key)
    if saved and saved.finished and result.agent_ran:
        return ["The agent's finished work is kept. The next iteration runs the checks on it, with no agent."]
    if saved and saved.is_dropped:
        return [saved_work_note(record.state)]
    return ["The unfinished work is kept, and the next iteration starts from it."] if published.patches else []


def _changed_since(checkout: Checkout, record: Record, tree: str, ended: float) -> list[Changed]:
    """Return a person's changes since the crash. Files that a checkout of the branch removed do not count."""
    committed = {change.path: change.old_blob for change in checkout.objects.changes(record.head, record.start)}
    return [
        change
        for change in checkout.objects.changes(record.start, tree)
        if _changed_at(checkout.root / change.path) > ended and committed.get(change.path) != change.new_blob
    ]


def _restore_settings(checkout: Checkout, record: Record, ended: float) -> None:
    """Restore an uncommitted plan or setting that was lost when a person checked out other commits."""
    uncommitted = [c.path for c in checkout.objects.changes(record.head, record.start) if c.new_mode != ABSENT]
    for path in dict.fromkeys([*uncommitted, *record.guarded]):
        file = checkout.root / path
        wanted, committed = checkout.objects.read([f"{record.start}:{path}", f"{record.head}:{path}"])
        found = file.read_bytes() if file.is_file() else None
        dropped = path in uncommitted and found in (None, committed)
        if wanted is not None and found != wanted and (dropped or 0 < _changed_at(file) <= ended):
            write_atomically(file, wanted)


def _changed_at(path: Path) -> float:
    try:
        return path.lstat().st_ctime
    except OSError:
        return 0


def _end_leftover_processes(checkout: Checkout, crashed: bool) -> None:
    """Kill what a crashed run's agent left running. After Ctrl+C, wait for git to finish instead."""
    if not crashed:
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.Error):
                if child.name() == "git":
                    child.wait(30)
        return
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get(RUN_TAG) == str(checkout.git_dir):
                process.kill()
