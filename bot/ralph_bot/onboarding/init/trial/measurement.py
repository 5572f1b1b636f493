"""Runs a configuration once in a temporary copy of the last commit, as a job would, and reports each command."""

import math
from dataclasses import dataclass, field, replace

from ralph_bot.attempt.confinement.local_services import how_to_reach
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.trial_run import TrialEnd, Tried, try_setup
from ralph_bot.config import Config
from ralph_bot.git.command import Git
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.ci.commands import runs_tests
from ralph_bot.onboarding.temporary_copy import run_gates, temporary_copy, try_fix
from ralph_bot.project.files import Project
from ralph_bot.text.sanitize.escape import log_line

_LONGEST_RUN = 3600
_SHOWN_LINES = 20


@dataclass
class Measurement:
    config: Config
    setup: Tried | None = None
    # Empty if `setup` failed.
    gates: dict[str, Tried] = field(default_factory=dict)
    tests_pass: bool = False
    fix_is_unusable: bool = False

    @property
    def setup_failed(self) -> bool:
        return self.setup is not None and not self.setup.result.passed

    @property
    def passed(self) -> list[str]:
        return [name for name, tried in self.gates.items() if tried.result.passed]

    @property
    def failures(self) -> list[Tried]:
        return [tried for tried in (self.setup, *self.gates.values()) if tried and not tried.result.passed]

    def is_better_than(self, other: "Measurement") -> bool:
        """Passing tests count for most, and then the number of gates that pass."""
        own, others = ((one.tests_pass, len(one.passed), -len(one.failures)) for one in (self, other))
        return bool(self.passed) and own > others


def timeout_for(seconds: float) -> int:
    """Allow four times as long, in whole minutes and at least five. A runner is slower and has no warm caches."""
    return max(5, math.ceil(4 * seconds / 60)) * 60


def measure(project: Project, config: Config, console: Console, trusted_setup: str | None = None) -> Measurement:
    """If an agent wrote `setup`, pass the part of it that the agent did not. Only that part may reach every host."""
    found = Measurement(config)
    gates = {name: gate.model_copy(update={"timeout": _LONGEST_RUN}) for name, gate in config.quality_gates.items()}
    patient = config.model_copy(update={"setup_timeout": _LONGEST_RUN, "quality_gates": gates})
    with temporary_copy(project.root, Git(project.root)("rev-parse", "HEAD"), patient) as copy:
        if config.setup:
            console.say(f"  setup: {config.setup}")
            if trusted_setup:
                try_setup(replace(copy, config=patient.model_copy(update={"setup": trusted_setup})), Role.TRUSTED_SETUP)
            found.setup = try_setup(copy, Role.TRUSTED_SETUP if trusted_setup is None else Role.SETUP)
            _report(found.setup, console)
            if found.setup_failed:
                return found
        for tried in run_gates(copy, lambda name, gate: console.say(f"  gate {name}: {gate.cmd}")):
            _report(tried, console)
            name, ran = tried.gate or "", tried.result
            found.gates[name] = tried
            found.tests_pass |= ran.passed and (ran.ran_tests or runs_tests(config.quality_gates[name], project))
        if config.fix:
            console.say(f"  fix: {config.fix}")
            tried, rewritten = try_fix(copy, config.fix)
            found.fix_is_unusable = tried.cannot_run or bool(rewritten)
            if rewritten:
                console.say(f"    It rewrites files that nobody has changed, such as {rewritten[0]}.")
            else:
                _report(tried, console)
    return found


def describe(tried: Tried) -> str:
    """Return how it ended, as the rest of a sentence that starts with "It"."""
    ran = tried.result
    return {
        TrialEnd.PASSED: f"passed in {ran.seconds:.1f} seconds",
        TrialEnd.FAILED: f"failed with status {ran.code}",
        TrialEnd.BLOCKED_HOST: f"needs {', '.join(ran.needed_hosts)}, which confinement blocks",
        TrialEnd.UNREACHABLE_HOST: f"could not reach a host: {ran.unreachable}",
        TrialEnd.TIMED_OUT: "was ended after an hour",
        TrialEnd.REFUSED_WRITE: "writes outside the work tree, which confinement refuses",
        TrialEnd.CLOSED_SERVICE: f"cannot reach {how_to_reach(ran.closed_services)}",
        TrialEnd.MISSING_PROGRAM: "needs a program that is not on this machine",
        TrialEnd.WITHHELD_VARIABLE: (
            f"names {', '.join(ran.withheld)}, which it gets only through `pass_env` or `gate_secrets`"
        ),
    }[tried.ending]


def _report(tried: Tried, console: Console) -> None:
    console.say(f"    It {describe(tried)}.")
    for line in () if tried.result.passed else tried.result.output.splitlines()[-_SHOWN_LINES:]:
        console.say(f"  {log_line(line)}")
