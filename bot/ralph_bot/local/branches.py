"""Undoes an agent's changes to branches, so that only commits that passed the gates reach one."""

from ralph_bot.store.local_file import Record
from ralph_bot.workspace.checkout import Checkout


def undo_agents_moves(checkout: Checkout, record: Record, supervised: bool, only_own: bool = False) -> list[str]:
    """Restore each branch that the agent moved, made or deleted, and return messages that say so.

    Moves by people and by other runs are kept. `supervised` is false after a crash, when anyone may have made them.
    `only_own` leaves all but the loop's branch for later, because an agent that is still running may be on one.
    """
    before, now, undone = record.tips, checkout.tips(), []
    if only_own:
        others = {name: tip for name, tip in before.items() if name != record.branch}
        now = others | {name: tip for name, tip in now.items() if name == record.branch}
    for branch in sorted(before.keys() | now.keys()):
        old, new, is_own = before.get(branch), now.get(branch), branch == record.branch
        if old == new or (is_own and new == record.head):
            continue
        # With a single work tree, and the agent in it, nobody else can be committing.
        alone = supervised and not checkout.has_other_work_trees()
        if new is None:
            by_agent = alone or is_own
        else:
            # While the agents are in other trees, the user may commit in the checkout.
            is_agents = alone and not record.trees
            is_unexplained = is_agents and (is_own or checkout.holds_new_commits(new, set(before.values())))
            by_agent = is_unexplained or checkout.moved_by_agent(branch, new)
        if by_agent:
            checkout.move(branch, new, old, "undo the agent's move")
            now = {name: tip for name, tip in now.items() if name != branch} | ({branch: old} if old else {})
            did = "deleted" if new is None else f"moved (to {new[:12]})" if old else f"made (at {new[:12]})"
            undone.append(f"The branch {branch} was {did} during the attempt. Ralph has undone that.")
    record.tips = now
    return undone


def advance_branch(checkout: Checkout, record: Record) -> None:
    """Move the branch to the commit that has been recorded for it."""
    checkout.move(record.branch, record.tips[record.branch], record.head, "commit")
    record.tips[record.branch] = record.head
