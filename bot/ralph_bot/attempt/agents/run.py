"""Runs an agent once."""

import json
import os
import re
import shlex
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from string import Template

from ralph_bot.attempt.agents.adapter import JOB_TOKEN, Adapter, Route
from ralph_bot.attempt.agents.events import settings_folder
from ralph_bot.attempt.agents.faults import ProviderError
from ralph_bot.attempt.agents.gateway import Gateway
from ralph_bot.attempt.agents.google_login import with_token_relay
from ralph_bot.attempt.agents.protocol import Agent, Answer, Launch, Request
from ralph_bot.attempt.agents.providers import cloud_files, hosts_for_credentials
from ralph_bot.attempt.agents.registry import KEY_NAMES, Chosen
from ralph_bot.attempt.agents.spending import Budget
from ralph_bot.attempt.execution.access import Access, Role
from ralph_bot.attempt.execution.executor import Executor
from ralph_bot.attempt.execution.interrupts import is_interrupted
from ralph_bot.attempt.execution.process import CannotStart, OnLine, ProcessSpec
from ralph_bot.config.hosts import GATEWAY_PORT
from ralph_bot.errors import BadInput
from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.loop.model.result import Failure, Fault, Usage
from ralph_bot.text.sanitize.excerpt import Excerpt
from ralph_bot.text.sanitize.secrets import Secrets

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


# The seconds that a CLI gets to end by itself once its budget is spent.
_TIME_TO_END = 2
_MAX_LOGIN_BYTES = 1_000_000


class ConfinedRun:
    def __init__(self, agent: Agent, request: Request) -> None:
        """Raises BadInput."""
        self._name, self._adapter = agent.name, agent.adapter if isinstance(agent, Chosen) else None
        self._original, self._folder = request, request.scratch / "settings"
        self._route = self._adapter.route(request) if self._adapter else None
        self._spending = Budget(request.budget_usd, request.budget_tokens, request.prices)
        self._gateway = Gateway(self._route, request.env, self._spending) if self._route else None
        self._reported_version: int | None = None
        self.request = replace(request, is_confined=True)
        if self._gateway:
            env = _without_keys(request.env) | self._gateway.dummies
            self.request = replace(self.request, env=env, base_url=self._gateway.base_url)
        if self._adapter:
            self._make_settings_folder(self._adapter)

    def _make_settings_folder(self, adapter: Adapter) -> None:
        needs = adapter.when_confined
        self._folder.mkdir()
        for name, text in needs.files.items():
            (self._folder / name).parent.mkdir(exist_ok=True)
            (self._folder / name).write_text(text)
        if needs.folder_variable:
            self.request = replace(self.request, env={**self.request.env, needs.folder_variable: str(self._folder)})

    def _users_folder(self, adapter: Adapter) -> Path:
        needs = adapter.when_confined
        return settings_folder(self._original.env, needs.folder_variable, needs.folder)

    def adapt(self, launch: Launch) -> Launch:
        env = {**(self._adapter.when_confined.env if self._adapter else {}), **launch.env}
        if self._route and self._gateway:
            env |= _variables_of(self._route, self._gateway.dummies)
            said = "The agent is confined. Ralph's gateway holds its key and counts what it spends."
        else:
            said = (
                "The agent is confined, but the gateway cannot serve it: it keeps its credential behind the "
                "allowlist, and Ralph has only its own word for what it spends."
            )
        return replace(launch, env=env, preface=f"{launch.preface} {said}".strip())

    def access(self, launch: Launch) -> Access:
        request, adapter = self._original, self._adapter
        access = Access(request.cwd, launch.needs_read_only_tree, (request.scratch,), request.attachments)
        programs = tuple(_programs(launch.argv, request.env, is_shell=adapter is None))
        access = replace(access, programs=programs, role=Role.AGENT)
        if adapter:
            needs = adapter.when_confined
            replaced = {} if needs.folder_variable else {self._users_folder(adapter): self._folder}
            access = replace(
                access, replaced=replaced, ecosystems=needs.ecosystems, unreported_hosts=needs.optional_hosts
            )
        if self._gateway:
            return replace(access, services={GATEWAY_PORT: self._gateway.serve})
        hosts = (
            *(adapter.when_confined.hosts if adapter else ()),
            *hosts_for_credentials(request.env, request.base_url),
        )
        return replace(access, hosts=hosts, readable=(*access.readable, *cloud_files(request.env)))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Lend the CLI its login if it needs one, and close the gateway at the end."""
        logins = self._lend_logins(self._adapter) if self._adapter and not self._gateway else {}
        try:
            yield
        finally:
            if self._gateway:
                self._gateway.close()
            for copy, (original, lent) in logins.items():
                _keep_renewed_login(copy, original, lent)

    def _lend_logins(self, adapter: Adapter) -> dict[Path, tuple[Path, bytes]]:
        lent = {}
        for name in adapter.when_confined.login_files:
            if (original := self._users_folder(adapter) / name).is_file():
                (copy := self._folder / name).parent.mkdir(exist_ok=True)
                copy.write_bytes(content := original.read_bytes())
                lent[copy.resolve()] = original, content
        return lent

    def should_stop(self) -> bool:
        """Report new usage, so that it is saved even if Ralph is killed, and say whether the budget ends the run."""
        spending = self._spending
        if self._gateway and spending.version != self._reported_version:
            self._reported_version = spending.version
            self.request.on_usage(spending.usage(self._name, self.request.model))
        return spending.first_refused_at is not None and time.monotonic() > spending.first_refused_at + _TIME_TO_END

    def correct(self, answer: Answer) -> Answer:
        """Replace what the agent says that it used with the gateway's count."""
        spending, failure = self._spending, answer.failure
        if failure and failure.fault is Fault.AGENT_MISSING and not self._adapter:
            advice = "It runs confined, so a file outside the work tree may need `readable_paths`."
            failure = failure.replace(message=f"{failure.message} {advice}")
        if not self._gateway:
            return replace(answer, usage=answer.usage.replace(was_confined=True), failure=failure)
        if spending.first_refused_at and failure:
            out_of_money = ProviderError.out_of_budget(self.request.budget_usd)
            problem = (
                ProviderError.out_of_tokens(self.request.budget_tokens) if spending.is_out_of_tokens else out_of_money
            )
            failure = Failure(fault=problem.fault, message=problem.message)
        usage, reported = spending.usage(self._name, self.request.model), answer.usage.cost_usd or 0
        if usage.cost_is_assumed and not answer.usage.cost_is_estimate and reported > (usage.cost_usd or 0):
            usage = usage.replace(cost_usd=reported, cost_is_assumed=False)
        return replace(answer, usage=usage, failure=failure)


