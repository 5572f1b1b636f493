"""Restores the user's stashes. An agent's `git stash; git stash pop` pops one if it had nothing to stash."""

from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.store.local_file import Record
from ralph_bot.workspace.checkout import Checkout
from ralph_bot.workspace.stash import Stash

TAKEN = "The attempt took a person's entry from `git stash`, so its files were discarded. Do not use `git stash`."
RESTORED = "One of your `git stash` entries was removed during the attempt. Ralph has restored it."


def restore_stashes(
    checkout: Checkout, record: Record, ticket: Ticket | None, tree: str | None, supervised: bool
) -> tuple[bool, bool]:
    """Return whether an entry was restored, and whether the attempt's `tree` may contain its changes."""
    stash = Stash(checkout)
    now = stash.entries()
    gone = [commit for commit in record.stashes if commit not in now]
    missed = record.trees.missed_stashes if record.trees else {}
    for name in record.state.tickets:
        # Any of the agents that are running may have popped it.
        missed[name] = [*missed.get(name, []), *gone]
    taken = []
    if ticket and (suspects := missed.pop(ticket.id)) and tree:
        changed = {change.path for change in checkout.objects.changes(record.start_of(ticket), tree)}
        taken = [commit for commit in suspects if changed & stash.paths_in(commit)]
    # Work trees share the stash, so an entry may have been popped in another.
    is_alone = supervised and not checkout.has_other_work_trees()
    restored = gone if is_alone else [commit for commit in taken if commit not in now]
    for commit in reversed(restored):
        stash.store(commit, record.stashes.get(commit, "Restored by Ralph"))
    record.stashes = stash.entries() if restored else now
    return bool(restored), bool(taken)
