"""Lets a confined agent sign in to Vertex with workload identity federation.

The credentials file of an Actions job holds the runner's token, which can get an OIDC token for any audience. So Ralph
keeps that file, and fetches the one token that it names whenever the agent's client asks.
"""

import json
import shutil
import tempfile
from collections.abc import Callable, MutableMapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import requests

from ralph_bot.attempt.agents.protocol import Request
from ralph_bot.attempt.agents.providers import GOOGLE_FILE_VARIABLE, google_credentials, google_file, provider_session
from ralph_bot.attempt.confinement.connections import HttpConnection
from ralph_bot.attempt.execution.access import Handler
from ralph_bot.config.hosts import GATEWAY_PORT


def move_credentials_out(tree: Path, env: MutableMapping[str, str]) -> None:
    """google-github-actions/auth writes its file into the work tree, where every confined command could read it."""
    if (file := google_file(env)) and file.is_file() and file.resolve().is_relative_to(tree):
        moved = shutil.move(file, tempfile.mkdtemp(prefix="ralph-google-", dir=env.get("RUNNER_TEMP")))
        env[GOOGLE_FILE_VARIABLE] = str(moved)


def with_token_relay(request: Request) -> tuple[Request, dict[int, Handler]]:
    """Return the request with a credentials file that asks Ralph for the token, and the service that answers."""
    credentials = google_credentials(request.env)
    source = credentials["credential_source"]
    # With an `environment_id`, the address is not that of a token.
    if not source["url"].text or source["environment_id"]:
        return request, {}
    url, headers = source["url"].text, {name: value.text for name, value in source["headers"].items()}
    fetch = partial(provider_session(url, request.env).get, url, headers=headers, timeout=30, allow_redirects=False)
    # The gateway does not serve an agent that uses Vertex, so its port is free.
    relayed = {"url": f"http://127.0.0.1:{GATEWAY_PORT}/", "format": source["format"].value or {"type": "text"}}
    (file := request.scratch / "google.json").write_text(json.dumps(credentials.value | {"credential_source": relayed}))
    env = {**request.env, GOOGLE_FILE_VARIABLE: str(file)}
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
