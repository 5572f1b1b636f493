"""`ralph validate` checks a configuration and a plan before anything is spent."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ralph_bot.cli._files import printable, project_root, read_file
from ralph_bot.errors import BadInput

if TYPE_CHECKING:
    from ralph_bot.config import Config
    from ralph_bot.drivers.local.settings import Settings


def command(
    files: list[Path] = typer.Argument(None, help="Plans or a configuration file. Default: those of this repository."),
    config: Path | None = typer.Option(None, help="The configuration file, in place of this repository's."),
) -> None:
    """Check the configuration and the plan. Exits 2 on an error; warnings leave the status at 0."""
    from ralph_bot.config import Config

    root = project_root(Path.cwd())
    config = config or next(filter(_is_configuration, files or []), None)
    plans = [file for file in files or [] if file != config]
    errors: list[str] = []
    limits = Config()
    try:
        settings = _check_configuration(root, config)
        limits, plans = settings.config, plans if files else _usual_plan(root, settings)
    except BadInput as error:
        errors.append(str(error))
    for file in plans:
        try:
            _check_plan(file, limits)
        except BadInput as error:
            errors.append(str(error))
    if errors:
        raise BadInput("\n".join(printable(line) for error in errors for line in error.splitlines()))


def _is_configuration(file: Path) -> bool:
    return file.name.lower().endswith((".toml", ".ralph.json")) or file.name.lower() == "ralph.json"


def _check_configuration(root: Path, file: Path | None) -> "Settings":
    from ralph_bot.drivers.local.settings import Flags, read_settings

    settings = read_settings(root, Flags(config=file))
    name = file or settings.file
    typer.echo(f"{name}: valid." if name else "No configuration file: the defaults apply.")
    for warning in _configuration_warnings(root, settings):
        typer.echo(f"warning: {printable(warning)}")
    return settings


def _configuration_warnings(root: Path, settings: "Settings") -> Iterator[str]:
    from ralph_bot.config.load import CONFIG_FILES

    # `approve_plan` has no effect locally, but it does on GitHub.
    yield from (sentence for sentence in settings.no_effect if "`approve_plan`" not in sentence)
    if settings.file == CONFIG_FILES[0] and (root / CONFIG_FILES[1]).is_file():
        yield f"{CONFIG_FILES[1]} is not read, because {CONFIG_FILES[0]} exists. Keep one."
    if not settings.config.has_blocking_gate:
        yield "No blocking gate is set, so no test can stop a change. Add one under `quality_gates`."
    for name, gate in settings.config.quality_gates.items():
        if not (root / gate.working_dir).is_dir():
            yield f"The gate {name} runs in {gate.working_dir}, which does not exist yet."


def _usual_plan(root: Path, settings: "Settings") -> list[Path]:
    """Return the plan that `ralph run` would use. A repository whose plans are all in issues has none."""
    from ralph_bot.drivers.local.plan_paths import find_layout

    try:
        layout = find_layout(root, settings, None, Path.cwd())
    except BadInput:
        typer.echo("No plan was checked, as there is not exactly one in the usual places. Use: ralph validate FILE")
        return []
    return [] if layout.is_bare_prompt else [root / layout.plan]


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
    typer.echo(f"{name}: valid, {plan.totals}")
    for warning in plan_warnings(plan, configured_iterations(config, sum(not s.passes for s in plan.user_stories))):
        typer.echo(f"warning: {printable(warning)}")
