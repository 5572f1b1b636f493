"""The engine in a checkout: decide, attempt, absorb, and again."""

import os
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile

from ralph_bot.local.branches import advance_branch, undo_agents_moves
from ralph_bot.local.notes import Inbox
from ralph_bot.local.preflight import PreparedLoop
from ralph_bot.local.recovery import RUN_TAG
from ralph_bot.local.stashes import RESTORED, TAKEN, restore_stashes
from ralph_bot.loop.model.facts import Facts, IssuePlan, Labelling, LazyFact, OtherLoops
from ralph_bot.loop.model.result import Failure, Fault, Received
from ralph_bot.loop.model.state import Iteration, State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.ticket import Step, Ticket
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.loop.rules.commands import resume
from ralph_bot.loop.rules.decide import settle
from ralph_bot.loop.rules.moves import RuleContext
from ralph_bot.messages.commits import commit_message, plan_update_message, uses_conventional_commits
from ralph_bot.publish.change import receive
from ralph_bot.store.local_file import Records
from ralph_bot.terminal.screen import Screen
from ralph_bot.work.attempt import attempt
from ralph_bot.work.context import WorkContext
from ralph_bot.work.environment import Environment


class Loop:
    def __init__(self, prepared: PreparedLoop, screen: Screen) -> None:
        self._prepared, self._screen = prepared, screen
        self._checkout, self.record = prepared.checkout, prepared.record
        self._records, self._inbox = Records(self._checkout.folder), Inbox(self._checkout.folder)
        self.config = prepared.settings.config
        if prepared.layout.is_bare_prompt and "review" not in self.config.model_fields_set:
            # The promise and the gates end such a loop.
            self.config = self.config.model_copy(update={"review": False})
        self._environment = Environment({**os.environ, RUN_TAG: str(self._checkout.git_dir)}, self.config)
        self._environment.for_agent["GIT_COMMITTER_NAME"] = self._checkout.agent_name

    def resume_loop(self) -> None:
        """Running again is a person's `resume`, with a whole allowance of iterations. A question needs its answer."""
        state = self.record.state
        ctx = RuleContext(state, self._facts(), self.config, datetime.now(UTC))
        if ctx.halted_for(Reason.QUESTION) and not self._prepared.plan_was_edited:
            state.streaks.no_change = 0
        else:
            resume(ctx)
        state.grants.iterations = state.iterations

    def run(self) -> None:
        """Until the loop rests, or somebody else moves its branch. HEAD is left detached."""
        while (ticket := self._next_ticket()) is not None:
            self._screen.begin(self.record.state, self.config)
            self._iterate(ticket)
            if self.branch_was_moved:
                return
        self._record_ticks()

    @property
    def branch_was_moved(self) -> bool:
        return self.record.tips.get(self.record.branch) != self.record.head

    def decide(self) -> Facts:
        state, facts, _ = settle(self.record.state, self._facts(), self.config, datetime.now(UTC), self._load_fact)
        # They are written for GitHub; the screen says the same in its own words.
        state.notices = []
        self.record.state = state
        return facts

    def job(self, ticket: Ticket) -> WorkContext:
        prepared, record = self._prepared, self.record
        return WorkContext(
            state=record.state,
            ticket=ticket.model_copy(update={"start": record.start}),
            config=self.config,
            workspace=self._checkout.workspace,
            environment=self._environment,
            display=self._screen,
            out=self._checkout.folder / "files",
            patch=record.patch,
            overrides=prepared.overrides,
            guidance=prepared.guidance,
            # A change to the configuration is not quietly undone: it fails the attempt.
            bookkeeping=tuple(path for path in record.guarded if path != prepared.layout.config),
        )

    def _next_ticket(self) -> Ticket | None:
        facts = self.decide()
        self._checkout.workspace.forget_agent()
        self._records.save(self.record)
        self._inbox.remove(facts.comments)
        return self.record.state.ticket

    def _iterate(self, ticket: Ticket) -> None:
        record, job = self.record, self.job(ticket)
        result = attempt(job)
        for line in undo_agents_moves(self._checkout, record, watched=True):
            self._screen.say(line)
        restored, taken = restore_stashes(self._checkout, record, result.tree, watched=True)
        if restored:
            self._screen.say(RESTORED)
        if taken:
            result = result.replace(tree=None, failure=Failure(fault=Fault.PROTECTED, message=TAKEN))
        moved = "Someone moved the branch meanwhile. The work is kept, and goes on top."
        # The commit holds the plan and the progress as they are after this result, so its tree stands in for it.
        received, patch = receive(
            job.workspace.objects,
            job.ticket,
            result,
            job.config,
            datetime.now(UTC),
            moved if self.branch_was_moved else lambda tree: tree,
        )
        before, after = record.state, absorb(record.state, received)
        record.unwritten += after.progress.removeprefix(before.progress)
        if tree := received.commit:
            self._prepared.writer.commit(record, after, tree, self._message(ticket, received))
            received = received.replace(commit=record.head)
            after = absorb(before, received)
        kept = after.last_attempt is not None and after.last_attempt.has_patch
        record.state, record.patch = after, (patch or record.patch) if kept else b""
        self._records.save(record)
        if received.commit:
            advance_branch(self._checkout, record)
        self._screen.end(after, received)

    def _record_ticks(self) -> None:
        """A review can pass or reopen a story with no commit to carry the news."""
        record, writer, state = self.record, self._prepared.writer, self.record.state
        reviewed = any(run.step is Step.REVIEW for run in self._since_last_commit())
        if not reviewed or writer.ticked(state) == writer.plan:
            return
        message = plan_update_message(self.config, self._conventional, str(self._checkout.identity))
        writer.commit(record, state, self._checkout.objects.tree_of(record.start), message)
        state.follow_own_commit(record.head)
        self._records.save(record)
        advance_branch(self._checkout, record)

    def _since_last_commit(self) -> list[Iteration]:
        return list(takewhile(lambda run: not run.commit, reversed(self.record.state.ledger)))

    def _message(self, ticket: Ticket, received: Received) -> str:
        state, summary = self.record.state, received.result.report.summary
        config = self.config
        if state.plan and state.plan.open_ended and summary.strip():
            # Every commit of such a loop would have the same title.
            story = state.plan.user_stories[0].model_copy(update={"title": summary.strip().splitlines()[0]})
            state = state.model_copy(update={"plan": state.plan.model_copy(update={"user_stories": [story]})})
        return commit_message(state, ticket, summary, config, self._conventional, str(self._checkout.identity))

    @cached_property
    def _conventional(self) -> bool:
        return uses_conventional_commits(self._checkout.recent_subjects(self.record.head))

    def _facts(self) -> Facts:
        record, state = self.record, self.record.state
        comments = self._inbox.comments(as_requests=state.status is Status.READY)
        return Facts(
            issue=state.issue,
            brief=state.brief,
            base_branch=record.branch,
            base_head=record.base,
            config_commit=record.start,
            labelling=Labelling(state.label_event, state.labeller, state.started_at, by_writer=True),
            delivery="branch",
            # Until the loop's first commit, the branch is only its base.
            branch_head=record.head if state.head else None,
            comments=comments,
            comment_keys=frozenset([*(note.key for note in state.notes), *(comment.key for comment in comments)]),
            other_loops=OtherLoops(),
        )

    def _load_fact(self, fact: LazyFact, state: State, facts: Facts) -> Facts:
        record = self.record
        match fact:
            case LazyFact.ISSUE_PLAN:
                return replace(facts, issue_plan=IssuePlan(self._prepared.file.plan))
            case LazyFact.MERGE_BASE:
                return replace(facts, merge_base=self._checkout.merge_base(record.base, record.head) or record.head)
            case LazyFact.HISTORY_KEPT:
                # Committed ticks travel with the code through any rebase or reset.
                kept = self._prepared.writer.plan_is_committed
                kept = kept or self._checkout.merge_base(state.head or record.head, record.head) == state.head
                return replace(facts, history_kept=kept)
            case _:
                raise AssertionError(f"A loop that ends in a branch has no {fact.name}.")
