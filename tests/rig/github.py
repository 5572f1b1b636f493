"""One repository in the fake GitHub, with Ralph installed and a runner that the test turns by hand."""

import os
import re
import struct
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from flask import jsonify

from ralph_bot.fake_github import issues, pulls, runs
from ralph_bot.fake_github.ci import Ci
from ralph_bot.fake_github.demo_setup import APP
from ralph_bot.fake_github.models import Token
from ralph_bot.fake_github.runner import RUNNERS, RunnerPool
from ralph_bot.fake_github.triggers import start_workflows
from ralph_bot.git.command import Identity
from ralph_bot.git.objects import ABSENT
from ralph_bot.text.messages.markers import key_of
from tests.rig.fake_downloads import upload
from tests.rig.fake_sources import RunnerWithSources
from tests.rig.laptop import TEMPORARY, UNCONFINED, let_the_file_decide_confinement, wait_until
from tests.rig.people import ROLES, Issue, unread
from tests.rig.zygote import Zygote

ALICE = Identity("Alice", "alice@example.com")
GATE = '[quality_gates.test]\ncmd = "if [ -e broken ]; then echo error: $(cat broken); exit 1; fi"\n'


def stories(count):
    """An issue body that lists US-001, US-002 and so on."""
    return "\n".join(
        f"### US-{n:03}: Story {n}\n\nAcceptance criteria:\n\n- File {n} exists\n" for n in range(1, count + 1)
    )


def independent_stories(count):
    return stories(count).replace("Acceptance criteria:", "Depends on: none\n\nAcceptance criteria:")


def publish_source(site, name="tools/ralph"):
    """Make a public repository that holds Ralph's actions, with alice as its administrator."""
    repo = site.create_repo(name)
    repo.settings.private, repo.roles["alice"] = False, "admin"
    files = {f"actions/{action}/action.yml": b"" for action in ("work", "steer")}
    repo.set_branch(Token("alice"), "main", repo.storage.objects.commit_files(files, None, "Start\n", ALICE))
    # Tests pin this commit id.
    repo.set_branch(Token("alice"), "a" * 40, repo.head())
    return repo


def _png(size=16):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header, rows = struct.pack(">IIBBBBB", size, size, 8, 2, 0, 0, 0), (b"\0" + b"\xff\0\0" * size) * size
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


PNG = _png()
ONE_STORY, TWO_STORIES = stories(1), stories(2)


def _check(run, may_fail):
    own_output = "".join(line for line in run.log.splitlines() if line[:3] != "  |")
    assert "Traceback (most recent call last)" not in own_output, run.log
    assert may_fail or run.conclusion != "failure" or not run.workflow.startswith("ralph"), run.log


