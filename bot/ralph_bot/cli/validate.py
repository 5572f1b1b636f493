"""`ralph validate`: what is wrong with a configuration and a plan, before anything is spent."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ralph_bot.cli._files import file_in, printable, project_root, read_file
from ralph_bot.errors import BadInput

if TYPE_CHECKING:
    from ralph_bot.config import Config
    from ralph_bot.config.load import Loaded


def command(
    files: list[Path] = typer.Argument(None, help="Plans or a configuration file. Default: those of this repository."),
    config: Path | None = typer.Option(None, help="The configuration file, in place of this repository's."),
) -> None:
    """Check the configuration and the plan. Exits 2 on an error; warnings leave the status at 0."""
    from ralph_bot.config import Config
    from ralph_bot.config.load import Loaded

    root = project_root(Path.cwd())
    config = config or next(filter(_is_configuration, files or []), None)
    errors: list[str] = []
    loaded = Loaded(Config(), None)
    try:
        loaded = _check_configuration(root, config)
    except BadInput as error:
        errors.append(str(error))
    plans = [file for file in files if file != config] if files else _usual_plan(root, loaded)
    for file in plans:
        try:
            _check_plan(file, loaded.config)
        except BadInput as error:
            errors.append(str(error))
    if not plans and not files:
        typer.echo("No plan file was found. To check one: ralph validate FILE")
    if errors:
        raise BadInput("\n".join(printable(line) for error in errors for line in error.splitlines()))


def _is_configuration(file: Path) -> bool:
    return file.name.lower().endswith((".toml", ".ralph.json")) or file.name.lower() == "ralph.json"


def _check_configuration(root: Path, file: Path | None) -> "Loaded":
    from ralph_bot.agents.registry import AGENTS
    from ralph_bot.config.load import load_config, parse_config

    loaded = parse_config(read_file(file), str(file)) if file else load_config(lambda name: file_in(root, name))
    config, known = loaded.config, ["auto", *AGENTS]
    if unknown := [name for name in (config.agent, *config.allowed_agents) if name.lower() not in known]:
        raise BadInput(
            f"There is no agent called `{unknown[0]}`. In `agent`, RALPH_AGENT and `allowed_agents` use one of "
            f"{', '.join(known)}. For any other program, set `agent_command`."
        )
    typer.echo(f"{loaded.file}: valid." if loaded.file else "No configuration file: the defaults apply.")
    for warning in _configuration_warnings(root, loaded):
        typer.echo(f"warning: {printable(warning)}")
    return loaded


def _configuration_warnings(root: Path, loaded: "Loaded") -> Iterator[str]:
    from ralph_bot.config.load import CONFIG_FILES

    gates = loaded.config.quality_gates
    if loaded.file == CONFIG_FILES[0] and (root / CONFIG_FILES[1]).is_file():
        yield f"{CONFIG_FILES[1]} is not read, because {CONFIG_FILES[0]} exists. Keep one."
    if not any(gate.blocking for gate in gates.values()):
        yield "No blocking gate is set, so no test holds a change back. Add one under `quality_gates`."
    for name, gate in gates.items():
        if not (root / gate.working_dir).is_dir():
            yield f"The gate {name} runs in {gate.working_dir}, which does not exist yet."


def _usual_plan(root: Path, loaded: "Loaded") -> list[Path]:
    if named := loaded.foreign.get("files.prd"):
        return [root / named] if (root / named).is_file() else []
    usual = ("prd.json", "prd.yaml", "prd.yml", "prd.md", "PRD.md", "fix_plan.md", "@fix_plan.md", "plan.md")
    folders = (Path.cwd(), root, root / ".ralph", root / loaded.foreign.get("plansDir", ".plans"))
    return [folder / name for folder in folders for name in usual if (folder / name).is_file()][:1]


def _check_plan(file: Path, config: "Config") -> None:
    from ralph_bot.decoding import decode
    from ralph_bot.loop.limits import configured_iterations
    from ralph_bot.plan.read import read_plan
    from ralph_bot.plan.validate import plan_errors, plan_warnings

    name = str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)
    plan = read_plan(decode(read_file(file), name), name)
    if plan is None:
        typer.echo(f"warning: {name} lists no stories, so the planner will write them.")
        return
    if errors := plan_errors(plan):
        raise BadInput("\n".join(f"{name}: {error}" for error in errors))
    count, done = len(plan.user_stories), sum(story.passes for story in plan.user_stories)
    typer.echo(f"{name}: valid, {count} {'story' if count == 1 else 'stories'}, {done} done.")
    for warning in plan_warnings(plan, configured_iterations(config, count - done)):
        typer.echo(f"warning: {printable(warning)}")
