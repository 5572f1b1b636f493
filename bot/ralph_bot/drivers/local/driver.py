"""Drives the engine for a checkout: decide, attempt in Ralph's clone, publish, deliver, and repeat."""

import os
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Literal

from ralph_bot.attempt.context import Display, WorkContext
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution import interrupts
from ralph_bot.attempt.preparation import fingerprint
from ralph_bot.attempt.publish.publisher import BRANCH_MOVED, publish
from ralph_bot.attempt.publish.pushes import read_push
from ralph_bot.attempt.task import task_for
from ralph_bot.attempt.workspace.clone import CloneTree
from ralph_bot.attempt.workspace.copied_files import CopiedFiles
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.drivers.local.attempts import Attempts
from ralph_bot.drivers.local.bookkeeping import unwritten
from ralph_bot.drivers.local.notes import Inbox
from ralph_bot.drivers.local.preflight import PreparedLoop
from ralph_bot.drivers.local.records import Records, write_checkpoint
from ralph_bot.drivers.local.screen import News
from ralph_bot.drivers.local.terminal.screen import Screen
from ralph_bot.drivers.local.tree_variables import variables_for_tree
from ralph_bot.loop import updates
from ralph_bot.loop.model.facts import Checks, Facts, IssuePlan, Labelling, LazyFact, OtherLoops, Push, Run
from ralph_bot.loop.model.result import Received, Result
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import RepoPause, Status
from ralph_bot.loop.model.steps import MergeStep, StepName
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.rules.decide import settle
from ralph_bot.loop.rules.moves import RuleContext
from ralph_bot.text.messages.commits import CommitStyle, uses_conventional_commits
from ralph_bot.text.terminal import messages

_UNDER_WAY: tuple[Run, ...] = (Run(url="", started=True, ended=False),)


def local_facts(state: State, start: str, delivery: Literal["branch", "plan"]) -> Facts:
    """Return the facts of a loop that has no issue, no pull request and no other loop beside it."""
    labelling = Labelling(state.label_event, state.labeller, state.started_at, by_writer=True)
    base, others = state.target.base, OtherLoops()
    return Facts(state.issue, state.issue_text, base, start, start, labelling, delivery, other_loops=others)