class GitHub:
    """The gate `test` fails while a file named `broken` exists. Ralph pushes as an App, and never polls."""

    def __init__(self, site, agent, zygote, name="acme/app", default_branch="main"):
        self.site, self.zygote = site, zygote
        self.repo = site.create_repo(name, default_branch)
        self.repo.roles.update(ROLES)
        self.settings = self.repo.settings
        self.comments_read = set()
        # Set to False to lose events.
        self.delivers_events = True
        self.repo.listeners.append(lambda event: self.delivers_events and start_workflows(self.repo, event))
        home = site.folder / "home"
        home.mkdir(exist_ok=True)
        self.plain_env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            **TEMPORARY,
        }
        env = {
            **self.plain_env,
            **UNCONFINED,
            "RALPH_AGENT_COMMAND": agent.command,
            "RALPH_CHECKS_POLL": "0",
            "RALPH_CHECKS_GRACE": "0",
            "RALPH_MAX_WAIT": "0",
        }
        steer_env = {"RALPH_PUSH_TOKEN": site.issue_token(APP)}
        # The seconds that each job has waited, and what happens after each wait.
        self.waited, self.meanwhile = [], lambda: None
        self._runs_at_once = False
        # The benchmarks pass a launcher of their own, whose jobs really wait and cannot be interrupted.
        launch, interrupt = (self._launch, zygote.interrupt) if isinstance(zygote, Zygote) else (zygote.launch, None)
        self.runner = RunnerWithSources(site, self.repo, launch, interrupt, env, steer_env)
        files = {"README.md": b"# App\n", ".ralph/config.toml": GATE.encode()}
        self.repo.set_branch(
            Token("alice"), default_branch, self.repo.storage.objects.commit_files(files, None, "Start\n", ALICE)
        )

    def _launch(self, arguments, env, cwd, log):
        """A wait moves the clock and takes no time, unless something else is running that the job may wait for."""
        job = len(self.waited)
        self.waited.append(0)

        def wait(seconds):
            self.waited[job] += seconds
            (time.sleep if self._runs_at_once or len(self.zygote.running) > 1 else self.site.advance)(seconds)
            self.meanwhile()

        return self.zygote.launch(arguments, env, cwd, log, wait)

    @contextmanager
    def acting(self):
        """People act in a second of their own, as GitHub's times have no finer grain."""
        with self.site.lock:
            self.site.advance(1)
            yield
            self.site.advance(1)

    def unexpected_comments(self, expected):
        """Return the kind and text of each unread comment of Ralph's, beyond one for each kind in `expected`.

        A comment's kind is the first words of the key in its marker, such as "ready", "halt" or "cannot-push".
        """
        places = list(self.repo.issues.values())
        places += [thread for issue in places if issue.pull for thread in issue.pull.threads]
        left, unexpected = list(expected), []
        for text in unread(self, [text for place in places for text in place.comments]):
            kind = re.match(r"cannot-push|no-loop|not-adopted|[a-z]+", key_of(text.body))[0]
            if kind in left:
                left.remove(kind)
            else:
                unexpected.append((kind, text.body))
        return unexpected

    def configure(self, toml="", gates=GATE):
        self.push({".ralph/config.toml": f"{toml}\n{gates}"})

    def push(self, files, branch=None, message="Change by hand", by="alice"):
        """A person's commit; a content of None deletes the file. A new branch starts from the default one."""
        let_the_file_decide_confinement(files, self.runner.env)
        objects, branch = self.repo.storage.objects, branch or self.repo.default_branch
        with self.repo.push_lock, self.acting():
            parent = self.repo.head(branch) or self.repo.head()
            written = {
                path: data.encode() if isinstance(data, str) else data
                for path, data in files.items()
                if data is not None
            }
            tree = objects.with_files(parent, written)
            if removed := [(path, ABSENT, "0" * 40) for path, data in files.items() if data is None]:
                tree = objects.edited_tree(tree, removed)
            commit = objects.commit(tree, [parent], message, ALICE)
            self.repo.set_branch(Token(by), branch, commit)
        return commit

    def set_branch(self, branch, commit, by="alice"):
        """Rewind a branch, or with None delete it."""
        with self.acting():
            self.repo.set_branch(Token(by), branch, commit)

    def add_ci(self, command="true", **options):
        self.runner.ci.append(ci := Ci(self.site, self.repo, command, self.plain_env, **options))
        return ci

    def open_issue(self, body=TWO_STORIES, labels=("ralph",), title="Add the feature", by="alice", **options):
        with self.acting():
            return Issue(self, issues.open_issue(self.repo, Token(by), title, body, list(labels), **options))

    def open_pull(self, branch, files, title="Bump left to 2.0", body="Bumps left.", by="bob", fork=None, base="main"):
        """Someone else's pull request, as the Issue that a loop would be on. A fork's commit is on no branch here."""
        head = self.push(files, branch, title, by) if files else None
        with self.acting():
            raw = pulls.open_pull(
                self.repo, Token(by), f"{fork}:{branch}" if fork else branch, base, title, body, False
            )
            if fork:
                self.repo.storage.git("update-ref", f"refs/pull/{raw.number}/head", head)
                self.repo.set_branch(Token(by), branch, None)
                raw.pull.head = head
        return Issue(self, raw)

    def upload(self, data=None, name=""):
        """Attach an image, or with a name another file, and return its address."""
        return upload(self.repo, PNG if data is None else data, name)

    def wake(self, issue):
        """Queue a wake-up, as any event would."""
        with self.site.lock:
            return runs.ralph_run(self.repo, "ralph.yml", "issue_comment", Token("alice"), {"issue": str(issue.number)})

    def run_next(self, may_fail=False):
        """The oldest queued run, or None. One of Ralph's that fails also fails the test, unless it may."""
        if run := self.runner.queued():
            self.runner.execute(run)
            _check(run, may_fail)
        return run

    def run_until(self, condition=None, *, iterations=None, sweeps=0, may_fail=False):
        """Until the condition holds, or so many more runs with a ticket have ended."""
        goal = None if iterations is None else self.iterations + iterations
        for _ in range(1000):
            if (condition and condition()) or (goal is not None and self.iterations >= goal):
                return
            if not self.run_next(may_fail):
                if sweeps <= 0 or not self.runner.tick():
                    assert condition is None and goal is None, "Ralph became idle first."
                    return
                sweeps -= 1
        raise AssertionError("Ralph never became idle.")

    def run_until_idle(self, sweeps=3, may_fail=False):
        """Until no run is queued and the sweep is off, or has fired so many times (each about 40 minutes later)."""
        self.run_until(sweeps=sweeps, may_fail=may_fail)

    def run_at_once(self, jobs=RUNNERS, *, may_fail=False):
        """Run up to so many runs at the same time, until none is queued or running. The sweep does not fire."""
        with self.running_at_once(jobs, may_fail=may_fail):
            pass

    @contextmanager
    def running_at_once(self, jobs=RUNNERS, *, may_fail=False):
        """Start each run as soon as it is queued, while the block acts as a person. Leaving waits until all is idle."""
        left, failed = threading.Event(), threading.Event()

        def execute(run):
            self.runner.execute(run)
            _check(run, may_fail)

        def keep_starting():
            self._runs_at_once = True
            with RunnerPool(self.runner, jobs, execute) as pool:
                while not (failed.is_set() or (left.is_set() and pool.is_idle)):
                    pool.start_queued()
                    pool.wait()
            self._runs_at_once = False

        with ThreadPoolExecutor(1) as background:
            starting = background.submit(keep_starting)
            try:
                yield
            except BaseException:
                if starting.done():
                    starting.result()
                # An agent may be waiting for something that the block was going to do.
                failed.set()
                while not wait([starting], timeout=0.1).done:
                    self.zygote.kill_jobs()
                raise
            left.set()
            starting.result()

    @contextmanager
    def while_running(self, marker):
        """Start the next run, and enter the block when its agent or gate has made the file `marker`."""
        with ThreadPoolExecutor(1) as pool:
            run = self.runner.queued()
            ending = pool.submit(self.runner.execute, run)
            wait_until(lambda: marker.exists() or ending.done())
            assert marker.exists(), run.log
            yield run
            ending.result()

    def during_next_iteration(self, action):
        """After its agent has finished and before its `steer` starts."""

        def once(run):
            self.runner.after_work = lambda run: None
            action()

        self.runner.after_work = once

    @property
    def iterations(self):
        return sum("ticket" in run.inputs and run.status == "completed" for run in self.repo.runs)

    def fail(self, method, path_part, status=502, *, times=1, after=False, message="Server Error", headers=None):
        """Answer matching requests with an error: instead of carrying them out, or `after` doing so."""
        left = [times]

        def intercept(left, exchange):
            if left[0] and exchange.method == method and path_part in f"{exchange.path} {exchange.body}":
                left[0] -= 1
                response = jsonify({"message": message})
                response.status_code = status
                response.headers.update(headers or {})
                return response
            return None

        (self.site.after if after else self.site.before).append(partial(intercept, left))
