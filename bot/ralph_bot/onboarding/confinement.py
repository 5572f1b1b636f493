"""Decides whether a new configuration can be confined, and says what this machine can do."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ralph_bot.config import Config
from ralph_bot.config.hosts import relayed_port
from ralph_bot.confinement.bubblewrap import working_bubblewrap
from ralph_bot.confinement.executor import Unavailable
from ralph_bot.onboarding.ci.scripts import Scripts
from ralph_bot.onboarding.detection.proposal import Project, Proposal
from ralph_bot.onboarding.workflow_file import as_table

_START = r"(?:^|[\s;&|(`@])"
_NEEDS_ROOT = re.compile(rf"{_START}(sudo|apt(?:-get)?(?= (?:-\S+ )*install))\s|(--with-deps|install-deps)\b")
_CHANGES_THE_TOOLCHAIN = re.compile(
    r"\b(uv pip)\b.* --system\b|\b(rustup \w+ (?:add|install)|corepack enable|gem install)\b"
)
_NEEDS_DOCKER = re.compile(rf"{_START}(docker(?:-compose)?|podman)\s+(?:-|run|compose|build|exec|up|pull|start)")
_MANIFESTS = (
    "pyproject.toml",
    "requirements-dev.txt",
    "package.json",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
)


@dataclass
class ConfinementProposal:
    # Why it cannot work, if it cannot.
    obstacle: str = ""
    ports: list[int] = field(default_factory=list)
    # The gates that need Docker.
    exempt_gates: list[str] = field(default_factory=list)


def propose_confinement(project: Project, proposal: Proposal) -> ConfinementProposal:
    scripts = Scripts(project)

    def need_of(command: str, folder: str, *patterns: re.Pattern[str]) -> str:
        text = "\n".join([command, *scripts.reach(command, folder).scripts])
        return next((found[found.lastindex or 0] for pattern in patterns if (found := pattern.search(text))), "")

    for key, command in (*(("setup", line) for line in proposal.setup), *(("fix", line) for line in proposal.fix)):
        if need := need_of(command, ".", _NEEDS_ROOT, _CHANGES_THE_TOOLCHAIN, _NEEDS_DOCKER):
            return ConfinementProposal(f"`{key}` uses `{need}`")
    variables = [*proposal.env, *(name for gate in proposal.gates.values() for name in gate.env)]
    if "UV_SYSTEM_PYTHON" in " ".join([*variables, *proposal.setup]):
        return ConfinementProposal("uv installs into the runner's own Python")
    exempt, has_testcontainers = [], "testcontainers" in project.text(*_MANIFESTS).lower()
    for name, gate in proposal.gates.items():
        if need := need_of(gate.cmd, gate.working_dir, _NEEDS_ROOT, _CHANGES_THE_TOOLCHAIN):
            return ConfinementProposal(f"the gate {name} uses `{need}`")
        if need_of(gate.cmd, gate.working_dir, _NEEDS_DOCKER) or (has_testcontainers and "test" in name + gate.cmd):
            exempt.append(name)
    ports = list(dict.fromkeys(published_ports(proposal.services)))
    for port in ports:
        try:
            relayed_port(port)
        except ValueError:
            return ConfinementProposal(f"a service is published on port {port}, which cannot be relayed")
    return ConfinementProposal(ports=ports, exempt_gates=exempt)


def published_ports(services: Mapping[str, Any]) -> Iterator[int]:
    """Yield the fixed ports on which a job's services are reached, as the first number in `5432:5432`."""
    for service in services.values():
        ports = as_table(service).get("ports")
        for mapping in ports if isinstance(ports, list) else ():
            with suppress(IndexError, ValueError):
                yield int(str(mapping).split(":")[-2])


def unavailable_here(config: Config) -> Unavailable | None:
    """Return why this machine cannot confine, if the configuration asks for it."""
    try:
        if config.confine:
            working_bubblewrap(os.environ)
    except Unavailable as error:
        return error
    return None


def confinement_warnings(config: Config, proposed: ConfinementProposal | None) -> Iterator[str]:
    """`proposed` is None if the configuration is not new."""
    if proposed and proposed.obstacle:
        yield (
            f"The agent will not be confined, because {proposed.obstacle}. It then holds its key and has the whole "
            "network. To confine it, move that to a step of the work job, and set `confine = true`."
        )
    if proposed and proposed.exempt_gates:
        names = ", ".join(proposed.exempt_gates)
        yield f"These gates need Docker, so they run the agent's code unconfined: {names}."
    if error := unavailable_here(config):
        yield (
            f"The work job confines the agent, but on this machine {error.cause} So `ralph run` stops here, unless "
            "you set RALPH_CONFINE=false."
        )
