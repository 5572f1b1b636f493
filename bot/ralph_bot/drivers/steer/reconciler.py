"""Steers one issue: read, decide, record and act, until a round finds nothing more to do."""

import random
from dataclasses import dataclass, field, replace
from datetime import datetime

from ralph_bot.config import Config
from ralph_bot.drivers.steer.artifacts import runs_of
from ralph_bot.drivers.steer.effects import Effects
from ralph_bot.drivers.steer.replies import (
    answer_repo_command,
    point_to_the_issue,
    post_without_state,
    steer_without_loop,
)
from ralph_bot.drivers.steer.session import LONGEST_WAIT, Session
from ralph_bot.drivers.steer.snapshot import Snapshot, take_snapshot
from ralph_bot.drivers.steer.transition import Transition, halt_on
from ralph_bot.errors import RalphError
from ralph_bot.github.client import GitHubError, NotPermitted, Uncertain
from ralph_bot.loop.model.facts import Facts
from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import CONDITION_HALTS, Halt, Reason, Status
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.loop.rules import requested_review
from ralph_bot.loop.rules.checks import TEST_MERGE
from ralph_bot.loop.rules.new_loop import begin
from ralph_bot.loop.rules.runs import without_result
from ralph_bot.loop.updates import halted
from ralph_bot.store.archive import restore
from ralph_bot.store.git_ref import Stored, state_ref, summary_of, write_state
from ralph_bot.store.mirror import PushDenied, PushRefused, PushUncertain
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.store.repo_record import REPO_REF
from ralph_bot.text.messages.view import LoopView

MAX_RETRIES = 12
MAX_ROUNDS = 60
_CHECK_PAUSES = (1, 2, 4, 8, 15, 30)
_CANCEL_PAUSES = (0, 2, 5, 10)
_TEST_MERGE_POLL = 15


