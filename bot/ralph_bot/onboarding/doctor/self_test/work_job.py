"""The `work` job's part of `ralph doctor --live`: an ordinary attempt, with an agent that calls no model."""

import copy
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ralph_bot.attempt.agents.adapter import Adapter
from ralph_bot.attempt.agents.key_check import check_key
from ralph_bot.attempt.agents.registry import AGENTS, KEY_NAMES, check_present, choose_agent
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.execution.executor import Access
from ralph_bot.attempt.execution.process import CannotStart, ProcessSpec
from ralph_bot.attempt.stopwatch import Stopwatch
from ralph_bot.drivers.work.actions_job import Latest, WorkJob
from ralph_bot.errors import BadInput
from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.github.repo_address import WORKFLOW
from ralph_bot.loop.model.result import Fault, GateResult, Result
from ralph_bot.onboarding.doctor.self_test.request import (
    FINDINGS,
    FINDINGS_FILE,
    TEST_FILE,
    TEST_TEXT,
    Findings,
    Link,
    for_self_test,
    read_self_test,
)
from ralph_bot.store.git_ref import Stored
from ralph_bot.store.mirror import Mirror
from ralph_bot.store.repo_record import RepoRecord
from ralph_bot.text.sanitize.excerpt import Excerpt

_NO_OP_AGENT = f"""\
echo {shlex.quote(TEST_TEXT)} > {TEST_FILE}
if git check-ignore --quiet {TEST_FILE}; then printf '\\n!/{TEST_FILE}\\n' >> .gitignore; fi
echo '{{"outcome": "done", "summary": "No model was called."}}'
"""


class SelfTestJob(WorkJob):
    def read(self, mirror: Mirror) -> Latest:
        """The repository's record, with its pause and its lessons, does not apply to a self-test."""
        test = read_self_test(index := mirror.ref_index(), self.issue)
        return Stored(index.refs[test.ref], test.state) if test else None, RepoRecord()

    def attempt(self, ctx: WorkContext, watch: Stopwatch) -> Result:
        """The findings are saved after each part, so that a job that is ended early still uploads some."""
        findings = _agent_and_key(ctx)
        findings[Link.KEY] += _missing_secrets(ctx)
        _save(ctx, findings)
        result = super().attempt(_without_a_model(ctx), watch)
        _save(ctx, findings | _setup_and_gates(ctx, result))
        return result


def _without_a_model(ctx: WorkContext) -> WorkContext:
    """Replace the agent. No command gets a model key either, not even a gate that `gate_secrets` gives one."""
    environment, keys = copy.copy(ctx.environment), {*KEY_NAMES, *ctx.config.agent_secrets}
    environment.for_agent = {name: value for name, value in environment.for_agent.items() if name not in keys}
    environment.for_gates = {name: value for name, value in environment.for_gates.items() if name not in keys}
    config = for_self_test(ctx.config).model_copy(update={"agent_command": _NO_OP_AGENT})
    return replace(ctx, config=config, environment=environment, keeps_transcript=False, needs_trial=False)


def _save(ctx: WorkContext, findings: Findings) -> None:
    ctx.out.mkdir(parents=True, exist_ok=True)
    text = ctx.environment.secrets.redact(FINDINGS.dump_json(findings).decode())
    (ctx.out / FINDINGS_FILE).write_text(text, encoding="utf-8")


def _agent_and_key(ctx: WorkContext) -> Findings:
    config, env = ctx.config, ctx.environment.for_agent
    ctx.display.phase("Self-test: the agent and its key")
    adapters = [adapter for name, adapter in AGENTS.items() if config.agent in (name, "auto")]
    needs_key = not config.agent_command and (config.agent == "auto" or not config.base_url)
    if needs_key and adapters and not any(adapter.credentials_in(env) for adapter in adapters):
        name = next((key for adapter in adapters for key in adapter.key_names if key in env), adapters[0].key_names[0])
        return {Link.KEY: [failed("The work job gets no model key.", _supply(name))]}
    try:
        ctx.environment.executor.check(ctx.workspace.path)
        check_present(config, env)
        agent = choose_agent(config, env, ctx.environment.executor)
    except BadInput as error:
        return {Link.AGENT: [failed("The work job cannot get its agent ready.", str(error))], Link.KEY: []}
    if not isinstance(agent, Adapter):
        only_a_story = "Only a real story can show that it works."
        return {
            Link.AGENT: [unknown("`agent_command` was not run, because that could cost money.", only_a_story)],
            Link.KEY: [unknown("Ralph cannot know which provider `agent_command` uses.", only_a_story)],
        }
    key = check_key(agent, env, config.base_url, config.models.get("story") or config.model)
    return {Link.AGENT: [_version(ctx, agent)], Link.KEY: [key]}


