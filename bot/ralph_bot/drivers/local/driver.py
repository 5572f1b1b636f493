"""Drives the engine for a checkout: decide, attempt in Ralph's clone, publish, deliver, and repeat."""

import os
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import Literal

from ralph_bot.attempt.context import Display, WorkContext
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution import interrupts
from ralph_bot.attempt.preparation import fingerprint
from ralph_bot.attempt.propose.agent import PROMPTS_FOLDER
from ralph_bot.attempt.publish.publisher import publish, read_push
from ralph_bot.attempt.task import task_for
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import CloneTree
from ralph_bot.attempt.workspace.copied_files import CopiedFiles
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config
from ralph_bot.decoding import decode_leniently
from ralph_bot.drivers.local.attempts import Attempts
from ralph_bot.drivers.local.bookkeeping import Bookkeeping
from ralph_bot.drivers.local.delivery import BranchSync
from ralph_bot.drivers.local.notes import NoteFiles
from ralph_bot.drivers.local.plan_file import LivePlan, PlanFile, apply_plan_edit
from ralph_bot.drivers.local.records import Record, Records
from ralph_bot.drivers.local.recovery import recover, write_checkpoint
from ralph_bot.drivers.local.screen import Screen
from ralph_bot.drivers.local.settings import LocalSettings
from ralph_bot.loop import updates
from ralph_bot.loop.model.facts import Checks, Facts, IssuePlan, Labelling, LazyFact, OtherLoops, Push, Run
from ralph_bot.loop.model.result import Received, Result
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import RepoPause, Status
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.rules.decide import settle
from ralph_bot.loop.rules.moves import RuleContext
from ralph_bot.text.terminal import messages

_UNDER_WAY: tuple[Run, ...] = (Run(url="", started=True, ended=False),)


def local_facts(state: State, start: str, delivery: Literal["branch", "plan"]) -> Facts:
    """Return the facts of a loop that has no issue, no pull request and no other loop beside it."""
    labelling = Labelling(state.label_event, state.labeller, state.started_at, by_writer=True)
    base, others = state.target.base, OtherLoops()
    return Facts(state.issue, state.issue_text, base, start, start, labelling, delivery, other_loops=others)


def prompt_overrides(root: Path) -> dict[str, bytes]:
    files = filter(Path.is_file, sorted((root / PROMPTS_FOLDER).rglob("*")))
    return {file.relative_to(root).as_posix(): file.read_bytes() for file in files}


def clone_environment(checkout: Checkout, config: Config, copied: CopiedFiles, tree: Path) -> Environment:
    variables, active = copied.variables_in(tree), Path(os.environ.get("VIRTUAL_ENV", ""))
    # Where `setup` may install into the active environment, it may install into the tree's copy of it.
    if any(active.is_relative_to(Path(path).expanduser()) for path in config.writable_paths):
        config = config.model_copy(update={"writable_paths": [*config.writable_paths, variables["VIRTUAL_ENV"]]})
    return Environment(variables, config, checkout.root)


