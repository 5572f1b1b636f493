"""Returns the checkout to its branch after a run, after Ctrl+C, or at the next start after a crash."""

import contextlib
import os
from pathlib import Path

import psutil

from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.git.objects import ABSENT, Changed
from ralph_bot.local.branches import advance_branch, undo_agents_moves
from ralph_bot.local.heartbeat import ended_at
from ralph_bot.local.open_tickets import close_in_checkout, close_in_story_trees
from ralph_bot.store.local_file import Record, Records, Trees
from ralph_bot.workspace.catch_up import catch_up
from ralph_bot.workspace.checkout import Checkout
from ralph_bot.workspace.story_trees import StoryTrees

# Set for the agent and the gates, to the work tree's git folder.
RUN_TAG = "RALPH_LOCAL_RUN"


def return_to_branch(checkout: Checkout, record: Record) -> list[str]:
    """End a run that has no open ticket. Return messages for the user."""
    if record.trees:
        return _return_from_trees(checkout, record, record.trees)
    _return_with_files(checkout, record, record.start)
    return []


def _return_from_trees(checkout: Checkout, record: Record, trees: Trees) -> list[str]:
    left = StoryTrees(checkout, Path(trees.folder)).remove_all()
    lines = [f"Ralph could not remove all of {folder}. Delete it: it is no longer used." for folder in left]
    head, branch = checkout.head(), checkout.branch()
    if branch is None and head in (trees.checkout_at, record.head) and not checkout.unfinished_operation():
        lines += catch_up(checkout, head, record.start) if head == trees.checkout_at else []
        checkout.attach(record.branch, record.head, is_clean=False)
    elif branch != record.branch:
        lines.append(f"You have moved the checkout, so it stays where it is. The run's work is on {record.branch}.")
    _restore_settings(checkout, record, ended=0)
    Records(checkout.folder).mark_attached(record)
    checkout.workspace.untracked.release_user_files()
    return lines


def _return_with_files(checkout: Checkout, record: Record, files: str) -> None:
    checkout.return_to_branch(record.branch, record.head, files)
    theirs = {change.path for change in checkout.objects.changes(record.head, files)}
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
    if record.trees:
        lines += close_in_story_trees(checkout, record, StoryTrees(checkout, Path(record.trees.folder)), crashed)
        records.save(record)
        return lines + return_to_branch(checkout, record)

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
    lines += close_in_checkout(checkout, record, left, crashed)
    records.save(record)
    if files:
        _return_with_files(checkout, record, files)
    else:
        records.mark_attached(record)
    return lines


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
