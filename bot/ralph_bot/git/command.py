"""Runs git in one directory, with no hooks and no prompts."""

import base64
import errno
import os
import re
import shlex
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import git

from ralph_bot.errors import RalphError

_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "commit.gpgSign=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "rerere.enabled=false",
)
_ENVIRONMENT = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LANGUAGE": "C",
}
_LOCKED = re.compile(r"Unable to create '(.+\.lock)': File exists")


class GitError(RalphError):
    pass


@dataclass(frozen=True)
class Identity:
    name: str
    email: str

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>"

    @property
    def env(self) -> dict[str, str]:
        return {
            f"GIT_{role}_{part}": value
            for role in ("AUTHOR", "COMMITTER")
            for part, value in (("NAME", self.name), ("EMAIL", self.email))
        }


ACTIONS_BOT = Identity("github-actions[bot]", "41898282+github-actions[bot]@users.noreply.github.com")


@dataclass(frozen=True)
class Remote:
    url: str
    token: str = field(default="", repr=False)

    @property
    def env(self) -> dict[str, str]:
        """Return variables that give the token to one command, so that it is not on disk or in a process list."""
        basic = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        # The empty value first drops any header that a checkout left behind.
        headers = ("", f"Authorization: Basic {basic}") if self.token else ()
        settings = [(f"http.{self.url}.extraHeader", header) for header in headers]
        settings += [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "120")]
        env = {"GIT_CONFIG_COUNT": str(len(settings))}
        for index, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return env


@dataclass(frozen=True)
class Output:
    code: int
    data: bytes
    errors: str

    @property
    def text(self) -> str:
        return os.fsdecode(self.data).strip()

    @property
    def message(self) -> str:
        """Return why the command failed."""
        locked = _LOCKED.search(self.errors)
        return explain_lock(locked[1]) if locked else self.errors.strip() or f"it ended with status {self.code}"


class Git:
    def __init__(self, path: Path, *settings: str, git_dir: Path | None = None) -> None:
        """With `git_dir`, nothing in the work tree can lead git to another repository."""
        self.path = path
        self._git = git.Git(path)
        self.prefix = ["git", *(word for setting in (*_SETTINGS, *settings) for word in ("-c", setting))]
        self.prefix += [f"--git-dir={git_dir}", f"--work-tree={path.absolute()}"] if git_dir else []

    def attempt(self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None) -> Output:
        """Run a command whose failure the caller handles. A full disk raises OSError, as for any other write."""
        with tempfile.TemporaryFile() if stdin else open(os.devnull, "rb") as source:
            if stdin:
                source.write(stdin)
                source.seek(0)
            code, data, errors = self._git.execute(
                [*self.prefix, *arguments],
                istream=source,
                env={**_ENVIRONMENT, **(env or {})},
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        if code and re.search(r"(?m)^(?:error|fatal): .*(?:No space left on device|Out of diskspace)", errors):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.path))
        return Output(code, data, errors)

    def raw(self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None) -> bytes:
        output = self.attempt(*arguments, stdin=stdin, env=env)
        if output.code:
            raise GitError(f"git {arguments[0]} failed: {output.message}")
        return output.data

    def find(self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None) -> Output:
        """Run a command whose status 1 means that it found nothing. Any other failure raises GitError."""
        if (output := self.attempt(*arguments, stdin=stdin, env=env)).code not in (0, 1):
            raise GitError(f"git {arguments[0]} failed: {output.message}")
        return output

    def __call__(self, *arguments: str, stdin: bytes | None = None, env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.raw(*arguments, stdin=stdin, env=env)).strip()

    def paths(self, command: str, *arguments: str, env: Mapping[str, str] | None = None) -> list[str]:
        """Run a command that lists paths, and return them."""
        return paths_in(self.raw(command, "-z", *arguments, env=env))

    def ignored(self, paths: Iterable[str]) -> list[str]:
        """Return the paths that git ignores, whether they exist or not. A tracked file is never ignored."""
        # check-ignore refuses literal pathspecs.
        env = {"GIT_LITERAL_PATHSPECS": "0"}
        return paths_in(self.find("check-ignore", "-z", "--stdin", stdin=listing_of(paths), env=env).data)


def explain_lock(path: str, holder: int | None = None) -> str:
    meaning = f"The lock file {path} exists. Git makes it while it writes, and leaves it behind if it is killed."
    if holder:
        return f"{meaning} A running git (process {holder}) may hold it. Finish or stop that command, then run again."
    return f"{meaning} If no git command is running in this repository, run `rm {shlex.quote(path)}`, then run again."


def listing_of(paths: Iterable[str]) -> bytes:
    """Encode paths in the format that git uses with `-z`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def paths_in(listing: bytes) -> list[str]:
    return [os.fsdecode(path) for path in listing.split(b"\0") if path]
