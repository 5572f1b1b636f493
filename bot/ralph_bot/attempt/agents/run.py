"""Runs an agent once."""

import shlex
from collections.abc import Callable
from dataclasses import replace

from ralph_bot.attempt.agents.adapter import JOB_TOKEN
from ralph_bot.attempt.agents.confined import ConfinedRun
from ralph_bot.attempt.agents.google_login import with_token_relay
from ralph_bot.attempt.agents.protocol import Agent, Answer, Launch, Request
from ralph_bot.attempt.execution.access import Access
from ralph_bot.attempt.execution.executor import Executor
from ralph_bot.attempt.execution.interrupts import is_interrupted
from ralph_bot.attempt.execution.process import CannotStart, OnLine, ProcessSpec
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.result import Failure, Fault, Usage
from ralph_bot.text.sanitize.excerpt import Excerpt

# Some CLIs, such as Copilot's, would sign in with these.
_GITHUB_TOKENS = frozenset({"GITHUB_TOKEN", "GH_TOKEN", JOB_TOKEN})
# The seconds that a CLI gets to record its usage when it is stopped.
_GRACE = 5
_PREPARATION_TIMEOUT = 60
INTERRUPTED = Failure(fault=Fault.INTERRUPTED, message="The run ended before the agent's work was complete.")


def run_agent(agent: Agent, request: Request, timeout: float, show: OnLine, executor: Executor) -> Answer:
    try:
        if not executor.confines:
            return _run(agent, request, agent.launch(request), timeout, show, executor, Access(), lambda: False)
        request, services = with_token_relay(request)
        confined = ConfinedRun(agent, request)
        with confined.running():
            launch = confined.adapt(agent.launch(confined.request))
            access = confined.access(launch)
            access = replace(access, services={**services, **access.services})
            answer = _run(agent, confined.request, launch, timeout, show, executor, access, confined.should_stop)
        return confined.correct(answer)
    except BadInput as error:
        return _not_started(agent, str(error))


def _run(
    agent: Agent,
    request: Request,
    launch: Launch,
    timeout: float,
    show: OnLine,
    executor: Executor,
    access: Access,
    is_over_budget: Callable[[], bool],
) -> Answer:
    reader, errors = agent.reader(request), Excerpt(3000)

    def on_line(line: str) -> None:
        if (shown := reader.feed(request.redact(line))) is not None:
            for part in shown.split("\n"):
                show(part)

    def on_error_line(line: str) -> None:
        line = request.redact(line)
        errors.add(line)
        reader.feed_error(line)
        show(line)

    if launch.preface:
        (request.remark or show)(launch.preface)
    if launch.preparation:
        _prepare(launch.preparation, request, show, executor)
    spec = ProcessSpec(launch.argv, request.cwd, _environment(request, launch), timeout, on_line, on_error_line)
    spec = replace(spec, stdin=launch.stdin, grace=_GRACE)
    spec = replace(spec, until=lambda: is_over_budget() or reader.should_stop() or is_interrupted())
    try:
        ended = executor.run(spec, access)
    except CannotStart as error:
        cause = f"`{launch.argv[0]}` could not be started ({error.strerror})."
        return _not_started(agent, f"{cause} Install it, or choose another `agent`.")
    answer = reader.finish(ended.code, errors.text())
    # A CLI that spent its time waiting for the provider did not fail at the work.
    waited = answer.failure and answer.failure.fault in (Fault.RATE_LIMIT, Fault.OUTAGE, Fault.CREDENTIALS)
    if ended.was_stopped and not (reader.should_stop() or waited):
        return replace(answer, failure=INTERRUPTED)
    if ended.timed_out and not waited:
        message = f"The agent was stopped after {timeout:g} seconds (agent_timeout)."
        return replace(answer, failure=Failure(fault=Fault.TIMEOUT, message=message))
    return answer


def _prepare(command: tuple[str, ...], request: Request, show: OnLine, executor: Executor) -> None:
    show(f"Running `{shlex.join(command)}`.")
    env = {"PATH": request.env.get("PATH", "")}
    try:
        executor.run(ProcessSpec(command, request.scratch, env, _PREPARATION_TIMEOUT, show), Access())
    except CannotStart as error:
        show(f"`{command[0]}` could not be started ({error.strerror}).")


def _environment(request: Request, launch: Launch) -> dict[str, str]:
    withheld = launch.withheld | _GITHUB_TOKENS
    return {name: value for name, value in request.env.items() if name not in withheld} | launch.env


def _not_started(agent: Agent, message: str) -> Answer:
    return Answer("", Usage(agent=agent.name), Failure(fault=Fault.AGENT_MISSING, message=message))
