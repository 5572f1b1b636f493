"""Creates Ralph's GitHub App in the browser with GitHub's manifest flow, and waits for its installation."""

import contextlib
import threading
import time
import webbrowser
from collections.abc import Callable

from ralph_bot.errors import RalphError
from ralph_bot.github.app import App, AppCredentials, owned_by_organization, read_private_key
from ralph_bot.github.client import GitHubError
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.onboarding.manifest.page import Registration, serving
from ralph_bot.onboarding.manifest.permissions import manifest_for, webhook_of

__all__ = ["AppCredentials", "create_app"]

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
    manifest = manifest_for(address, webhook_of(server_url) if server_url else None)
    registration = Registration(address, manifest, owned_by_organization(address, token))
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
