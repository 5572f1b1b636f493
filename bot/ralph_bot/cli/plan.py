"""`ralph plan` converts a plan in any format to prd.json."""

import sys
from pathlib import Path

import typer

from ralph_bot.cli._files import printable, project_root, read_file
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.text.streams import as_text


class NeedsPlanner(RalphError):
    exit_code = 3


def command(
    file: Path = typer.Argument(..., help="A plan in Markdown, JSON, JSON Lines or YAML, or - for standard input."),
    as_json: bool = typer.Option(False, "--json", help="Print the plan as prd.json."),
    output: Path | None = typer.Option(None, "--output", "-o", help="Write prd.json here."),
    force: bool = typer.Option(False, "--force", help="Let -o replace a file that differs."),
    agent: str | None = typer.Option(
        None, help="The agent that plans prose and adds missing criteria. `auto` is the configured one."
    ),
) -> None:
    """Read a plan and show its stories. Exits 2 for invalid input, and 3 for prose that needs --agent."""
    from ralph_bot.decoding import decode
    from ralph_bot.plan.limits import MAX_STORIES
    from ralph_bot.plan.read import read_plan
    from ralph_bot.plan.validate import plan_errors, plan_warnings

    name = "The input" if str(file) == "-" else str(file)
    text = decode(read_file(file), name)
    plan = read_plan(text, name)
    if plan and (errors := plan_errors(plan)):
        raise BadInput("\n".join(printable(f"{name}: {error}") for error in errors))
    if agent and (plan is None or any(not (s.passes or s.acceptance_criteria) for s in plan.user_stories)):
        from ralph_bot.config.load import load_config_from
        from ralph_bot.drivers.local.planner import run_planner

        # Check this before the model is paid.
        _check_output(output, force, None)
        root = project_root(Path.cwd())
        plan = run_planner(root, load_config_from(root).config, agent, file.stem, text, plan)
    if plan is None:
        raise NeedsPlanner(f"{name} lists no stories, so it needs the planner. Run this again with `--agent auto`.")

    document = plan.as_json().encode()
    if output:
        _check_output(output, force, document)
        try:
            output.write_bytes(document)
        except OSError as error:
            raise BadInput(f"{output} cannot be written: {error.strerror}. Give -o another path.") from error
    if as_json:
        sys.stdout.buffer.write(as_text(document.decode()).encode())
    else:
        for story in plan.in_order():
            typer.echo(f"[{'x' if story.passes else ' '}] {printable(f'{story.id} {story.title}')}")
        typer.echo(plan.totals + (f" Wrote {output}." if output else ""))
    for warning in plan_warnings(plan, MAX_STORIES):
        typer.echo(f"warning: {printable(warning)}", err=True)


def _check_output(output: Path | None, force: bool, document: bytes | None) -> None:
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise BadInput(f"{output} cannot be written. Give -o a file in a folder that exists.")
    if not force and output.is_file() and read_file(output) not in (b"", document):
        raise BadInput(f"{output} exists, and may record progress. Add --force to replace it.")
