"""Runs an agent once. Confined, it has a settings folder of its own, and the gateway or its own credential."""

import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ralph_bot.attempt.agents.adapter import JOB_TOKEN, Adapter, Route
from ralph_bot.attempt.agents.gateway import Gateway
from ralph_bot.attempt.agents.protocol import Agent, Answer, Launch, Request
from ralph_bot.attempt.agents.providers import cloud_files, hosts_for_credentials, with_token_relay
from ralph_bot.attempt.agents.registry import KEY_NAMES, without_keys
from ralph_bot.attempt.agents.spending import Budget
from ralph_bot.attempt.confinement.bubblewrap import allow_namespaces
from ralph_bot.attempt.execution.executor import Access, Executor, Role
from ralph_bot.attempt.execution.interrupts import is_interrupted
from ralph_bot.attempt.execution.process import CannotStart, OnLine, ProcessSpec
from ralph_bot.config.hosts import GATEWAY_PORT
from ralph_bot.errors import BadInput
from ralph_bot.file_sync import write_atomically
from ralph_bot.loop.model.result import Failure, Fault, Usage
from ralph_bot.text.sanitize.excerpt import Excerpt

# Some CLIs, such as Copilot's, would sign in with these.
_GITHUB_TOKENS = frozenset({"GITHUB_TOKEN", "GH_TOKEN", JOB_TOKEN})
# The seconds that a CLI gets to record its usage when it is stopped.
_GRACE = 5
# The seconds that a CLI gets to end by itself once its budget is spent.
_TIME_TO_END = 2
_MAX_LOGIN_BYTES = 1_000_000
INTERRUPTED = Failure(fault=Fault.INTERRUPTED, message="The run ended before the agent's work was complete.")


def run_agent(agent: Agent, request: Request, timeout: float, show: OnLine, executor: Executor) -> Answer:
    runner = _Runner(agent, timeout, show, executor)
    try:
        return runner.run_confined(request) if executor.confines else runner.run(request, Access())
    except BadInput as error:
        return _not_started(agent, str(error))


def _not_started(agent: Agent, message: str) -> Answer:
    return Answer("", Usage(agent=agent.name), Failure(fault=Fault.AGENT_MISSING, message=message))


