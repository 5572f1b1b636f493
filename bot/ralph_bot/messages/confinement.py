"""Says what confinement blocked, and how to allow it."""

import json
from collections.abc import Collection, Iterable

from ralph_bot.config import Config
from ralph_bot.config.hosts import matches_any, split_host
from ralph_bot.loop.model.result import MAX_BLOCKED_HOSTS
from ralph_bot.loop.model.state import State


def line_that_allows(config: Config, hosts: Iterable[str]) -> str:
    return f"allowed_hosts = {json.dumps(list(dict.fromkeys([*config.allowed_hosts, *hosts])))}"


def blocked_hosts(state: State, allowed: Collection[str] = ()) -> list[str]:
    """Return the hosts that a run was refused, the most recent first, without those that are now allowed."""
    hosts = dict.fromkeys(host for run in reversed(state.current_runs) for host in run.blocked_hosts)
    return [host for host in hosts if not matches_any(*split_host(host), allowed)][:MAX_BLOCKED_HOSTS]


def blocked_hosts_note(state: State, config: Config) -> list[str]:
    """Return a line for the terminal, if any host was blocked."""
    if not (hosts := blocked_hosts(state, config.allowed_hosts)):
        return []
    return [
        f"Blocked hosts: {', '.join(hosts)}. This line of configuration allows them: {line_that_allows(config, hosts)}"
    ]
