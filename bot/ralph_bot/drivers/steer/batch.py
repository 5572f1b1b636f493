"""Steers several issues, one after another. A failure on one issue does not stop the others."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile

from ralph_bot.drivers.steer.reconciler import Reconciler
from ralph_bot.drivers.steer.replies import describe_error, post_failure
from ralph_bot.drivers.steer.session import Session
from ralph_bot.errors import RalphError
from ralph_bot.github.batch_queries import Mergeability, mergeability, unfinished_checks
from ralph_bot.github.client import GitHubError, RateLimited, unless_rate_limited
from ralph_bot.github.link_reader import open_among
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.rules.runs import SLOW_START
from ralph_bot.store.formats import UnreadableState
from ralph_bot.store.mirror import PushDenied, PushRefused, PushUncertain
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.text.messages.view import LoopView

# GitHub's own failures end by themselves, and its refusals have their own comments.
_TEMPORARY_OR_REPORTED = (GitHubError, PushUncertain, PushDenied, PushRefused)
_LASTING = (UnreadableState, PushDenied, PushRefused)
_PAUSES = (0, 0.5, 2, 4, 8, 15)


@dataclass
class Batch:
    session: Session
    # Each loop that was steered, as that left it.
    views: dict[int, LoopView] = field(default_factory=dict)
    # When the last attempt to steer each issue began.
    steered_at: dict[int, datetime] = field(default_factory=dict)
    # An issue that failed need not have a live state to keep the sweep on for it.
    must_try_again: bool = False
    _failures: list[str] = field(default_factory=list)
    # State commits that cannot be read or replaced. No sweep can help those loops, or mark them as idle.
    _stuck: set[str | None] = field(default_factory=set)

    def needs_sweep(self, index: RefIndex) -> bool:
        live = [*(issue for issue, loop in index.loops.items() if loop.live), *index.released()]
        live += [*index.with_outdated_blocker(), *index.outdated_epics()]
        return self.must_try_again or any(index.state_commit(issue) not in self._stuck for issue in live)

    def due(self, issues: Iterable[int], now: datetime, unfinished: dict[str, str]) -> list[int]:
        """Return the loops that nothing else will steer. This takes a few requests, not one for each loop.

        `unfinished` has the status of each ticket's run that has not ended.
        """
        index = self.session.refs
        loops = {issue: index.loops[issue] for issue in issues}
        running = unfinished_checks(self.session.client, [loop.wait.head for loop in loops.values() if loop.wait])

        def can_wait(issue: int) -> bool:
            loop = loops[issue]
            if (wait := loop.wait) and wait.head in running and wait.head == index.branch_head(issue):
                return now < wait.until and running[wait.head].issuperset(wait.checks)
            if loop.tickets and loop.ticket_since:
                # The run's own `steer` will read everything.
                is_recent = (now - loop.ticket_since).total_seconds() <= SLOW_START
                return all(unfinished.get(t) == "in_progress" or (t in unfinished and is_recent) for t in loop.tickets)
            return loop.acted and (loop.status is Status.QUEUED or bool(loop.wakes_at and loop.wakes_at > now))

        return sorted((issue for issue in loops if not can_wait(issue)), key=lambda issue: (loops[issue].since, issue))

    def steer(self, *issues: int) -> None:
        for issue in issues:
            self._steer(issue)

    def _steer(self, issue: int) -> Status | None:
        session, reconciler = self.session, Reconciler(self.session, issue, is_sweep=True)
        commit, loop = session.refs.state_commit(issue), session.refs.loops.get(issue)
        self.steered_at[issue] = session.client.now
        try:
            reconciler.run()
        except RateLimited:
            raise
        except Exception as error:
            if not isinstance(error, RalphError):
                for line in traceback.format_exc().splitlines():
                    session.log(line)
            if not isinstance(error, _TEMPORARY_OR_REPORTED):
                post_failure(session, reconciler.number, error)
                if isinstance(error, UnreadableState) or (loop and loop.status is Status.QUEUED):
                    session.mirror.unusable.add(commit)
            if isinstance(error, _LASTING):
                self._stuck.add(commit)
            self.fail(f"#{issue}", error)
        if view := reconciler.loop_view:
            self.views[view.state.issue] = view
        return view.state.status if view else None

    def fail(self, what: str, error: Exception, is_lasting: bool = False) -> None:
        """Make the job fail at its end, and keep the sweep on unless only a person can help."""
        self._failures.append(f"{what}: {describe_error(error)}")
        if not (is_lasting or isinstance(error, _LASTING) or (isinstance(error, GitHubError) and error.is_refusal)):
            self.must_try_again = True
        self.session.known_refs = None

    def try_again(self) -> None:
        self.must_try_again = True
        if self.session.uses_schedule:
            self.session.enable_sweep()

    def steer_blocked(self) -> None:
        """Steer the loops of which a blocker has closed. If GitHub does not say, each is read by itself."""
        index, still_open = self.session.refs, set[str]()
        for_a_pull = index.waiting_updates()
        queued = {issue: index.loops[issue].blocked_by for issue in self._queued(True) if issue not in for_a_pull}
        with unless_rate_limited():
            still_open = open_among(self.session.client, {name for names in queued.values() for name in names})
        self.steer(*(issue for issue, names in queued.items() if not (names and still_open.issuperset(names))))

    def steer_epics(self) -> None:
        """Start, pause or stop the children, which no event does, and then show their progress on the epic."""
        if children := self.session.refs.outdated_children():
            self.steer(*children)
            self.steer_queue()
        self.steer(*self.session.refs.outdated_epics())

    def steer_waiting_updates(self) -> None:
        """Steering one loop can end another's wait, so the list is read again each time."""
        steered: set[int] = set()
        while issue := next((each for each in self.session.refs.with_outdated_blocker() if each not in steered), None):
            steered.add(issue)
            self.steer(issue)

    def steer_queue(self) -> None:
        """Steer the queued loops in order, until one must still wait."""
        for issue in self._queued(blocked=False):
            if self._steer(issue) is Status.QUEUED and issue in self._queued(blocked=False):
                return

    def _queued(self, blocked: bool) -> list[int]:
        return [issue for _, issue in self.session.refs.queue(blocked)]

    def steer_conflicting(self) -> None:
        """Steer each idle loop whose state no longer says the truth about its pull request, oldest one first."""
        session, index = self.session, self.session.refs
        unknown = {issue: index.branch(issue) for issue in index.watching_the_base()}
        outdated: list[tuple[int, int]] = []
        try:
            for pause in takewhile(lambda _: unknown, _PAUSES):
                session.wait(pause)
                for issue, (pull, answer) in mergeability(session.client, unknown).items():
                    if answer is not Mergeability.UNKNOWN:
                        del unknown[issue]
                        is_ready = index.loops[issue].status is Status.READY
                        if answer is not (Mergeability.MERGEABLE if is_ready else Mergeability.CONFLICTING):
                            outdated.append((pull, issue))
        except RateLimited:
            raise
        except GitHubError as error:
            # The other loops must still be steered. Only a person can end a refusal, so no sweep repeats that.
            session.log(f"The ready pull requests could not be checked for conflicts. {error}")
            unknown = {} if error.is_refusal else unknown
        self.steer(*(issue for _, issue in sorted(outdated)))
        if names := ", ".join(f"#{issue}" for issue in unknown):
            why = f"GitHub has not said whether the pull requests of {names} can be merged."
            session.log(f"{why} A sweep will ask again.")
            self.try_again()

    def raise_failures(self) -> None:
        if self._failures:
            raise RalphError("\n".join(dict.fromkeys(self._failures)))
