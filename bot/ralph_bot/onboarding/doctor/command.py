"""Runs the checks of `ralph doctor` in order, and then the gates or the self-test."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ralph_bot.attempt.execution.interrupts import Interrupted
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.finding import Finding, Verdict, failed, unknown
from ralph_bot.github.client import Client, GitHubError, NotPermitted
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.onboarding.connection import find_address, find_token, is_checkout_of
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.doctor import credentials, gates, repository, workflows
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.doctor.report import Report, json_report, progress
from ralph_bot.onboarding.doctor.self_test import links

# Each check yields its problems, and may yield an `ok` that is shown only if it found none.
_ON_GITHUB: dict[str, Callable[[DoctorContext], Iterator[Finding]]] = {
    "Repository": repository.repository,
    "Configuration": repository.configuration,
    "Workflows": workflows.workflows,
    "Source": workflows.source,
    "Actions": workflows.actions,
    "Label": repository.label,
    "Secrets": credentials.secrets,
    "Limits": repository.limits,
    "Confinement": gates.confinement,
    "Pull requests": credentials.pull_requests,
    "Identity": credentials.identity,
    "Branch rules": repository.branch_rules,
    "Signatures": repository.signatures,
    "Relay": workflows.relay,
}


@dataclass(frozen=True)
class Options:
    repo: str | None
    gates: bool
    live: bool
    yes: bool
    as_json: bool


def doctor(folder: Path, options: Options) -> int:
    """Return the exit status."""
    if options.live and not options.gates:
        raise BadInput("The self-test runs `setup` and the gates on the runner, and never here. Leave out --no-gates.")
    address = find_address(folder, options.repo)
    connection, report, interruption = connect(address), Report(is_quiet=options.as_json), 0
    context = connection if isinstance(connection, DoctorContext) else None
    for topic, finding in examine(connection):
        report.add_check(topic, finding)
    if options.live:
        try:
            _self_test(context, report, Console(may_ask=not options.yes))
        except Blocked as blocked:
            report.add_check("Self-test", unknown("It was not run.", f"It can run once {blocked}."))
        except Interrupted as interrupted:
            interruption = interrupted.exit_code
    elif options.gates:
        for finding in try_gates(folder, address, connection, progress):
            report.add_check("Gates", finding)
    else:
        report.add_check("Gates", unknown("They were not run.", "Leave out --no-gates."))
    if options.as_json:
        print(json_report(report, address, context, is_complete=not interruption))
    else:
        report.print_summary(is_complete=not interruption)
    return interruption or int(report.count(Verdict.FAILED) > 0)


def _self_test(context: DoctorContext | None, report: Report, console: Console) -> None:
    if context is None:
        raise Blocked("the repository can be read")
    test = links.prepare(context)
    # Standard output is kept for the report.
    with redirect_stdout(sys.stderr):
        console.say(f"\n{links.describe(context)}")
        if not console.confirm("Go ahead?"):
            raise RalphError("The self-test was not run. Nothing was changed.")
    links.run_self_test(context, test, report.add_link, progress)


def examine(context: DoctorContext | Finding) -> Iterator[tuple[str, Finding]]:
    """Run the checks that read GitHub, and yield each finding with its topic. `context` is what `connect` gave."""
    if isinstance(context, DoctorContext):
        for topic, check in _ON_GITHUB.items():
            yield from ((topic, finding) for finding in _findings(partial(check, context)))
    else:
        yield "Repository", context
        skipped = ", ".join(topic.lower() for topic in list(_ON_GITHUB)[1:])
        yield "GitHub", unknown(f"Not checked: {skipped}.", "They can be checked once the repository can be read.")


def try_gates(
    folder: Path, address: RepoAddress, context: DoctorContext | Finding, progress: Callable[[str], None]
) -> list[Finding]:
    if not is_checkout_of(folder, address):
        return [unknown(f"This is not a checkout of {address.repo}.", "Run this in a clone of it.")]
    return _findings(partial(gates.gates, folder, context if isinstance(context, DoctorContext) else None, progress))


def connect(address: RepoAddress) -> DoctorContext | Finding:
    sign_in = "Run `gh auth login`, or set GH_TOKEN (for Enterprise Server, GH_ENTERPRISE_TOKEN) to a valid one."
    if not (token := find_token(address)):
        return failed(f"There is no token for {address.server_url}.", sign_in)
    client = Client(address, token)
    try:
        summary = RepoSettings(client).summary()
    except GitHubError as error:
        if error.status == 401:
            return failed("GitHub does not accept your token.", sign_in)
        fix = f"Check your token's access, and that {address.api_url} is the API (RALPH_GITHUB_API_URL)."
        return failed(f"{address.repo} cannot be read.", fix, str(error))
    if summary is None:
        fix = "Pass --repo OWNER/NAME, or use a token that can see it."
        return failed(f"{address.server_url} has no repository {address.repo} that your token can see.", fix)
    return DoctorContext(client, token, summary, os.environ)


def _findings(check: Callable[[], Iterator[Finding]]) -> list[Finding]:
    found: list[Finding] = []
    try:
        found.extend(check())
    except Blocked as blocked:
        found.append(unknown("Not checked.", f"It can be checked once {blocked}."))
    except RalphError as error:
        if isinstance(error, NotPermitted) or (isinstance(error, GitHubError) and error.status == 404):
            found.append(unknown("Your token may not read what this needs.", "Use an administrator's token."))
        else:
            found.append(unknown("The check failed with an error.", "Run this again.", str(error)))
    return [finding for finding in found if finding.verdict is not Verdict.OK] or found
