"""Lets a variant attempt a task, keeps what it wrote, and judges that with the hidden tests."""

import os
import shutil
import time
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pydantic import Field

from ralph_bot import __version__
from ralph_bot.attempt.agents.registry import choose_agent
from ralph_bot.attempt.agents.run import INTERRUPTED
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution import interrupts
from ralph_bot.attempt.propose.agent import PROMPTS_FOLDER, AgentCall
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.config import Config
from ralph_bot.drivers.local.driver import Loop, prompt_overrides
from ralph_bot.drivers.local.plan_file import PlanFile
from ralph_bot.drivers.local.plan_paths import Layout
from ralph_bot.drivers.local.preflight import record_at
from ralph_bot.drivers.local.records import Records
from ralph_bot.drivers.local.run import run_to_the_end
from ralph_bot.drivers.local.settings import LocalSettings
from ralph_bot.evaluation.caps import within_caps
from ralph_bot.evaluation.hidden_tests import HiddenTests
from ralph_bot.evaluation.replay import BRANCH, NoResult, Replay
from ralph_bot.evaluation.tasks import PastChange
from ralph_bot.evaluation.variants import ALONE, Variant
from ralph_bot.file_sync import remove, write_atomically
from ralph_bot.git.objects import Objects
from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.result import Failure, Fault, Usage
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.model.steps import StepName
from ralph_bot.model import Model, digest
from ralph_bot.store.formats import reporting_damage
from ralph_bot.text import prompts
from ralph_bot.text.messages.attention import attention_points

_REFUSALS = (Fault.RATE_LIMIT, Fault.OUTAGE, Fault.CREDENTIALS, Fault.NO_CREDIT)
# These say nothing about how good a variant is, so they stop the evaluation and count as no loss.
_EXTERNAL_FAULTS = (*_REFUSALS, Fault.AGENT_MISSING, Fault.SETUP, Fault.CANNOT_RUN, Fault.INTERRUPTED)
_BUDGET_SPENT = (Reason.MAX_COST, Reason.MAX_TOKENS)


class AttemptRecord(Model):
    # One for each agent call.
    usages: list[Usage]
    agent_seconds: float
    # How the loop or the call ended.
    ending: str
    attention: list[str] = Field(default_factory=list)
    # Added plus removed.
    lines: int = 0
    # None until the hidden tests have run.
    solved: bool | None = None


