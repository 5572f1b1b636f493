"""Where the model providers are, and what an agent needs to reach one with a credential of its own."""

import re
from collections.abc import Mapping
from pathlib import Path

from ralph_bot.agents.settings import settings_folder
from ralph_bot.config.hosts import join_host
from ralph_bot.confinement.mirrors import destinations_in

ANTHROPIC = "https://api.anthropic.com"
OPENAI = "https://api.openai.com/v1"
GOOGLE = "https://generativelanguage.googleapis.com"
OPENROUTER = "https://openrouter.ai/api/v1"
OPENCODE = "https://opencode.ai/zen/v1"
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
        urls += [
            f"https://{service}.googleapis.com" for service in (f"{region}-aiplatform", "aiplatform", "oauth2", "sts")
        ]
    if env.get(_FOUNDRY):
        urls += [
            f"https://{env.get('ANTHROPIC_FOUNDRY_RESOURCE')}.services.ai.azure.com",
            "https://login.microsoftonline.com",
        ]
    return [join_host(found.host, found.port) for found in destinations_in(" ".join(urls))]


def cloud_files(env: Mapping[str, str]) -> list[Path]:
    if env.get(_BEDROCK):
        return [settings_folder(env, "", ".aws")]
    if any(map(env.get, _VERTEX)):
        default = ".config/gcloud/application_default_credentials.json"
        return [settings_folder(env, "GOOGLE_APPLICATION_CREDENTIALS", default)]
    return []


def cloud_variables(env: Mapping[str, str]) -> set[str]:
    """Return the names of the variables that the chosen cloud login uses."""
    prefixes = {_BEDROCK: ("AWS_",), _FOUNDRY: ("AZURE_", "ANTHROPIC_FOUNDRY_"), **dict.fromkeys(_VERTEX, ("GOOGLE_",))}
    return {name for switch, starts in prefixes.items() if env.get(switch) for name in env if name.startswith(starts)}
