"""Drives the engine in a checkout: decide, attempt, publish, and repeat."""

import os
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from typing import Literal

from ralph_bot.local.branches import advance_branch, undo_agents_moves
from ralph_bot.local.notes import Inbox
from ralph_bot.local.plan_writer import unwritten
from ralph_bot.local.preflight import PreparedLoop
from ralph_bot.local.recovery import RUN_TAG
from ralph_bot.local.stashes import RESTORED, TAKEN, restore_stashes
from ralph_bot.loop import updates
from ralph_bot.loop.model.facts import Facts, IssuePlan, Labelling, LazyFact, OtherLoops
from ralph_bot.loop.model.result import Failure, Fault, Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.ticket import Step, Ticket
from ralph_bot.loop.repo_limits import spent_this_month
from ralph_bot.loop.rules.decide import settle
from ralph_bot.loop.rules.moves import RuleContext
from ralph_bot.messages.commits import CommitStyle, uses_conventional_commits
from ralph_bot.publish.publisher import BRANCH_MOVED, publish
from ralph_bot.store.local_file import Records
from ralph_bot.terminal import messages
from ralph_bot.terminal.screen import Screen
from ralph_bot.work.attempt import attempt
from ralph_bot.work.context import WorkContext
from ralph_bot.work.environment import Environment


def local_facts(state: State, start: str, delivery: Literal["branch", "plan"]) -> Facts:
    """Return the facts of a loop that has no issue, no pull request and no other loop beside it."""
    labelling = Labelling(state.label_event, state.labeller, state.started_at, by_writer=True)
    base, others = state.target.base, OtherLoops()
    return Facts(state.issue, state.issue_text, base, start, start, labelling, delivery, other_loops=others)


