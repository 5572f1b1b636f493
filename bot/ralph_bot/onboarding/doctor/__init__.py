"""`ralph doctor`: looks for everything that would make a first run fail. Only `live` changes anything."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ralph_bot.errors import RalphError
from ralph_bot.finding import Finding, Verdict, failed, unknown
from ralph_bot.github.client import Client, GitHubError, NotPermitted
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.onboarding.connection import find_token, is_checkout_of
from ralph_bot.onboarding.doctor import (
    confinement,
    credentials,
    gates,
    identity,
    limits,
    policies,
    repository,
    rules,
    workflows,
)
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext

# Each check yields its problems, and may yield an `ok` that is shown only if it found none.
_ON_GITHUB: dict[str, Callable[[DoctorContext], Iterator[Finding]]] = {
    "Repository": repository.repository,
    "Configuration": repository.configuration,
    "Workflows": workflows.workflows,
    "Source": workflows.source,
    "Actions": policies.actions,
    "Label": repository.label,
    "Secrets": credentials.secrets,
    "Limits": limits.limits,
    "Confinement": confinement.confinement,
    "Pull requests": identity.pull_requests,
    "Identity": identity.identity,
    "Branch rules": rules.branch_rules,
    "Signatures": rules.signatures,
    "Relay": workflows.relay,
}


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
