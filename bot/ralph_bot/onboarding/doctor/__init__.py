"""`ralph doctor`: looks for everything that would make a first run fail. It changes nothing."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ralph_bot.errors import BadInput, RalphError
from ralph_bot.github.client import Client, ForgeError, NotPermitted
from ralph_bot.github.repo_address import Place
from ralph_bot.github.repo_settings import Inspection
from ralph_bot.onboarding.connection import find_place, find_token
from ralph_bot.onboarding.doctor import credentials, gates, identity, repository, rules, workflows
from ralph_bot.onboarding.doctor.context import Blocked, Subject
from ralph_bot.onboarding.doctor.finding import Finding, Verdict, failed, unknown

# Each yields its faults and may yield an `ok`, which is shown only if it found none.
_ON_GITHUB: dict[str, Callable[[Subject], Iterator[Finding]]] = {
    "Repository": repository.repository,
    "Configuration": repository.configuration,
    "Workflows": workflows.workflows,
    "Actions": workflows.actions,
    "Label": repository.label,
    "Secrets": credentials.secrets,
    "Pull requests": identity.pull_requests,
    "Identity": identity.identity,
    "Branch rules": rules.branch_rules,
    "Relay": workflows.relay,
}


def examine(
    folder: Path, place: Place, run_gates: bool, progress: Callable[[str], None]
) -> Iterator[tuple[str, Finding]]:
    """Findings with their topics, as they are made."""
    subject = _connect(place)
    if isinstance(subject, Subject):
        for topic, check in _ON_GITHUB.items():
            yield from ((topic, finding) for finding in _findings(partial(check, subject)))
    else:
        yield "Repository", subject
        skipped = ", ".join(topic.lower() for topic in list(_ON_GITHUB)[1:])
        yield "GitHub", unknown(f"Not checked: {skipped}.", "They can be once the repository can be read.")

    if not run_gates:
        yield "Gates", unknown("They were not run.", "Leave out --no-gates.")
    elif not _is_checkout_of(folder, place):
        yield "Gates", unknown(f"This is not a checkout of {place.repo}.", "Run this in a clone of it.")
    else:
        trial = partial(gates.gates, folder, subject if isinstance(subject, Subject) else None, progress)
        yield from (("Gates", finding) for finding in _findings(trial))


def _connect(place: Place) -> Subject | Finding:
    sign_in = "Run `gh auth login`, or set GH_TOKEN (for Enterprise Server, GH_ENTERPRISE_TOKEN) to a valid one."
    if not (token := find_token(place)):
        return failed(f"There is no token for {place.server_url}.", sign_in)
    client = Client(place, token)
    try:
        summary = Inspection(client).summary()
    except ForgeError as error:
        if error.status == 401:
            return failed("GitHub does not accept your token.", sign_in)
        fix = f"Check your token's access, and that {place.api_url} is the API (RALPH_GITHUB_API_URL)."
        return failed(f"{place.repo} cannot be read.", fix, str(error))
    if summary is None:
        fix = "Pass --repo OWNER/NAME, or use a token that can see it."
        return failed(f"{place.server_url} has no repository {place.repo} that your token can see.", fix)
    return Subject(client, summary, os.environ)


def _findings(check: Callable[[], Iterator[Finding]]) -> list[Finding]:
    found: list[Finding] = []
    try:
        for finding in check():
            found.append(finding)
    except Blocked as blocked:
        found.append(unknown("Not checked.", f"It can be once {blocked}."))
    except RalphError as error:
        if isinstance(error, NotPermitted) or (isinstance(error, ForgeError) and error.status == 404):
            found.append(unknown("Your token may not read what this needs.", "Use an administrator's token."))
        else:
            found.append(unknown("The check broke off.", "Run this again.", str(error)))
    return [finding for finding in found if finding.verdict is not Verdict.OK] or found


def _is_checkout_of(folder: Path, place: Place) -> bool:
    """One with no remote yet is given the benefit of the doubt."""
    try:
        return find_place(folder).repo.lower() == place.repo.lower()
    except BadInput:
        return True
