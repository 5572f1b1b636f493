"""Tests the configuration by running it, and corrects it while it is still a draft."""

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated

from pydantic import StringConstraints, ValidationError

from ralph_bot.attempt.agents.registry import check_present, choose_agent
from ralph_bot.attempt.confinement.local_services import how_to_reach
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.propose.agent import AgentCall
from ralph_bot.attempt.propose.report import last_object
from ralph_bot.attempt.trial_run import TrialEnd, Tried, try_setup
from ralph_bot.config import Config, Gate
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.git.command import Git
from ralph_bot.git.submodules import submodules_of
from ralph_bot.model import Model, validation_errors
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.ci.commands import Purpose, purpose_of, runs_tests
from ralph_bot.onboarding.init.ci.script_text import without_run
from ralph_bot.onboarding.init.ci.suitability import find_publishing, needs_the_machine
from ralph_bot.onboarding.init.config_file import demoted_gates, with_commands, with_timeouts
from ralph_bot.onboarding.init.detection import detect
from ralph_bot.onboarding.init.draft import InitDraft, joined, read_project
from ralph_bot.onboarding.init.file_changes import Changes
from ralph_bot.onboarding.init.project_proposal import add_warming, propose, screened
from ralph_bot.onboarding.init.workflows import as_yaml
from ralph_bot.onboarding.temporary_copy import run_gates, temporary_copy, try_fix
from ralph_bot.onboarding.workflow_file import FOLDER, WorkflowFile, own_workflows
from ralph_bot.project.files import Project
from ralph_bot.project.scripts import follow
from ralph_bot.project.shell import statements_in
from ralph_bot.text.messages import numbers
from ralph_bot.text.sanitize.escape import log_line, shortened, with_visible_characters
from ralph_bot.text.sanitize.templates import prompt

_AGAIN = "run `ralph init --measure`"
_OFFER = "Let the agent read the CI files and these results, and correct the draft? That is one paid call."
# GitHub's runners lack these.
_NEEDS_A_STEP = re.compile(r"\b(?:uv|poetry|pnpm|bun)\b")
_LONGEST_RUN = 3600
_SHOWN_LINES = 20
_MAX_CI_CHARACTERS = 60_000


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


def check_agent(config: Config) -> None:
    check_present(config, Environment(os.environ, config).for_agent)


class Trial:
    def __init__(self, planned: Changes, console: Console, corrects: bool) -> None:
        """`corrects` says whether the person has asked for the agent's call."""
        self._planned, self._console, self._corrects = planned, console, corrects
        self._project, workflow, file = read_project(planned.root), planned.changes[0], planned.changes[-1]
        self._path, self._text, self._is_toml = file.path, file.after or "", file.path.endswith(".toml")
        data = (workflow.after or "").encode()
        steps = WorkflowFile.parse(workflow.path, data).steps("work") if planned.settings else []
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
        needed = _NEEDS_A_STEP.findall(" ".join(setup)) if self._planned.settings else []
        if not tests or any(one not in self._toolchain for one in needed):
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


def timeout_for(seconds: float) -> int:
    """Allow four times as long, in whole minutes and at least five. A runner is slower and has no warm caches."""
    return max(5, math.ceil(4 * seconds / 60)) * 60


def measure(project: Project, config: Config, console: Console, trusted_setup: str | None = None) -> Measurement:
    """Run a configuration once in a temporary copy of the last commit, as a job would, and report each command.

    If an agent wrote `setup`, pass the part of it that the agent did not. Only that part may reach every host.
    """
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


class _AnsweredGate(Model):
    # There is no `env`, because variables such as PATH decide which of this machine's folders a command sees.
    cmd: str
    working_dir: str = "."


class _Answer(Model):
    setup: str | None = None
    gates: dict[Annotated[str, StringConstraints(pattern=r"^[\w.:-]{1,60}$")], _AnsweredGate | str]


def ask_for_correction(project: Project, failed: Measurement, toolchain: str, console: Console) -> Config:
    """Make one agent call. Its answer is untrusted and can change only the commands. Raise RalphError if unusable."""
    config, root = failed.config, project.root
    files = [f"{FOLDER}/{one.file}" for one in own_workflows(root)[0] if one.may_be_ci]
    ci = shortened("\n".join(f"# {file}\n{project.text(file)}" for file in files), _MAX_CI_CHARACTERS)
    text = prompt("correction", "onboarding.init", draft=failed, ci=ci, toolchain=toolchain, describe=describe)
    with temporary_copy(root, Git(root)("rev-parse", "HEAD"), config) as copy:
        environment, model = copy.environment, config.models.get("plan") or config.model
        agent = choose_agent(config, environment.for_agent, environment.executor)
        console.say(f"\nAsking {agent.name} to correct it.")
        call = AgentCall(
            environment.secrets.redact(text), copy.workspace.path, "init", None, model, config.max_cost_usd
        )
        answer = call.run(agent, config, environment, lambda line: None)
    console.say(f"Cost: {numbers.cost([answer.usage])}.")
    if answer.failure:
        raise RalphError(environment.secrets.redact(answer.failure.in_full))
    return corrected(config, answer.text, project)


def corrected(config: Config, text: str, project: Project) -> Config:
    if not (found := last_object(text, "gates")):
        raise RalphError("Its answer holds no JSON object with `gates`.")
    try:
        answer = _Answer.model_validate(found[0])
        gates = {name: _gate(given, config.quality_gates.get(name)) for name, given in answer.gates.items()}
    except ValidationError as error:
        raise RalphError(f"{validation_errors(error)[0]}.") from error
    setup = (answer.setup or "").strip() or None if "setup" in answer.model_fields_set else config.setup
    new = [gate for gate in gates.values() if gate not in config.quality_gates.values()]
    for gate in new:
        if all(purpose_of(statement) is not Purpose.CHECK for statement in statements_in(gate.cmd)):
            raise RalphError(f"`{gate.cmd}` checks nothing.")
    commands = [(gate.cmd, gate.working_dir) for gate in new] + [(setup, ".")] * bool(setup and setup != config.setup)
    for command, folder in commands:
        reach = follow(project, command or "", folder)
        if with_visible_characters(f"{command}{folder}") != f"{command}{folder}":
            raise RalphError("One of its commands holds characters that cannot be seen.")
        if publishing := find_publishing(reach):
            raise RalphError(publishing.reason)
        if need := needs_the_machine(reach):
            raise RalphError(f"It uses `{need}`, which a confined command cannot.")
    result = config.model_copy(update={"setup": setup, "quality_gates": gates})
    # A command gets the shell's variables that it names.
    before, after = (Environment(os.environ, one).for_gates.keys() for one in (config, result))
    if gained := sorted(after - before):
        raise RalphError(f"Its commands would get {', '.join(gained)} from your shell.")
    return result


def _gate(given: _AnsweredGate | str, drafted: Gate | None) -> Gate:
    gate = Gate(cmd=given) if isinstance(given, str) else Gate(cmd=given.cmd, working_dir=given.working_dir)
    return drafted if drafted and (drafted.cmd, drafted.working_dir) == (gate.cmd, gate.working_dir) else gate


def trusted_part(setup: str | None, drafted: str | None) -> str | None:
    """Return what an agent's `setup` keeps of the draft's, in the draft's order, or None if it is the draft's."""
    if setup == drafted:
        return None
    kept = {statement.text for statement in statements_in(setup or "")}
    return "\n".join(statement.text for statement in statements_in(drafted or "") if statement.text in kept)
