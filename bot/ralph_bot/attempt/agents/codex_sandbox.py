"""Codex's read-only sandbox needs user namespaces, which Ubuntu restricts from version 24.04 on."""

import re
from collections.abc import Mapping

from ralph_bot.attempt.agents.faults import ProviderError
from ralph_bot.attempt.confinement.bubblewrap import APPARMOR_SETTING
from ralph_bot.attempt.confinement.home import is_disposable
from ralph_bot.attempt.confinement.runner_setup import ALLOW_NAMESPACES
from ralph_bot.loop.model.result import Fault

_REFUSED = re.compile(r'bwrap: [^\\"]{0,100}(?:not permitted|Permission denied|No permissions|namespace)[^\\"]{0,200}')


def preparation(env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the command that lets the sandbox start. It is only for a machine that GitHub discards after the job."""
    return ALLOW_NAMESPACES if is_disposable(env) else ()


def refusal_in(output: str) -> ProviderError | None:
    """Return the error if a tool's output, encoded as JSON, says that the sandbox could not start."""
    if not (said := _REFUSED.search(output)):
        return None
    message = (
        "Codex's read-only sandbox cannot start on this machine, so Codex could not read any file. Allow user "
        f"namespaces (on Ubuntu, run `sudo sysctl -w {APPARMOR_SETTING}=0`; a container must allow them too), "
        "or choose another `agent`."
    )
    return ProviderError(Fault.AGENT_MISSING, said[0], message=message)
