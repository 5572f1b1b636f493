"""`ralph init --app`: creates the App with GitHub's manifest flow, and puts its credentials where they are needed."""

import contextlib
import os
import shutil
import tempfile
import threading
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path

from ralph_bot.errors import RalphError
from ralph_bot.github.app import App, AppCredentials, owned_by_organization, read_private_key
from ralph_bot.github.client import GitHubError
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.labels_secrets import RepoSetup
from ralph_bot.onboarding.init.manifest.page import Registration, manifest_for, serving

Say = Callable[[str], object]
_POLL = 1.5


def create_app(
    address: RepoAddress,
    say: Say,
    *,
    token: str = "",
    server_url: str | None = None,
    open_browser: Callable[[str], object] = webbrowser.open,
    timeout: float = 1800,
) -> AppCredentials:
    """Create the App, for `ralph serve` if there is a `server_url`. Return its key even if it is not installed."""
    registration = Registration(address, manifest_for(address, server_url), owned_by_organization(address, token))
    with serving(registration) as url:
        say(f"Open {url} in a browser on this machine to create the App.")
        # A browser that runs in the terminal does not return until it is closed.
        threading.Thread(target=open_browser, args=(url,), daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            if registration.created.wait(timeout):
                _see_it_installed(registration, say, timeout)
    with registration.redeeming:
        app = registration.app
    if app is None:
        raise RalphError("No App was created. Run `ralph init --app` again, and follow the page that it opens.")
    if not registration.installed:
        say(f"The App is not installed on {address.repo} yet. Before the first run, install it: {app.install_url}")
    return app


def _see_it_installed(registration: Registration, say: Say, timeout: float) -> None:
    address, created = registration.address, registration.app
    assert created
    say(f"Created the App {created.slug}. Install it on {address.repo}: {created.install_url}")
    say("Waiting for that. Ctrl-C stops waiting and keeps the App's key.")
    app = App(created.app_id, read_private_key(created.private_key, "The key that GitHub sent"), address.api_url)
    deadline = time.monotonic() + timeout
    # Poll, because a `setup_url` would stay in the App and send later installations to a closed port.
    while not registration.installed and time.monotonic() < deadline:
        try:
            app.grant(address.repo, registration.manifest["default_permissions"])
            registration.installed = True
        except GitHubError:
            time.sleep(_POLL)
    if registration.installed:
        say(f"The App is installed on {address.repo}.")
        registration.shown_done.wait(2)


def set_up_app(github: RepoSetup, token_url: str | None, console: Console) -> None:
    server_url = token_url.removesuffix("/token") if token_url else None
    app = create_app(github.address, console.say, token=github.token, server_url=server_url)
    # GitHub shows the key once, so it is on disk before anything else can fail.
    folder = _keep(app, github.address.api_url)
    if server_url:
        console.say(f"The server's settings are in {folder / 'server.env'}, and the App's key is beside them.")
        return
    try:
        github.store("RALPH_PRIVATE_KEY", app.private_key)
        github.store("RALPH_APP_ID", app.app_id)
    except RalphError as error:
        raise RalphError(
            f"The App {app.slug} exists. Store {app.app_id} as the secret RALPH_APP_ID, and the text of "
            f"{folder / 'private-key.pem'} as RALPH_PRIVATE_KEY.\n{str(error).splitlines()[0]}"
        ) from error
    shutil.rmtree(folder)
    console.say(f"Stored the secrets RALPH_APP_ID and RALPH_PRIVATE_KEY, for the App {app.slug}.")


def _keep(app: AppCredentials, api_url: str) -> Path:
    """Save the App's credentials outside the checkout, readable only by this user."""
    parent = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "ralph"
    try:
        parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=f"app-{app.app_id}-", dir=parent))
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix=f"ralph-app-{app.app_id}-"))
    settings = {
        "RALPH_APP_ID": app.app_id,
        "RALPH_PRIVATE_KEY_FILE": folder / "private-key.pem",
        "RALPH_WEBHOOK_SECRET": app.webhook_secret or "",
        "RALPH_GITHUB_API_URL": api_url,
    }
    lines = "".join(f"{name}={value}\n" for name, value in settings.items())
    for name, text in (("private-key.pem", app.private_key), ("server.env", lines)):
        (folder / name).touch(mode=0o600)
        (folder / name).write_text(text, encoding="utf-8")
    return folder
