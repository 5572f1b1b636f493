"""Fetches the expensive facts that `decide` asks for."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ralph_bot.attempt.publish.publisher import read_push
from ralph_bot.drivers.steer.children import read_children
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.git.command import GitError
from ralph_bot.github.checks import CommitChecks
from ralph_bot.loop.model.facts import Check, Facts, LazyFact, Push
from ralph_bot.loop.model.state import State

MAX_LOGS = 5


@dataclass(frozen=True)
class FactLoader:
    snapshot: Snapshot
    # The parents of the loop's head, if that commit was just made and GitHub does not have it yet.
    unpushed_parents: list[str] | None = None

    def __call__(self, fact: LazyFact, state: State, facts: Facts) -> Facts:
        session, base_head = self.snapshot.session, facts.base_head or ""
        checks = CommitChecks(session.client, self.snapshot.config.ignore_checks)
        match fact:
            case LazyFact.ISSUE_PLAN:
                # The readers of plans are slow to import, and a steady run reads none.
                from ralph_bot.drivers.steer.issue_plan import PlanReader

                return replace(facts, issue_plan=PlanReader(self.snapshot, state).read())
            case LazyFact.CHILDREN:
                return replace(facts, children=read_children(self.snapshot, state))
            case LazyFact.LINKED_MATERIAL:
                from ralph_bot.drivers.steer.linked_material import read_linked_material

                return replace(facts, linked_material=read_linked_material(self.snapshot, state, facts))
            case LazyFact.OTHER_LOOPS:
                return replace(facts, other_loops=self.snapshot.ref_index.other_loops(state, self.snapshot.now))
            case LazyFact.PUSH:
                return replace(facts, push=self._read_push(state, state.head or "", facts.branch_head or ""))
            case LazyFact.MERGE_BASE:
                # The last parent is the base itself after a merge, and otherwise the branch's old head.
                head = self.unpushed_parents[-1] if self.unpushed_parents else state.head or ""
                return replace(facts, merge_base=session.repository.merge_base(base_head, head) or base_head)
            case LazyFact.CHECKS:
                return replace(facts, checks=checks.on(state.head or "", state.target.base))
            case LazyFact.RED_ON_BASE:
                return replace(facts, red_on_base=checks.red_among((c.name for c in _failed(facts)), base_head))
            case LazyFact.FAILURE_LOGS:
                ours = [check for check in _failed(facts) if check.name not in (facts.red_on_base or ())]
                return replace(facts, failure_logs=tuple(map(checks.explain, ours[:MAX_LOGS])))

    def _read_push(self, state: State, old: str, new: str) -> Push:
        if self.snapshot.session.repository.merge_base(old, new) != old:
            return Push(history_kept=False)
        mirror = self.snapshot.session.mirror
        built = [commit for record in state.stories.values() for commit in record.commits]
        mirror.fetch(old, new)
        # An earlier force push may have removed one of them.
        with suppress(GitError):
            mirror.objects.fetch(mirror.remote, *dict.fromkeys([new, *built]), options=["--depth=2"])
        return read_push(mirror.objects, state, new, [state.plan.source_file or ""] if state.plan else [])


def _failed(facts: Facts) -> list[Check]:
    return [check for check in facts.checks.reported if check.verdict == "failed"] if facts.checks else []