@dataclass(frozen=True)
class Attempt:
    replay: Replay
    task: PastChange
    variant: Variant
    # The folder for the records of all attempts.
    records: Path

    @cached_property
    def folder(self) -> Path:
        """Other settings or prompts, or another release, make another attempt. Raising a cap does not."""
        caps = {"max_cost_usd_per_day", "max_cost_usd_per_month"}
        settings = self.variant.config.model_dump_json(exclude_defaults=True, exclude=caps)
        own = (file.read_bytes() for file in sorted(Path(prompts.__file__).parent.glob("templates/*")))
        texts = () if self.variant.name == ALONE else (*own, prompt_overrides(self.replay.checkout.root))
        key = digest(__version__, self.task.text, settings, *texts)
        return self.records / f"{self.task.commit[:12]}-{self.variant.name}-{key[:8]}"

    def stored(self) -> AttemptRecord | None:
        file = self.folder / "record.json"
        with reporting_damage(str(file), "Delete it: the attempt is then made again."):
            return AttemptRecord.model_validate_json(file.read_bytes()) if file.exists() else None

    def finish(self, judged_with: Config) -> AttemptRecord:
        """Do what is left of the attempt. Paid work is saved before it is judged."""
        if (record := self.stored()) is None:
            with within_caps(self.replay.checkout, self.variant) as costs:
                record = self._call_once(costs) if self.variant.name == ALONE else self._run_loop(costs)
        if record.solved is None:
            record.solved = self._judge(judged_with)
            self._save(record)
        return record

    def _call_once(self, costs: list[float]) -> AttemptRecord:
        config = self.variant.config
        ctx = self.replay.set_up(self.task.commit, config)
        workspace, environment, base = ctx.workspace, ctx.environment, ctx.workspace.tree
        gates = config.quality_gates.values()
        commands = [g.cmd if g.working_dir == "." else f"(cd {g.working_dir} && {g.cmd})" for g in gates if g.blocking]
        prompt = "\n\n".join([self.task.text, "Make this change. These commands must then pass:", *commands])
        model = config.models.get("story") or next(iter(config.escalation), config.model)
        agent = choose_agent(config, environment.for_agent, environment.executor)
        call = AgentCall(f"{prompt}\n", workspace.path, StepName.STORY, None, model, self.variant.most_usd)
        call = replace(call, read_only=False, budget_tokens=config.max_tokens)
        workspace.save_git_state()
        ctx.display.phase(f"Agent: {agent.name}")
        began = time.monotonic()
        # On Ctrl+C the agent is stopped, and still reports its cost.
        with interrupts.deferred():
            answer = call.run(agent, config, environment, ctx.display.output)
            seconds, ending = time.monotonic() - began, answer.failure.fault.value if answer.failure else "done"
            costs.append(answer.usage.cost_usd or 0)
            if ending != Fault.INTERRUPTED:
                _raise_if_external(answer.failure)
                workspace.restore_git_state()
                record = AttemptRecord(usages=[answer.usage], agent_seconds=seconds, ending=ending)
                return self._keep(record, workspace.objects, base, workspace.snapshot())
        raise NoResult(INTERRUPTED)

    def _run_loop(self, costs: list[float]) -> AttemptRecord:
        loop = self._open_loop()
        spent_before = loop.record.state.cost_usd
        try:
            loop.resume(grants_budget=False)
            run_to_the_end(loop)
        finally:
            # Only the stored record has the calls that an interruption has ended.
            stored = Records(loop.checkout).load(BRANCH, loop.layout.plan)
            costs.append((stored or loop.record).state.cost_usd - spent_before)
        state = loop.record.state
        calls = [run for run in state.ledger if run.agent_ran and not _was_refused(run)]
        if state.halt and state.ledger and state.halt.reason not in _BUDGET_SPENT:
            _raise_if_external(state.ledger[-1].failure)
        write_atomically(self.folder / "state.json", state.model_dump_json(indent=2, by_alias=True).encode())
        record = AttemptRecord(
            usages=[run.usage for run in calls],
            agent_seconds=sum(run.timing.agent_seconds if run.timing else run.usage.seconds for run in calls),
            ending=state.halt.reason.value if state.halt else state.status.value,
            attention=[f"{point.text}\n{point.detail}".strip() for point in attention_points(state)],
        )
        self._keep(record, loop.checkout.objects, loop.record.base, loop.record.head)
        self.replay.marker.unlink()
        return record

    def _open_loop(self) -> Loop:
        """The text counts as prose, even if it has a list that `ralph run` would take for stories."""
        replay, text, unfinished = self.replay, self.task.text, self.folder / "repository"
        replay.remove()
        if unfinished.exists():
            shutil.move(unfinished, replay.path)
        else:
            replay.create(self.task.commit, self.variant.config)
            remove(replay.path / PROMPTS_FOLDER)
            for path, data in prompt_overrides(replay.checkout.root).items():
                write_atomically(replay.path / path, data)
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(replay.marker, os.fsencode(unfinished))
        checkout = Checkout(replay.path)
        settings = LocalSettings(self.variant.config, None, None, None, None, False, ())
        layout = Layout.of_task(text, settings)
        file = PlanFile(layout, layout.task.encode(), layout.task, None)
        record = record_at(checkout, BRANCH, checkout.tips()[BRANCH], file, Records(checkout).load(BRANCH, layout.plan))

        class ReplayLoop(Loop):
            def make_environment(self, tree: Path) -> Environment:
                return replay.environment(self.config, tree)

        return ReplayLoop(checkout, settings, file, record, replay.screen)

    def _keep(self, record: AttemptRecord, objects: Objects, base: str, result: str) -> AttemptRecord:
        record.lines = sum(change.lines for change in objects.changes(base, result))
        write_atomically(self.folder / "change.diff", objects.patch(base, result))
        self._save(record)
        return record

    def _save(self, record: AttemptRecord) -> None:
        write_atomically(self.folder / "record.json", record.model_dump_json(indent=2).encode())

    def _judge(self, config: Config) -> bool:
        """Only the diff is taken from the attempt, so nothing that it did to its dependencies or to git counts."""
        if not (patch := (self.folder / "change.diff").read_bytes()):
            return False
        ctx = self.replay.set_up(self.task.commit, config)
        ctx.display.phase("Hidden tests")
        ctx.workspace.git("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        runs = HiddenTests(ctx, self.replay.copy_tree(self.task.commit)).run_on(ctx.workspace.git("write-tree"))
        write_atomically(self.folder / "tests.txt", "\n".join(run.result.output for run in runs).encode())
        return self.task.is_solved_in(runs)


def _was_refused(run: Iteration) -> bool:
    """Return whether the provider ended the call before it used anything."""
    return bool(run.failure and run.failure.fault in _REFUSALS and not (run.usage.tokens or run.usage.cost_usd))


def _raise_if_external(failure: Failure | None) -> None:
    if failure and (failure.fault in _EXTERNAL_FAULTS or failure.unreachable):
        raise NoResult(failure)