@dataclass(frozen=True)
class _Runner:
    agent: Agent
    timeout: float
    show: OnLine
    executor: Executor

    def run_confined(self, request: Request) -> Answer:
        agent = self.agent
        request, services = with_token_relay(replace(request, is_confined=True))
        files = (word for word in agent.words(request.env) if os.path.isabs(word) and os.path.isfile(word))
        access = Access(request.cwd, writable=(request.scratch,), readable=request.attachments, role=Role.AGENT)
        access = replace(access, services=services, programs=tuple(map(Path, files)))
        if not isinstance(agent, Adapter):
            return self._run_with_own_credential(request, access)
        route, users_folder, folder = agent.route(request), agent.folder(request.env), request.scratch / "settings"
        folder.mkdir()
        for name, text in agent.confined_files.items():
            _write(folder / name, text.encode())
        request = replace(request, env={**request.env, **agent.confined_env})
        access = replace(access, ecosystems=agent.ecosystems, unreported_hosts=agent.optional_hosts)
        if agent.settings_variable:
            request = replace(request, env={**request.env, agent.settings_variable: str(folder)})
        else:
            access = replace(access, replaced={users_folder: folder})
        if route:
            return self._run_behind_gateway(request, access, route)
        with ExitStack() as stack:
            for name in agent.login_files:
                if (users_folder / name).is_file():
                    stack.enter_context(_login_lent(users_folder / name, folder / name))
            return self._run_with_own_credential(request, replace(access, hosts=agent.login_hosts))

    def _run_with_own_credential(self, request: Request, access: Access) -> Answer:
        hosts = (*access.hosts, *hosts_for_credentials(request.env, request.base_url))
        access = replace(access, hosts=hosts, readable=(*access.readable, *cloud_files(request.env)))
        return self.run(request, access)

    def _run_behind_gateway(self, request: Request, access: Access, route: Route) -> Answer:
        """The answer has the gateway's count in place of what the agent says that it used."""
        budget = Budget(request.budget_usd, request.budget_tokens, request.prices)

        def is_over_budget() -> bool:
            """Also report new usage, so that it is saved even if Ralph is killed."""
            if budget.has_changed:
                budget.has_changed = False
                request.on_usage(budget.usage(self.agent.name, request.model))
            return budget.first_refused_at is not None and time.monotonic() > budget.first_refused_at + _TIME_TO_END

        with closing(Gateway(route, request.env, budget)) as gateway:
            request = replace(request, env=without_keys(request.env) | gateway.dummies, base_url=gateway.base_url)
            access = replace(access, services={GATEWAY_PORT: gateway.serve})
            env = {**route.env, **({route.passed_as: gateway.dummies[route.key_names[0]]} if route.passed_as else {})}
            answer = self.run(request, access, env, is_over_budget)
        failure = budget.failure() if budget.first_refused_at and answer.failure else answer.failure
        usage, reported = budget.usage(self.agent.name, request.model), answer.usage.cost_usd or 0
        if usage.cost_is_assumed and not answer.usage.cost_is_estimate and reported > (usage.cost_usd or 0):
            usage = usage.replace(cost_usd=reported, cost_is_assumed=False)
        return Answer(answer.text, usage, failure)

    def run(
        self,
        request: Request,
        access: Access,
        route_env: Mapping[str, str] = {},
        is_over_budget: Callable[[], bool] = lambda: False,
    ) -> Answer:
        launch, reader, errors = self.agent.launch(request), self.agent.reader(request), Excerpt(3000)

        def on_line(line: str) -> None:
            if (shown := reader.feed(request.redact(line))) is not None:
                for part in shown.split("\n"):
                    self.show(part)

        def on_error_line(line: str) -> None:
            line = request.redact(line)
            errors.add(line)
            reader.feed_error(line)
            self.show(line)

        if self.agent.remark:
            (request.remark or self.show)(self.agent.remark)
        if launch.needs_namespaces:
            allow_namespaces(request.env, self.show)
        env = {**_environment(self.agent, request, launch), **route_env}
        spec = ProcessSpec(
            launch.argv, request.cwd, env, self.timeout, on_line, on_error_line, launch.stdin, grace=_GRACE
        )
        spec = replace(spec, until=lambda: is_over_budget() or bool(reader.stopped_for) or is_interrupted())
        try:
            ended = self.executor.run(spec, replace(access, tree_is_read_only=launch.needs_read_only_tree))
        except CannotStart as error:
            cause = f"`{launch.argv[0]}` could not be started ({error.strerror})."
            return _not_started(self.agent, f"{cause} Install it, or choose another `agent`.")
        answer = reader.finish(ended.code, errors.text())
        # A CLI that spent its time waiting for the provider did not fail at the work.
        waited = answer.failure and answer.failure.fault in (Fault.RATE_LIMIT, Fault.OUTAGE, Fault.CREDENTIALS)
        if ended.was_stopped and not (reader.stopped_for or waited):
            return replace(answer, failure=INTERRUPTED)
        if ended.timed_out and not waited:
            message = f"The agent was stopped after {self.timeout:g} seconds (agent_timeout)."
            return replace(answer, failure=Failure(fault=Fault.TIMEOUT, message=message))
        return answer


def _environment(agent: Agent, request: Request, launch: Launch) -> dict[str, str]:
    not_its_keys = set(KEY_NAMES).difference(agent.keys_in(request.env)) if isinstance(agent, Adapter) else set()
    withheld = launch.withheld | _GITHUB_TOKENS | not_its_keys
    kept = {name: value for name, value in request.env.items() if name not in withheld}
    return kept | {name: value for name, value in launch.env.items() if value}


def _write(file: Path, content: bytes) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_bytes(content)


@contextmanager
def _login_lent(original: Path, copy: Path) -> Iterator[None]:
    """Keep a renewed login. Renewing makes the old token invalid, so the user would otherwise be logged out."""
    _write(copy, lent := original.read_bytes())
    copy = copy.resolve()
    try:
        yield
    finally:
        with suppress(OSError, ValueError):
            if copy.resolve() == copy and copy.is_file() and copy.stat().st_size < _MAX_LOGIN_BYTES:
                renewed = copy.read_bytes()
                if renewed != lent == original.read_bytes() and json.loads(renewed).keys() == json.loads(lent).keys():
                    write_atomically(original, renewed)
                    original.chmod(0o600)
