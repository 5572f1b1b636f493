"""Tests the configuration by running it, and corrects it while it is still a draft."""

import os
import re
from collections.abc import Mapping

from ralph_bot.attempt.agents.registry import check_present
from ralph_bot.attempt.environment import Environment
from ralph_bot.config import Config, Gate
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.git.command import Git
from ralph_bot.git.submodules import submodules_of
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.ci.commands import runs_tests
from ralph_bot.onboarding.init.ci.script_text import without_run
from ralph_bot.onboarding.init.config_file import demoted_gates, with_commands, with_timeouts
from ralph_bot.onboarding.init.detection import detect
from ralph_bot.onboarding.init.draft import InitDraft, joined, read_project
from ralph_bot.onboarding.init.file_changes import Changes
from ralph_bot.onboarding.init.project_proposal import add_warming, propose, screened
from ralph_bot.onboarding.init.trial.correction import ask_for_correction, trusted_part
from ralph_bot.onboarding.init.trial.measurement import Measurement, describe, measure, timeout_for
from ralph_bot.onboarding.init.workflows import as_yaml
from ralph_bot.onboarding.workflow_file import WorkflowFile

_AGAIN = "run `ralph init --measure`"
_OFFER = "Let the agent read the CI files and these results, and correct the draft? That is one paid call."
# GitHub's runners lack these.
_NEEDS_A_STEP = re.compile(r"\b(?:uv|poetry|pnpm|bun)\b")


def check_agent(config: Config) -> None:
    check_present(config, Environment(os.environ, config).for_agent)


