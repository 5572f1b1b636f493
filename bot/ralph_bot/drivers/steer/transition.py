"""Gets from a snapshot to the next recorded state: publish a result, decide, and move the refs."""

from dataclasses import dataclass, field, replace

from ralph_bot.attempt.publish.policy import parents_of
from ralph_bot.attempt.publish.publisher import publish
from ralph_bot.drivers.steer.artifacts import collect
from ralph_bot.drivers.steer.lazy_facts import FactLoader
from ralph_bot.drivers.steer.publisher import GitHubPublisher, asks_for_signatures
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.github.client import GitHubError, NotPermitted
from ralph_bot.loop import updates
from ralph_bot.loop.model.facts import Facts
from ralph_bot.loop.model.result import Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.model.steps import MergeStep, ReviewStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.rules.adoption import lacks_its_branch
from ralph_bot.loop.rules.checks import needs_final_commit
from ralph_bot.loop.rules.decide import settle
from ralph_bot.loop.rules.moves import RepoChange
from ralph_bot.store.git_ref import Stored, pictures_ref, state_ref, summary_of, write_state
from ralph_bot.store.lessons import with_lessons
from ralph_bot.store.mirror import Moves, PushDenied, PushRefused, PushUncertain
from ralph_bot.store.repo_record import Reservation

# Ralph never changes a workflow. GitHub says this of a merge that brings one, and of a branch that lacks one.
_WORKFLOW_CHANGE = "to create or update workflow"


@dataclass
class _Draft:
    state: State
    facts: Facts
    moves: list[str] = field(default_factory=list)
    repo: RepoChange = field(default_factory=RepoChange)
    # The new commit for the target branch, or else that of the saved work, and the diffs that are offered.
    commit: str | None = None
    saved: str | None = None
    patches: dict[str, bytes] = field(default_factory=dict)