def _without_keys(env: Mapping[str, str]) -> dict[str, str]:
    """Remove every model key, and any other variable that holds one."""
    keys = Secrets({name: env[name] for name in (*KEY_NAMES, JOB_TOKEN) if name in env})
    return {n: v for n, v in env.items() if n not in (*KEY_NAMES, JOB_TOKEN) and not keys.found_in(os.fsencode(v))}


def _variables_of(route: Route, dummies: Mapping[str, str]) -> dict[str, str]:
    return {**route.env, **({route.passed_as: dummies[route.key_names[0]]} if route.passed_as else {})}


def _programs(argv: list[str], env: Mapping[str, str], is_shell: bool) -> Iterator[Path]:
    """Yield the CLI and its interpreter, or the files that `agent_command` names by an absolute path."""
    words = argv[:2]
    if is_shell:
        with suppress(ValueError):
            words = [Template(re.sub(r"^~/", "$HOME/", word)).safe_substitute(env) for word in shlex.split(argv[-1])]
    yield from (Path(word) for word in words if os.path.isabs(word) and os.path.isfile(word))


def _keep_renewed_login(copy: Path, original: Path, lent: bytes) -> None:
    """A CLI that renews its token makes the old one invalid, so the user would otherwise be logged out."""
    with suppress(OSError, ValueError):
        if copy.resolve() == copy and copy.is_file() and copy.stat().st_size < _MAX_LOGIN_BYTES:
            renewed = copy.read_bytes()
            if renewed != lent == original.read_bytes() and json.loads(renewed).keys() == json.loads(lent).keys():
                write_atomically(original, renewed)
                original.chmod(0o600)
