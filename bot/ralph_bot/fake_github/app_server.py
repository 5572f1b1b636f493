"""Runs the real `ralph serve` as a process, for an App on the fake GitHub."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import requests
from prometheus_client.parser import text_string_to_metric_families

from ralph_bot.errors import RalphError
from ralph_bot.fake_github.instance import Instance
from ralph_bot.fake_github.models import RegisteredApp
from ralph_bot.fake_github.webhooks import direct

_TIMEOUT = 120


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