class Transition:
    """Publishes at most one result. If `has_more` is set, the caller needs another transition."""

    def __init__(self, snapshot: Snapshot, state: State, to_dispatch: dict[str, set[str]]) -> None:
        """Before the push, whose answer can be lost, `to_dispatch` gets the state commit and its new tickets."""
        self._session, self._snapshot, self._state, self._to_dispatch = snapshot.session, snapshot, state, to_dispatch
        self._facts, subjects = snapshot.facts, snapshot.view.recent_subjects
        self._publisher = GitHubPublisher(self._session, snapshot.config, state, self._facts.branch_head, subjects)
        self._received: Received | None = None
        self.has_more = False

    def run(self, is_sweep: bool) -> tuple[Stored, Facts]:
        """Raises PushUncertain if someone else has moved a ref, or may have.

        A refusal that may be temporary is left for the sweep to retry. In the sweep, it halts the loop.
        """
        try:
            if not self._facts.config_error:
                found = collect(self._session, self._state.tickets.values(), self._snapshot.now)
                self._facts = replace(self._facts, runs=found.runs)
                self._received, self.has_more = found.received, found.has_more
            return self._deliver()
        except GitHubError as refusal:
            if not (isinstance(refusal, NotPermitted) or (is_sweep and refusal.is_refusal)):
                raise
            self.has_more = False
            return self._record(_Draft(updates.halted(self._state, halt_on(refusal)), self._snapshot.facts))

    def _deliver(self) -> tuple[Stored, Facts]:
        draft = None
        try:
            return self._record(draft := self._draft())
        except NotPermitted as refusal:
            # An artifact expires, so the work is saved in the state. A merge may have none, so its ticket stays.
            is_merge = self._received and isinstance(self._state.tickets[self._received.result.ticket].step, MergeStep)
            if not (draft and draft.commit) or is_merge:
                raise
            halt: Halt | None = halt_on(refusal)
        except (PushRefused, PushDenied) as refusal:
            if draft and not draft.commit:
                raise
            if asks_for_signatures(refusal) and not self._publisher.must_sign:
                self._publisher = replace(self._publisher, must_sign=True)
                return self._deliver()
            halt = self._halt_for(refusal)
        self._publisher.was_refused = True
        return self._record(self._draft(halt))

    def _halt_for(self, refusal: PushRefused | PushDenied) -> Halt | None:
        """Return None if the loop's first commit was refused over a workflow, and its base has moved since.

        The change is then saved as finished work, which the next ticket applies to the base's new head.
        """
        is_about_workflow, facts = _WORKFLOW_CHANGE in str(refusal), self._facts
        if is_about_workflow and self._received and not self._state.head:
            if self._session.repository.branch_head(facts.base_branch) != facts.base_head:
                raise PushUncertain(f"{facts.base_branch} moved during the push.")
            if self._state.tickets[self._received.result.ticket].start != facts.base_head:
                return None
        if isinstance(refusal, PushDenied):
            return halt_on(refusal)
        if facts.pull and facts.pull.in_merge_queue:
            return Halt(reason=Reason.MERGE_QUEUE)
        if is_about_workflow and self._state.head:
            return Halt(reason=Reason.UPDATE_BRANCH, detail=str(refusal))
        url = self._received.run_url if self._received else ""
        return Halt(reason=Reason.PUSH_REFUSED, detail=str(refusal), url=url)

    def _draft(self, refused: Halt | None = None) -> _Draft:
        # The rules first take in what people did during the run, which decides whether its result may be published.
        self._settle(draft := _Draft(self._state, self._facts))
        if self._received and (ticket := draft.state.tickets.get(self._received.result.ticket)):
            self._publish(draft, ticket, self._received)
            draft.state = updates.halted(draft.state, refused) if refused else draft.state
            self._settle(draft, parents_of(ticket))
        elif refused:
            draft.state = updates.halted(draft.state, refused)
        if lacks_its_branch(draft.state) and (commit := draft.state.target.fork_commit):
            self._session.mirror.fetch(commit)
            draft.commit, draft.state = commit, updates.with_fork_commit(draft.state)
            self._settle(draft, [commit])
        if self._session.in_actions and (head := draft.state.head) and needs_final_commit(draft.state, draft.facts):
            self._commit_bookkeeping(draft, head, self._tree_of(head), "record that no more stories follow")
            self._settle(draft, [head])
        return draft

    def _settle(self, draft: _Draft, parents: list[str] | None = None) -> None:
        """`parents` are those of the draft's commit, which GitHub does not have yet."""
        snapshot, pushed = self._snapshot, draft.commit is None
        facts = self._facts if pushed else replace(self._facts, branch_head=draft.commit, head_expects_more=False)
        loader = FactLoader(snapshot, None if pushed else parents)
        facts = replace(facts, repo_pause=draft.repo.pause or facts.repo_pause)
        settled = settle(draft.state, facts, snapshot.config, snapshot.now, loader)
        draft.state, draft.facts, draft.repo = settled.state, settled.facts, draft.repo.then(settled.repo)
        draft.moves += settled.moves

    def _publish(self, draft: _Draft, ticket: Ticket, received: Received) -> None:
        publisher, mirror = self._publisher, self._session.mirror
        may_commit = not draft.state.status.is_over and not publisher.reason_not_to_commit(draft.state, ticket)
        if received.result.offered:
            mirror.fetch(ticket.start)
        published = publish(draft.state, ticket, received, mirror.objects, publisher.config, publisher)
        draft.state, draft.commit, draft.patches = published.state, published.commit, published.patches
        draft.saved = published.saved
        draft.moves[-1] = f"absorb {ticket.key}"
        # A review can pass the last open stories, and no story's commit follows that would tick them in the plan file.
        state = draft.state
        has_passed_all = isinstance(ticket.step, ReviewStep) and not state.stories_that_are("open")
        if has_passed_all and may_commit and state.head and state.plan and state.plan.source_file:
            ticked = publisher.with_plan_updated(tree := self._tree_of(state.head), state)
            if ticked != tree:
                self._commit_bookkeeping(draft, state.head, ticked, "update the plan")

    def _tree_of(self, commit: str) -> str:
        self._session.mirror.fetch(commit)
        return self._session.mirror.objects.tree_of(commit)

    def _commit_bookkeeping(self, draft: _Draft, head: str, tree: str, action: str) -> None:
        draft.commit = self._publisher.commit(draft.state, tree, [head], self._publisher.style.for_bookkeeping(action))
        draft.state = updates.with_bookkeeping_commit(draft.state, draft.commit)

    def _record(self, draft: _Draft) -> tuple[Stored, Facts]:
        stored = self._snapshot.stored
        if stored and draft.state == stored.state and draft.repo == RepoChange():
            return stored, draft.facts
        summary = self._snapshot.ref_index.loops.get(draft.state.issue)
        if self._session.in_actions and not (summary and summary.live):
            self._session.enable_sweep()
        try:
            return self._swap(draft), draft.facts
        except PushRefused:
            if not (new := [*draft.patches, *filter(None, [draft.saved, self._new_pictures(draft.state)])]):
                raise
            # Push protection also reads the saved work. That then survives only in the run's artifact.
            draft.state = updates.without_saved(draft.state, new)
            return self._swap(draft), draft.facts

    def _new_pictures(self, state: State) -> str | None:
        """Return the commit of the result's pictures, if the state has taken them."""
        pictures = self._received.result.pictures if self._received else None
        return pictures.commit if pictures and pictures == state.preview.pictures else None

    def _swap(self, draft: _Draft) -> Stored:
        session, snapshot, state = self._session, self._snapshot, draft.state
        parent, patches = (snapshot.stored.commit, snapshot.stored.patches) if snapshot.stored else (None, {})
        subject, patches = "; ".join(draft.moves) or state.status, {**patches, **draft.patches}
        summary = summary_of(state, snapshot.now, config=snapshot.config)
        commit = write_state(session.mirror.objects, state, patches, parent, subject, summary)
        before = {(ticket.id, ticket.dispatches) for ticket in self._state.tickets.values()}
        self._to_dispatch[commit] = {t.id for t in state.tickets.values() if (t.id, t.dispatches) not in before}
        moves: Moves = {state_ref(state.issue): (parent, commit)}
        record = snapshot.ref_index.record.model_copy()
        record.pause = draft.repo.pause or record.pause
        record.proven = (self._received and self._received.result.proven) or record.proven
        if draft.repo.lessons or (state.status is Status.MERGED and self._state.status is not Status.MERGED):
            record = with_lessons(record, draft.repo.lessons, session.mirror.remote)
        if state.tickets.keys() - self._state.tickets.keys():
            record.last_reservation = Reservation(issue=state.issue, replaces=parent, summary=summary)
        if record != snapshot.ref_index.record or state.cost_usd != self._state.cost_usd:
            record.spent = snapshot.ref_index.spending_with(state.issue, summary, snapshot.now)
        if record != snapshot.ref_index.record:
            moves |= session.mirror.record_move(snapshot.ref_index, record, f"#{state.issue}: {subject}")
        if pictures := self._new_pictures(state):
            moves[pictures_ref(state)] = (snapshot.ref_index.refs.get(pictures_ref(state)), pictures)
        if draft.commit:
            moves[f"refs/heads/{state.target.branch}"] = (snapshot.facts.branch_head, draft.commit)
        session.mirror.swap(moves, session.push_remote if draft.commit else None)
        session.log(f"#{state.issue}: {subject}")
        return Stored(commit, state, patches)


def halt_on(refusal: GitHubError | PushDenied) -> Halt:
    return Halt(reason=Reason.NOT_PERMITTED, subject=f"{str(refusal).rstrip('.')}.")