def _version(ctx: WorkContext, agent: Adapter) -> Finding:
    title, output, environment = agent.title, Excerpt(600), _without_a_model(ctx).environment
    spec = ProcessSpec([*agent.command, "--version"], ctx.workspace.path, environment.for_agent, 120, output.add)
    fix = "Check `agent_version`, and what the work job installs before Ralph."
    try:
        ended = environment.executor.run(spec, Access(ctx.workspace.path, programs=tuple(map(Path, agent.command))))
    except CannotStart as error:
        return failed(f"{title} cannot be started: {error.strerror}.", fix)
    if ended.code or ended.timed_out or not output.text():
        return failed(f"{title} is installed, but does not print its version.", fix, output.text())
    return ok(f"{title} is installed, and prints: {output.text().splitlines()[0]}")


def _missing_secrets(ctx: WorkContext) -> Iterator[Finding]:
    given = ctx.environment.for_agent | ctx.environment.for_gates
    for name, key in ctx.config.named_secrets.items():
        if not given.get(name, "").strip():
            yield failed(f"`{key}` names {name}, which is empty in the work job.", _supply(name))


def _supply(name: str) -> str:
    return f"Run `gh secret set {name}`, and pass it in the `env` of Ralph's work step in {WORKFLOW}."


def _setup_and_gates(ctx: WorkContext, result: Result) -> Findings:
    failure = result.failure
    if failure and failure.fault is Fault.SETUP:
        fix = f"Correct `setup`, or add the tools that it needs to the work job in {WORKFLOW}."
        return {Link.SETUP: [failed(failure.message, fix, failure.detail)]}
    gates = [_red_gate(ctx, gate) for gate in result.gates if gate.is_red]
    if failure and not (failure.fault is Fault.GATE and gates):
        text = f"Ralph refused a change that only adds {TEST_FILE}. {failure.message}"
        gates.append(failed(text, "If `setup` or `fix` rewrites files, commit what it writes.", failure.detail))
    elif not result.gates:
        fix = "Add `quality_gates` to .ralph/config.toml; `ralph init` proposes some."
        gates.append(warning("There are none, so only CI would judge the agent's changes.", fix))
    passed = ok(f"Passed on the runner: {', '.join(gate.name for gate in result.gates)}.")
    setup = ok("`setup` passed on the runner." if ctx.config.setup else "There is no `setup` command.")
    return {Link.SETUP: [setup], Link.GATES: gates or [passed]}


def _red_gate(ctx: WorkContext, gate: GateResult) -> Finding:
    text = f"The gate {gate.name} {gate.verdict.replace('_', ' ')} on the runner"
    if not gate.blocking:
        return warning(f"{text}. It blocks no commit.", "Repair it, or remove it.", gate.output)
    if keys := sorted({*ctx.config.gate_secrets} & {*KEY_NAMES, *ctx.config.agent_secrets}):
        cause = f"The self-test withholds {', '.join(keys)}, so that no gate can call a model."
        return unknown(f"{text}.", f"{cause} Read the output to see whether that is the cause.", gate.output)
    if not gate.already_broken:
        fix = "Read the output. If the gate only objects to that file, nothing needs to change."
        return warning(f"{text}, but not in the same way without the new file {TEST_FILE}.", fix, gate.output)
    fix = f"Repair it, or add what it needs to `setup` or to the work job in {WORKFLOW}."
    return failed(f"{text}.", "Raise its `timeout`." if gate.verdict == "timed_out" else fix, gate.output)
