"""Checks that the repository's commands can run: their confinement, and `setup`, `fix` and the gates in a copy."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.attempt.context import CommandContext, CommandResult
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.trial_run import try_setup
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.config import Gate
from ralph_bot.config.load import load_config_from
from ralph_bot.drivers.local.preflight import check_agent
from ralph_bot.drivers.local.settings import Flags, read_settings
from ralph_bot.errors import BadInput
from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.git.command import Git
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.doctor.report import progress
from ralph_bot.onboarding.temporary_copy import run_gates, temporary_clone, temporary_copy, try_fix, unavailable_here
from ralph_bot.onboarding.workflow_file import as_table, published_ports
from ralph_bot.text.messages.runs import line_that_allows

_INSTALL_IT = "Install it here and run this again; on the runner, `setup` or a toolchain step must install it."
_OR_TURN_IT_OFF = "Use `ubuntu-latest` with no `container`, or set `confine = false`."


def local_run(checkout: Checkout) -> Finding:
    """Make the checks with which `ralph run` begins."""
    try:
        check_agent(checkout, config := read_settings(checkout.root, Flags()).config)
        how = "confined" if config.confine else "unconfined"
        _ = checkout.identity
    except BadInput as error:
        return failed("`ralph run` would not start.", str(error))
    if checkout.objects.resolve("HEAD") is None:
        return failed("The repository has no commit yet.", "Commit your files.")
    return ok(f"The configuration is valid, git knows who you are, and the agent is installed and would run {how}.")


def gates(folder: Path, context: DoctorContext | None, in_clone: bool = False) -> Iterator[Finding]:
    """Run them on the commit that Ralph would start from. With no pushed configuration, use the local HEAD."""
    git = Git(folder)
    if git.attempt("rev-parse", "--verify", "HEAD").code:
        yield unknown(f"{folder} is not a checkout with a commit.", "Run this in a clone of the repository.")
        return
    top = Path(git("rev-parse", "--show-toplevel"))
    if context and context.has_config:
        config, base = context.config, context.base
        commit = context.repository.branch_head(base) or ""
        if git.attempt("cat-file", "-e", f"{commit}^{{commit}}").code:
            yield unknown(f"This checkout lacks the newest commit of {base}.", "Run `git fetch`, then this again.")
            return
    else:
        try:
            config = load_config_from(top).config
        except BadInput as error:
            yield failed("Ralph cannot use this checkout's configuration.", "Correct this.", str(error))
            return
        base, commit = "this checkout's HEAD", git("rev-parse", "HEAD")
    if not config.quality_gates:
        fix = "Add `quality_gates` to .ralph/config.toml; `ralph init` proposes some."
        yield warning("There are none, so only CI would judge the agent's changes.", fix)
    if config.quality_gates or config.setup or config.fix:
        absent = [name for name in config.gate_secrets if name not in os.environ] + _services(context)
        if lack := unavailable_here(config):
            advice = lack.choices if in_clone else "`ralph doctor --live` runs them on the runner."
            yield unknown(f"They were not run, because {lack.cause}", advice)
            return
        with (temporary_clone if in_clone else temporary_copy)(top, commit, config) as copy:
            yield from _Trial(copy, base, absent).run(commit)


def _services(context: DoctorContext | None) -> list[str]:
    with suppress(Blocked):
        return [f"the service {name}" for name in as_table(context.main.job("work").get("services"))] if context else []
    return []


@dataclass
class _Trial:
    copy: CommandContext
    base: str
    # The secrets and services that the runner has and this machine may lack.
    absent: list[str]

    def run(self, commit: str) -> Iterator[Finding]:
        config = self.copy.config
        if setup := config.setup:
            progress(f"Running `{setup}` in a temporary copy")
            gate, tried = Gate(cmd=setup, timeout=config.setup_timeout), try_setup(self.copy, Role.TRUSTED_SETUP)
            if fault := self._fault("`setup`", gate, tried.result, "Correct `setup` in the configuration."):
                yield fault
                if config.quality_gates:
                    yield unknown("They were not run.", "They can be checked once `setup` passes.")
                return
        if config.fix:
            yield from self._formatters(config.fix)
        for tried in run_gates(self.copy, lambda _, gate: progress(f"Running `{gate.cmd}` in a temporary copy")):
            gate = config.quality_gates[name := tried.gate or ""]
            fix = "Repair it, or set `blocking = false` for it." if gate.blocking else "Repair it, or remove it."
            if not (self.copy.workspace.path / gate.working_dir).is_dir():
                yield failed(f"The gate {name} cannot start in {gate.working_dir}.", "Correct its `working_dir`.")
            elif fault := self._fault(f"The gate {name}", gate, tried.result, fix):
                yield fault
        names = [*(["setup"] if setup else []), *(["fix"] if config.fix else []), *config.quality_gates]
        yield ok(f"Passed on {self.base} ({commit[:7]}), on this machine: {', '.join(names)}.")

    def _formatters(self, command: str) -> Iterator[Finding]:
        """Warn about files that `fix` rewrites, since it would do so in every attempt. Its exit status is ignored."""
        progress(f"Running `{command}` in a temporary copy")
        tried, names = try_fix(self.copy, command)
        if tried.result.is_missing:
            yield unknown("`fix` needs a program that is not on this machine.", _INSTALL_IT, tried.result.output)
        listed = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if names[5:] else "")
        fix = f"Run `{command}` and commit the result, or have the formatter leave such files alone."
        if names:
            yield warning(f"`fix` rewrites files on {self.base}, which would join the first commit: {listed}.", fix)

    def _fault(self, what: str, gate: Gate, ran: CommandResult, fix: str) -> Finding | None:
        if ran.passed:
            return None
        fault = failed if gate.blocking else warning
        if ran.needed_hosts:
            allow = (
                f"If you trust that, put `{line_that_allows(self.copy.config, ran.needed_hosts)}` in the configuration."
            )
            return fault(f"{what} fails, because confinement blocks {', '.join(ran.needed_hosts)}.", allow, ran.output)
        if ran.is_missing:
            return unknown(f"{what} needs a program that is not on this machine.", _INSTALL_IT, ran.output)
        how = f"timed out after {gate.timeout:g} seconds" if ran.timed_out else f"exited with {ran.code}"
        if self.absent:
            text = f"{what} {how}, perhaps because this machine lacks {', '.join(self.absent)}."
            return unknown(text, "The runner has that. Read the output to see whether it is the cause.", ran.output)
        return fault(f"{what} already fails on {self.base}: `{gate.cmd}` {how}.", fix, ran.output)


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
