"""Where the model providers are, and what an agent needs to reach one with a credential of its own."""

import re
from collections.abc import Mapping
from pathlib import Path

from ralph_bot.attempt.agents.events import Event
from ralph_bot.attempt.agents.settings import settings_folder, settings_in
from ralph_bot.attempt.confinement.mirrors import destinations_in
from ralph_bot.config.hosts import join_host

ANTHROPIC = "https://api.anthropic.com"
OPENAI = "https://api.openai.com/v1"
GOOGLE = "https://generativelanguage.googleapis.com"
OPENROUTER = "https://openrouter.ai/api/v1"
OPENCODE = "https://opencode.ai/zen/v1"
GOOGLE_FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
_BY_KEY = {
    **dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"), ANTHROPIC),
    **dict.fromkeys(("OPENAI_API_KEY", "CODEX_API_KEY"), OPENAI),
    **dict.fromkeys(("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"), GOOGLE),
    "OPENROUTER_API_KEY": OPENROUTER,
    "OPENCODE_API_KEY": OPENCODE,
}
_ADDRESS_VARIABLE = re.compile(r"(?:ANTHROPIC|OPENAI|GOOGLE|OLLAMA|COPILOT)_\w*(?:BASE_URL|API_BASE)|AMP_URL")
_BEDROCK, _FOUNDRY = "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_FOUNDRY"
_VERTEX = ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_GENAI_USE_VERTEXAI")


def hosts_for_credentials(env: Mapping[str, str], base_url: str | None) -> list[str]:
    """Return the hosts of the providers for which the environment has a key, an address or a cloud login."""
    urls = [url for name, url in _BY_KEY.items() if env.get(name)]
    urls += [base_url or "", *(value for name, value in env.items() if _ADDRESS_VARIABLE.fullmatch(name))]
    if env.get(_BEDROCK):
        region = env.get("AWS_REGION") or "us-east-1"
        urls += [f"https://{service}.{region}.amazonaws.com" for service in ("bedrock-runtime", "bedrock", "sts")]
    if any(map(env.get, _VERTEX)):
        region = env.get("CLOUD_ML_REGION") or env.get("GOOGLE_CLOUD_LOCATION") or "us-central1"
        # With federation, a client that was given no project asks the resource manager for it.
        services = (f"{region}-aiplatform", "aiplatform", "oauth2", "sts", "cloudresourcemanager")
        urls += [f"https://{service}.googleapis.com" for service in services]
        urls += [google_credentials(env)[key].text for key in ("token_url", "service_account_impersonation_url")]
    if env.get(_FOUNDRY):
        urls += [
            f"https://{env.get('ANTHROPIC_FOUNDRY_RESOURCE')}.services.ai.azure.com",
            "https://login.microsoftonline.com",
        ]
    return [join_host(found.host, found.port) for found in destinations_in(" ".join(urls))]


def cloud_files(env: Mapping[str, str]) -> list[Path]:
    if env.get(_BEDROCK):
        return [settings_folder(env, "", ".aws")]
    if file := google_file(env):
        token_file = google_credentials(env)["credential_source"]["file"].text
        return [file, Path(token_file)] if token_file else [file]
    return []


def google_file(env: Mapping[str, str]) -> Path | None:
    """Return the credentials file, if the agent uses Vertex."""
    default = ".config/gcloud/application_default_credentials.json"
    return settings_folder(env, GOOGLE_FILE_VARIABLE, default) if any(map(env.get, _VERTEX)) else None


def google_credentials(env: Mapping[str, str]) -> Event:
    return Event(settings_in(file) if (file := google_file(env)) else {})


def cloud_variables(env: Mapping[str, str]) -> set[str]:
    """Return the names of the variables that the chosen cloud login uses."""
    prefixes = {_BEDROCK: ("AWS_",), _FOUNDRY: ("AZURE_", "ANTHROPIC_FOUNDRY_"), **dict.fromkeys(_VERTEX, ("GOOGLE_",))}
    return {name for switch, starts in prefixes.items() if env.get(switch) for name in env if name.startswith(starts)}
