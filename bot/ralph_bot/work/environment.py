"""How the agent and the gates are run: their executor, and the variables that each of them gets."""

import os
from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import Self

from ralph_bot.agents.adapter import JOB_TOKEN
from ralph_bot.agents.providers import cloud_variables
from ralph_bot.agents.registry import KEY_NAMES
from ralph_bot.config import Config, Gate
from ralph_bot.confinement.choice import confining_executor
from ralph_bot.execution.access import Role
from ralph_bot.execution.executor import Executor, HostExecutor
from ralph_bot.sanitize.secrets import Secrets, likely_secrets

BASE_SHA = "RALPH_BASE_SHA"
_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "RALPH_PUSH_TOKEN")
# Writing to one of these files sets variables, paths or outputs for the job's later steps.
_COMMAND_FILES = ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")
_PREFIXES = ("ACTIONS_", "INPUT_", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_", "RALPH_PRIVATE_KEY", "RALPH_WEBHOOK_")
_GIT = ("GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_ASKPASS", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Environment:
    def __init__(self, environ: Mapping[str, str], config: Config, checkout: Path | None = None) -> None:
        """`checkout` is the person's work tree, if the commands run in a clone of it."""
        self.executor: Executor = (
            confining_executor(config, without_github(environ), checkout) if config.confine else HostExecutor()
        )
        agents, gates = {*KEY_NAMES, *config.agent_secrets}, set(config.gate_secrets)
        self.secrets = Secrets.of(environ, (*agents, *gates, *_TOKENS))
        common = without_github(environ)
        if config.confine:
            agents |= cloud_variables(common)
            common = _without_stray_secrets(common, agents | gates)
        # A name in both lists is given to both.
        self.for_agent = {name: value for name, value in common.items() if name in agents or name not in gates}
        self.for_gates = {name: value for name, value in common.items() if name in gates or name not in agents}
        if config.copilot_uses_job_token and environ.get("GITHUB_ACTIONS") == "true" and environ.get("GITHUB_TOKEN"):
            self.for_agent[JOB_TOKEN] = environ["GITHUB_TOKEN"]

    def with_base_commit(self, commit: str) -> Self:
        """Return a copy that gives the agent and the gates the commit that the branch's changes are measured from."""
        copied = copy(self)
        copied.for_agent, copied.for_gates = ({**env, BASE_SHA: commit} for env in (self.for_agent, self.for_gates))
        return copied


def role_of(gate: Gate) -> Role:
    return Role.COMMAND if gate.confine else Role.EXEMPT_GATE


def for_local_runner(environ: Mapping[str, str], config: Config) -> dict[str, str]:
    """Return the variables for a job that runs on a laptop. The job itself takes every secret that it has as chosen."""
    environment = Environment(environ, config)
    return environment.for_agent | environment.for_gates


def _without_stray_secrets(environ: Mapping[str, str], named: set[str]) -> dict[str, str]:
    """Remove copies of a model key. On a laptop also remove the shell's other secrets, which nobody chose for Ralph."""
    keys = Secrets({name: environ[name] for name in KEY_NAMES if name in environ})
    stray = set() if environ.get("GITHUB_ACTIONS") == "true" else likely_secrets(environ)
    return {
        name: value
        for name, value in environ.items()
        if name in named or not (name in stray or keys.found_in(os.fsencode(value)))
    }


def without_github(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables without any GitHub token, runner token or runner command file."""
    tokens = [value for name in (*_TOKENS, "ACTIONS_RUNTIME_TOKEN") if len(value := environ.get(name, "")) >= 8]
    # On a laptop the user's own token may be Copilot's key. In Actions it would be the job's.
    may_hold_one = () if environ.get("GITHUB_ACTIONS") == "true" else KEY_NAMES
    return {
        name: value
        for name, value in environ.items()
        if name not in (*_TOKENS, *_COMMAND_FILES, *_GIT)
        and not name.startswith(_PREFIXES)
        and (name in may_hold_one or not any(token in value for token in tokens))
    }
