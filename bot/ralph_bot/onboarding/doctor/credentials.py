"""Checks the secrets that the work job gets, and who Ralph pushes and opens pull requests as."""

import os
from collections.abc import Iterator
from pathlib import Path

from ralph_bot.attempt.agents.registry import AGENTS, KEY_NAMES
from ralph_bot.errors import BadInput
from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.github.app import PUSH_PERMISSIONS, SERVER_PERMISSIONS, App, read_private_key
from ralph_bot.github.client import NotPermitted
from ralph_bot.github.repo_address import WORKFLOW
from ralph_bot.onboarding.doctor.context import DoctorContext
from ralph_bot.onboarding.workflow_file import secrets_in

_NO_GATEWAY = "The gateway cannot serve this agent, so it keeps its own credential and counts its own cost."


def secrets(context: DoctorContext) -> Iterator[Finding]:
    named, given = context.config.named_secrets, context.main.given("work", "env")
    reaching = {name: value for name, value in given.items() if context.is_set(value)}
    yield from _model_key(context, given, reaching)
    for name in (name for name in named if name not in reaching):
        yield failed(f"`{named[name]}` names {name}, which the work job does not get.", _supply(context, given, name))
    for name in sorted(given.keys() - reaching.keys() - {*KEY_NAMES, *named}):
        if secrets_in(given[name]):
            yield warning(f"The work job's {name} comes from a secret that is not set.", _supply(context, given, name))


def _model_key(context: DoctorContext, given: dict[str, str], reaching: dict[str, str]) -> Iterator[Finding]:
    config = context.config
    own_count = f" {_NO_GATEWAY}" if config.confine else ""
    if config.agent_command:
        if not config.agent_secrets:
            fix = "If it needs one, name it in `agent_secrets` and run `ralph init`."
            yield unknown(f"Ralph cannot know which key `agent_command` needs.{own_count}", fix)
        elif reaching.keys() >= set(config.agent_secrets):
            yield ok(f"The work job gets {', '.join(config.agent_secrets)}, for `agent_command`.{own_count}")
        return
    if config.agent == "copilot" and config.copilot_uses_job_token:
        yield unknown(
            "Copilot CLI signs in with the job's token.", "Only a run can show that your organization allows it."
        )
        return
    agents = [agent for name, agent in AGENTS.items() if config.agent in (name, "auto")]
    if agent := next((agent for agent in agents if agent.credentials_in(reaching)), None):
        is_served = agent.provider and not any(map(reaching.get, agent.provider_switches))
        found = f"{agent.credentials_in(reaching)}, for {agent.title}. Only a run can show that its value is right."
        yield ok(found if is_served else found + own_count)
    elif config.base_url and config.agent != "auto":
        yield unknown("The work job gets no model key.", f"That is right only if {config.base_url} needs none.")
    else:
        keys = [key for agent in agents for key in agent.key_names]
        best = max(keys, key=lambda key: (key in context.secrets, key in given))
        whose = "" if config.agent == "auto" else f" for {agents[0].title}"
        yield failed(f"The work job gets no model key{whose}.", _supply(context, given, best))


def _supply(context: DoctorContext, given: dict[str, str], name: str) -> str:
    secret = min(secrets_in(given.get(name, "")), default=name)
    steps = [] if secret in context.secrets else [f"Run `gh secret set {secret} --repo {context.address.repo}`."]
    if not given.get(name):
        steps.append(f"Add `{name}: ${{{{ secrets.{secret} }}}}` to the `env` of Ralph's work step in {WORKFLOW}.")
    return " ".join(steps)


def pull_requests(context: DoctorContext) -> Iterator[Finding]:
    if context.has_identity:
        yield ok("Ralph opens them under an identity of its own.")
    elif context.settings.actions_may_open_pulls():
        yield ok("GitHub Actions may create them.")
    else:
        above = " If it is greyed out, the organisation must allow it first." * context.summary.in_organization
        yield failed(
            "GitHub Actions may not create them.",
            'Run `ralph init --app`, or turn on "Allow GitHub Actions to create and approve pull requests" at '
            f"{context.page('settings/actions')}{above}",
        )


def identity(context: DoctorContext) -> Iterator[Finding]:
    if context.has_server:
        yield _app(context, SERVER_PERMISSIONS)
    elif context.steer_has("push-token"):
        yield unknown(
            "Ralph pushes with the token in RALPH_PUSH_TOKEN, which cannot be read from here.",
            "Check that it has not expired, and may write contents and pull requests.",
        )
    elif context.steer_has("app-id") != context.steer_has("private-key"):
        absent = "RALPH_PRIVATE_KEY" if context.steer_has("app-id") else "RALPH_APP_ID"
        fix = f"Run `gh secret set {absent} --repo {context.address.repo}`, or `ralph init --app`."
        yield failed(f"Only half of the App's credentials are stored: {absent} is missing.", fix)
    elif context.has_identity:
        yield _app(context, PUSH_PERMISSIONS)
    elif context.ci:
        names = ", ".join(ci.name for ci in context.ci)
        yield warning(
            f"Ralph pushes as GitHub Actions, so CI ({names}) will not start on its pushes without a person.",
            "Run `ralph init --app`.",
        )
    else:
        yield ok("Ralph pushes as GitHub Actions. With no CI workflow, it needs no App.")


def _app(context: DoctorContext, permissions: dict[str, str]) -> Finding:
    app_id, pem, file = (os.getenv(f"RALPH_{name}", "") for name in ("APP_ID", "PRIVATE_KEY", "PRIVATE_KEY_FILE"))
    if not (app_id and (pem or file)):
        return unknown(
            "Ralph has an App. Only its key can show its installation and permissions, and secrets cannot be read.",
            f"Look at {context.page('settings/installations')}, or set RALPH_APP_ID and RALPH_PRIVATE_KEY_FILE here.",
        )
    try:
        key = read_private_key(pem or Path(file).read_text(errors="replace"), "RALPH_PRIVATE_KEY" if pem else file)
    except OSError as error:
        return unknown(f"The App's key in {file} cannot be read: {error.strerror}.", "Correct RALPH_PRIVATE_KEY_FILE.")
    except BadInput as error:
        return unknown("The App's key that is given here cannot be used.", str(error))
    try:
        App(app_id, key, context.address.api_url).grant(context.address.repo, permissions)
    except NotPermitted as error:
        return failed("The App has no access to this repository.", str(error))
    return ok(f"The App {app_id} is installed, with the permissions that Ralph needs.")
