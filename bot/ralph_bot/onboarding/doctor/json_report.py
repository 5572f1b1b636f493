"""The findings as JSON that can be pasted into a public bug report."""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from ralph_bot import __version__
from ralph_bot.finding import Finding, Verdict
from ralph_bot.github.repo_address import DEFAULT_API_URL, RepoAddress
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.doctor.report import Report
from ralph_bot.store.self_test import Link
from ralph_bot.text.sanitize.escape import plain
from ralph_bot.text.sanitize.secrets import Secrets

# The output of the repository's own commands can quote its code.
_OWN_COMMANDS = (Link.SETUP, Link.GATES)
_LOOKS_SECRET = re.compile(r"\b(?:gh[opsur]_|github_pat_|sk-|AIza)[\w.-]{16,}|(?<=://)[^/\s@]+(?=@)")


def json_report(report: Report, address: RepoAddress, context: DoctorContext | None, is_complete: bool) -> str:
    redact = _redactor(address, context)

    def entry(topic: str, finding: Finding) -> dict[str, str]:
        output = "" if topic in _OWN_COMMANDS else finding.output
        texts = {"text": finding.text, "fix": finding.fix, "output": output}
        return {"topic": topic, "verdict": finding.verdict.name.lower(), **{k: redact(v) for k, v in texts.items()}}

    broken = report.first_broken_link
    document = {
        "version": __version__,
        "passed": is_complete and not report.count(Verdict.FAILED),
        "interrupted": not is_complete,
        "first_broken_link": broken and broken[0],
        "checks": [entry(*found) for found in report.checks],
        "links": [entry(*found) for found in report.links],
    }
    return json.dumps(document, indent=2, ensure_ascii=False)


def _redactor(address: RepoAddress, context: DoctorContext | None) -> Callable[[str], str]:
    """Hide secrets, and the names of the repository, its owner, private hosts and the home folder."""
    names = {address.repo: "OWNER/REPO", address.repo.partition("/")[0]: "OWNER", str(Path.home()): "~"}
    hosts = [] if address.api_url == DEFAULT_API_URL else [address.server_url, address.api_url]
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