class Loop:
    """Runs a loop in a checkout, and is the Publisher of its commits."""

    def __init__(self, prepared: PreparedLoop, screen: Screen) -> None:
        self._prepared, self._screen = prepared, screen
        self._checkout, self.record = prepared.checkout, prepared.record
        self._records, self._inbox = Records(self._checkout.folder), Inbox(self._checkout.folder)
        self.config = prepared.settings.config
        if prepared.layout.is_bare_prompt and "review" not in self.config.model_fields_set:
            # Such a loop ends when the agent says that it is complete and the gates pass.
            self.config = self.config.model_copy(update={"review": False})
        self._environment = Environment({**os.environ, RUN_TAG: str(self._checkout.git_dir)}, self.config)
        self._environment.for_agent["GIT_COMMITTER_NAME"] = self._checkout.agent_name

    def resume(self) -> None:
        ctx = RuleContext(self.record.state, self._facts(), self.config, datetime.now(UTC))
        self.record.state = updates.for_new_run(ctx, self._prepared.plan_was_edited)

    def run(self) -> None:
        """Run until the loop is idle, or until someone else moves its branch. HEAD is left detached."""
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
        record, now = self.record, datetime.now(UTC)
        record.state, facts, _ = settle(record.state, self._facts(), self.config, now, self._load_fact)
        return facts

    def context(self, ticket: Ticket) -> WorkContext:
        prepared, record = self._prepared, self.record
        return WorkContext(
            state=record.state,
            ticket=ticket.model_copy(update={"start": record.start}),
            config=self.config,
            workspace=self._checkout.workspace,
            environment=self._environment,
            display=self._screen,
            out=self._checkout.folder / "files",
            patch=record.patches.get(ticket.patch or "", b""),
            overrides=prepared.overrides,
            guidance=prepared.guidance,
            # A change to the configuration is not quietly undone: it fails the attempt.
            bookkeeping=tuple(path for path in record.guarded if path != prepared.layout.config),
            checkpoint=self._records.save_checkpoint,
        )

    def _next_ticket(self) -> Ticket | None:
        facts = self.decide()
        self._checkout.workspace.forget_agent()
        self._records.save(self.record)
        self._inbox.remove(facts.comments)
        return self.record.state.ticket

    def _iterate(self, ticket: Ticket) -> None:
        record, ctx = self.record, self.context(ticket)
        result = attempt(ctx)
        for line in undo_agents_moves(self._checkout, record, supervised=True):
            self._screen.say(line)
        restored, taken = restore_stashes(self._checkout, record, result.tree, supervised=True)
        if restored:
            self._screen.say(RESTORED)
        if taken:
            result = result.replace(tree=None, failure=Failure(fault=Fault.PROTECTED, message=TAKEN))
        received = Received(result=result, at=datetime.now(UTC))
        published = publish(record.state, ctx.ticket, received, ctx.workspace.objects, self.config, self)
        if not published.commit:
            record.unwritten = unwritten(record, published.state)
        record.state, record.patches = published.state, record.patches | published.patches
        self._records.save(record)
        if published.commit:
            advance_branch(self._checkout, record)
        self._screen.end(record.state)
        for line in messages.after_iteration(record.state):
            self._screen.say(line)

    def _record_ticks(self) -> None:
        """Commit the plan file if a review has passed or reopened a story, since a review makes no commit."""
        record, writer, state = self.record, self._prepared.writer, self.record.state
        since_last_commit = takewhile(lambda run: not run.commit, reversed(state.ledger))
        if any(run.step is Step.REVIEW for run in since_last_commit) and writer.ticked(state) != writer.plan:
            tree, message = self._checkout.objects.tree_of(record.start), self.style.for_bookkeeping("update the plan")
            record.state = updates.with_bookkeeping_commit(state, self.commit(state, tree, [], message))
            self._records.save(record)
            advance_branch(self._checkout, record)

    @cached_property
    def style(self) -> CommitStyle:
        conventional = uses_conventional_commits(self._checkout.objects.subjects(self.record.head))
        return CommitStyle(self.config, conventional, str(self._checkout.identity))

    def reason_not_to_commit(self, state: State, ticket: Ticket) -> str:
        return BRANCH_MOVED if self.branch_was_moved else ""

    def commit(self, state: State, tree: str, parents: list[str], message: str) -> str:
        """The parent is always the branch's head, because an attempt may start from a commit that is on no branch."""
        self._prepared.writer.commit(self.record, state, tree, message)
        return self.record.head

    def _facts(self) -> Facts:
        record, state = self.record, self.record.state
        comments = self._inbox.comments(as_requests=state.status is Status.READY)
        keys = frozenset([*(note.key for note in state.inbox.notes), *(comment.key for comment in comments)])
        facts = local_facts(state, record.base, "branch")
        # Until the loop's first commit, the branch is only its base.
        facts = replace(facts, branch_head=record.head if state.head else None, other_loops=self._other_loops)
        return replace(facts, comments=comments, comment_keys=keys)

    @cached_property
    def _other_loops(self) -> OtherLoops:
        """Return what this work tree's other plans and branches have spent. None of them runs while this one does."""
        if not (self.config.max_cost_usd_per_day or self.config.max_cost_usd_per_month):
            return OtherLoops()
        own, now = (self.record.branch, self.record.plan_file), datetime.now(UTC)
        states = [other.state for other in self._records.newest_first() if (other.branch, other.plan_file) != own]
        return OtherLoops(spent=tuple(day for state in states for day in spent_this_month(state, now).items()))

    def _load_fact(self, fact: LazyFact, state: State, facts: Facts) -> Facts:
        record = self.record
        match fact:
            case LazyFact.ISSUE_PLAN:
                return replace(facts, issue_plan=IssuePlan(self._prepared.file.plan))
            case LazyFact.MERGE_BASE:
                return replace(
                    facts, merge_base=self._checkout.objects.merge_base(record.base, record.head) or record.head
                )
            case LazyFact.HISTORY_KEPT:
                # If the plan file is committed, its ticks stay correct through any rebase or reset.
                kept = self._prepared.writer.plan_is_committed
                kept = kept or self._checkout.objects.merge_base(state.head or record.head, record.head) == state.head
                return replace(facts, history_kept=kept)
            case _:
                raise AssertionError(f"A loop that ends in a branch has no {fact.name}.")
