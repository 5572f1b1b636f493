"""The identity under which `steer` pushes and manages the pull request in Actions."""

from collections.abc import Callable, Mapping
from functools import partial
from ipaddress import ip_address
from urllib.parse import urlsplit

import requests

from ralph_bot.errors import BadInput
from ralph_bot.github.client import Client, GitHubError, NotPermitted, Uncertain
from ralph_bot.github.repo_address import RepoAddress, server_url


def push_token_source(env: Mapping[str, str], address: RepoAddress) -> Callable[[], str] | None:
    """Return a function that gets the push token, or None if there is only GITHUB_TOKEN."""
    names = ("RALPH_PUSH_TOKEN", "RALPH_APP_ID", "RALPH_PRIVATE_KEY", "RALPH_TOKEN_URL")
    token, app_id, key, url = (env.get(name, "").strip() for name in names)
    if token:
        return partial(_checked, token, address)
    if url and not (app_id and key):
        return partial(_exchanged_token, url, env)
    return partial(_app_token, app_id, key, address) if app_id or key else None


def _checked(token: str, address: RepoAddress) -> str:
    """Check the token with the API, because git reports an expired one like a temporary error."""
    refusal = NotPermitted(
        f"GitHub does not accept the secret RALPH_PUSH_TOKEN for {address.repo}; it may have expired. "
        "Store a new token that may write contents and pull requests there.",
        401,
    )
    if not (token.isascii() and token.isprintable()):
        raise refusal
    try:
        Client(address, token).call("GET", "")
    except GitHubError as error:
        if isinstance(error, NotPermitted) or error.status in (401, 404):
            raise refusal from error
        raise
    return token


def _app_token(app_id: str, key: str, address: RepoAddress) -> str:
    from ralph_bot.github.app import PUSH_PERMISSIONS, App, read_private_key

    if not (app_id and key):
        missing, given = ("RALPH_PRIVATE_KEY", "RALPH_APP_ID") if app_id else ("RALPH_APP_ID", "RALPH_PRIVATE_KEY")
        raise NotPermitted(f"{given} is set, but {missing} is not. Store it too, or run `ralph init --app`.")
    if not (app_id.replace(".", "").isalnum() and len(app_id) < 30):
        raise NotPermitted("RALPH_APP_ID is not an App's id. Store the number from the App's settings page.")
    try:
        app = App(app_id, read_private_key(key, "The secret RALPH_PRIVATE_KEY"), address.api_url)
    except BadInput as error:
        raise NotPermitted(str(error)) from error
    return app.grant(address.repo, PUSH_PERMISSIONS).token


def _exchanged_token(url: str, env: Mapping[str, str]) -> str:
    if not _is_confidential(url):
        raise NotPermitted("RALPH_TOKEN_URL is not an https URL. Set it to the Ralph server's, ending in /token.")
    source, request_token = env.get("ACTIONS_ID_TOKEN_REQUEST_URL"), env.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
    fix = "Grant `id-token: write` to the steer job in .github/workflows/ralph.yml."
    if not (source and request_token):
        raise NotPermitted(f"RALPH_TOKEN_URL is set, but this job can get no OIDC token. {fix}")
    server = server_url(url)
    proof = _ask("GitHub's OIDC provider", "GET", source, request_token, "value", fix, audience=server)
    fix = "Check that RALPH_TOKEN_URL is the address of a Ralph server."
    return _ask("The server at RALPH_TOKEN_URL", "POST", f"{server}/token", proof, "token", fix)


def _is_confidential(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host = parts.hostname or ""
        if parts.scheme == "http":
            return host == "localhost" or ip_address(host).is_loopback
        return parts.scheme == "https" and bool(host)
    except ValueError:
        return False


def _ask(who: str, verb: str, url: str, bearer: str, wanted: str, fix: str, **query: str) -> str:
    try:
        headers = {"Authorization": f"Bearer {bearer}"}
        response = requests.request(verb, url, params=query, headers=headers, timeout=60, allow_redirects=False)
    except requests.RequestException as error:
        raise Uncertain(f"{who} did not answer ({type(error).__name__}).") from error
    status = response.status_code
    if status >= 500 or status in (408, 429):
        raise Uncertain(f"{who} answered {status}.", status)
    try:
        answer = response.json()
    except ValueError:
        answer = None
    match answer:
        case dict() if status == 200 and isinstance(answer.get(wanted), str):
            return str(answer[wanted])
        case {"error": str(why)}:
            raise NotPermitted(f"{who} gives no token. {why[:500]}", status)
    raise NotPermitted(f"{who} answered {status}, with no token. {fix}", status)
