"""Tests the configuration by running it, and corrects it while it is still a draft."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ralph_bot.attempt.agents.registry import check_present
from ralph_bot.attempt.environment import Environment
from ralph_bot.config import Config
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.git.command import Git
from ralph_bot.git.submodules import submodules_of
from ralph_bot.onboarding.ci.commands import runs_tests
from ralph_bot.onboarding.ci.script_text import without_run
from ralph_bot.onboarding.config_file import demoted_gates, with_commands, with_timeouts
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.detection import detect
from ralph_bot.onboarding.draft import Proposal, read_project
from ralph_bot.onboarding.file_changes import Changes
from ralph_bot.onboarding.project_proposal import add_warming, propose, screened
from ralph_bot.onboarding.trial.correction import ask_for_correction, trusted_part
from ralph_bot.onboarding.trial.measurement import Measurement, describe, measure, timeout_for
from ralph_bot.onboarding.workflow_file import WorkflowFile
from ralph_bot.onboarding.yaml_style import as_yaml
from ralph_bot.project.files import Project as Project

_AGAIN = "run `ralph init --measure`"
_OFFER = "Let the agent read the CI files and these results, and correct the draft? That is one paid call."


def check_agent(config: Config) -> None:
    check_present(config, Environment(os.environ, config).for_agent)


@dataclass
class Trial:
    root: Path
    planned: Changes
    console: Console
    # Replaces the text of the configuration file.
    save: Callable[[str], None]
    # Whether the person has asked for the agent's call.
    corrects: bool

    def __post_init__(self) -> None:
        self._path, self._text = self.planned.changes[-1].path, self.planned.changes[-1].after or ""
        self._is_toml, config = self._path.endswith(".toml"), self.planned.config
        demoted = demoted_gates(self._text) if self._is_toml else []
        gates = {
            name: gate.model_copy(update={"blocking": gate.blocking or name in demoted})
            for name, gate in config.quality_gates.items()
        }
        self._project = read_project(self.root)
        self._first, self._demoted = config.model_copy(update={"quality_gates": gates}), demoted

    def run(self) -> None:
        git, console = Git(self.root), self.console
        if git.attempt("rev-parse", "--verify", "HEAD").code:
            console.item("!", f"Nothing was measured, because there is no commit to run on. Commit, and {_AGAIN}.")
            return
        if any(not (self.root / path / ".git").exists() for path in submodules_of(git)):
            console.item("!", "A submodule is empty. If a command needs it, run `git submodule update --init`.")
        how = "confined" if self._first.confine else "unconfined, as your settings say"
        console.say(f"\nRunning in a temporary copy of the last commit, {how}:")
        best = measure(self._project, self._first, console)
        # A gate that a person has exempted must not run, unconfined, after commands that they did not write.
        may_replace = self._is_draft and all(gate.confine for gate in self._first.quality_gates.values())
        if may_replace and best.failures and (self.corrects or self._is_as_proposed):
            best = self._best_of(best, without_warming(best, self._proposal))
            best = self._best_of(best, from_files(best, self._project, self._toolchain))
        self._write(best)
        if may_replace and (best.failures or not best.tests_pass) and self._agrees_to_call():
            self._write(best := self._corrected(best))
        elif self.corrects:
            why = "nothing failed" if may_replace else "it corrects only a TOML file in which every gate is confined"
            console.say(f"The agent was not asked, because {why}.")
        self._summarise(best)

    @cached_property
    def _proposal(self) -> Proposal:
        try:
            return self.planned.proposal or propose(self._project)
        except BadInput:
            return Proposal()

    @cached_property
    def _is_draft(self) -> bool:
        """Gates that a person has chosen and committed stop blocking only if the person asks for that."""
        is_committed = not Git(self.root).attempt("cat-file", "-e", f"HEAD:{self._path}").code
        return self._is_toml and (self.corrects or not is_committed or self._is_as_proposed)

    @cached_property
    def _is_as_proposed(self) -> bool:
        """Only then can the commands be replaced without losing what a person wrote."""
        own, proposed = (
            [gate.model_dump(exclude={"timeout", "blocking"}) for gate in gates.values()]
            for gates in (self._first.quality_gates, self._proposal.gates)
        )
        return (self._first.setup or "", own) == (" && ".join(self._proposal.setup), proposed) and not self._has_own_fix

    @cached_property
    def _has_own_fix(self) -> bool:
        return self._first.fix not in (None, " && ".join(self._proposal.fix))

    @property
    def _may_remove_fix(self) -> bool:
        return self._is_draft and (self.corrects or not self._has_own_fix)

    @cached_property
    def _toolchain(self) -> str:
        workflow = self.planned.changes[0]
        steps = WorkflowFile.parse(workflow.path, (workflow.after or "").encode()).steps("work")
        return as_yaml({"steps": steps[1:-1]})

    def _best_of(self, best: Measurement, others: Iterable[tuple[str, Config]]) -> Measurement:
        for title, config in others:
            self.console.say(f"\nTrying {title}:")
            best = self._choose(best, measure(self._project, config, self.console))
        return best

    def _choose(self, best: Measurement, other: Measurement) -> Measurement:
        is_better = other.is_better_than(best)
        self.console.say("  This replaces the draft." if is_better else "  This is no better, so the draft stays.")
        return other if is_better else best

    def _agrees_to_call(self) -> bool:
        try:
            check_agent(self._first)
        except BadInput:
            return False
        if self.corrects or self.console.offer(_OFFER):
            return True
        self.console.say("\n`ralph init --correct` lets the agent correct the draft, in one call.")
        return False

    def _corrected(self, best: Measurement) -> Measurement:
        try:
            config = ask_for_correction(self._project, best, self._toolchain, self.console)
        except RalphError as error:
            self.console.item("!", f"The agent gave no usable correction, so the draft stays. {error}")
            return best
        trusted = trusted_part(config.setup, best.config.setup)
        self.console.say("\nTrying the agent's draft:")
        chosen = self._choose(best, measure(self._project, config, self.console, trusted))
        if chosen is not best and trusted is not None:
            self.console.item("!", "Read the agent's `setup` before you commit it. In a job it may reach any host.")
        return chosen

    def _failed_gates(self, best: Measurement) -> dict[str, str]:
        """Return how each blocking gate failed, of those that are to stop blocking."""
        failed = {name: describe(tried) for name, tried in best.gates.items() if not tried.result.passed}
        if best.setup_failed:
            failed = dict.fromkeys(self._demoted, "was not run")
        blocking = (name for name in failed if best.config.quality_gates[name].blocking)
        return {name: failed[name] for name in blocking if self._is_draft or name in self._demoted}

    def _write(self, best: Measurement) -> None:
        config, gates = best.config, best.config.quality_gates
        # A gate that checks only what changed had nothing to do.
        timed = (name for name in best.passed if "RALPH_BASE_SHA" not in gates[name].cmd)
        timeouts = {name: timeout_for(best.gates[name].result.seconds) for name in timed}
        if not self._is_toml:
            self.console.item("!", f"Set these timeouts in {self._path} yourself: {timeouts}.")
            return
        if best.fix_is_unusable and self._may_remove_fix:
            config = config.model_copy(update={"fix": None})
        setup = timeout_for(best.setup.result.seconds) if best.setup and not best.setup_failed else 0
        text = with_commands(self._text, self._first, config, self._failed_gates(best))
        self.save(with_timeouts(text, timeouts, setup if setup > config.setup_timeout else None))

    def _summarise(self, best: Measurement) -> None:
        console, demoted = self.console, self._failed_gates(best)
        hint = "The work job's toolchain steps and services did not run here, so this machine may only lack those."
        console.say()
        if best.setup_failed:
            console.item("!", f"No gate was measured. Correct `setup` in {self._path}, and {_AGAIN}. {hint}")
            return
        if best.passed:
            console.say(f"These gates pass: {', '.join(best.passed)}.")
        if best.fix_is_unusable:
            console.item("!", "`fix` was removed." if self._may_remove_fix else f"Correct `fix` in {self._path}.")
        if demoted:
            names = ", ".join(demoted)
            console.item("!", f"These gates fail, so they do not block: {names}. {hint} Once one can pass, {_AGAIN}.")
        if own := [name for name in best.gates if name not in (*best.passed, *demoted) and not self._is_draft]:
            console.item("!", f"These gates fail, and were left as you set them: {', '.join(own)}. {hint}")
        if self._is_draft and not best.tests_pass:
            console.item("!", f"No blocking gate runs the tests. Put a command that does into {self._path}.")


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