@dataclass
class Reconciler:
    session: Session
    number: int
    # The loop as the last round left it, or None if the issue has no loop.
    loop_view: LoopView | None = None
    # True in a sweep or a pass over the queue, which must not wait because it has other issues to steer.
    is_sweep: bool = False
    is_closed: bool = False
    # GitHub forgets whether a pull request can be merged when its base moves.
    base_may_have_moved: bool = False
    # The tickets to dispatch for each state commit that this process tried to push. Only the process whose push
    # succeeds dispatches them. Others wait until the dispatch is overdue.
    _to_dispatch: dict[str, set[str]] = field(default_factory=dict)
    _undispatched: set[str] = field(default_factory=set)
    # By ticket. A run that was just dispatched is not yet in GitHub's lists.
    _run_urls: dict[str, str] = field(default_factory=dict)
    _polls: int = 0
    # GitHub's time when the job first read the issue.
    _started_at: datetime | None = None

    def run(self) -> None:
        retries = rounds = 0
        while (rounds := rounds + 1) <= MAX_ROUNDS + self._polls:
            try:
                if not self._round():
                    return
            except (PushUncertain, Uncertain) as error:
                # Losing to another loop's reservation is no sign of a fault, and many loops can race at once.
                if not (isinstance(error, PushUncertain) and self._another_loop_reserved()):
                    retries += 1 if isinstance(error, PushUncertain) else MAX_RETRIES // 3
                if retries >= MAX_RETRIES:
                    raise
                self.session.log(f"#{self.number}: reading the issue again after: {error}")
                self.session.known_refs = None
                self.session.sleep(random.uniform(0.1, 0.2) * (retries or rounds))
        raise RalphError(f"Issue #{self.number} kept changing. Ralph will retry on the next event or scheduled run.")

    def _another_loop_reserved(self) -> bool:
        before = self.session.known_refs
        return before is not None and self.session.read_refs().refs.get(REPO_REF) != before.refs.get(REPO_REF)

    def _round(self) -> bool:
        """Run one round, and return whether another is needed."""
        session, ref_index = self.session, self.session.refs
        if ref_index.state_commit(self.number) is None and restore(session.mirror, ref_index, self.number):
            return self._read_again_if(True)
        if (snapshot := take_snapshot(session, self.number)) is None:
            self._retire(session.mirror.stored(ref_index, self.number))
            return False
        if isinstance(snapshot, int):
            point_to_the_issue(session, self.number, snapshot)
            self.number = snapshot
            return True
        session.last_config = snapshot.config
        if answer_repo_command(snapshot):
            return self._read_again_if(True)
        self.is_closed, writes_before = not snapshot.facts.issue_open, session.client.writes
        state = snapshot.stored.state if snapshot.stored else begin(snapshot.facts, snapshot.now)
        state = state or requested_review.begin(snapshot.facts, snapshot.now)
        self._started_at = self._started_at or snapshot.now
        if state is None:
            return self._read_again_if(steer_without_loop(snapshot))
        if state.is_review_only and steer_without_loop(snapshot, is_reviewed=True):
            return self._read_again_if(True)

        self._undispatched |= self._to_dispatch.pop(ref_index.state_commit(self.number) or "", set())
        transition = Transition(snapshot, state, self._to_dispatch)
        try:
            stored, facts = transition.run(self.is_sweep)
        except (PushDenied, PushRefused) as refusal:
            # No state can be written, so this comment is the only way to report the refusal.
            key, values = f"cannot-push-{state.label_event}", {"why": str(refusal)}
            post_without_state(snapshot, [Notice(key=key, topic=Topic.CANNOT_PUSH, values=values)])
            raise
        self._undispatched |= self._to_dispatch.pop(stored.commit, set())
        if stored is not snapshot.stored and session.in_actions:
            session.enable_sweep()

        if stored.state.target.branch != facts.branch:
            return self._read_again_if(True)

        effects = Effects(snapshot, stored.state, facts)
        self.loop_view = effects.loop_view = replace(effects.loop_view, run_urls=self._run_urls)
        is_unknown = facts.pull is not None and facts.pull.conflicts is None
        self.base_may_have_moved = stored.state.status is Status.READY and is_unknown
        try:
            # Under such a halt a refusal could not be recorded, and would only keep the halt from being shown.
            if not (stored.state.halt and stored.state.halt.reason in CONDITION_HALTS):
                effects.open_pull()
            self._dispatch(stored.state, facts)
            if facts.delivery == "pull_request":
                effects.show()
        except GitHubError as error:
            if not _is_permanent(error, snapshot, stored):
                raise
            return self._halt(stored, error)

        # Another process may have recorded a newer state, and this one may have written over its comment.
        if stored is not snapshot.stored or session.client.writes > writes_before or effects.created:
            newer = session.read_refs()
            if effects.created or transition.has_more or newer.state_commit(self.number) != stored.commit:
                return True
            # A loop that freed its slot or its money just before this one joined the queue has not seen it there.
            is_queued = stored.state.status is Status.QUEUED and not stored.state.blocked_by
            if is_queued and _limits_changed(snapshot, newer, stored.state):
                return True
        self._mark_acted(stored, snapshot.config)
        return self._read_again_if(self._poll(snapshot, stored.state, facts))

    def _read_again_if(self, is_needed: bool) -> bool:
        self.session.known_refs = None if is_needed else self.session.known_refs
        return is_needed

    def _dispatch(self, state: State, facts: Facts) -> None:
        for ticket in state.tickets.values():
            if runs := facts.runs.get(ticket.id):
                self._run_urls[ticket.id] = min(runs, key=lambda run: run.ended).url
            elif ticket.id in self._undispatched:
                self._run_urls[ticket.id] = self.session.actions.dispatch(ticket.default_branch, state.issue, ticket.id)
            self._undispatched.discard(ticket.id)

    def _halt(self, stored: Stored, refusal: GitHubError) -> bool:
        state = stored.state
        outranked = state.halt and state.halt.reason in (*CONDITION_HALTS, Reason.STOPPED, Reason.NOT_PERMITTED)
        if outranked or state.status is Status.MERGED:
            # No other halt can be recorded, so only the failed job reports the refusal.
            self._mark_acted(stored)
            raise refusal
        self._write(stored, halted(state, halt_on(refusal), self._undispatched), "halt: not_permitted", acted=False)
        return True

    def _mark_acted(self, stored: Stored, config: Config | None = None) -> None:
        """Record that GitHub shows this state. A loop that is under way is steered again anyway."""
        ref_index = self.session.refs
        summary = ref_index.loops.get(self.number) if ref_index.state_commit(self.number) == stored.commit else None
        if not stored.state.is_under_way and not (summary and summary.acted):
            self._write(stored, stored.state, "shown", acted=True, config=config)

    def _retire(self, stored: Stored | None) -> None:
        """Stop the loop of a deleted or transferred issue, so that it does not keep the sweep enabled."""
        if not (stored and (self.session.refs.loops[self.number].live or stored.state.status is Status.QUEUED)):
            return
        session, gone = self.session, Halt(reason=Reason.ISSUE_CLOSED)
        state = halted(stored.state, gone)
        # No result can be published any more, so each run is cancelled and charged as a lost one.
        for ticket in stored.state.tickets.values():
            runs = runs_of(session, session.actions.runs_of(ticket))
            for run in (run for run in runs if not run.ended):
                session.actions.cancel(run.id)
            if started := tuple(run for run in runs if run.started):
                state = absorb(state, without_result(ticket, started, session.client.now))
        self._write(stored, halted(state, gone, state.tickets), "the issue is gone", acted=True)

    def _write(self, stored: Stored, state: State, subject: str, acted: bool, config: Config | None = None) -> None:
        mirror, summary = self.session.mirror, summary_of(state, self.session.client.now, acted, config)
        commit = write_state(mirror.objects, state, stored.patches, stored.commit, subject, summary)
        self.session.known_refs = None
        mirror.swap({state_ref(self.number): (stored.commit, commit)})

    def _poll(self, snapshot: Snapshot, state: State, facts: Facts) -> bool:
        """Sleep, and return True, if GitHub will settle something in seconds or minutes and may send no event."""
        seconds = self._until_cancelled(state, facts)
        if (seconds := self._until_checks(snapshot, state) if seconds is None else seconds) is None:
            return False
        self.session.wait(seconds)
        self._polls += 1
        return True

    def _until_cancelled(self, state: State, facts: Facts) -> float | None:
        """A run that is cancelled before it starts may get no `steer` job, so its ticket must be closed from here."""
        cancelled = [name for name, ticket in state.tickets.items() if ticket.is_cancelled]
        is_queued = any(not run.started for name in cancelled for run in facts.runs.get(name, ()))
        return _CANCEL_PAUSES[self._polls] if is_queued and self._polls < len(_CANCEL_PAUSES) else None

    def _until_checks(self, snapshot: Snapshot, state: State) -> float | None:
        check_wait, limit = state.check_wait, snapshot.config.checks_poll
        if not (self.session.in_actions and state.status is Status.AWAITING_CHECKS and check_wait and self._started_at):
            return None
        here = (snapshot.now - self._started_at).total_seconds()
        if check_wait.pending == [TEST_MERGE]:
            # It takes seconds and sends no event, and by the next sweep the base may have moved again.
            asked = (snapshot.now - max(check_wait.began, self._started_at)).total_seconds()
            left = min(limit, _TEST_MERGE_POLL) - asked
        elif not (self.is_sweep or check_wait.held_url):
            left = limit - (snapshot.now - check_wait.began).total_seconds()
        else:
            return None
        # One wait can follow another, as when a draft is marked ready, but the job has a time limit.
        left = min(left, min(2 * limit, LONGEST_WAIT) - here)
        return min(left, _CHECK_PAUSES[min(self._polls, len(_CHECK_PAUSES) - 1)]) if left > 0 else None


def _is_permanent(error: GitHubError, snapshot: Snapshot, stored: Stored) -> bool:
    """Return whether only a person can fix the error. If so the loop halts, or every sweep would fail on it."""
    if not error.is_refusal:
        return False
    summary = snapshot.ref_index.loops.get(stored.state.issue)
    has_failed_before = stored is snapshot.stored and summary is not None and not summary.acted
    return isinstance(error, NotPermitted) or (has_failed_before and not stored.state.is_live)


def _limits_changed(snapshot: Snapshot, newer: RefIndex, state: State) -> bool:
    before, after = (index.other_loops(state, snapshot.now) for index in (snapshot.ref_index, newer))
    has_more_room = after.running + after.queued_ahead < before.running + before.queued_ahead
    is_paused = newer.record.pause != snapshot.ref_index.record.pause
    return has_more_room or after.reserved_usd < before.reserved_usd or is_paused
