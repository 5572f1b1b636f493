"""Checks that the work job gets the model's key and the gates' secrets."""

from collections.abc import Iterator

from ralph_bot.attempt.agents.registry import AGENTS, KEY_NAMES
from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.github.repo_address import WORKFLOW
from ralph_bot.onboarding.doctor.context import DoctorContext
from ralph_bot.onboarding.workflow_file import secrets_in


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
    if config.agent_command:
        if not config.agent_secrets:
            fix = "If it needs one, name it in `agent_secrets` and run `ralph init`."
            yield unknown("Ralph cannot know which key `agent_command` needs.", fix)
        elif reaching.keys() >= set(config.agent_secrets):
            yield ok(f"The work job gets {', '.join(config.agent_secrets)}, for `agent_command`.")
        return
    if config.agent == "copilot" and config.copilot_uses_job_token:
        yield unknown(
            "Copilot CLI signs in with the job's token.", "Only a run can show that your organization allows it."
        )
        return
    agents = [agent for name, agent in AGENTS.items() if config.agent in (name, "auto")]
    if agent := next((agent for agent in agents if agent.credentials_in(reaching)), None):
        yield ok(f"{agent.credentials_in(reaching)}, for {agent.title}. Only a run can show that its value is right.")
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
