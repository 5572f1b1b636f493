"""From the present to the next recorded state: absorb a result, decide, and swap the refs."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from ralph_bot.config import Config
from ralph_bot.git.command import ACTIONS_BOT, Identity
from ralph_bot.github.client import GitHubError, NotPermitted
from ralph_bot.github.repository import Repository
from ralph_bot.loop.model.facts import Facts, Run
from ralph_bot.loop.model.result import Result
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.model.ticket import Step, Ticket
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.loop.rules.decide import settle
from ralph_bot.messages.commits import commit_message, plan_update_message, uses_conventional_commits
from ralph_bot.publish.change import receive, with_plan_updated
from ralph_bot.publish.policy import parents_of
from ralph_bot.steer.artifacts import Collected, collect
from ralph_bot.steer.lazy_facts import FactLoader
from ralph_bot.steer.session import Session
from ralph_bot.steer.snapshot import Snapshot
from ralph_bot.store.git_ref import Stored, state_ref, write_state
from ralph_bot.store.mirror import PushDenied, PushRefused


@dataclass
class _Draft:
    state: State
    facts: Facts
    patch: bytes
    moves: list[str] = field(default_factory=list)
    # For the work branch.
    commit: str | None = None


class Transition:
    def __init__(self, session: Session, snapshot: Snapshot, state: State, dispatching: set[str]) -> None:
        """A state commit that calls for a dispatch joins `dispatching` before the swap, whose answer can be lost."""
        self._session, self._snapshot, self._state, self._dispatching = session, snapshot, state, dispatching
        self._collected = Collected(())
        self._must_sign = False

    def run(self, is_sweep: bool) -> tuple[Stored, Facts]:
        """Raises PushUncertain if someone else has moved a ref, or may have.

        A wake-up leaves a refusal that may be passing to the sweep. The sweep has nobody to leave it to.
        """
        state, stored = self._state, self._snapshot.stored
        try:
            if state.ticket and not self._snapshot.facts.config_error:
                self._collected = collect(self._session, state.ticket)
            return self._deliver()
        except GitHubError as refusal:
            if not (isinstance(refusal, NotPermitted) or (is_sweep and refusal.is_refusal)):
                raise
            halt = halt_on(refusal)
            draft = _Draft(state.model_copy(deep=True), self._snapshot.facts, stored.patch if stored else b"")
            if draft.state.halt != halt:
                draft.state.stop(halt)
            return self._record(draft), draft.facts

    def _deliver(self) -> tuple[Stored, Facts]:
        draft = None
        try:
            draft = self._draft()
            return self._record(draft), draft.facts
        except NotPermitted as refusal:
            # An artifact expires, so the work goes into the state. A merge leaves no patch: its ticket stays open.
            if not (draft and draft.commit) or (self._state.ticket and self._state.ticket.step is Step.MERGE):
                raise
            draft = self._draft(halt_on(refusal))
            return self._record(draft), draft.facts
        except (PushRefused, PushDenied) as refusal:
            if draft and not draft.commit:
                raise
            if re.search(r"(?i)verified signatures?|must be signed", str(refusal)) and not self._must_sign:
                self._must_sign = True
                return self._deliver()
            draft = self._draft(self._halt_for(refusal))
            return self._record(draft), draft.facts

    def _halt_for(self, refusal: PushRefused | PushDenied) -> Halt:
        if isinstance(refusal, PushDenied):
            return halt_on(refusal)
        # Ralph never changes a workflow. GitHub says this of a merge that brings one, and of a branch that lacks one.
        if self._state.head and "to create or update workflow" in str(refusal):
            return Halt(reason=Reason.UPDATE_BRANCH, detail=str(refusal))
        return Halt(reason=Reason.PUSH_REFUSED, detail=str(refusal), url=self._collected.run_url)

    def _draft(self, refused: Halt | None = None) -> _Draft:
        snapshot, collected = self._snapshot, self._collected
        # What people did during the run is heard first: it decides whether the result may be published.
        runs = (Run(collected.run_url, started=True, ended=False),) if collected.result else collected.runs
        draft = _Draft(
            self._state, replace(snapshot.facts, runs=runs), snapshot.stored.patch if snapshot.stored else b""
        )
        self._settle(draft, FactLoader(self._session, snapshot))
        ticket = draft.state.ticket
        if collected.result and ticket and ticket.id == collected.result.ticket:
            self._absorb(draft, ticket, collected.result, refused)
            unpushed = (draft.commit, parents_of(ticket)) if draft.commit else None
            self._settle(draft, FactLoader(self._session, snapshot, unpushed))
        return draft

    def _settle(self, draft: _Draft, lazy_facts: FactLoader) -> None:
        draft.state, draft.facts, moves = settle(
            draft.state, draft.facts, self._snapshot.config, self._snapshot.now, lazy_facts
        )
        draft.moves += moves
        if draft.state.ticket and self._state.ticket and draft.state.ticket.id != self._state.ticket.id:
            draft.facts = replace(draft.facts, runs=())

    def _absorb(self, draft: _Draft, ticket: Ticket, result: Result, refused: Halt | None) -> None:
        snapshot, state = self._snapshot, draft.state
        obstacle = "GitHub refused the push." if refused else _why_not_publish(state, draft.facts, ticket)
        parents, message = parents_of(ticket), partial(commit_message, state, ticket, result.report.summary)
        received, patch = receive(
            self._session.mirror.objects,
            ticket,
            result,
            snapshot.config,
            snapshot.now,
            obstacle or (lambda tree: self._commit(tree, parents, message)),
            self._collected.run_url,
            state,
        )
        draft.state, draft.commit, draft.patch = absorb(state, received), received.commit, patch or draft.patch
        draft.moves[-1] = f"absorb {ticket.step} {ticket.story or ''}".strip()
        if ticket.step is Step.REVIEW and not obstacle:
            draft.commit = self._commit_ticks(draft.state)
        draft.facts = replace(snapshot.facts, branch_head=draft.commit or snapshot.facts.branch_head)
        if refused:
            draft.state.stop(refused)

    def _commit_ticks(self, state: State) -> str | None:
        """A review can pass the last open stories, with no commit after it to tick them off in the plan's file."""
        plan, head, mirror = state.plan, state.head, self._session.mirror
        if not (plan and plan.source_file and head) or state.stories_that_are("open"):
            return None
        mirror.fetch(head)
        tree = mirror.objects.tree_of(head)
        if (ticked := with_plan_updated(mirror.objects, tree, state)) == tree:
            return None
        state.follow_own_commit(commit := self._commit(ticked, [head], plan_update_message))
        return commit

    def _commit(self, tree: str, parents: list[str], wording: Callable[[Config, bool, str], str]) -> str:
        session = self._session
        conventional = uses_conventional_commits(self._snapshot.view.recent_subjects)
        config = self._snapshot.config
        # A sign-off must name the author, and GitHub makes whoever asks for a signed commit its author.
        pusher_is_author = self._must_sign and config.sign_off
        author = Identity(*Repository(session.push_client).committer()) if pusher_is_author else ACTIONS_BOT
        message = wording(config, conventional, str(author))
        commit = session.mirror.objects.commit(tree, parents, message, author)
        if not self._must_sign:
            return commit
        # The API makes a commit only from objects that GitHub has, so the unsigned one visits a ref of its own first.
        staging = f"refs/ralph-staging/{commit}"
        session.mirror.swap({staging: (None, commit)})
        try:
            signed = Repository(session.push_client).signed_commit(tree, parents, message)
        finally:
            session.mirror.swap({staging: (commit, None)})
        session.mirror.objects.fetch(session.mirror.remote, signed, options=["--depth=2"])
        return signed

    def _record(self, draft: _Draft) -> Stored:
        stored = self._snapshot.stored
        if stored and draft.state == stored.state:
            return stored
        summary = self._snapshot.ref_index.loops.get(draft.state.issue)
        if self._session.in_actions and not (summary and summary.live):
            enable_sweep(self._session)
        try:
            return self._swap(draft)
        except PushRefused:
            attempt = draft.state.last_attempt
            if draft.commit or not (attempt and attempt.has_patch):
                raise
            # Push protection reads the kept patch too. The work then lives on in the run's artifact alone.
            attempt.has_patch, attempt.finished = False, None
            return self._swap(draft)

    def _swap(self, draft: _Draft) -> Stored:
        session, snapshot, state = self._session, self._snapshot, draft.state
        parent = snapshot.stored.commit if snapshot.stored else None
        subject = "; ".join(draft.moves) or state.status
        commit = write_state(session.mirror.objects, state, draft.patch, parent, subject, snapshot.now)
        old, new = self._state.ticket, state.ticket
        if new and (old is None or (old.id, old.dispatches) != (new.id, new.dispatches)):
            self._dispatching.add(commit)
        moves: dict[str, tuple[str | None, str | None]] = {state_ref(state.issue): (parent, commit)}
        if draft.commit:
            moves[f"refs/heads/{state.branch}"] = (snapshot.facts.branch_head, draft.commit)
        session.mirror.swap(moves, session.push_remote if draft.commit else None)
        session.log(f"#{state.issue}: {subject}")
        return Stored(commit, state, draft.patch)


def halt_on(refusal: GitHubError | PushDenied) -> Halt:
    return Halt(reason=Reason.NOT_PERMITTED, subject=f"{str(refusal).rstrip('.')}.")


def enable_sweep(session: Session) -> None:
    try:
        session.actions.set_sweep(True)
    except NotPermitted as refusal:
        # The dispatch needs the same permission, and its refusal is the one that gets a comment.
        session.log(f"The sweep could not be enabled. {refusal}")


def _why_not_publish(state: State, facts: Facts, ticket: Ticket) -> str:
    story = state.plan.story(ticket.story) if state.plan else None
    if state.status is Status.STOPPED:
        return "The loop was stopped before this work arrived. It is kept."
    if facts.branch_head != state.head or state.head not in (None, ticket.start):
        return "Someone pushed to the branch meanwhile. The work is kept, and goes on top."
    if ticket.step is Step.STORY and (story is None or state.standing(story) != "open"):
        return "The story was skipped or replaced meanwhile."
    return ""
