"""The agents that Ralph knows, and the choice among them."""

import os
import shutil
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ralph_bot.attempt.agents.adapter import JOB_TOKEN, Adapter
from ralph_bot.attempt.agents.amp import Amp
from ralph_bot.attempt.agents.claude import Claude
from ralph_bot.attempt.agents.codex import Codex
from ralph_bot.attempt.agents.command import CommandAgent
from ralph_bot.attempt.agents.copilot import Copilot
from ralph_bot.attempt.agents.cursor import Cursor
from ralph_bot.attempt.agents.gemini import Gemini
from ralph_bot.attempt.agents.install import install
from ralph_bot.attempt.agents.opencode import OpenCode
from ralph_bot.attempt.agents.protocol import Agent
from ralph_bot.attempt.execution.executor import Executor
from ralph_bot.config import Config
from ralph_bot.errors import BadInput
from ralph_bot.text.sanitize.secrets import Secrets

# In the order that `auto` tries them. OpenCode takes the others' keys too, so it comes after them.
AGENTS = {each.name: each for each in (Claude(), Codex(), Gemini(), Copilot(), OpenCode(), Cursor(), Amp())}
# Every variable that can hold a model key.
KEY_NAMES: tuple[str, ...] = tuple(dict.fromkeys(key for adapter in AGENTS.values() for key in adapter.key_names))
INSTALL_IN = "RALPH_INSTALL_AGENTS_IN"


def choose_agent(config: Config, env: Mapping[str, str], executor: Executor, label: str | None = None) -> Agent:
    """Return the agent to run. `label` is the issue's choice. Raises BadInput if no agent is usable."""
    if config.agent_command and not label:
        return CommandAgent(config.agent_command)
    adapter = _choose(config, env, label or config.agent)
    if not _can_install(adapter, env):
        return replace(adapter, command=(_installed(adapter, env) or adapter.program,))
    # `agent_version` applies only to the configured agent.
    version = (config.agent_version if label in (None, config.agent) else None) or adapter.version
    return install(adapter, version, Path(env[INSTALL_IN]), env, executor)


def check_present(config: Config, env: Mapping[str, str]) -> None:
    """Raise BadInput if `choose_agent` would find no agent. This installs and runs nothing."""
    if config.agent_command:
        CommandAgent(config.agent_command).check_present(env)
    else:
        _choose(config, env, config.agent)


def possible_adapters(config: Config, env: Mapping[str, str]) -> list[Adapter]:
    """Return the chosen agent and those that a label may choose. An `agent_command` could start any of them."""
    with suppress(BadInput):
        if not config.agent_command:
            names = (config.agent, *map(str.lower, config.allowed_agents))
            return [AGENTS.get(name) or _detect(env) for name in names]
    return list(AGENTS.values())


def without_keys(env: Mapping[str, str], but: Container[str] = ()) -> dict[str, str]:
    """Remove every model key, and any other variable that holds one."""
    keys = {name: env[name] for name in (*KEY_NAMES, JOB_TOKEN) if name in env}
    found_in = Secrets(keys).found_in
    return {n: v for n, v in env.items() if n in but or not (n in keys or found_in(os.fsencode(v)))}


def _choose(config: Config, env: Mapping[str, str], name: str) -> Adapter:
    if (adapter := _detect(env) if name == "auto" else AGENTS.get(name)) is None:
        raise BadInput(f"There is no agent called {name!r}. Set `agent` to one of: auto, {', '.join(AGENTS)}.")
    if not _is_available(adapter, env):
        raise BadInput(_not_installed(adapter))
    # A local CLI may have a login that Ralph cannot see, so locally the CLI reports a missing key itself.
    if env.get(INSTALL_IN) and not (config.base_url or adapter.credentials_in(env)):
        raise BadInput(f"{adapter.title} has no key. {adapter.how_to_sign_in(env)}")
    if config.base_url and not adapter.takes_base_url:
        raise BadInput(f"{adapter.title} cannot use `base_url`. Remove that key, or choose another `agent`.")
    return adapter


def _detect(env: Mapping[str, str]) -> Adapter:
    for adapter in AGENTS.values():
        if _is_available(adapter, env) and (credentials := adapter.credentials_in(env)):
            return replace(adapter, remark=f'agent = "auto" picked {adapter.title}: {credentials}.')
    keys = ", ".join(adapter.key_names[0] for adapter in AGENTS.values())
    if keyed := next((adapter for adapter in AGENTS.values() if adapter.keys_in(env)), None):
        raise BadInput(f"{keyed.credentials_in(env)}, but {_not_installed(keyed)}")
    if env.get(INSTALL_IN):
        raise BadInput(f"No model key is set. Add one of these repository secrets, and pass it to `work`: {keys}.")
    if present := next((adapter for adapter in AGENTS.values() if _installed(adapter, env)), None):
        raise BadInput(
            f"{present.title} is installed, but Ralph sees no credentials for it. {present.how_to_sign_in(env)} "
            f'If it is logged in, set agent = "{present.name}".'
        )
    raise BadInput(
        f"No coding agent is installed (looked for {', '.join(adapter.program for adapter in AGENTS.values())}). "
        f"Install one, as with `{AGENTS['claude'].how_to_install}`, or set `agent_command`."
    )


def _not_installed(adapter: Adapter) -> str:
    return f"`{adapter.program}` is not on PATH. Install {adapter.title} with `{adapter.how_to_install}`."


def _is_available(adapter: Adapter, env: Mapping[str, str]) -> bool:
    return _can_install(adapter, env) or _installed(adapter, env) is not None


def _can_install(adapter: Adapter, env: Mapping[str, str]) -> bool:
    return bool(env.get(INSTALL_IN) and adapter.package)


def _installed(adapter: Adapter, env: Mapping[str, str]) -> str | None:
    found = shutil.which(adapter.program, path=env.get("PATH", ""))
    return str(Path(found).absolute()) if found else None
