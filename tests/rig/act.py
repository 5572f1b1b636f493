"""Runs workflow files under nektos/act, on the host, against the fake GitHub."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import ACTIONS_APP, ACTIONS_LOGIN, CheckRun, Token
from ralph_bot.fake_github.webhooks import payload_of
from tests.rig import ROOT
from tests.rig.checkout import SOURCE

ACT = ROOT / ".tools/workflows/bin/act"
WHEELS = ROOT / ".tools/action-wheels"
STAND_INS = ROOT / "tests/real/stand_ins"


def workflow_payload(site, repo, event):
    """The webhook's payload, with the fields that only the workflows read."""
    payload = payload_of(site, repo, event)
    if "issue" in payload:
        blocked = sum(event.issue.number in other.blocked_by for other in repo.issues.values())
        payload["issue"]["issue_dependencies_summary"] = {"total_blocking": blocked}
    if "pull_request" in payload and event.issue.pull.fork:
        payload["pull_request"]["head"]["repo"] = {"full_name": event.issue.pull.fork}
    if event.run:
        message = repo.storage.git("log", "-1", "--format=%B", event.run.commit)
        payload["workflow_run"]["head_commit"] = {"message": message}
    return payload


def act(folder, workflow, event, payload, arguments=()):
    """Yields act's log records. `folder` is new, and is its home."""
    assert ACT.exists(), "Run `make tools` first."
    (folder / "cwd").mkdir(parents=True)
    # act refuses this key.
    (folder / "workflow.yml").write_text(re.sub(r"(?m)^ *cache-mode: .*\n", "", workflow))
    (folder / "event.json").write_text(json.dumps(payload))
    command = [ACT, event, "--json", "-e", folder / "event.json", "-W", folder / "workflow.yml", *arguments]
    command += ["-P", "ubuntu-latest=-self-hosted", "-P", "ubuntu-slim=-self-hosted", "--container-daemon-socket", "-"]
    command += [
        "--no-cache-server",
        "--no-skip-checkout",
        "--env",
        f"GITHUB_REPOSITORY={payload['repository']['full_name']}",
    ]
    # Steps inherit this environment. Its Python is not the one that has Ralph installed.
    env = {
        "PATH": os.pathsep.join([f"{sys.base_prefix}/bin", str(Path(shutil.which("git")).parent), os.defpath]),
        "HOME": str(folder),
        "LANG": "C.UTF-8",
        "ACT_DISABLE_VERSION_CHECK": "1",
        **dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), str(WHEELS)),
        **dict.fromkeys(("PIP_NO_INDEX", "UV_OFFLINE"), "1"),
    }
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder / "cwd", env=env, text=True, **pipes) as process:
        for line in process.stdout:
            yield json.loads(line) if line.startswith("{") else {"msg": line}
    yield {"msg": "", "exit": process.returncode}


class ActRunner:
    """Runs Ralph's queued runs from the files on the default branch, each job with the permissions that it names."""

    def __init__(self, github, folder):
        self.site, self.repo, self.folder = github.site, github.repo, folder
        self._payloads = {}
        # After the listener that queues runs.
        self.repo.listeners.append(self._remember)
        for part in ("actions", "bot"):
            shutil.copytree(ROOT / part, folder / "ralph" / part, ignore=shutil.ignore_patterns("__pycache__"))
        self._actions = {SOURCE: folder / "ralph"}

    def _remember(self, event):
        for run in self.repo.runs:
            if run.event == event.name and run.id not in self._payloads:
                self._payloads[run.id] = workflow_payload(self.site, self.repo, event)

    def execute(self, run):
        text = self.repo.storage.objects.file(self.repo.head(), f".github/workflows/{run.workflow}").decode()
        jobs, folder = yaml.safe_load(text)["jobs"], self.folder / str(run.id)
        (artifacts := folder / "artifacts").mkdir(parents=True)
        repository = {"full_name": self.repo.name, "default_branch": self.repo.default_branch, "private": True}
        payload = self._payloads.get(run.id) or {"repository": repository, "inputs": run.inputs}
        token = self.site.issue_token(Token(ACTIONS_LOGIN, {}, (self.repo.name,), run.id))
        run.status, current = "in_progress", None
        for record in act(folder, text, run.event, payload, self._arguments(run, text, token, artifacts)):
            # act warns at every step that its own folder is no git repository.
            run.log += "" if record.get("level") == "warning" else record["msg"].rstrip("\n") + "\n"
            # act has one token for a whole run, so its rights change as each job starts.
            if record.get("jobID", current) != current:
                current, run.jobs = record["jobID"], run.jobs + 1
                rights = {name.replace("-", "_"): level for name, level in jobs[current]["permissions"].items()}
                with self.site.lock:
                    self.site.tokens[token] = Token(ACTIONS_LOGIN, rights, (self.repo.name,), run.id)
                    for artifact in artifacts.iterdir():
                        runs.upload(self.repo, run, artifact.name, artifact)
            self._record_job(run, record)
        del self.site.tokens[token]
        with self.site.lock:
            runs.finish(self.repo, run, "failure" if record["exit"] else "success")

    def _record_job(self, run, record):
        """Show the job in the API, with its steps, annotations and log."""
        if (name := record.get("jobID")) not in ("work", "steer") or record.get("level") == "warning":
            return
        if (job := getattr(run, f"{name}_job")) is None:
            job = CheckRun(
                self.site.next_id(), name, run.commit, run.suite, ACTIONS_APP, self.site.now(), "in_progress"
            )
        with self.site.lock:
            setattr(run, f"{name}_job", job)
            job.log += record["msg"].encode() if record.get("raw_output") else b""
            if record.get("command") == "error":
                job.annotations.append((".github", 1, record["arg"]))
            if "stepResult" in record and record.get("stage", "Main") == "Main":
                job.steps[record["step"]] = record["stepResult"]
            if "jobResult" in record:
                job.status, job.conclusion = "completed", record["jobResult"]

    def _arguments(self, run, text, token, artifacts):
        variables = {
            "GITHUB_API_URL": self.site.api_url,
            "GITHUB_SERVER_URL": self.site.url,
            "GITHUB_RUN_ID": run.id,
            "GITHUB_RUN_ATTEMPT": run.attempt,
            "STAND_IN_ARTIFACTS": artifacts,
        }
        used = re.findall(r"uses: (actions/([\w-]+)@\w+)", text + (ROOT / "actions/work/action.yml").read_text())
        options = {
            "--env": variables,
            "--secret": {**self.repo.secrets, "GITHUB_TOKEN": token},
            "--local-repository": self._actions | {action: STAND_INS / name for action, name in used},
        }
        return [f"{option}={name}={value}" for option, table in options.items() for name, value in table.items()]
