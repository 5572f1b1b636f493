"""Asks a provider whether it accepts a key, with a request that costs nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import requests

from ralph_bot.attempt.agents import opencode, providers
from ralph_bot.attempt.agents.adapter import Adapter
from ralph_bot.attempt.agents.faults import TRUST_CERTIFICATE
from ralph_bot.attempt.agents.providers import certificate_problem, provider_session
from ralph_bot.errors import BadInput
from ralph_bot.finding import Finding, failed, ok, unknown

_ONLY_A_STORY = "Only a real story can show that it works."


@dataclass(frozen=True)
class KeyRequest:
    key_name: str
    url: str
    # What a message calls the server. An address from a variable may be a secret, so the variable is named instead.
    server: str
    headers: dict[str, str] = field(repr=False)


def key_request(adapter: Adapter, env: Mapping[str, str], base_url: str | None, model: str | None) -> KeyRequest | None:
    """Return a free request to the server that the CLI would send its key to, or None if Ralph knows of none."""
    names = adapter.keys_in(env)
    if adapter.name == "opencode" and (model or base_url):
        wanted, _ = opencode.PROVIDERS.get((model or "").partition("/")[0], ("", ""))
        names = [name for name in names if name == wanted]
    provider = providers.BY_KEY.get(names[0]) if names else None
    if not (provider and provider.free_path) or any(map(env.get, adapter.provider_switches)):
        return None
    base, key = base_url or env.get(provider.url_variable), env[names[0]].strip()
    # OpenCode's addresses include the API's version.
    path = f"/{provider.free_path.rpartition('/')[2]}" if base and adapter.name == "opencode" else provider.free_path
    url = f"{(base or provider.url).rstrip('/')}{path}"
    server = f"${provider.url_variable}" if base and not base_url else urlsplit(url).hostname or url
    headers = {provider.key_header: key} if provider.key_header else {"Authorization": f"Bearer {key}"}
    return KeyRequest(names[0], url, server, headers)


def check_key(adapter: Adapter, env: Mapping[str, str], base_url: str | None, model: str | None) -> Finding:
    if (request := key_request(adapter, env, base_url, model)) is None:
        if credentials := adapter.credentials_in(env):
            return unknown(f"For {adapter.title}, {credentials}. Ralph knows no free way to test that.", _ONLY_A_STORY)
        return unknown("The work job gets no model key.", "That is right only if `base_url` needs none.")
    name, host = request.key_name, request.server
    replace_it = f"Store a valid key with `gh secret set {name}`. If the key is for another server, set `base_url`."
    if not all(value.isascii() and value.isprintable() for value in request.headers.values()):
        return failed(f"{name} holds a line break or a character that no key has.", replace_it)
    try:
        with provider_session(request.url.strip(), env) as session:
            status, text = _get(session, request.url, request.headers)
            is_open = status == 200 and _get(session, request.url, {})[0] == 200
    except (requests.RequestException, BadInput) as error:
        if problem := certificate_problem(error):
            return failed(f"The certificate of {host} is not trusted ({problem}).", TRUST_CERTIFICATE)
        fix = "Check `base_url`, and that the runner can reach that host."
        return failed(f"{host} did not answer the work job ({type(error).__name__}).", fix)
    if is_open:
        return unknown(f"{name} is set, but {host} answers the free request without a key too.", _ONLY_A_STORY)
    if status == 200:
        return ok(f"{host} accepts {name}. That does not show whether the account has credit.")
    # A key that is restricted to some endpoints can be refused here, and still work for the agent.
    if (status == 401 and "scope" not in text) or (status == 400 and "API_KEY_INVALID" in text):
        return failed(f"{host} does not accept {name}.", replace_it)
    return unknown(f"{name} is set, but {host} answered {status} to the free request.", _ONLY_A_STORY)


def _get(session: requests.Session, url: str, headers: Mapping[str, str]) -> tuple[int, str]:
    # A redirect could take the key to another host.
    sent = {"anthropic-version": "2023-06-01", **headers}
    response = session.get(url, headers=sent, timeout=30, allow_redirects=False)
    return response.status_code, response.text
