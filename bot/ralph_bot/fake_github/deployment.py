"""A repository set up for the App server: webhooks wake Ralph, and Actions runs only the iterations."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass

from ralph_bot.attempt.agents.registry import KEY_NAMES
from ralph_bot.fake_github import apps, oidc
from ralph_bot.fake_github.app_server import AppServer
from ralph_bot.fake_github.demo_setup import MAINTAINER
from ralph_bot.fake_github.instance import Repo
from ralph_bot.fake_github.models import RegisteredApp
from ralph_bot.fake_github.runner import ID_TOKEN_URL, SWEEP_INTERVAL, Runner
from ralph_bot.fake_github.webhooks import Webhook
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.github.repo_address import RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.loop.model.state import FORMAT

# Longer than the server takes to poll checks that have just begun.
_QUIET_SECONDS = 4
_WORKFLOW_PATH = f".github/workflows/{WORKFLOW}"


@dataclass
class Deployment:
    runner: Runner
    app: RegisteredApp
    server: AppServer
    webhook: Webhook

    @property
    def is_idle(self) -> bool:
        return self.webhook.is_idle and self.server.is_idle

    def tick(self) -> bool:
        """Wait for the server's timer. If nothing changes, advance the clock and wait for its next sweep."""
        repo = self.runner.repo
        before, deadline = (repo.refs, len(repo.runs)), time.monotonic() + _QUIET_SECONDS

        def has_moved() -> bool:
            time.sleep(0.1)
            return (repo.refs, len(repo.runs)) != before

        while time.monotonic() < deadline:
            if has_moved():
                return True
        self.runner.site.advance(4 * SWEEP_INTERVAL)
        sweeps = self.server.metric("ralph_sweeps_total")
        while not has_moved() and self.server.metric("ralph_sweeps_total") == sweeps:
            pass
        return True


def add_workflow(repo: Repo) -> None:
    """Commit the part of the workflow that the server reads. The runner needs no file."""
    objects, head = repo.storage.objects, repo.head() or ""
    text = f"jobs:\n  steer:\n    steps:\n      - with:\n          state-format: {FORMAT}\n"
    tree = objects.with_files(head, {_WORKFLOW_PATH: text.encode()})
    repo.set_branch(MAINTAINER, repo.default_branch, objects.commit(tree, [head], "Set up Ralph", ACTIONS_BOT))


@contextmanager
def deployed(runner: Runner, settings: Mapping[str, str]) -> Iterator[Deployment]:
    """Run a server for the repository. The steer job gets its push token from the server's /token."""
    site, repo = runner.site, runner.repo
    if repo.storage.blob(repo.head() or "", _WORKFLOW_PATH) is None:
        add_workflow(repo)
    app = apps.register(site)
    installation = apps.install(site, app, repo.name)
    for workflow in (RELAY_WORKFLOW, SWEEP_WORKFLOW):
        repo.workflows.pop(workflow, None)
    env = {name: value for name, value in runner.env.items() if name not in KEY_NAMES} | dict(settings)
    with (
        AppServer(site, app, env, site.folder / "logs" / "server.log") as server,
        closing(Webhook(app, installation.id, repo)) as webhook,
    ):
        app.webhook_url = f"{server.url}/webhook"
        # The server has a timer, so the job need not wait for checks.
        runner.steer_env = {"RALPH_TOKEN_URL": f"{server.url}/token", "RALPH_CHECKS_POLL": "0"}
        runner.steer_env[ID_TOKEN_URL] = f"{site.url}{oidc.PATH}/request?api-version=2.0"
        yield Deployment(runner, app, server, webhook)
