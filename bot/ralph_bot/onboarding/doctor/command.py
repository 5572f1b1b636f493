"""Runs the checks of `ralph doctor` in order, and then the gates or the self-test."""

from collections.abc import Callable, Iterator
from pathlib import Path

import typer

from ralph_bot.attempt.execution.interrupts import Interrupted
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.config.load import CONFIG_FILES
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.finding import Finding, Verdict, failed, unknown
from ralph_bot.git.command import Git
from ralph_bot.github.client import Client, GitHubError, NotPermitted
from ralph_bot.github.repo_address import WORKFLOW, RepoAddress
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.onboarding.connection import find_address, find_token, known_address
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.doctor import credentials, gates, repository, workflows
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.doctor.report import DoctorReport, progress
from ralph_bot.onboarding.doctor.self_test import links
from ralph_bot.onboarding.workflow_file import FOLDER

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


def doctor(folder: Path, repo: str | None, *, runs_gates: bool, live: bool, yes: bool, as_json: bool) -> int:
    """Return the exit status."""
    if live and not runs_gates:
        raise BadInput("The self-test runs `setup` and the gates on the runner, and never here. Leave out --no-gates.")
    address = find_address(folder, repo) if repo or live else _address_in_use(folder)
    report = DoctorReport(is_quiet=as_json, is_local=address is None)
    context = _examine_github(address, report) if address else None
    if address is None:
        report.add_check("GitHub", unknown("This checkout is not set up for it.", "`ralph init` does that."))
        report.add_check("This machine", gates.local_run(Checkout(folder)))
    if live:
        _self_test(context, report, Console(may_ask=not yes))
    elif not runs_gates:
        report.add_check("Gates", unknown("They were not run.", "Leave out --no-gates."))
    elif address and (known_address(folder) or address).repo.lower() != address.repo.lower():
        report.add_check("Gates", unknown(f"This is not a checkout of {address.repo}.", "Run this in a clone of it."))
    else:
        report.add_check("Gates", *_findings(gates.gates(folder, context, in_clone=address is None)))
    if as_json:
        print(report.as_json(address, context))
    else:
        typer.echo(report.summary())
    return report.exit_code


def _address_in_use(folder: Path) -> RepoAddress | None:
    """Return None if Ralph runs only on this machine: there is no remote, or a configuration and no workflow."""
    root = Path(Git(folder).attempt("rev-parse", "--show-toplevel").text or folder)
    is_local = any((root / file).exists() for file in CONFIG_FILES) and not (root / FOLDER / WORKFLOW).exists()
    if not (root / ".git").exists():
        return find_address(folder)
    return None if is_local else known_address(folder)


def _examine_github(address: RepoAddress, report: DoctorReport) -> DoctorContext | None:
    """Run the checks that read GitHub. Return None if the repository cannot be read."""
    if isinstance(context := _connect(address), Finding):
        report.add_check("Repository", context)
        skipped = ", ".join(topic.lower() for topic in list(_ON_GITHUB)[1:])
        later = "They can be checked once the repository can be read."
        report.add_check("GitHub", unknown(f"Not checked: {skipped}.", later))
        return None
    for topic, check in _ON_GITHUB.items():
        report.add_check(topic, *_findings(check(context)))
    return context


def _connect(address: RepoAddress) -> DoctorContext | Finding:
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
    return DoctorContext(client, token, summary)


def _findings(check: Iterator[Finding]) -> list[Finding]:
    found: list[Finding] = []
    try:
        found.extend(check)
    except Blocked as blocked:
        found.append(unknown("Not checked.", f"It can be checked once {blocked}."))
    except RalphError as error:
        if isinstance(error, NotPermitted) or (isinstance(error, GitHubError) and error.status == 404):
            found.append(unknown("Your token may not read what this needs.", "Use an administrator's token."))
        else:
            found.append(unknown("The check failed with an error.", "Run this again.", str(error)))
    return [finding for finding in found if finding.verdict is not Verdict.OK] or found


def _self_test(context: DoctorContext | None, report: DoctorReport, console: Console) -> None:
    try:
        if context is None:
            raise Blocked("the repository can be read")
        links.run_self_test(context, console, report.add_link, progress)
    except Blocked as blocked:
        report.add_check("Self-test", unknown("It was not run.", f"It can run once {blocked}."))
    except Interrupted as interrupted:
        report.interruption = interrupted
