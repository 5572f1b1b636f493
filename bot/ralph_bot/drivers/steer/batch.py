"""Steers several issues, one after another. A failure on one issue does not stop the others."""

import traceback
from collections.abc import Iterable
from datetime import datetime

from ralph_bot.drivers.steer.reconciler import Reconciler
from ralph_bot.drivers.steer.replies import describe_error, post_failure
from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.transition import enable_sweep
from ralph_bot.errors import RalphError
from ralph_bot.github.batch_queries import Mergeability, mergeability, still_blocked, unfinished_checks
from ralph_bot.github.client import GitHubError, RateLimited
from ralph_bot.github.repo_address import BASE_WORKFLOW
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.rules.runs import SLOW_START
from ralph_bot.store.formats import UnreadableState
from ralph_bot.store.mirror import PushDenied, PushRefused, PushUncertain
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.text.messages.view import LoopView

# GitHub's own failures end by themselves, and its refusals have their own comments.
_TEMPORARY_OR_REPORTED = (GitHubError, PushUncertain, PushDenied, PushRefused)
_PAUSES = (0, 0.5, 2, 4, 8, 15)


class Batch:
    def __init__(self, session: Session, ref_index: RefIndex | None) -> None:
        self.session, self._ref_index = session, ref_index
        # Each loop that was steered, as that left it.
        self.views: dict[int, LoopView] = {}
        # When the last attempt to steer each issue began.
        self.steered_at: dict[int, datetime] = {}
        self._failures: list[str] = []
        # State commits that cannot be read or replaced. No sweep can help those loops, or mark them as idle.
        self._stuck: set[str | None] = set()
        # An issue that failed need not have a live state to keep the sweep on for it.
        self.must_try_again = False

    @property
    def ref_index(self) -> RefIndex:
        self._ref_index = self._ref_index or self.session.mirror.ref_index()
        return self._ref_index

    def forget_refs(self) -> None:
        self._ref_index = None

    def any_live(self) -> bool:
        index = self.ref_index
        live = [*(issue for issue, loop in index.loops.items() if loop.live), *index.released()]
        live += index.with_outdated_blocker()
        return any(index.state_commit(issue) not in self._stuck for issue in live)

    def due(self, issues: Iterable[int], now: datetime, unfinished: dict[str, str]) -> list[int]:
        """Return the loops that nothing else will steer. This takes a few requests, not one for each loop.

        `unfinished` has the status of each ticket's run that has not ended.
        """
        index = self.ref_index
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

    def steer(self, issue: int) -> Status | None:
        commit, loop = self.ref_index.state_commit(issue), self.ref_index.loops.get(issue)
        reconciler = Reconciler(self.session, issue, ref_index=self.ref_index, is_sweep=True)
        self.forget_refs()
        self.steered_at[issue] = self.session.client.now
        try:
            self._ref_index = reconciler.run().ref_index
        except RateLimited:
            raise
        except Exception as error:
            if not isinstance(error, RalphError):
                for line in traceback.format_exc().splitlines():
                    self.session.log(line)
            self._failures.append(f"#{issue}: {describe_error(error)}")
            if not isinstance(error, _TEMPORARY_OR_REPORTED):
                post_failure(self.session, reconciler.number, error)
                if isinstance(error, UnreadableState) or (loop and loop.status is Status.QUEUED):
                    self.session.mirror.unusable.add(commit)
            if isinstance(error, (UnreadableState, PushDenied, PushRefused)):
                self._stuck.add(commit)
            elif not (isinstance(error, GitHubError) and error.is_refusal):
                self.must_try_again = True
        if view := reconciler.loop_view:
            self.views[view.state.issue] = view
        return view.state.status if view else None

    def steer_blocked(self) -> None:
        for_a_pull = self.ref_index.waiting_updates()
        queued = [issue for issue in self._queued(blocked=True) if issue not in for_a_pull]
        blocked = still_blocked(self.session.client, queued)
        for issue in queued:
            if issue not in blocked:
                self.steer(issue)

    def steer_released(self) -> None:
        for issue in self.ref_index.released():
            self.steer(issue)

    def steer_waiting_updates(self) -> None:
        """Steering one loop can end another's wait, so the list is read again each time."""
        steered: set[int] = set()
        while issue := next((each for each in self.ref_index.with_outdated_blocker() if each not in steered), None):
            steered.add(issue)
            self.steer(issue)

    def steer_queue(self) -> None:
        """Steer the queued loops in order, until one must still wait."""
        for issue in self._queued(blocked=False):
            if self.steer(issue) is Status.QUEUED and issue in self._queued(blocked=False):
                return

    def _queued(self, blocked: bool) -> list[int]:
        return [issue for _, issue in self.ref_index.queue(blocked)]

    def report(self) -> None:
        if self._failures:
            raise RalphError("\n".join(dict.fromkeys(self._failures)))


def steer_conflicting(batch: Batch) -> None:
    """Steer each idle loop whose state no longer says the truth about its pull request, oldest pull request first."""
    session, index = batch.session, batch.ref_index
    unknown = {issue: index.branch(issue) for issue in index.watching_the_base()}
    outdated: list[tuple[int, int]] = []
    for pause in _PAUSES:
        if not unknown:
            break
        session.wait(pause)
        try:
            answers = mergeability(session.client, unknown)
        except RateLimited:
            raise
        except GitHubError as error:
            # The other loops must still be steered. Only a person can end a refusal, so no sweep repeats that.
            session.log(f"The ready pull requests could not be checked for conflicts. {error}")
            unknown = {} if error.is_refusal else unknown
            break
        for issue, (pull, answer) in answers.items():
            if answer is not Mergeability.UNKNOWN:
                del unknown[issue]
                is_ready = index.loops[issue].status is Status.READY
                if answer is not (Mergeability.MERGEABLE if is_ready else Mergeability.CONFLICTING):
                    outdated.append((pull, issue))
    for _, issue in sorted(outdated):
        batch.steer(issue)
    if unknown:
        names = ", ".join(f"#{issue}" for issue in unknown)
        session.log(f"GitHub has not said whether the pull requests of {names} can be merged. A sweep will ask again.")
        batch.must_try_again = True
        if session.uses_schedule:
            enable_sweep(session)


def switch_base_workflow(batch: Batch) -> None:
    """Enable the workflow that reacts to pushes while a pull request depends on it, and disable it otherwise."""
    session = batch.session
    if not session.uses_schedule:
        return
    try:
        if _depends_on_pushes(batch.ref_index):
            session.actions.set_enabled(BASE_WORKFLOW, True)
        elif RepoSettings(session.client).workflow_state(BASE_WORKFLOW) == "active":
            session.actions.set_enabled(BASE_WORKFLOW, False)
            # Another `steer` may have recorded a ready loop, and enabled the workflow, just before that.
            batch.forget_refs()
            if _depends_on_pushes(batch.ref_index):
                session.actions.set_enabled(BASE_WORKFLOW, True)
    except GitHubError as error:
        if not error.is_refusal:
            raise
        session.log(f"{BASE_WORKFLOW} could not be enabled or disabled. {error}")


def _depends_on_pushes(index: RefIndex) -> bool:
    """A loop that is being updated counts, because it will be ready again soon."""
    return bool(index.watching_the_base()) or any(loop.base_update for loop in index.loops.values())
