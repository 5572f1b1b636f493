"""Prepares one confined run of an agent: its gateway or its own credential, and a settings folder of its own."""

import json
import os
import re
import shlex
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from string import Template

from ralph_bot.attempt.agents.adapter import JOB_TOKEN, Adapter, Route
from ralph_bot.attempt.agents.faults import ProviderError
from ralph_bot.attempt.agents.gateway.server import Gateway
from ralph_bot.attempt.agents.gateway.spending import Spending
from ralph_bot.attempt.agents.protocol import Agent, Answer, Launch, Request
from ralph_bot.attempt.agents.providers import cloud_files, hosts_for_credentials
from ralph_bot.attempt.agents.registry import KEY_NAMES, Chosen
from ralph_bot.attempt.agents.settings import settings_folder
from ralph_bot.attempt.execution.access import Access, Role
from ralph_bot.config.hosts import GATEWAY_PORT
from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.text.sanitize.secrets import Secrets

# The seconds that a CLI gets to end by itself once its budget is spent.
_TIME_TO_END = 2
_MAX_LOGIN_BYTES = 1_000_000


class ConfinedRun:
    def __init__(self, agent: Agent, request: Request) -> None:
        """Raises BadInput."""
        self._name, self._adapter = agent.name, agent.adapter if isinstance(agent, Chosen) else None
        self._original, self._folder = request, request.scratch / "settings"
        self._route = self._adapter.route(request) if self._adapter else None
        self._spending = Spending(request.budget_usd, request.budget_tokens, request.prices)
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
