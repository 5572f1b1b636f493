"""The work of `ralph plan` and `ralph validate`, which read plans from files."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import typer

from ralph_bot.config import Config
from ralph_bot.config.load import CONFIG_FILES, load_config_from
from ralph_bot.decoding import decode
from ralph_bot.drivers.local.plan_paths import find_layout
from ralph_bot.drivers.local.settings import Flags, LocalSettings, read_settings
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.loop.limits import configured_iterations
from ralph_bot.plan.limits import MAX_BYTES, MAX_STORIES, check_size
from ralph_bot.plan.read import read_plan
from ralph_bot.plan.story import Plan
from ralph_bot.plan.validate import plan_errors, plan_warnings
from ralph_bot.reading import read_input
from ralph_bot.text.streams import as_text


class NeedsPlanner(RalphError):
    exit_code = 3


def convert(root: Path, file: Path, as_json: bool, output: Path | None, force: bool, agent: str | None) -> None:
    name, text, plan = _read_plan(file)
    if output and (output.is_dir() or not output.parent.is_dir()):
        raise BadInput(f"{output} cannot be written. Give -o a file in a folder that exists.")
    listed = plan if plan and plan.names_the_work else None
    if agent and (listed is None or any(not (s.passes or s.acceptance_criteria) for s in listed.user_stories)):
        from ralph_bot.drivers.local.planner import run_planner

        # Check this before the model is paid.
        _check_output(output, force, b"")
        plan = run_planner(root, load_config_from(root).config, agent, file.stem, text, plan)
    if plan is None:
        raise NeedsPlanner(f"{name} lists no stories, so it needs the planner. Run this again with `--agent auto`.")

    document = plan.as_json()
    if output:
        _check_output(output, force, document.encode())
        try:
            output.write_bytes(document.encode())
        except OSError as error:
            raise BadInput(f"{output} cannot be written: {error.strerror}. Give -o another path.") from error
    if as_json:
        sys.stdout.buffer.write(as_text(document).encode())
    else:
        for story in plan.in_order():
            typer.echo(f"[{'x' if story.passes else ' '}] {_printable(f'{story.id} {story.title}')}")
        typer.echo(plan.totals + (f" Wrote {output}." if output else ""))
    _warn(plan_warnings(plan, MAX_STORIES), err=True)


def _check_output(output: Path | None, force: bool, document: bytes) -> None:
    if output and not force and output.is_file() and _read(output) not in (b"", document):
        raise BadInput(f"{output} exists, and may record progress. Add --force to replace it.")


def check(root: Path, files: list[Path], config_file: Path | None) -> None:
    """Check the configuration and every plan, and then raise BadInput with all of their errors."""
    config_file = config_file or next(filter(_is_configuration, files), None)
    config, plans, errors = Config(), [file for file in files if file != config_file], []
    try:
        settings = read_settings(root, Flags(config=config_file))
        name = config_file or settings.file
        typer.echo(f"{name}: valid." if name else "No configuration file: the defaults apply.")
        _warn(_configuration_warnings(root, settings))
        config, plans = settings.config, plans if files else _usual_plan(root, settings)
    except BadInput as error:
        errors += str(error).splitlines()
    for file in plans:
        try:
            _check_plan(file, config)
        except BadInput as error:
            errors += str(error).splitlines()
    if errors:
        raise BadInput("\n".join(map(_printable, errors)))


def _is_configuration(file: Path) -> bool:
    return file.name.lower().endswith((".toml", ".ralph.json")) or file.name.lower() == "ralph.json"


def _configuration_warnings(root: Path, settings: LocalSettings) -> Iterator[str]:
    # `approve_plan` has no effect locally, but it does on GitHub.
    yield from (sentence for sentence in settings.no_effect if "`approve_plan`" not in sentence)
    if settings.file == CONFIG_FILES[0] and (root / CONFIG_FILES[1]).is_file():
        yield f"{CONFIG_FILES[1]} is not read, because {CONFIG_FILES[0]} exists. Keep one."
    if not settings.config.has_blocking_gate:
        yield "No blocking gate is set, so no test can stop a change. Add one under `quality_gates`."
    for name, gate in settings.config.quality_gates.items():
        if not (root / gate.working_dir).is_dir():
            yield f"The gate {name} runs in {gate.working_dir}, which does not exist yet."


def _usual_plan(root: Path, settings: LocalSettings) -> list[Path]:
    """Return the plan that `ralph run` would use. A repository whose plans are all in issues has none."""
    try:
        layout = find_layout(root, settings, None, Path.cwd())
    except BadInput:
        typer.echo("No plan was checked, as there is not exactly one in the usual places. Use: ralph validate FILE")
        return []
    return [] if layout.is_bare_prompt else [root / layout.plan]


def _check_plan(file: Path, config: Config) -> None:
    name, _, plan = _read_plan(file)
    if plan is None:
        _warn([f"{name} lists no stories, so the planner will write them."])
    else:
        typer.echo(f"{name}: valid, {plan.totals}")
        _warn(plan_warnings(plan, configured_iterations(config, sum(not s.passes for s in plan.user_stories))))


def _read_plan(file: Path) -> tuple[str, str, Plan | None]:
    """Return the file's name for messages, its text, and its plan if it lists a valid one."""
    shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
    name = "The input" if str(file) == "-" else str(shown)
    text = decode(_read(file), name)
    plan = read_plan(text, name)
    if plan and (errors := plan_errors(plan)):
        raise BadInput("\n".join(_printable(f"{name}: {error}") for error in errors))
    return name, text, plan


def _read(path: Path) -> bytes:
    """Read a file, or standard input for `-`. Anything larger than a plan may be is refused."""
    data = sys.stdin.buffer.read(MAX_BYTES + 1) if str(path) == "-" else read_input(path, str(path), MAX_BYTES)
    return check_size(data, str(path))


def _warn(warnings: Iterable[str], err: bool = False) -> None:
    for warning in warnings:
        typer.echo(f"warning: {_printable(warning)}", err=err)


def _printable(text: str) -> str:
    """Return the text on one line, without terminal control characters."""
    return "".join(char for char in " ".join(text.split()) if char.isprintable())
