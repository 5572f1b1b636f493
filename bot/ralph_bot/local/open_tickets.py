"""Closes the tickets of an interrupted run, and saves what their agents had done."""

from datetime import UTC, datetime

from ralph_bot.config import Config
from ralph_bot.local.stashes import RESTORED, restore_stashes
from ralph_bot.loop.model.result import Failure, Fault, Received, Result
from ralph_bot.loop.model.status import Halt, Reason
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.updates import halted
from ralph_bot.messages.warnings import saved_work_note
from ralph_bot.publish.publisher import publish
from ralph_bot.store.local_file import Record, Records
from ralph_bot.workspace.checkout import Checkout
from ralph_bot.workspace.story_trees import StoryTrees


def close_in_checkout(checkout: Checkout, record: Record, tree: str | None, crashed: bool) -> list[str]:
    """Close the ticket that ran in the user's checkout, if there is one. `tree` has the agent's files."""
    ticket = record.state.ticket
    restored, taken = restore_stashes(checkout, record, ticket, tree, supervised=not crashed)
    lines = [RESTORED] if restored else []
    if ticket:
        lines += _close(checkout, record, ticket, Records(checkout.folder).checkpoint(ticket.id), tree, taken)
    return lines


def close_in_story_trees(checkout: Checkout, record: Record, trees: StoryTrees, crashed: bool) -> list[str]:
    lines = []
    for ticket in list(record.state.tickets.values()):
        result, tree = _left_behind(trees, ticket, record.start_of(ticket))
        restored, taken = restore_stashes(checkout, record, ticket, tree, supervised=not crashed)
        lines += [RESTORED] if restored else []
        lines += [
            f"{ticket.story or ticket.step}: {line}" for line in _close(checkout, record, ticket, result, tree, taken)
        ]
    return lines


def _left_behind(trees: StoryTrees, ticket: Ticket, start: str) -> tuple[Result | None, str | None]:
    """Return the ticket's checkpoint and its agent's files. Until there is a checkpoint, no agent has started."""
    for git_dir in trees.git_dirs():
        if (result := Records(git_dir / "ralph").checkpoint(ticket.id)) is None:
            continue
        if result.tree or (tree := trees.reopen(git_dir)) is None:
            return result, result.tree
        tree.workspace.untracked.recall()
        return result, tree.workspace.agent_tree or tree.clean_up(start)
    return None, None


def _close(
    checkout: Checkout, record: Record, ticket: Ticket, result: Result | None, tree: str | None, holds_stash: bool
) -> list[str]:
    """Close the ticket with `result`, its checkpoint, and say what was saved."""
    state, objects = halted(record.state, Halt(reason=Reason.PAUSED)), checkout.objects
    ticket = ticket.model_copy(update={"start": record.start_of(ticket)})
    failure = Failure(fault=Fault.INTERRUPTED, message="The run was interrupted.")
    result = result or Result(ticket=ticket.id, agent_ran=tree is not None, failure=failure)
    is_partial = result.failure is not None and result.failure.fault is Fault.INTERRUPTED
    if holds_stash:
        result = result.replace(tree=None, failure=failure)
    elif is_partial and tree and not (result.tree or ticket.step.is_read_only):
        guarded = [change for change in objects.changes(ticket.start, tree) if change.path in record.guarded]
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
