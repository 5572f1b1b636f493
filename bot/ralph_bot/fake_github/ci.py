"""A repository's own CI: a workflow with one job, run on each push to a pull request."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ralph_bot.attempt.execution import process
from ralph_bot.attempt.execution.executor import Access, Executor, HostExecutor
from ralph_bot.fake_github import pulls, runs
from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import CheckRun, RepoEvent, WorkflowRun
from ralph_bot.git.command import Git

TIMEOUT = 1800


@dataclass
class Ci:
    site: Instance
    repo: Repo
    command: str
    env: Mapping[str, str]
    name: str = "ci"
    skips_drafts: bool = False
    # A job is ended as soon as this returns true.
    until: Callable[[], bool] = lambda: False
    executor: Executor = field(default_factory=HostExecutor)

    def __post_init__(self) -> None:
        self._on_drafts: set[int] = set()
        self.repo.workflows[self.workflow] = True
        self.repo.listeners.append(self._on_event)

    @property
    def workflow(self) -> str:
        return f"{self.name}.yml"

    def _on_event(self, event: RepoEvent) -> None:
        pull = event.issue.pull if event.issue else None
        types = ("opened", "synchronize", "reopened")
        readied = event.action == "ready_for_review" and self.skips_drafts and not event.sender.is_actions
        if event.name != "pull_request" or pull is None or not (event.action in types or readied):
            return
        # A pull request with conflicts has no merge commit to run on.
        if not pulls.conflicts(self.repo, pull):
            run = runs.new_run(
                self.repo, self.workflow, self.name, "pull_request", event.sender, pull.branch, pull.head
            )
            if pull.draft:
                self._on_drafts.add(run.id)
            if event.sender.is_actions:
                run.status, run.conclusion = "completed", "action_required"

    def execute(self, run: WorkflowRun) -> None:
        with self.site.lock:
            check = runs.new_check(self.repo, self.name, run.commit, run.suite)
            run.status = check.status = "in_progress"
        conclusion = "skipped" if self.skips_drafts and run.id in self._on_drafts else self._job(check)
        with self.site.lock:
            check.status, check.conclusion = "completed", conclusion
            runs.finish(self.repo, run, conclusion)

    def _job(self, check: CheckRun) -> str:
        lines = ["##[group]Run actions/checkout", "##[endgroup]", f"##[group]Run {self.command}", "##[endgroup]"]
        with tempfile.TemporaryDirectory(dir=self.site.folder, ignore_cleanup_errors=True) as folder:
            git = Git(Path(folder))
            git("clone", "--quiet", "--shared", "--no-checkout", str(self.repo.storage.path), ".")
            git("checkout", "--quiet", check.commit)
            argv, env = process.shell(self.command), {**self.env, "CI": "true"}
            spec = process.ProcessSpec(argv, git.path, env, TIMEOUT, lines.append, until=self.until)
            ended = self.executor.run(spec, Access(git.path))
        if ended.code:
            lines.append(f"##[error]Process completed with exit code {ended.code}.")
        lines += ["Post job cleanup.", "Cleaning up orphan processes"]
        moment = f"{self.repo.now():%Y-%m-%dT%H:%M:%S}.0000000Z"
        check.log = "".join(f"{moment} {line}\n" for line in lines).encode()
        return "failure" if ended.code else "success"
