"""Where the model providers are, and what Ralph or an agent needs to reach one."""

import json
import os
import re
import shutil
import ssl
import tempfile
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import truststore
from requests.adapters import HTTPAdapter

from ralph_bot.attempt.agents.events import Json, folder_in, settings_in
from ralph_bot.attempt.agents.protocol import Request
from ralph_bot.attempt.confinement.allowlist import Destination
from ralph_bot.attempt.confinement.connections import HttpConnection
from ralph_bot.attempt.confinement.proxy import machine_proxy
from ralph_bot.attempt.confinement.registries import destinations_in
from ralph_bot.attempt.execution.executor import Handler
from ralph_bot.config.hosts import GATEWAY_PORT, join_host
from ralph_bot.errors import BadInput


@dataclass(frozen=True)
class Provider:
    url: str
    # The variable with which a CLI can be sent elsewhere.
    url_variable: str = ""
    # A request that costs nothing but needs a valid key, and the key's header unless it is a bearer token.
    free_path: str = ""
    key_header: str = ""


ANTHROPIC = Provider("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "/v1/models")
OPENAI = Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "/models")
GOOGLE = Provider(
    "https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", "/v1beta/models", "x-goog-api-key"
)
# Its list of models is public, so that says nothing about a key.
OPENROUTER = Provider("https://openrouter.ai/api/v1", free_path="/key")
OPENCODE = Provider("https://opencode.ai/zen/v1")
BY_KEY = {
    "ANTHROPIC_API_KEY": replace(ANTHROPIC, key_header="x-api-key"),
    "ANTHROPIC_AUTH_TOKEN": ANTHROPIC,
    "CLAUDE_CODE_OAUTH_TOKEN": Provider(ANTHROPIC.url),
    **dict.fromkeys(("OPENAI_API_KEY", "CODEX_API_KEY"), OPENAI),
    **dict.fromkeys(("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"), GOOGLE),
    "OPENROUTER_API_KEY": OPENROUTER,
    "OPENCODE_API_KEY": OPENCODE,
}
_GOOGLE_FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
_CERTIFICATE_VARIABLES = (
    *("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"),
)
_ADDRESS_VARIABLE = re.compile(r"(?:ANTHROPIC|OPENAI|GOOGLE|OLLAMA|COPILOT)_\w*(?:BASE_URL|API_BASE)|AMP_URL")
_BEDROCK, _FOUNDRY = "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_FOUNDRY"
_VERTEX = ("CLAUDE_CODE_USE_VERTEX", "GOOGLE_GENAI_USE_VERTEXAI")


def hosts_for_credentials(env: Mapping[str, str], base_url: str | None) -> list[str]:
    """Return the hosts of the providers for which the environment has a key, an address or a cloud login."""
    urls = [provider.url for name, provider in BY_KEY.items() if env.get(name)]
    urls += [base_url or "", *(value for name, value in env.items() if _ADDRESS_VARIABLE.fullmatch(name))]
    if env.get(_BEDROCK):
        region = env.get("AWS_REGION") or "us-east-1"
        urls += [f"https://{service}.{region}.amazonaws.com" for service in ("bedrock-runtime", "bedrock", "sts")]
    if any(map(env.get, _VERTEX)):
        region = env.get("CLOUD_ML_REGION") or env.get("GOOGLE_CLOUD_LOCATION") or "us-central1"
        # With federation, a client that was given no project asks the resource manager for it.
        services = (f"{region}-aiplatform", "aiplatform", "oauth2", "sts", "cloudresourcemanager")
        urls += [f"https://{service}.googleapis.com" for service in services]
        urls += [_google_credentials(env)[key].text for key in ("token_url", "service_account_impersonation_url")]
    if env.get(_FOUNDRY):
        resource = env.get("ANTHROPIC_FOUNDRY_RESOURCE")
        urls += [f"https://{resource}.services.ai.azure.com", "https://login.microsoftonline.com"]
    return [join_host(found.host, found.port) for found in destinations_in(" ".join(urls))]


def cloud_files(env: Mapping[str, str]) -> list[Path]:
    if env.get(_BEDROCK):
        return [folder_in(env, "", ".aws")]
    if file := _google_file(env):
        token_file = _google_credentials(env)["credential_source"]["file"].text
        return [file, Path(token_file)] if token_file else [file]
    return []


def _google_file(env: Mapping[str, str]) -> Path | None:
    """Return the credentials file, if the agent uses Vertex."""
    default = ".config/gcloud/application_default_credentials.json"
    return folder_in(env, _GOOGLE_FILE_VARIABLE, default) if any(map(env.get, _VERTEX)) else None


