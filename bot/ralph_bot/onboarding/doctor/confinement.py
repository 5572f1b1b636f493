"""Checks that the work job and this machine can confine the agent."""

import re
from collections.abc import Iterator

from ralph_bot.finding import Finding, failed, ok, warning
from ralph_bot.onboarding.confinement import published_ports, unavailable_here
from ralph_bot.onboarding.doctor.context import DoctorContext
from ralph_bot.onboarding.workflow_file import as_table

_OR_TURN_IT_OFF = "Use `ubuntu-latest` with no `container`, or set `confine = false`."


def confinement(context: DoctorContext) -> Iterator[Finding]:
    config = context.config
    if not config.confine:
        yield ok("It is off, so the agent holds its key and has the whole network. `confine = true` prevents that.")
        return
    job = context.main.job("work")
    if system := re.search(r"(?i)macos|windows|ubuntu-slim", str(job.get("runs-on"))):
        yield failed(f"The work job runs on {system[0]}, where bubblewrap cannot run.", _OR_TURN_IT_OFF)
    if (container := job.get("container")) and not re.search("unconfined|--privileged", str(container)):
        yield failed("The work job runs in a container, where bubblewrap cannot start.", _OR_TURN_IT_OFF)
    if missing := [port for port in published_ports(as_table(job.get("services"))) if port not in config.allowed_ports]:
        fix = f"If the tests need them, set `allowed_ports = {[*config.allowed_ports, *missing]}`."
        yield warning("Confined commands cannot reach all of the work job's services.", fix)
    if error := unavailable_here(config):
        fix = f"{error.choices} Or set RALPH_CONFINE=false in this shell. The work job prepares its own runner."
        yield warning(f"`ralph run` would stop on this machine, because {error.cause}", fix)
    yield ok("bubblewrap works on this machine. `ralph doctor --live` tries it on the runner.")
