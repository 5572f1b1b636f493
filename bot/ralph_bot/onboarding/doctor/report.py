"""Prints findings for a person."""

import shutil
import sys
import textwrap
from dataclasses import dataclass, field

import typer

from ralph_bot.finding import Finding, Verdict
from ralph_bot.text.sanitize.escape import plain
from ralph_bot.text.streams import as_text, unfiltered

_COLOURS = {Verdict.OK: "green", Verdict.WARNING: "yellow", Verdict.FAILED: "red", Verdict.UNKNOWN: "cyan"}
_MARGIN = " " * 21


@dataclass
class Report:
    """Collects the findings. Unless it is quiet, it prints each one as it comes."""

    is_quiet: bool = False
    checks: list[tuple[str, Finding]] = field(default_factory=list)
    # The findings of the self-test, if one ran.
    links: list[tuple[str, Finding]] = field(default_factory=list)

    def add_check(self, topic: str, finding: Finding) -> None:
        self.checks.append((topic, finding))
        self._print(topic, finding)

    def add_link(self, topic: str, finding: Finding) -> None:
        self.links.append((topic, finding))
        self._print(topic, finding)

    def count(self, verdict: Verdict) -> int:
        return sum(finding.verdict is verdict for _, finding in (*self.checks, *self.links))

    @property
    def first_broken_link(self) -> tuple[str, Finding] | None:
        return next((link for link in self.links if link[1].verdict is Verdict.FAILED), None)

    def print_summary(self, is_complete: bool) -> None:
        failures, warnings, unknowns = map(self.count, (Verdict.FAILED, Verdict.WARNING, Verdict.UNKNOWN))
        typer.echo(f"\n{failures} failed, {warnings} warned, {unknowns} not checked.")
        if broken := self.first_broken_link:
            typer.echo(plain(f"The first broken link is {broken[0]}. {broken[1].text}\nFix: {broken[1].fix}"))
        elif not is_complete:
            typer.echo("The self-test was interrupted.")
        elif not failures:
            more = "" if self.links else ", or test a whole run at no model cost with `ralph doctor --live`"
            typer.echo(f"The checks found no problem. Label an issue `ralph` to start{more}.")

    def _print(self, topic: str, finding: Finding) -> None:
        if self.is_quiet:
            return
        mark = typer.style(f"{finding.verdict:<4}", fg=_COLOURS[finding.verdict], bold=True)
        typer.echo(f"{mark}  {plain(topic):<15}{as_text(_wrapped(finding.text)).lstrip()}", unfiltered(sys.stdout))
        for line in plain(finding.output).splitlines():
            typer.echo(f"{_MARGIN}| {line}")
        if finding.fix:
            typer.echo(_wrapped(finding.fix if finding.verdict is Verdict.UNKNOWN else f"Fix: {finding.fix}"))


def progress(text: str) -> None:
    typer.secho(f"{'...':<{len(_MARGIN)}}{as_text(_wrapped(text)).lstrip()}", unfiltered(sys.stderr), dim=True)


def _wrapped(text: str) -> str:
    """Wrap text to the terminal's width without breaking URLs. Output to a pipe is not wrapped."""
    width = shutil.get_terminal_size((10_000, 24)).columns
    wrapper = textwrap.TextWrapper(max(width, 60), _MARGIN, _MARGIN, break_long_words=False, break_on_hyphens=False)
    return wrapper.fill(plain(text))
