"""Prints the findings for a person, or as JSON that can be pasted into a public bug report."""

import json
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import typer

from ralph_bot import __version__
from ralph_bot.attempt.execution.interrupts import Interrupted
from ralph_bot.finding import Finding, Verdict
from ralph_bot.github.repo_address import DEFAULT_API_URL, RepoAddress
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.doctor.self_test.request import Link
from ralph_bot.text.sanitize.escape import plain
from ralph_bot.text.sanitize.secrets import Secrets
from ralph_bot.text.streams import as_text, unfiltered

_COLOURS = {Verdict.OK: "green", Verdict.WARNING: "yellow", Verdict.FAILED: "red", Verdict.UNKNOWN: "cyan"}
_MARGIN = " " * 21
# The output of the repository's own commands can quote its code.
_OWN_COMMANDS = (Link.SETUP, Link.GATES)
_LOOKS_SECRET = re.compile(r"\b(?:gh[opsur]_|github_pat_|sk-|AIza)[\w.-]{16,}|(?<=://)[^/\s@]+(?=@)")


@dataclass
class DoctorReport:
    """Collects the findings. Unless it is quiet, it prints each one as it comes."""

    is_quiet: bool = False
    # Only `ralph run` is examined.
    is_local: bool = False
    checks: list[tuple[str, Finding]] = field(default_factory=list)
    # The findings of the self-test, if one ran.
    links: list[tuple[str, Finding]] = field(default_factory=list)
    interruption: Interrupted | None = None

    def add_check(self, topic: str, *findings: Finding) -> None:
        for finding in findings:
            self.checks.append((topic, finding))
            self._print(topic, finding)

    def add_link(self, topic: str, finding: Finding) -> None:
        self.links.append((topic, finding))
        self._print(topic, finding)

    @property
    def exit_code(self) -> int:
        return self.interruption.exit_code if self.interruption else int(self._count(Verdict.FAILED) > 0)

    def summary(self) -> str:
        failures, warnings, unknowns = map(self._count, (Verdict.FAILED, Verdict.WARNING, Verdict.UNKNOWN))
        totals = f"\n{failures} failed, {warnings} warned, {unknowns} not checked."
        if broken := self._first_broken_link():
            return plain(f"{totals}\nThe first broken link is {broken[0]}. {broken[1].text}\nFix: {broken[1].fix}")
        if self.interruption:
            return f"{totals}\nThe self-test was interrupted."
        more = "" if self.links else ", or test a whole run at no model cost with `ralph doctor --live`"
        start = 'Start with `ralph run --task "..."`' if self.is_local else f"Label an issue `ralph` to start{more}"
        verdict = "No warning stops Ralph from working" if warnings else "The checks found no problem"
        return totals if failures else f"{totals}\n{verdict}. {start}."

    def as_json(self, address: RepoAddress | None, context: DoctorContext | None) -> str:
        redact = _redactor(address, context)

        def entry(topic: str, finding: Finding) -> dict[str, str]:
            output = "" if topic in _OWN_COMMANDS else finding.output
            texts = {"text": redact(finding.text), "fix": redact(finding.fix), "output": redact(output)}
            return {"topic": topic, "verdict": finding.verdict.name.lower(), **texts}

        document = {
            "version": __version__,
            "passed": self.exit_code == 0,
            "interrupted": self.interruption is not None,
            "first_broken_link": (broken := self._first_broken_link()) and broken[0],
            "checks": [entry(*found) for found in self.checks],
            "links": [entry(*found) for found in self.links],
        }
        return json.dumps(document, indent=2, ensure_ascii=False)

    def _count(self, verdict: Verdict) -> int:
        return sum(finding.verdict is verdict for _, finding in (*self.checks, *self.links))

    def _first_broken_link(self) -> tuple[str, Finding] | None:
        return next((link for link in self.links if link[1].verdict is Verdict.FAILED), None)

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


def _redactor(address: RepoAddress | None, context: DoctorContext | None) -> Callable[[str], str]:
    """Hide secrets, and the names of the repository, its owner, private hosts and the home folder."""
    names = {address.repo: "OWNER/REPO", address.repo.partition("/")[0]: "OWNER"} if address else {}
    names[str(Path.home())] = "~"
    hosts = [address.server_url, address.api_url] if address and address.api_url != DEFAULT_API_URL else []
    named = {}
    if context:
        with suppress(Blocked):
            hosts += [context.config.base_url or ""]
            named = context.config.named_secrets
        with suppress(Blocked):
            hosts += [context.main.given("steer", "with").get("token-url", "")]
    names |= {host: "HOST" for url in hosts if (host := urlsplit(url).hostname)}
    secrets = Secrets.of({**os.environ, "TOKEN": context.token if context else ""}, ["TOKEN", *named])

    def redact(text: str) -> str:
        text = _LOOKS_SECRET.sub("***", secrets.redact(plain(text)))
        for name, placeholder in names.items():
            text = re.sub(rf"(?i)(?<![\w-]){re.escape(name)}(?![\w-])", placeholder, text)
        return text

    return redact