def _google_credentials(env: Mapping[str, str]) -> Json:
    return Json(settings_in(file) if (file := _google_file(env)) else {})


def cloud_variables(env: Mapping[str, str]) -> set[str]:
    """Return the names of the variables that the chosen cloud login uses."""
    prefixes = {_BEDROCK: ("AWS_",), _FOUNDRY: ("AZURE_", "ANTHROPIC_FOUNDRY_"), **dict.fromkeys(_VERTEX, ("GOOGLE_",))}
    return {name for switch, starts in prefixes.items() if env.get(switch) for name in env if name.startswith(starts)}


def provider_session(url: str, env: Mapping[str, str]) -> requests.Session:
    """Return a session with the machine's proxy, which trusts what any of the CLIs would. Raises BadInput."""
    try:
        scheme = urlsplit(url).scheme
        destination = Destination.parse(url, {"https": 443, "http": 80}[scheme])
    except (ValueError, KeyError):
        raise BadInput("The model's base URL must be an http:// or https:// address. Correct `base_url`.") from None
    session = requests.Session()
    session.trust_env = False
    session.headers.clear()
    session.mount("https://", _CertificateAdapter(env))
    if proxy := machine_proxy(env, scheme, destination):
        session.proxies = {"all": proxy}
    return session


def certificate_problem(error: BaseException | None) -> str | None:
    """Return why a certificate was refused, if that caused the error. Any other TLS error may be temporary."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"certificate verify failed: {error.verify_message}"
    return certificate_problem(error.__cause__ or error.__context__) if error else None


class _CertificateAdapter(HTTPAdapter):
    """Adds the system's store and the variables' certificates to those that come with requests."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for name in _CERTIFICATE_VARIABLES:
            for path in filter(None, env.get(name, "").split(os.pathsep)):
                # As in Node.js, a file that cannot be read matters only if its certificate is needed.
                with suppress(OSError):
                    self._context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path, None)))
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(*arguments, ssl_context=self._context, **options)

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        return super().proxy_manager_for(proxy, ssl_context=self._context, proxy_ssl_context=self._context, **options)


def move_credentials_out(tree: Path, env: MutableMapping[str, str]) -> None:
    """google-github-actions/auth writes its file into the work tree, where every confined command could read it."""
    if (file := _google_file(env)) and file.is_file() and file.resolve().is_relative_to(tree):
        moved = shutil.move(file, tempfile.mkdtemp(prefix="ralph-google-", dir=env.get("RUNNER_TEMP")))
        env[_GOOGLE_FILE_VARIABLE] = str(moved)


def with_token_relay(request: Request) -> tuple[Request, dict[int, Handler]]:
    """Return the request with a credentials file that asks Ralph for the token, and the service that answers.

    With Vertex's workload identity federation, the credentials file of an Actions job holds the runner's token, which
    can get an OIDC token for any audience. So Ralph keeps that file, and fetches the one token that it names.
    """
    credentials = _google_credentials(request.env)
    source = credentials["credential_source"]
    # With an `environment_id`, the address is not that of a token.
    if not source["url"].text or source["environment_id"]:
        return request, {}
    url, headers = source["url"].text, {name: value.text for name, value in source["headers"].items()}
    fetch = partial(provider_session(url, request.env).get, url, headers=headers, timeout=30, allow_redirects=False)
    # The gateway does not serve an agent that uses Vertex, so its port is free.
    relayed = {"url": f"http://127.0.0.1:{GATEWAY_PORT}/", "format": source["format"].value or {"type": "text"}}
    (file := request.scratch / "google.json").write_text(json.dumps(credentials.value | {"credential_source": relayed}))
    env = {**request.env, _GOOGLE_FILE_VARIABLE: str(file)}
    return replace(request, env=env), {GATEWAY_PORT: partial(_TokenConnection, fetch)}


class _TokenConnection(HttpConnection[Callable[[], requests.Response]]):
    """Uses nothing from the agent's request, so the agent cannot choose the audience."""

    def do_GET(self) -> None:
        try:
            response = self.owner()
        except requests.RequestException as error:
            self.send_error(502, f"Ralph could not fetch the OIDC token ({type(error).__name__})")
            return
        self.send_response(response.status_code)
        self.send_header("content-type", response.headers.get("content-type", "text/plain"))
        self.end_headers()
        self.wfile.write(response.content)