class Trial:
    def __init__(self, planned: Changes, console: Console, corrects: bool) -> None:
        """`corrects` says whether the person has asked for the agent's call."""
        self._planned, self._console, self._corrects = planned, console, corrects
        self._project, workflow, file = read_project(planned.root), planned.changes[0], planned.changes[-1]
        self._path, self._text, self._is_toml = file.path, file.after or "", file.path.endswith(".toml")
        steps = WorkflowFile.parse(workflow.path, (workflow.after or "").encode()).steps("work")
        self._toolchain = as_yaml({"steps": steps[1:-1]})
        self._demoted = demoted_gates(self._text) if self._is_toml else []
        gates = {
            name: gate.model_copy(update={"blocking": gate.blocking or name in self._demoted})
            for name, gate in planned.config.quality_gates.items()
        }
        self._first = first = planned.config.model_copy(update={"quality_gates": gates})
        try:
            self._proposal = proposal = planned.proposal or propose(self._project)
        except BadInput:
            self._proposal = proposal = InitDraft()
        has_own_fix = first.fix not in (None, joined(proposal.fix))
        has_own_gates = _without_results(gates) != _without_results(proposal.gates)
        # Only then can the commands be replaced without losing what a person wrote.
        self._is_as_proposed = (first.setup or None) == joined(proposal.setup) and not (has_own_gates or has_own_fix)
        # Gates that a person has chosen and committed stop blocking only if the person asks for that.
        is_committed = not Git(planned.root).attempt("cat-file", "-e", f"HEAD:{file.path}").code
        self._is_draft = self._is_toml and (corrects or not is_committed or self._is_as_proposed)
        self._may_remove_fix = self._is_draft and (corrects or not has_own_fix)

    def run(self, has_commits: bool) -> None:
        root, console = self._project.root, self._console
        if not has_commits:
            console.item("!", f"Nothing was measured, because there is no commit to run on. Commit, and {_AGAIN}.")
            return
        if any(not (root / path / ".git").exists() for path in submodules_of(Git(root))):
            console.item("!", "A submodule is empty. If a command needs it, run `git submodule update --init`.")
        how = "confined" if self._first.confine else "unconfined, as your settings say"
        console.say(f"\nRunning in a temporary copy of the last commit, {how}:")
        best = measure(self._project, self._first, console)
        # A gate that a person has exempted must not run, unconfined, after commands that they did not write.
        may_replace = self._is_draft and all(gate.confine for gate in self._first.quality_gates.values())
        if may_replace and best.failures and (self._corrects or self._is_as_proposed):
            best = self._from_files(self._without_warming(best))
        self._write(best)
        if may_replace and (best.failures or not best.tests_pass) and self._agrees_to_call():
            self._write(best := self._corrected(best))
        elif self._corrects:
            why = "nothing failed" if may_replace else "it corrects only a TOML file in which every gate is confined"
            console.say(f"The agent was not asked, because {why}.")
        self._summarise(best)

    def _better_of(self, best: Measurement, title: str, config: Config, trusted: str | None = None) -> Measurement:
        self._console.say(f"\nTrying {title}:")
        other = measure(self._project, config, self._console, trusted)
        is_better = other.is_better_than(best)
        self._console.say("  This replaces the draft." if is_better else "  This is no better, so the draft stays.")
        return other if is_better else best

    def _without_warming(self, best: Measurement) -> Measurement:
        """A download that one gate needs must not keep the others from running."""
        setup, warming = self._proposal.setup, self._proposal.warming
        if not (best.setup_failed and warming and best.config.setup == joined(setup)):
            return best
        shorter = best.config.model_copy(update={"setup": joined(line for line in setup if line not in warming)})
        return self._better_of(best, f"`setup` without `{joined(warming)}`", shorter)

    def _from_files(self, best: Measurement) -> Measurement:
        """CI's commands often depend on its runner, and the usual ones for the project's files do not."""
        config, project = best.config, self._project
        kept = {name: gate for name, gate in config.quality_gates.items() if not runs_tests(gate, project)}
        if best.tests_pass or (kept == config.quality_gates and not best.setup_failed):
            return best
        found = screened(detect(project), project)
        tests = {name: gate for name, gate in found.gates.items() if runs_tests(gate, project)}
        found.gates = found.gates if best.setup_failed else tests
        add_warming(project, found)
        setup, gates, fix = found.setup, found.gates, joined(found.fix)
        if not tests or any(one not in self._toolchain for one in _NEEDS_A_STEP.findall(" ".join(setup))):
            return best
        if not best.setup_failed:
            setup = [*filter(None, [config.setup]), *(line for line in setup if line not in (config.setup or ""))]
            gates, fix = kept | gates, config.fix
        other = config.model_copy(update={"setup": joined(setup), "fix": fix, "quality_gates": gates})
        if (other.setup, _commands(other)) == (config.setup, _commands(config)):
            return best
        return self._better_of(best, "the commands that the project's files suggest", other)

    def _agrees_to_call(self) -> bool:
        try:
            check_agent(self._first)
        except BadInput:
            return False
        if self._corrects or self._console.offer(_OFFER):
            return True
        self._console.say("\n`ralph init --correct` lets the agent correct the draft, in one call.")
        return False

    def _corrected(self, best: Measurement) -> Measurement:
        try:
            config = ask_for_correction(self._project, best, self._toolchain, self._console)
        except RalphError as error:
            self._console.item("!", f"The agent gave no usable correction, so the draft stays. {error}")
            return best
        trusted = trusted_part(config.setup, best.config.setup)
        chosen = self._better_of(best, "the agent's draft", config, trusted)
        if chosen is not best and trusted is not None:
            self._console.item("!", "Read the agent's `setup` before you commit it. In a job it may reach any host.")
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
            self._console.item("!", f"Set these timeouts in {self._path} yourself: {timeouts}.")
            return
        if best.fix_is_unusable and self._may_remove_fix:
            config = config.model_copy(update={"fix": None})
        setup = timeout_for(best.setup.result.seconds) if best.setup and not best.setup_failed else 0
        text = with_commands(self._text, self._first, config, self._failed_gates(best))
        self._planned.save_config(with_timeouts(text, timeouts, setup if setup > config.setup_timeout else None))

    def _summarise(self, best: Measurement) -> None:
        console, demoted = self._console, self._failed_gates(best)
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


def _without_results(gates: Mapping[str, Gate]) -> list[object]:
    """Return the gates without the settings that a trial changes."""
    return [gate.model_dump(exclude={"timeout", "blocking"}) for gate in gates.values()]


def _commands(config: Config) -> set[str]:
    return {without_run(gate.cmd) for gate in config.quality_gates.values()}
