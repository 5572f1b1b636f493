"""Sets up the demo's repository, users, CI and runner."""

import os
import shlex
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.attempt.environment import FROM_SHELL, Environment, without_github
from ralph_bot.config import Config, Gate
from ralph_bot.config.load import load_config
from ralph_bot.decoding import decode
from ralph_bot.errors import BadInput
from ralph_bot.fake_github.ci import Ci
from ralph_bot.fake_github.instance import Instance, Repo
from ralph_bot.fake_github.models import Token
from ralph_bot.fake_github.runner import JobProcesses, Runner
from ralph_bot.fake_github.triggers import start_workflows
from ralph_bot.git.command import Git, Identity
from ralph_bot.git.objects import Objects

SAMPLE = Path(__file__).parent / "sample"
REPO = "sandbox/project"
MAINTAINER, OUTSIDER = Token("maintainer"), Token("outsider")
APP = Token("ralph-app[bot]", {"contents": "write", "pull_requests": "write"})
_CONFIG_FILE = ".ralph/config.toml"
_SAMPLE_CONFIG = b'parallel_stories = 2\n\n[quality_gates.test]\ncmd = "python3 -m unittest"\n'
_SAMPLE_CI = "python3 -m unittest && python3 check_docs.py"
# The fake GitHub's CI starts at once, so the demo need not wait as long as GitHub needs.
_FAST_SETTINGS = {"RALPH_CHECKS_GRACE": "1"}
# The user's own settings for these would point the demo away from the fake GitHub.
_PRODUCTION_VARIABLES = (
    "GITHUB_",
    *(f"RALPH_{name}_" for name in ("GITHUB", "APP", "TOKEN", "PRIVATE", "WEBHOOK", "OIDC", "PUBLIC", "ALLOWED")),
)


@dataclass(frozen=True)
class DemoOptions:
    repo: Path | None = None
    issue: Path | None = None
    agent: str | None = None
    agent_command: str | None = None
    ci: str | None = None
    keep: Path | None = None
    as_json: bool = False
    serve: bool = False
    app: bool = False

    @property
    def is_scripted(self) -> bool:
        return not (self.repo or self.agent or self.agent_command)

    @property
    def sample_config(self) -> bytes:
        # With the scripted agent only Ralph's own code runs, so the demo also works where confinement cannot.
        return (b"confine = false\n" if self.is_scripted else b"") + _SAMPLE_CONFIG

    def read_config(self) -> Config | None:
        """Return None if it is not valid, which the first job reports."""
        sample = {_CONFIG_FILE: self.sample_config}
        try:
            return load_config(partial(Objects(Git(self.repo)).file, "HEAD") if self.repo else sample.get).config
        except BadInput:
            return None

    def check(self) -> None:
        if self.agent and self.agent_command:
            raise BadInput("Pass either --agent or --agent-command, not both.")
        if self.agent not in (None, "auto", *AGENTS):
            raise BadInput(f"Ralph knows no agent {self.agent!r}. Name one of {', '.join(AGENTS)}.")
        if self.agent_command is not None and not self.agent_command.strip():
            raise BadInput("--agent-command is empty. Give the shell command that starts the agent.")
        if self.repo and not (self.issue or self.serve):
            raise BadInput("--repo needs --issue FILE: a text file whose first line is the issue's title.")
        if self.issue and self.is_scripted:
            raise BadInput("The scripted agent knows only the sample's issue. Add --agent NAME or --agent-command CMD.")
        if self.repo and not (self.repo.is_dir() and Git(self.repo).attempt("rev-parse", "--verify", "HEAD").code == 0):
            raise BadInput(f"{self.repo} is not a git repository with a commit. Run `git init` and commit there first.")
        if self.keep and (self.keep.is_file() or (self.keep / f"{REPO}.git").exists()):
            raise BadInput(f"{self.keep} is a file, or holds an earlier demo. Remove it, or change --keep.")
        if self.keep:
            try:
                self.keep.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise BadInput(f"{self.keep} cannot be made: {error.strerror}. Give --keep another folder.") from error

    def check_confinement(self) -> None:
        if config := self.read_config():
            Environment(os.environ, config).executor.check()

    def read_issue(self) -> tuple[str, str] | None:
        """Return the issue's title and body."""
        if self.repo and not self.issue:
            return None
        path = self.issue or SAMPLE / "issue.md"
        try:
            title, _, body = decode(path.read_bytes(), str(path)).strip().partition("\n")
        except OSError as error:
            raise BadInput(f"The issue file {path} cannot be read: {error.strerror}.") from error
        if not title:
            raise BadInput(f"The issue file {path} is empty. Put the title on its first line, and the text below.")
        return title.lstrip("# ").strip(), body.strip("\n")


def set_up_demo(site: Instance, options: DemoOptions, processes: JobProcesses) -> Runner:
    repo = _clone(site, options.repo) if options.repo else _sample(site, options.sample_config)
    repo.notice_pushes(MAINTAINER)
    repo.roles[MAINTAINER.login] = "admin"
    if not options.app:
        repo.listeners.append(partial(start_workflows, repo))

    own = {key: value for key, value in without_github(os.environ).items() if not key.startswith(_PRODUCTION_VARIABLES)}
    direct = ",".join(filter(None, ("127.0.0.1", own.get("no_proxy") or own.get("NO_PROXY"))))
    env = {**_FAST_SETTINGS, **own, "no_proxy": direct, "NO_PROXY": direct, FROM_SHELL: " ".join(own)}
    if options.agent:
        env |= {"RALPH_AGENT": options.agent, "RALPH_AGENT_COMMAND": "auto"}
    elif options.agent_command:
        env["RALPH_AGENT_COMMAND"] = options.agent_command
    elif options.is_scripted:
        env["RALPH_AGENT_COMMAND"] = shlex.join([sys.executable, str(SAMPLE / "scripted_agent.py")])

    steer_env = {} if options.app else {"RALPH_PUSH_TOKEN": site.issue_token(APP)}
    runner = Runner(site, repo, processes.launch, processes.interrupt, env, steer_env)
    if command := (options.ci or "").strip() or (None if options.repo else _SAMPLE_CI):
        # It runs the agent's code on this machine, so it is treated as a gate.
        config = (options.read_config() or Config()).model_copy(update={"quality_gates": {"ci": Gate(cmd=command)}})
        gates = Environment(own, config)
        ci = Ci(site, repo, command, gates.for_gates, until=lambda: processes.is_closed, executor=gates.executor)
        runner.ci.append(ci)
    return runner


def _clone(site: Instance, source: Path) -> Repo:
    """Create a repository from the commits on the source's current branch."""
    git = Git(source)
    branch = git.attempt("symbolic-ref", "--short", "HEAD").text or "main"
    repo = site.create_repo(REPO, branch)
    git_dir = git("rev-parse", "--absolute-git-dir")
    repo.storage.git("fetch", "--quiet", "--no-tags", "--update-shallow", git_dir, f"HEAD:refs/heads/{branch}")
    return repo


def _sample(site: Instance, config: bytes) -> Repo:
    repo, project = site.create_repo(REPO), SAMPLE / "project"
    paths = [path for path in sorted(project.rglob("*")) if path.suffix in (".py", ".md")]
    files = {str(path.relative_to(project)): path.read_bytes() for path in paths}
    files[_CONFIG_FILE] = config
    author = Identity("Maintainer", "maintainer@example.com")
    commit = repo.storage.objects.commit_files(files, None, "Add slugify\n", author)
    repo.storage.git("update-ref", "refs/heads/main", commit)
    return repo
