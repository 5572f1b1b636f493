"""Ralph's refs at one moment, and what they say about all of the loops."""

from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from ralph_bot.loop.model.base_update import BaseUpdate, find_blocker
from ralph_bot.loop.model.epic import ChildOf, Epic
from ralph_bot.loop.model.facts import OtherLoops
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.target import default_branch_name, issue_named_by
from ralph_bot.store.git_ref import Summary, state_ref
from ralph_bot.store.repo_record import RepoRecord

# After this long, a state that is older than the record says was moved back by a person.
_LONGEST_PUSH = timedelta(minutes=1)


@dataclass
class RefIndex:
    refs: dict[str, str] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    loops: dict[int, Summary] = field(default_factory=dict)
    record: RepoRecord = field(default_factory=RepoRecord)

    def state_commit(self, issue: int) -> str | None:
        return self.refs.get(state_ref(issue))

    def branch(self, issue: int) -> str:
        return (self.loops[issue].branch if issue in self.loops else None) or default_branch_name(issue)

    def branch_head(self, issue: int) -> str | None:
        return self.refs.get(f"refs/heads/{self.branch(issue)}")

    def issue_of(self, branch: str) -> int | None:
        """Return the issue for which Ralph made the branch. An adopted one may be used again by other pull requests."""
        own = (issue for issue, loop in self.loops.items() if loop.branch == branch and not loop.is_pull)
        return next(own, issue_named_by(branch))

    def queue(self, blocked: bool) -> list[tuple[datetime, int]]:
        """Return the start time and issue of each queued loop, in order. Blocked loops form a separate queue."""
        queued = {issue: loop for issue, loop in self.loops.items() if loop.status is Status.QUEUED}
        return sorted((loop.since, issue) for issue, loop in queued.items() if loop.blocked == blocked)

    def released(self) -> list[int]:
        """Return the loops, oldest first, whose halt has ended because all loops were paused or resumed since."""
        unchanged = (None, self.record.pause.version)
        return [n for _, n in sorted((s.since, n) for n, s in self.loops.items() if s.pause_version not in unchanged)]

    def epics(self) -> dict[int, Epic]:
        return {issue: loop.epic for issue, loop in self.loops.items() if loop.epic}

    def vouching_epic(self, child: int) -> tuple[int, Epic] | None:
        """Return an epic whose command covers the issue, preferring one that is not paused or stopped."""
        found = [(issue, epic) for issue, epic in self.epics().items() if child in epic.open_children]
        return min(found, key=lambda each: each[1].halt is not None, default=None)

    def asked_of(self, child: int, parent: int) -> ChildOf | None:
        epic = self.loops[parent].epic if parent in self.loops else None
        listed = epic and (epic.children or {}).get(f"#{child}")
        if not (epic and listed):
            return None
        return ChildOf(epic=parent, base=epic.base, labels=epic.labels, halt=epic.halt, after=listed.after)

    def outdated_children(self) -> list[int]:
        """Return the children that have yet to start, or to do what their epic now asks."""
        found = []
        for parent, epic in self.epics().items():
            for child in epic.open_children:
                link = self.loops[child].child_of if child in self.loops else None
                is_unstarted = self.state_commit(child) is None and not epic.halt
                if is_unstarted or (link and link.epic == parent and link != self.asked_of(child, parent)):
                    found.append(child)
        return found

    def outdated_epics(self) -> list[int]:
        """Return the open epics that show a child's loop otherwise than it is."""
        shown = {issue: (loop.status, loop.blocked_by) for issue, loop in self.loops.items()}
        return [
            parent
            for parent, epic in self.epics().items()
            if self.loops[parent].halt not in (Reason.ISSUE_CLOSED, Reason.NOT_PERMITTED)
            if any(shown.get(n, (None, [])) != (each.status, each.blocked_by) for n, each in epic.open_children.items())
        ]

    def has_unwatched_blocker(self) -> bool:
        """Return whether a loop waits for an issue that can close without waking any loop."""
        watched = {f"#{issue}" for issue, loop in self.loops.items() if loop.status is not Status.STOPPED}
        return any(not watched.issuperset(loop.named_blockers) for loop in self.loops.values())

    def waiting_updates(self) -> dict[int, BaseUpdate]:
        """Return the loops whose conflicts wait for another pull request."""
        queued = {issue: loop.base_update for issue, loop in self.loops.items() if loop.status is Status.QUEUED}
        return {issue: update for issue, update in queued.items() if update and update.waits_for}

    def with_outdated_blocker(self) -> list[int]:
        """Return the waiting loops, oldest pull request first, whose turn has come or that now wait for another."""
        updates = {issue: loop.base_update for issue, loop in self.loops.items() if loop.base_update}
        return [
            issue
            for issue, update in sorted(self.waiting_updates().items(), key=lambda item: item[1].pull)
            if update.waits_for != find_blocker(update, [other for n, other in updates.items() if n != issue])
        ]

    def watching_the_base(self) -> list[int]:
        """Return the loops that nothing would steer if their base moved."""
        return [*(issue for issue, loop in self.loops.items() if loop.status is Status.READY), *self.waiting_updates()]

    def _spent_outside_state(self, issue: int, loops: dict[int, Summary]) -> dict[date, float]:
        """Return the issue's spending that its state no longer has, because the ref was deleted or moved back."""
        kept = loops[issue].spent if issue in loops else {}
        return {day: max(0, usd - kept.get(day, 0)) for day, usd in self.record.spent.get(issue, {}).items()}

    def spending_with(self, issue: int, summary: Summary, now: datetime) -> dict[int, dict[date, float]]:
        """Return the record's `spent` for when the issue has this summary."""
        loops, month = self.loops | {issue: summary}, now.astimezone(UTC).date().replace(day=1)
        spent: dict[int, dict[date, float]] = {}
        for number in sorted({*loops, *self.record.spent}):
            kept = loops[number].spent if number in loops else {}
            for day, usd in (*kept.items(), *self._spent_outside_state(number, self.loops).items()):
                if usd and day >= month:
                    days = spent.setdefault(number, {})
                    days[day] = days.get(day, 0) + usd
        return spent

    def other_loops(self, state: State, now: datetime) -> OtherLoops:
        loops = dict(self.loops)
        if (last := self.record.last_reservation) and self.state_commit(last.issue) == last.replaces:
            is_recent = last.summary.written_at is not None and now - last.summary.written_at < _LONGEST_PUSH
            loops |= {last.issue: last.summary} if is_recent else {}
        others = [loop for issue, loop in loops.items() if issue != state.issue]
        queued = [place for place in self.queue(blocked=False) if loops[place[1]].status is Status.QUEUED]
        # A loop that is not live can keep a ticket whose run has ended, until a person lets it publish the result.
        has_run = [bool(loop.tickets) and loop.live for loop in others]
        outside = (self._spent_outside_state(issue, loops) for issue in self.record.spent)
        return OtherLoops(
            running=sum(loop.status.holds_a_slot or runs for loop, runs in zip(others, has_run, strict=True)),
            with_tickets=sum(has_run),
            queued_ahead=sum(place < (state.started_at, state.issue) and place[1] != state.issue for place in queued),
            calls=tuple(call for loop in others for call in loop.calls),
            open_calls=sum(loop.open_calls for loop in others),
            spent=tuple(day for days in (*(loop.spent for loop in others), *outside) for day in days.items()),
            reserved_usd=sum(loop.reserved_usd for loop in others),
            base_updates=tuple(loop.base_update for loop in others if loop.base_update),
            blocked_by={f"#{issue}": loop.blocked_by for issue, loop in loops.items()},
        )