class Loop:
    """Runs a loop, and is the Publisher of its commits."""

    def __init__(self, prepared: PreparedLoop, screen: Screen) -> None:
        self._prepared, self._screen = prepared, screen
        self._checkout, self.record = prepared.checkout, prepared.record
        self._files, self._delivery = prepared.files, prepared.delivery
        self._records, self._inbox = Records(self._checkout), Inbox(self._checkout.folder)
        self.config = prepared.settings.config
        if prepared.layout.is_bare_prompt and "review" not in self.config.model_fields_set:
            # Such a loop ends when the agent says that it is complete and the gates pass.
            self.config = self.config.model_copy(update={"review": False})
        self._copied_files = lru_cache(maxsize=1)(
            lambda moves: CopiedFiles(self._checkout, self.config.copy_files, os.environ)
        )
        self._environments: dict[Path, Environment] = {}
        self._news = News()
        # A refused key pauses all loops. Here that lasts until the run ends.
        self._pause = RepoPause()

    @property
    def copied_files(self) -> CopiedFiles:
        """They are looked for again after a person's commit, which may have come with other dependencies."""
        return self._copied_files(self._delivery.moves)

    @cached_property
    def _attempts(self) -> Attempts:
        numbers, since = range(1, self.config.parallel_stories + 1), self.record.state.started_at
        return Attempts(CloneTree(self._checkout, number, lambda: self.copied_files, since) for number in numbers)

    def resume(self) -> None:
        ctx = RuleContext(self.record.state, self._facts(), self.config, datetime.now(UTC))
        self.record.state = updates.for_new_run(ctx, self._prepared.plan_was_edited)

    def run(self) -> None:
        """Run until the loop is idle. If this raises, call `stop` and then `recover`."""
        self._records.mark_running(self.record)
        self._start_attempts()
        while self._attempts.running or self.record.state.status is Status.QUEUED:
            if not self._attempts.running:
                self._wait_for_other_work_trees()
            elif ended := self._attempts.wait(self._has_news):
                self._publish(*ended)
            self._start_attempts()
        self._records.mark_ended(self.record)

    def _wait_for_other_work_trees(self) -> None:
        self._screen.say("Calls in another work tree have reserved what is left of a cap. Waiting for them to end.")
        others = partial(self._records.spending.other_loops, self.record.state)
        before = others()
        while before.reserved_usd and others() == before:
            time.sleep(1)

    def stop(self) -> None:
        self._attempts.stop()

    def decide(self) -> Facts:
        record, now = self.record, datetime.now(UTC)
        settled = settle(
            record.state, replace(self._facts(), repo_pause=self._pause), self.config, now, self._load_fact
        )
        record.state, self._pause = settled.state, settled.facts.repo_pause
        if record.state.planning.read_from:
            self._prepared.plan.changed.clear()
        return settled.facts

    def context(self, ticket: Ticket, display: Display, tree: Workspace) -> WorkContext:
        prepared, record, layout = self._prepared, self.record, self._prepared.layout
        return WorkContext(
            task=task_for(record.state, ticket.model_copy(update={"start": record.starts[ticket.id]})),
            config=self.config,
            workspace=tree,
            environment=self._environment_for(tree.path),
            display=display,
            out=self._checkout.folder / "files",
            patches=record.patches,
            overrides=prepared.overrides,
            guidance=prepared.guidance,
            bookkeeping=(layout.plan, layout.progress) if isinstance(ticket.step, MergeStep) else self._files.guarded,
            checkpoint=partial(write_checkpoint, tree.folder),
            # The first attempts start from the base with the person's uncommitted plan and settings.
            trusted_commit=record.starts[ticket.id] if ticket.start == record.base else record.base,
            needs_trial=self._records.proven != fingerprint(self.config),
            left_behind={path: self._checkout.root / path for path in self.copied_files.left_behind},
        )

    def choose_starts(self, tickets: list[Ticket]) -> None:
        record = self.record
        if tickets:
            record.start, record.guarded = self._files.start_commit(), list(self._files.guarded)
        record.starts |= {
            ticket.id: record.head if isinstance(ticket.step, MergeStep) else record.start for ticket in tickets
        }

    def _environment_for(self, tree: Path) -> Environment:
        checkout = self._checkout
        if tree not in self._environments:
            variables = variables_for_tree(os.environ, checkout.root, tree, self.copied_files)
            # Where `setup` may install into the active environment, it may install into the tree's copy of it.
            paths = [Path(path).expanduser() for path in self.config.writable_paths]
            is_writable = any(Path(os.environ.get("VIRTUAL_ENV", "")).is_relative_to(path) for path in paths)
            writable = [*self.config.writable_paths, *([variables["VIRTUAL_ENV"]] if is_writable else [])]
            config = self.config.model_copy(update={"writable_paths": writable})
            self._environments[tree] = Environment(variables, config, checkout.root)
        return self._environments[tree]

    def _has_news(self) -> bool:
        """Return whether another story might start now, although no attempt has ended."""
        halt = self.record.state.halt
        pause_is_over = halt is not None and halt.until is not None and halt.until <= datetime.now(UTC)
        return pause_is_over or self._inbox.has_notes()

    def _start_attempts(self) -> None:
        record = self.record
        if self._attempts.needs_one_tree:
            self.config = self.config.model_copy(update={"parallel_stories": 1})
        self._deliver()
        with self._records.spending.locked():
            facts = self.decide()
            if not record.state.tickets and self._record_ticks():
                self._deliver()
                facts = self.decide()
            tickets = [ticket for ticket in record.state.tickets.values() if ticket.id not in self._attempts.running]
            self.choose_starts(tickets)
            self._records.save(record)
        self._inbox.remove(facts.comments)
        for line in self._news.about(record.state):
            self._screen.say(line)
        for ticket in tickets:
            display = self._screen.begin(record.state, self.config, ticket)
            self._attempts.start(ticket, partial(self.context, ticket, display))

    def _deliver(self) -> None:
        self._delivery.follow()
        self._delivery.deliver()

    def _publish(self, ctx: WorkContext, result: Result) -> None:
        record, objects = self.record, self._checkout.objects
        # Ctrl+C must not come between a commit and its delivery.
        with interrupts.deferred(), interrupts.blocked_for_children():
            if result.proven:
                self._records.mark_proven(result.proven)
            if result.tree:
                objects.copy_tree_from(ctx.workspace.objects, result.tree)
            self._delivery.follow()
            received = Received(result=result, at=datetime.now(UTC))
            published = publish(record.state, ctx.ticket, received, objects, self.config, self)
            if not published.commit:
                record.unwritten = unwritten(record, published.state)
            record.state = published.state
            self._records.save(record)
            self._screen.end(record.state)
            for line in messages.after_iteration(record.state):
                self._screen.say(line)
            if published.commit:
                self._delivery.deliver()
                self._records.save(record)

    def _record_ticks(self) -> bool:
        """Commit the plan file if a review has passed or reopened a story, since a review makes no commit."""
        record, state = self.record, self.record.state
        since_last_commit = takewhile(lambda run: not run.commit, reversed(state.ledger))
        is_reviewed = any(run.step is StepName.REVIEW for run in since_last_commit)
        if not is_reviewed or self._prepared.plan.is_ignored or not self._files.needs_ticks():
            return False
        tree, message = self._checkout.objects.tree_of(record.head), self.style.for_bookkeeping("update the plan")
        record.state = updates.with_bookkeeping_commit(state, self.commit(state, tree, [record.head], message))
        self._records.save(record)
        return True

    @cached_property
    def style(self) -> CommitStyle:
        conventional = uses_conventional_commits(self._checkout.objects.subjects(self.record.head))
        return CommitStyle(self.config, conventional, str(self._checkout.identity))

    def reason_not_to_commit(self, state: State, ticket: Ticket) -> str:
        if ticket.story in self._prepared.plan.changed:
            return "The story was edited during the attempt."
        return BRANCH_MOVED if state.tickets[ticket.id].start != self.record.head else ""

    def commit(self, state: State, tree: str, parents: list[str], message: str) -> str:
        return self._files.commit(state, tree, parents, message)

    def _facts(self) -> Facts:
        record, state = self.record, self.record.state
        comments = self._inbox.comments(as_requests=state.status is Status.READY)
        keys = frozenset([*(note.key for note in state.inbox.notes), *(comment.key for comment in comments)])
        facts = local_facts(state, record.base, "branch")
        # Until the loop's first commit, the branch is only its base.
        others = self._records.spending.other_loops(state)
        facts = replace(facts, branch_head=record.head if state.head else None, other_loops=others)
        runs = dict.fromkeys(record.starts, _UNDER_WAY)
        return replace(facts, comments=comments, comment_keys=keys, runs=runs, to_merge=self._delivery.to_merge)

    def _load_fact(self, fact: LazyFact, state: State, facts: Facts) -> Facts:
        record, objects, plan = self.record, self._checkout.objects, self._prepared.plan
        match fact:
            case LazyFact.ISSUE_PLAN:
                return replace(facts, issue_plan=IssuePlan(plan.file.plan))
            case LazyFact.MERGE_BASE:
                return replace(
                    facts, merge_base=objects.merge_base(facts.to_merge or record.base, record.head) or record.head
                )
            case LazyFact.PUSH if objects.descends(record.head, state.head or record.head):
                return replace(facts, push=read_push(objects, state, record.head, self._prepared.layout.files))
            case LazyFact.PUSH:
                # If the plan file is committed, its ticks stay correct through any rebase or reset.
                is_ticked = plan.lists_stories and not plan.is_ignored and updates.shows_progress(state, plan.file.plan)
                return replace(facts, push=Push(history_kept=is_ticked))
            case LazyFact.CHECKS:
                return replace(facts, checks=Checks())
            case _:
                raise AssertionError(f"A loop that ends in a branch has no {fact.name}.")
