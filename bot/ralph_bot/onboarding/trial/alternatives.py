"""Other drafts to try, without an agent, when `setup` or the tests of the first one fail."""

import re
from collections.abc import Iterator

from ralph_bot.config import Config
from ralph_bot.onboarding.ci.script_text import without_run
from ralph_bot.onboarding.detection import detect
from ralph_bot.onboarding.detection.proposal import Proposal
from ralph_bot.onboarding.project_proposal import screened
from ralph_bot.onboarding.trial.measurement import Measurement, runs_tests
from ralph_bot.onboarding.warming import add_warming
from ralph_bot.project.files import Project

# GitHub's runners lack these.
_NEEDS_A_STEP = re.compile(r"\b(?:uv|poetry|pnpm|bun)\b")


def without_warming(failed: Measurement, proposal: Proposal) -> Iterator[tuple[str, Config]]:
    """A download that one gate needs must not keep the others from running."""
    lines = [line for line in proposal.setup if line not in proposal.warming]
    if failed.setup_failed and proposal.warming and failed.config.setup == " && ".join(proposal.setup):
        shorter = failed.config.model_copy(update={"setup": " && ".join(lines) or None})
        yield f"`setup` without `{' && '.join(proposal.warming)}`", shorter


def from_files(failed: Measurement, project: Project, toolchain: str) -> Iterator[tuple[str, Config]]:
    """CI's commands often depend on its runner, and the usual ones for the project's files do not."""
    config = failed.config
    if not (failed.setup_failed or any(runs_tests(gate, project) for gate in config.quality_gates.values())):
        return
    found = screened(detect(project), project)
    tests = {name: gate for name, gate in found.gates.items() if runs_tests(gate, project)}
    if not failed.setup_failed:
        found.gates = tests
    add_warming(project, found)
    setup, gates, fix = found.setup, found.gates, " && ".join(found.fix) or None
    if failed.tests_pass or not tests or any(one not in toolchain for one in _NEEDS_A_STEP.findall(" ".join(setup))):
        return
    if not failed.setup_failed:
        kept = {name: gate for name, gate in config.quality_gates.items() if not runs_tests(gate, project)}
        setup = [*filter(None, [config.setup]), *(line for line in setup if line not in (config.setup or ""))]
        gates, fix = kept | gates, config.fix
    other = config.model_copy(update={"setup": " && ".join(setup) or None, "fix": fix, "quality_gates": gates})
    if (other.setup, _commands(other)) != (config.setup, _commands(config)):
        yield "the commands that the project's files suggest", other


def _commands(config: Config) -> set[str]:
    return {without_run(gate.cmd) for gate in config.quality_gates.values()}
