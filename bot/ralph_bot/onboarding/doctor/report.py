"""Prints findings for a person."""

import shutil
import textwrap
from collections import Counter
from collections.abc import Iterable

import typer

from ralph_bot.finding import Finding, Verdict
from ralph_bot.sanitize.escape import plain

_COLOURS = {Verdict.OK: "green", Verdict.WARNING: "yellow", Verdict.FAILED: "red", Verdict.UNKNOWN: "cyan"}
_MARGIN = " " * 21


def report(findings: Iterable[tuple[str, Finding]]) -> bool:
    """Print the findings, and return whether nothing failed."""
    counts: Counter[Verdict] = Counter()
    for topic, finding in findings:
        counts[finding.verdict] += 1
        mark = typer.style(f"{finding.verdict:<4}", fg=_COLOURS[finding.verdict], bold=True)
        typer.echo(f"{mark}  {topic:<15}{_wrapped(finding.text).lstrip()}")
        for line in plain(finding.output).splitlines():
            typer.echo(f"{_MARGIN}| {line}")
        if finding.fix:
            typer.echo(_wrapped(finding.fix if finding.verdict is Verdict.UNKNOWN else f"Fix: {finding.fix}"))
    failures, warnings, unknowns = (counts[verdict] for verdict in (Verdict.FAILED, Verdict.WARNING, Verdict.UNKNOWN))
    typer.echo(f"\n{failures} failed, {warnings} warned, {unknowns} not checked.")
    if not failures:
        typer.echo("The checks found no problem. Label an issue `ralph` to start.")
    return not failures


def progress(text: str) -> None:
    typer.secho(f"{'...':<{len(_MARGIN)}}{_wrapped(text).lstrip()}", dim=True, err=True)


def _wrapped(text: str) -> str:
    """Wrap text to the terminal's width without breaking URLs. Output to a pipe is not wrapped."""
    width = shutil.get_terminal_size((10_000, 24)).columns
    wrapper = textwrap.TextWrapper(max(width, 60), _MARGIN, _MARGIN, break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(plain(text))
