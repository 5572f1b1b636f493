"""`ralph init --app`: creates the App, and puts its credentials where they are needed."""

import os
import shutil
import tempfile
from pathlib import Path

from ralph_bot.errors import RalphError
from ralph_bot.github.app import AppCredentials
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.labels_secrets import RepoSetup
from ralph_bot.onboarding.manifest import create_app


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
