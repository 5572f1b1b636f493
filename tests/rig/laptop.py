"""A person's checkout, in which `ralph` runs as a real process."""

import itertools
import json
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

GATE = "if grep -rs BROKEN --include='*.txt' --exclude=progress.txt .; then echo 'the widget is cracked'; exit 1; fi"
BRANCH = "ralph/widgets"
# `make test` needs no bubblewrap, so the shell and the runner have this until a test's configuration sets `confine`.
UNCONFINED = {"RALPH_CONFINE": "false"}
# `make test` keeps temporary files in memory.
TEMPORARY = {name: os.environ[name] for name in ["TMPDIR"] if name in os.environ}
SHELL_SECRETS = {
    "DATABASE_URL": "postgres://app:hunter2@db.example/app",
    "PGPASSWORD": "made-up-postgres-password",
    "GITHUB_PAT": "made-up-personal-token",
    "DB_PASSWORD": "sh0rt",
    "SENTRY_DSN": "https://made-up@sentry.example/1",
    "SLACK_WEBHOOK": "https://hooks.example/made-up",
    "STRIPE_SK": "made-up-stripe-key",
    "AWS_SECRET_ACCESS_KEY": "made-up-aws-secret-key",
}


def let_the_file_decide_confinement(files, env):
    if isinstance(text := files.get(".ralph/config.toml"), str) and re.search(r"(?m)^confine =", text):
        env.pop("RALPH_CONFINE", None)


def prd(*titles, branch=BRANCH, **fields):
    """Every story gets the `fields`."""
    stories = [
        {"id": f"US-{n}", "title": title, "acceptanceCriteria": [f"{title} works"], "passes": False, "notes": ""}
        | fields
        for n, title in enumerate(titles, 1)
    ]
    return json.dumps({"project": "Widgets", "branchName": branch, "userStories": stories}, indent=2) + "\n"


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@dataclass
class Ran:
    code: int
    output: str


@dataclass
class Running:
    pid: int
    result: object
    log: object


class Laptop:
    _numbers = itertools.count()

    def __init__(self, home, agent, zygote, name="project"):
        self.home, self.path, self._agent, self._zygote = home, home / name, agent, zygote
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", "LANG": "C.UTF-8"}
        self.env |= UNCONFINED | TEMPORARY

    def init(self):
        self.path.mkdir()
        (self.home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.com\n")
        self.git("init", "--quiet", "--initial-branch=main", "--template=")
        self.configure()
        self.commit({"README.md": "Widgets\n"})
        return self

    def configure(self, *lines):
        keys = [f"agent_command = {json.dumps(self._agent.command)}", *lines]
        self.write({".ralph/config.toml": "\n".join([*keys, "[quality_gates]", f"test = {json.dumps(GATE)}", ""])})

    def work_tree(self, name):
        self.git("worktree", "add", "--quiet", "-b", name, str(self.home / name))
        return Laptop(self.home, self._agent, self._zygote, name)

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.path, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.rstrip()

    def write(self, files):
        let_the_file_decide_confinement(files, self.env)
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content.encode())

    def commit(self, files, message="By hand"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "--quiet", "-m", message)

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def ralph(self, *arguments, log=None, **env):
        log = log or self.home / f"log-{next(self._numbers)}"
        code = self._zygote.launch(arguments, self.env | env, self.path, log)
        output = log.read_text()
        assert "Traceback" not in output, output
        return Ran(code, output)

    def expect(self, code, *arguments, **env):
        ran = self.ralph(*arguments, **env)
        assert ran.code == code, ran.output
        return ran.output

    def start(self, *arguments):
        """In the background. The zygote knows its jobs by this variable."""
        key = f"job-{next(self._numbers)}"
        pool, log = ThreadPoolExecutor(1), self.home / key
        log.touch()
        result = pool.submit(self.ralph, *arguments, log=log, GITHUB_TOKEN=key)
        pool.shutdown(wait=False)
        wait_until(lambda: key in self._zygote.running or result.done())
        return Running(self._zygote.running[key], result.result, log)

    def hang(self):
        """A line of shell that waits until `release`, once `hung` has given its process id."""
        home = os.fspath(self.home)
        return f"echo $$ > {home}/p; mv {home}/p {home}/hung; while [ -e {home}/hung ]; do sleep 0.05; done"

    def hung(self):
        wait_until((self.home / "hung").exists)
        return int((self.home / "hung").read_text())

    def release(self):
        (self.home / "hung").unlink(missing_ok=True)

    @property
    def clone(self):
        (folder,) = (self.home / ".local/state/ralph").glob(f"{self.path.name}-*")
        return folder

    def status(self, *arguments):
        return json.loads(self.expect(0, "status", "--json", *arguments))

    @property
    def branch(self):
        return self.git("branch", "--show-current")

    @property
    def subjects(self):
        return self.git("log", "--reverse", "--format=%s", "main..HEAD").splitlines()

    @property
    def uncommitted(self):
        return sorted(line[3:] for line in self.git("status", "--porcelain", "-uall").splitlines())

    @property
    def ticks(self):
        return [story["passes"] for story in json.loads(self.read("prd.json"))["userStories"]]

    @property
    def has_broken_code_on_a_branch(self):
        return bool(self.git("log", "--branches", "--format=%h", "-G^BROKEN", "--", "*.txt", ":!progress.txt"))
