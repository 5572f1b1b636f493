"""Runs the real `ralph serve` as a process, for an App on the fake GitHub."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from prometheus_client.parser import text_string_to_metric_families

from ralph_bot.attempt.agents.registry import KEY_NAMES
from ralph_bot.errors import RalphError
from ralph_bot.fake_github import apps, oidc
from ralph_bot.fake_github.demo_setup import MAINTAINER
from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import RegisteredApp
from ralph_bot.fake_github.runner import ID_TOKEN_URL, SWEEP_INTERVAL, Runner
from ralph_bot.fake_github.webhooks import Webhook, direct
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.github.repo_address import RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.loop.model.state import FORMAT

_TIMEOUT = 120
# Longer than the server takes to poll checks that have just begun.
_QUIET_SECONDS = 4
_WORKFLOW_PATH = f".github/workflows/{WORKFLOW}"


class AppServer:
    def __init__(self, site: Instance, app: RegisteredApp, env: Mapping[str, str], log: Path) -> None:
        self.log, self.url, self._port = log, "", "0"
        self.env = {
            **env,
            "RALPH_APP_ID": str(app.id),
            "RALPH_PRIVATE_KEY": app.pem,
            "RALPH_WEBHOOK_SECRET": app.webhook_secret,
            "RALPH_GITHUB_API_URL": site.api_url,
        }
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> "AppServer":
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *raised: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start the server and wait until it answers. After a restart it has the same port."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-P", "-m", "ralph_bot", "serve", "--host", "127.0.0.1", "--port", self._port]
        with self.log.open("ab") as output:
            before = len(self.entries())
            self._process = subprocess.Popen(
                command, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
            )
        deadline = time.monotonic() + _TIMEOUT
        while not (url := next((entry["url"] for entry in self.entries()[before:] if "url" in entry), None)):
            if not self.is_running or time.monotonic() > deadline:
                raise RalphError(f"The App server did not start.\n{self.log.read_text(errors='replace')[-2000:]}")
            time.sleep(0.05)
        self.url, self._port = url, url.rpartition(":")[2]
        self._get("/healthz")

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def stop(self) -> int | None:
        """Stop the server with SIGTERM, and return its exit status."""
        if self._process is None:
            return None
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(30)
        self.kill()
        return self._process.returncode

    def kill(self) -> None:
        """Kill the server and gunicorn's worker. Its tasks then end by themselves."""
        if self._process and self.is_running:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def entries(self) -> list[dict[str, Any]]:
        lines = self.log.read_text(errors="replace").splitlines(keepends=True)
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}\n")]

    def metric(self, name: str, **labels: str) -> float:
        families = text_string_to_metric_families(self._get("/metrics"))
        samples = (sample for family in families for sample in family.samples)
        return sum(one.value for one in samples if one.name == name and labels.items() <= one.labels.items())

    @property
    def is_idle(self) -> bool:
        return not self.metric("ralph_tasks_unfinished")

    def _get(self, path: str) -> str:
        try:
            return direct("GET", f"{self.url}{path}", timeout=_TIMEOUT).text
        except requests.RequestException as error:
            raise RalphError(f"The App server has ended.\n{self.log.read_text(errors='replace')[-2000:]}") from error


@dataclass
class Deployment:
    """A repository set up for the server: webhooks wake Ralph, and Actions runs only the iterations."""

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
