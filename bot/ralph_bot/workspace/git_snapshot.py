"""Undoes what an agent did to git itself: its commits, branches, index and settings."""

import os
import re
import shutil
from pathlib import Path

from ralph_bot.git.command import Git, GitError
from ralph_bot.git.lock_files import LockFiles
from ralph_bot.git.objects import Objects

_IN_PROGRESS_FILES = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "REVERT_HEAD")
# Settings that make a commit differ from the files. Others may be the user's own, made meanwhile, and stay.
_AFFECTS_COMMITS = re.compile(
    r"filter\.|include|extensions\.worktreeconfig"
    r"|core\.(?:worktree|bare|sparse|filemode|symlinks|autocrlf|eol|ignore|trustctime|checkstat|attributesfile)"
)
# Lines of HEAD's reflog.
_MADE_A_COMMIT = re.compile(r"^\w+ (\w+) [^\t]*\t(?:commit|cherry-pick|revert|am\b|.*: Merge made)", re.MULTILINE)
_CHECKED_OUT = re.compile(r"\tcheckout: moving from \S+ to (\S+)")


class GitSnapshot:
    """Records git's HEAD, branches, index and settings at the moment that it is created."""

    def __init__(self, git: Git, git_dir: Path, head: str, with_branches: bool = True) -> None:
        self._git, self._git_dir, self._head = git, git_dir, head
        pointer = git_dir / "commondir"
        common = git_dir / pointer.read_text().strip() if pointer.exists() else git_dir
        self._config = common / "config"
        self._config_before = self._config.read_bytes()
        files = (common / "info/attributes", git_dir / "info/sparse-checkout", git_dir / "config.worktree")
        self._files = {path: _read(path) for path in (*files, git_dir / "index")}
        self._index_time = (git_dir / "index").stat().st_mtime_ns
        self._log_length = len(_read(git_dir / "logs/HEAD") or b"")
        self._with_branches = with_branches
        self._branches = Objects(git).refs("refs/heads") if with_branches else {}
        self._locks = LockFiles(git.path, git_dir, common)
        self._branch_locks = self._locks.of_all_branches()

    def restore(self) -> None:
        """Restore what was recorded. The files in the work tree are not touched."""
        if not (self._config.exists() and (self._git_dir / "HEAD").exists()):
            raise GitError("The .git folder is gone.")
        self._locks.remove_abandoned([*self._locks.of_work_tree, *(self._locks.of_all_branches() - self._branch_locks)])
        for name in _IN_PROGRESS_FILES:
            (self._git_dir / name).unlink(missing_ok=True)
        for name in ("rebase-merge", "rebase-apply", "sequencer"):
            shutil.rmtree(self._git_dir / name, ignore_errors=True)
        for path, content in self._files.items():
            if content is None:
                path.unlink(missing_ok=True)
            elif _read(path) != content:
                path.write_bytes(content)
        # Git tells from this time which entries it must not trust.
        os.utime(self._git_dir / "index", ns=(self._index_time, self._index_time))
        if self._config.read_bytes() != self._config_before:
            self._reset_settings()
        moved = self._moved_branches() if self._with_branches else []
        if (self._git_dir / "HEAD").read_bytes().strip() != self._head.encode():
            self._git("update-ref", "--no-deref", "HEAD", self._head)
        for ref in moved:
            self._git.attempt("update-ref", *((ref, self._branches[ref]) if ref in self._branches else ("-d", ref)))

    def _moved_branches(self) -> list[str]:
        """Return the branches moved from this work tree. Other work trees may have moved theirs."""
        log = os.fsdecode((_read(self._git_dir / "logs/HEAD") or b"")[self._log_length :])
        current = os.fsdecode((self._git_dir / "HEAD").read_bytes()).strip().removeprefix("ref: ")
        if not log and current == self._head:
            return []
        made = set(_MADE_A_COMMIT.findall(log))
        created = {f"refs/heads/{name}" for name in _CHECKED_OUT.findall(log)} - self._branches.keys()
        return [
            ref
            for ref, tip in Objects(self._git).refs("refs/heads").items()
            if tip != self._branches.get(ref) and (ref == current or ref in created or tip in made)
        ]

    def _reset_settings(self) -> None:
        git = Git(self._git_dir / "ralph", "safe.bareRepository=all")
        before, now = (_settings(git, content) for content in (self._config_before, self._config.read_bytes()))
        for key in before.keys() | now.keys():
            if _AFFECTS_COMMITS.match(key) and before.get(key) != now.get(key):
                git.attempt("config", "--file", str(self._config), "--unset-all", key)
                for value in before.get(key, []):
                    git("config", "--file", str(self._config), "--add", key, value)


def _settings(git: Git, content: bytes) -> dict[str, list[str]]:
    settings: dict[str, list[str]] = {}
    for entry in filter(None, git.raw("config", "--file", "-", "--list", "-z", stdin=content).split(b"\0")):
        key, has_value, value = os.fsdecode(entry).partition("\n")
        settings.setdefault(key, []).append(value if has_value else "true")
    return settings


def _read(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