class Loop:
    """A loop, with its settings as they were before any agent ran."""

    def __init__(
        self, checkout: Checkout, settings: LocalSettings, file: PlanFile, record: Record, screen: Screen
    ) -> None:
        self.checkout, self.settings, self.record, self.screen = checkout, settings, record, screen
        self.layout, self.config = file.layout, settings.config
        if (
            file.plan
            and file.plan.open_ended
            and not file.plan.measured_goal
            and "review" not in self.config.model_fields_set
        ):
            # Such a loop ends when the agent says that it is complete and the gates pass.
            self.config = self.config.model_copy(update={"review": False})
        root, guidance = checkout.root, self.layout.guidance
        self._overrides = prompt_overrides(root)
        self._guidance = decode_leniently((root / guidance).read_bytes()).strip() if guidance else ""
        self._plan_was_edited = apply_plan_edit(record, file)
        uncommitted = checkout.uncommitted()
        # The person's uncommitted work, which the run neither sees nor touches.
        self.unseen = [path for path in uncommitted if not self.layout.may_be_uncommitted(path)]
        self.plan = LivePlan(checkout, record, file, screen.say)
        self._files = Bookkeeping(checkout, self.config, record, self.plan, uncommitted.keys() - self.unseen)
        self._branch = BranchSync(checkout, record, self.plan, self._files, screen.say)
        self._records, self._inbox = Records(checkout), NoteFiles(checkout.folder)
        record.state = updates.with_progress(record.state, self._files.progress)
        self._copied_files = lru_cache(maxsize=1)(lambda _: CopiedFiles(checkout, self.config.copy_files, os.environ))
        self._environment_for = cache(self.make_environment)
        self._news: list[list[str]] = []
        # A refused key pauses all loops. Here that lasts until the run ends.
        self._pause = RepoPause()

    @property
    def copied_files(self) -> CopiedFiles:
        """They are looked for again after a person's commit, which may have come with other dependencies."""
        return self._copied_files(self._branch.moves)

    @cached_property
    def _attempts(self) -> Attempts:
        numbers, since = range(1, self.config.parallel_stories + 1), self.record.state.started_at
        trees = (CloneTree(self.checkout, number, lambda: self.copied_files, since) for number in numbers)
        return Attempts(trees, self.checkout.transcripts)

    def resume(self, grants_budget: bool = True) -> None:
        ctx = RuleContext(self.record.state, self._facts(), self.config, datetime.now(UTC))
        self.record.state = updates.for_new_run(ctx, self._plan_was_edited, grants_budget)

    def run(self) -> None:
        """Run until the loop is idle. Whatever ends it earlier, the agents' work is saved."""
        try:
            self._run()
        except BaseException:
            interrupts.ignore_signals()
            self._attempts.stop()
            self.screen.say(*recover(self.checkout))
            raise

    def _run(self) -> None:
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
        self.screen.say("Calls in another work tree have reserved what is left of a cap. Waiting for them to end.")
        others = partial(self._records.spending.other_loops, self.record.state)
        before = others()
        while before.reserved_usd and others() == before:
            time.sleep(1)

    def decide(self) -> Facts:
        record, now = self.record, datetime.now(UTC)
        settled = settle(record.state, self._facts(), self.config, now, self._load_fact)
        record.state, self._pause = settled.state, settled.facts.repo_pause
        if record.state.planning.read_from:
            self.plan.changed.clear()
        return settled.facts

    def context(self, ticket: Ticket, display: Display, tree: Workspace) -> WorkContext:
        record = self.record
        return WorkContext(
            task=task_for(record.state, ticket.model_copy(update={"start": record.starts[ticket.id]})),
            config=self.config,
            workspace=tree,
            environment=self._environment_for(tree.path),
            display=display,
            out=self.checkout.folder / "files",
            patches=record.patches,
            overrides=self._overrides,
            guidance=self._guidance,
            bookkeeping=self._files.not_of_the_change(ticket.step),
            checkpoint=partial(write_checkpoint, tree.folder),
            # The first attempts start from the base with the person's uncommitted plan and settings.
            trusted_commit=record.starts[ticket.id] if ticket.start == record.base else record.base,
            needs_trial=self._records.proven != fingerprint(self.config),
            left_behind={path: self.checkout.root / path for path in self.copied_files.left_behind},
        )

    def choose_starts(self, tickets: list[Ticket]) -> None:
        record = self.record
        if tickets:
            record.start, record.guarded = self._files.start_commit(), list(self._files.guarded)
        for ticket in tickets:
            record.starts[ticket.id] = record.head if isinstance(ticket.step, MergeStep) else record.start

    def make_environment(self, tree: Path) -> Environment:
        return clone_environment(self.checkout, self.config, self.copied_files, tree)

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
            if not record.state.tickets and self._files.commit_ticks():
                self._records.save(record)
                self._deliver()
                facts = self.decide()
            tickets = [ticket for ticket in record.state.tickets.values() if ticket.id not in self._attempts.running]
            self.choose_starts(tickets)
            self._records.save(record)
        self._inbox.remove(facts.comments)
        # If nothing is running, the run's last lines have the news instead.
        if record.state.tickets:
            told, self._news = self._news, messages.news(record.state)
            self.screen.say(*(line for item in self._news if item not in told for line in item))
        for ticket in tickets:
            display = self.screen.begin(record.state, self.config, ticket)
            self._attempts.start(ticket, partial(self.context, ticket, display))

    def _deliver(self) -> None:
        self._branch.follow()
        self._branch.deliver()

    def _publish(self, ctx: WorkContext, result: Result) -> None:
        record, objects = self.record, self.checkout.objects
        # Ctrl+C must not come between a commit and its delivery.
        with interrupts.deferred(), interrupts.blocked_for_children():
            if result.proven:
                self._records.mark_proven(result.proven)
            if result.tree:
                objects.copy_tree_from(ctx.workspace.objects, result.tree)
            self._branch.follow()
            received = Received(result=result, at=datetime.now(UTC))
            published = publish(record.state, ctx.ticket, received, objects, self.config, self._files)
            if not published.commit:
                record.unwritten = record.unwritten_at(published.state)
            record.state = published.state
            self._records.save(record)
            self.screen.end(record.state)
            self.screen.say(*messages.after_iteration(record.state))
            if published.commit:
                self._branch.deliver()
                self._records.save(record)

    def _facts(self) -> Facts:
        record, state = self.record, self.record.state
        comments = self._inbox.comments(as_requests=state.status is Status.READY)
        keys = frozenset([*(note.key for note in state.inbox.notes), *(comment.key for comment in comments)])
        return replace(
            local_facts(state, record.base, "branch"),
            # Until the loop's first commit, the branch is only its base.
            branch_head=record.head if state.head else None,
            other_loops=self._records.spending.other_loops(state),
            comments=comments,
            comment_keys=keys,
            runs=dict.fromkeys(record.starts, _UNDER_WAY),
            to_merge=self._branch.to_merge,
            repo_pause=self._pause,
        )

    def _load_fact(self, fact: LazyFact, state: State, facts: Facts) -> Facts:
        record, objects, plan = self.record, self.checkout.objects, self.plan
        match fact:
            case LazyFact.ISSUE_PLAN:
                return replace(facts, issue_plan=IssuePlan(plan.file.plan))
            case LazyFact.MERGE_BASE:
                found = objects.merge_base(facts.to_merge or record.base, record.head)
                return replace(facts, merge_base=found or record.head)
            case LazyFact.PUSH if objects.descends(record.head, state.head or record.head):
                return replace(facts, push=read_push(objects, state, record.head, self.layout.files))
            case LazyFact.PUSH:
                # If the plan file is committed, its ticks stay correct through any rebase or reset.
                is_ticked = plan.lists_stories and not plan.is_ignored and updates.shows_progress(state, plan.file.plan)
                return replace(facts, push=Push(history_kept=is_ticked))
            case LazyFact.CHECKS:
                return replace(facts, checks=Checks())
            case _:
                raise AssertionError(f"A loop that ends in a branch has no {fact.name}.")
