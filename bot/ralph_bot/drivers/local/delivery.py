"""Keeps a local loop in step with the person's branch: follows their commits, and brings them Ralph's."""

from collections.abc import Callable

from ralph_bot.attempt.workspace.checkout import HEADS, Checkout
from ralph_bot.attempt.workspace.fast_forward import CannotMove, fast_forward
from ralph_bot.drivers.local.bookkeeping import Bookkeeping
from ralph_bot.drivers.local.plan_file import LivePlan
from ralph_bot.drivers.local.records import Record, Waiting


class BranchSync:
    def __init__(
        self, checkout: Checkout, record: Record, plan: LivePlan, files: Bookkeeping, say: Callable[[str], None]
    ) -> None:
        self._checkout, self._record, self._plan, self._files, self._say = checkout, record, plan, files, say
        self._tip: str | None = None
        # A person's commit that was made while work waited. Ralph merges it before it goes on.
        self.to_merge: str | None = None
        # How often the loop has moved to a person's commit.
        self.moves = 0

    def follow(self) -> None:
        """Take in what the person has done to the branch and to the plan."""
        checkout, record, descends = self._checkout, self._record, self._checkout.objects.descends
        tip = self._tip = checkout.tip(record.branch)
        self.to_merge = None
        # Whoever deletes the branch on which work waits has taken that work, or does not want it.
        is_dropped = record.waiting is not None and checkout.tip(record.waiting.branch) is None
        if tip and (tip != record.delivered or is_dropped):
            if is_dropped or record.head == record.delivered or descends(tip, record.head):
                self._files.follow_commits(record.head, tip)
                if is_dropped:
                    # A tick that the branch never got now counts as removed.
                    self._plan.wrote(self._plan.current())
                self.moves += tip != record.head
                record.head = record.delivered = tip
                record.base = record.base if record.state.head else tip
            elif descends(tip, record.delivered):
                if descends(record.head, tip):
                    self._files.follow_commits(record.delivered, tip)
                    record.delivered = tip
                    self.moves += 1
                else:
                    self.to_merge = tip
        self._plan.follow()

    def deliver(self) -> None:
        """Fast-forward the branch, or else leave the work on a branch of its own. Call `follow` first."""
        checkout, record = self._checkout, self._record
        self._plan.tick_if_ignored()
        if record.head != record.delivered:
            try:
                self._fast_forward()
            except CannotMove as blocked:
                if checkout.tip(record.branch) != self._tip:
                    self.follow()
                    self.deliver()
                else:
                    self._wait(str(blocked))
                return
        if waiting := record.waiting:
            tip, record.waiting = checkout.tip(waiting.branch), None
            is_in_use = waiting.branch in checkout.work_trees().values()
            if tip and checkout.objects.descends(record.head, tip) and not is_in_use:
                checkout.git("update-ref", "-d", HEADS + waiting.branch, tip)
            self._say(f"No work waits on {waiting.branch} any more. Ralph continues from {record.branch}.")

    def _fast_forward(self) -> None:
        record, plan = self._record, self._plan
        if self._tip != record.delivered:
            did = "has new commits of yours" if self.to_merge else "was rewritten" if self._tip else "was deleted"
            raise CannotMove(f"{record.branch} {did}.")
        own = fast_forward(self._checkout, record.branch, record.delivered, record.head, self._files.rewrites)
        record.delivered = self._tip = record.head
        if own is not None:
            if record.plan_file in own and plan.on_disk() == own[record.plan_file][1]:
                plan.wrote(own[record.plan_file][1])
        elif plan.lists_stories and not plan.is_ignored:
            # This is the version that the person finds when they return to the branch.
            plan.wrote(self._checkout.objects.file(record.head, record.plan_file) or plan.data)

    def _wait(self, reason: str) -> None:
        checkout, record, earlier = self._checkout, self._record, self._record.waiting
        name = earlier.branch if earlier else f"ralph-waiting/{record.branch}"
        if (tip := checkout.tip(name)) not in (None, record.head):
            try:
                if not (tip and checkout.objects.descends(record.head, tip)):
                    raise CannotMove
                fast_forward(checkout, name, tip, record.head)
            except CannotMove:
                name = f"ralph-waiting/{record.branch}-{record.head[:7]}"
        if checkout.tip(name) is None:
            checkout.git("update-ref", HEADS + name, record.head, "")
        is_rewritten = self._tip not in (None, record.delivered) and not self.to_merge
        record.waiting = Waiting(branch=name, reason=reason, is_rewritten=is_rewritten)
        if record.waiting != earlier:
            self._say(waiting_note(record)[0])


def waiting_note(record: Record) -> list[str]:
    """Say where finished work waits, and how to take it."""
    if not (waiting := record.waiting):
        return []
    advice = "Commit or stash what is in the way. Then `ralph run` delivers it, with no agent unless it conflicts."
    if waiting.is_rewritten:
        commits = f"{record.delivered[:12]}..{waiting.branch}"
        advice = f"Take it with `git cherry-pick --no-merges {commits}`, then delete that branch."
    return [f"Finished work waits on the branch {waiting.branch}, because {waiting.reason}", advice]
