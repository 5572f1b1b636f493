"""Drives the engine in a checkout: decide, attempt, publish, and repeat."""

import os
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Literal

from ralph_bot.local.attempts import Attempts, InCheckout, InStoryTrees
from ralph_bot.local.branches import advance_branch, undo_agents_moves
from ralph_bot.local.notes import Inbox
from ralph_bot.local.plan_writer import unwritten
from ralph_bot.local.preflight import PreparedLoop
from ralph_bot.local.recovery import RUN_TAG
from ralph_bot.local.stashes import RESTORED, TAKEN, restore_stashes
from ralph_bot.local.tree_variables import variables_for_tree
from ralph_bot.loop import updates
from ralph_bot.loop.model.facts import Facts, IssuePlan, Labelling, LazyFact, OtherLoops, Run
from ralph_bot.loop.model.result import Failure, Fault, Received, Result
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
from ralph_bot.terminal.news import News
from ralph_bot.terminal.screen import Screen
from ralph_bot.work.context import Display, WorkContext
from ralph_bot.work.environment import Environment
from ralph_bot.workspace.checkout import Checkout
from ralph_bot.workspace.story_trees import StoryTrees

_UNDER_WAY: tuple[Run, ...] = (Run(url="", started=True, ended=False),)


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
        self._attempts: Attempts = InCheckout(self._checkout)
        if self.record.trees:
            self._attempts = InStoryTrees(StoryTrees(self._checkout, Path(self.record.trees.folder)))
        self._environments: dict[Path, Environment] = {}
        self._running: set[str] = set()
        self._news = News()

    def resume(self) -> None:
        ctx = RuleContext(self.record.state, self._facts(), self.config, datetime.now(UTC))
        self.record.state = updates.for_new_run(ctx, self._prepared.plan_was_edited)

    def run(self) -> None:
        """Run until the loop is idle, or until someone else moves its branch. HEAD is left detached."""
        self._start_attempts()
        while self._running:
            if ended := self._attempts.wait(self._has_news):
                self._publish(*ended)
            if not self.branch_was_moved:
                self._start_attempts()
        if not self.branch_was_moved:
            self._record_ticks()

    def stop(self) -> None:
        """End the attempts that are still running, after `run` has raised."""
        self._attempts.stop()

    @property
    def branch_was_moved(self) -> bool:
        return self.record.tips.get(self.record.branch) != self.record.head

    def decide(self) -> Facts:
        record, now = self.record, datetime.now(UTC)
        record.state, facts, _ = settle(record.state, self._facts(), self.config, now, self._load_fact)
        return facts

    def context(self, ticket: Ticket, tree: Checkout, display: Display) -> WorkContext:
        prepared, record = self._prepared, self.record
        return WorkContext(
            state=record.state,
            ticket=ticket.model_copy(update={"start": record.start}),
            config=self.config,
            workspace=tree.workspace,
            environment=self._environment_for(tree),
            display=display,
            out=self._checkout.folder / "files",
            patch=record.patches.get(ticket.patch or "", b""),
            unapplied_patch=record.patches.get(ticket.unapplied_patch or "", b""),
            overrides=prepared.overrides,
            guidance=prepared.guidance,
            # A change to the configuration is not quietly undone: it fails the attempt.
            bookkeeping=tuple(path for path in record.guarded if path != prepared.layout.config),
            checkpoint=Records(tree.folder).save_checkpoint,
        )

    def _environment_for(self, tree: Checkout) -> Environment:
        checkout = self._checkout
        if tree.root not in self._environments:
            variables = os.environ if tree is checkout else variables_for_tree(os.environ, checkout.root, tree.root)
            environment = Environment({**variables, RUN_TAG: str(checkout.git_dir)}, self.config)
            environment.for_agent["GIT_COMMITTER_NAME"] = checkout.agent_name
            self._environments[tree.root] = environment
        return self._environments[tree.root]

    def _has_news(self) -> bool:
        """Return whether another story might start now, although no attempt has ended."""
        halt = self.record.state.halt
        pause_is_over = halt is not None and halt.until is not None and halt.until <= datetime.now(UTC)
        return not self.branch_was_moved and (pause_is_over or self._inbox.has_notes())

    def _start_attempts(self) -> None:
        record, facts = self.record, self.decide()
        tickets = [ticket for ticket in record.state.tickets.values() if ticket.id not in self._running]
        trees = [self._attempts.reserve(ticket, record.start) for ticket in tickets]
        for tree in trees or [self._checkout]:
            tree.workspace.forget_agent()
        if record.trees:
            record.trees.starts = {name: record.start_of(ticket) for name, ticket in record.state.tickets.items()}
        self._records.save(record)
        self._inbox.remove(facts.comments)
        for line in self._news.about(record.state):
            self._screen.say(line)
        for ticket, tree in zip(tickets, trees, strict=True):
            self._running.add(ticket.id)
            self._attempts.start(self.context(ticket, tree, self._screen.begin(record.state, self.config, ticket)))

    def _publish(self, ctx: WorkContext, result: Result) -> None:
        checkout, record = self._checkout, self.record
        self._running.remove(ctx.ticket.id)
        for line in undo_agents_moves(checkout, record, supervised=True, only_own=bool(self._running)):
            self._screen.say(line)
        restored, taken = restore_stashes(checkout, record, ctx.ticket, result.tree, supervised=True)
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
            self._advance_branch()
        self._screen.end(record.state)
        for line in messages.after_iteration(record.state):
            self._screen.say(line)

    def _advance_branch(self) -> None:
        checkout, record = self._checkout, self.record
        if record.trees and checkout.branch() == record.branch:
            # The user has gone back to the branch. If it moved under them, their files would seem to undo the commit.
            record.trees.checkout_at = record.tips[record.branch]
            self._records.save(record)
            checkout.git("update-ref", "--no-deref", "HEAD", record.trees.checkout_at)
        advance_branch(checkout, record)

    def _record_ticks(self) -> None:
        """Commit the plan file if a review has passed or reopened a story, since a review makes no commit."""
        record, writer, state = self.record, self._prepared.writer, self.record.state
        since_last_commit = takewhile(lambda run: not run.commit, reversed(state.ledger))
        if any(run.step is Step.REVIEW for run in since_last_commit) and writer.ticked(state) != writer.plan:
            tree, message = self._checkout.objects.tree_of(record.start), self.style.for_bookkeeping("update the plan")
            record.state = updates.with_bookkeeping_commit(state, self.commit(state, tree, [], message))
            self._records.save(record)
            self._advance_branch()

    @cached_property
    def style(self) -> CommitStyle:
        conventional = uses_conventional_commits(self._checkout.objects.subjects(self.record.head))
        return CommitStyle(self.config, conventional, str(self._checkout.identity))

    def reason_not_to_commit(self, state: State, ticket: Ticket) -> str:
        return BRANCH_MOVED if self.branch_was_moved or ticket.start != self.record.start else ""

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
        runs = dict.fromkeys(self._running, _UNDER_WAY)
        return replace(facts, comments=comments, comment_keys=keys, runs=runs)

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
