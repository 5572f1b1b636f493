"""One agent call that corrects a draft. The answer is untrusted, and can change only the commands."""

import os
from typing import Annotated

from pydantic import StringConstraints, ValidationError

from ralph_bot.attempt.agents.registry import choose_agent
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.propose.agent import AgentCall
from ralph_bot.attempt.propose.report import last_object
from ralph_bot.config import Config, Gate
from ralph_bot.errors import RalphError
from ralph_bot.git.command import Git
from ralph_bot.model import Model, validation_errors
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.ci.commands import Purpose, purpose_of
from ralph_bot.onboarding.init.ci.suitability import find_publishing, needs_the_machine
from ralph_bot.onboarding.init.trial.measurement import Measurement, describe
from ralph_bot.onboarding.temporary_copy import temporary_copy
from ralph_bot.onboarding.workflow_file import FOLDER, own_workflows
from ralph_bot.project.files import Project
from ralph_bot.project.scripts import follow
from ralph_bot.project.shell import statements_in
from ralph_bot.text.messages import numbers
from ralph_bot.text.sanitize.escape import shortened, with_visible_characters
from ralph_bot.text.sanitize.templates import prompt

_MAX_CI_CHARACTERS = 60_000


class _AnsweredGate(Model):
    # There is no `env`, because variables such as PATH decide which of this machine's folders a command sees.
    cmd: str
    working_dir: str = "."


class _Answer(Model):
    setup: str | None = None
    gates: dict[Annotated[str, StringConstraints(pattern=r"^[\w.:-]{1,60}$")], _AnsweredGate | str]


def ask_for_correction(project: Project, failed: Measurement, toolchain: str, console: Console) -> Config:
    """Raise RalphError if there is no usable answer."""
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
