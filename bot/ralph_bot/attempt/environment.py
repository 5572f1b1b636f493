"""How the agent and the gates are run: their executor, and the variables that each of them gets."""

import sys
from collections.abc import Mapping
from copy import copy
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from ralph_bot.attempt.agents.adapter import JOB_TOKEN
from ralph_bot.attempt.agents.providers import cloud_variables
from ralph_bot.attempt.agents.registry import KEY_NAMES, possible_adapters, without_keys
from ralph_bot.attempt.confinement.bubblewrap import BubblewrapExecutor
from ralph_bot.attempt.confinement.executor import ConfinedExecutor
from ralph_bot.attempt.confinement.sandbox_runtime import SandboxRuntimeExecutor
from ralph_bot.attempt.execution.access import Role
from ralph_bot.attempt.execution.executor import Executor, HostExecutor
from ralph_bot.attempt.variables import GITHUB_TOKENS, Withheld, listed_among, named_by_commands, only_listed
from ralph_bot.config import Config, Gate
from ralph_bot.text.sanitize.secrets import Secrets

BASE_SHA = "RALPH_BASE_SHA"
# A job that is started from a shell, as by `ralph demo`, finds the names of that shell's variables here.
FROM_SHELL = "RALPH_SHELL_VARIABLES"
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
        self.secrets = Secrets.of(environ, (*agents, *gates, *GITHUB_TOKENS))
        common, on_actions = without_github(environ), environ.get("GITHUB_ACTIONS") == "true"
        # A workflow chooses its job's variables for Ralph. A shell holds all of a person's.
        names = common.pop(FROM_SHELL, "").split() if on_actions else common
        shell = {name: common[name] for name in names if name in common}
        # setup-go sets this, and Go then refuses a change that raises the `go` line.
        if "GOTOOLCHAIN" not in shell and common.get("GOTOOLCHAIN") == "local":
            common["GOTOOLCHAIN"] = "auto"
        passed = {name for name in shell if any(fnmatchcase(name, pattern) for pattern in config.pass_env)}
        if config.confine:
            agents |= cloud_variables(common) - passed
            common = without_keys(common, but=agents | gates)
        # A name in both lists is given to both.
        for_agent = {name: value for name, value in common.items() if name in agents or name not in gates}
        for_gates = {name: value for name, value in common.items() if name in gates or name not in agents}
        commands = (config.setup, config.fix, *(gate.cmd for gate in config.quality_gates.values()))
        unnamed = shell.keys() - passed - config.named_secrets.keys()
        self.for_agent = only_listed(for_agent, unnamed - _needed_by_agent(config, common))
        self.for_gates = only_listed(for_gates, unnamed - named_by_commands(common, *commands))
        tokens = {name: environ[name] for name in GITHUB_TOKENS if name in environ and not on_actions}
        self.withheld_from_gates = Withheld(shell | tokens, self.for_gates, "gate_secrets")
        shell = {name: shell[name] for name in unnamed - agents}
        self.withheld_from_agent = Withheld(shell, self.for_agent, "agent_secrets")
        if config.copilot_uses_job_token and on_actions and environ.get("GITHUB_TOKEN"):
            self.for_agent[JOB_TOKEN] = environ["GITHUB_TOKEN"]

    def with_base_commit(self, commit: str) -> Self:
        """Return a copy that gives the agent and the gates the commit that the branch's changes are measured from."""
        copied = copy(self)
        copied.for_agent, copied.for_gates = ({**env, BASE_SHA: commit} for env in (self.for_agent, self.for_gates))
        return copied


def role_of(gate: Gate) -> Role:
    return Role.COMMAND if gate.confine else Role.EXEMPT_GATE


def _needed_by_agent(config: Config, environ: Mapping[str, str]) -> set[str]:
    adapters = possible_adapters(config, environ)
    settings = listed_among(environ, " ".join(adapter.variables for adapter in adapters))
    keys = {name for adapter in adapters for name in adapter.key_names}
    # Only these agents' own settings can choose a cloud login.
    cloud = cloud_variables({name: value if name in settings else "" for name, value in environ.items()})
    return settings | keys | cloud | named_by_commands(environ, config.agent_command)


def without_github(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables without any GitHub token, runner token or runner command file."""
    tokens = [value for name in (*GITHUB_TOKENS, "ACTIONS_RUNTIME_TOKEN") if len(value := environ.get(name, "")) >= 8]
    # On a laptop the user's own token may be Copilot's key. In Actions it would be the job's.
    may_hold_one = () if environ.get("GITHUB_ACTIONS") == "true" else KEY_NAMES
    return {
        name: value
        for name, value in environ.items()
        if name not in (*GITHUB_TOKENS, *_COMMAND_FILES, *_GIT)
        and not name.startswith(_PREFIXES)
        and (name in may_hold_one or not any(token in value for token in tokens))
    }


def confining_executor(config: Config, env: Mapping[str, str], checkout: Path | None = None) -> ConfinedExecutor:
    executor = SandboxRuntimeExecutor if sys.platform == "darwin" else BubblewrapExecutor
    return executor(config, env, checkout)
