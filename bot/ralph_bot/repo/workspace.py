"""The work tree in which an agent runs. Whatever the agent does to git, only the files that it leaves count."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ralph_bot.repo.git import ACTIONS_BOT, Git
from ralph_bot.repo.objects import Objects

# Never part of a change, even where the repository forgets to ignore them.
_LITTER = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", "node_modules/", ".venv/", ".DS_Store")
_INSTALLED = ("node_modules", ".venv", "venv", "vendor", "target")
_HALF_DONE = ("index.lock", "HEAD.lock", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "CHERRY_PICK_HEAD", "REVERT_HEAD")


class Workspace:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.git_dir = Path(Git(path)("rev-parse", "--absolute-git-dir"))
        self._own = self.git_dir / "ralph"
        self._own.mkdir(exist_ok=True)
        self._excludes = self._own / "excludes"
        self._usual_excludes = "\n".join((*_LITTER, _users_excludes(path)))
        self._excludes.write_text(self._usual_excludes)
        self.git = Git(path, f"core.excludesFile={self._excludes}")
        self.objects = Objects(self.git)
        self._start = ""
        self._ignored_before: set[str] = set()

    @classmethod
    def create(cls, path: Path) -> "Workspace":
        """In a folder that may or may not hold a checkout already."""
        path.mkdir(parents=True, exist_ok=True)
        if not (path / ".git").exists():
            Git(path)("init", "--quiet")
        return cls(path)

    def begin(self, commit: str) -> None:
        """Detached, so that nothing the agent commits lands on a branch."""
        self._start = commit
        self._excludes.write_text(self._usual_excludes)
        self.git("checkout", "--quiet", "--force", "--detach", commit)

    def leave_out_untracked(self, but: Iterable[str] = ()) -> None:
        """What lies here now, such as the products of `setup`, stays on disk and out of every change."""
        wanted = set(but)
        paths = self.git.paths("ls-files", "--others", "--exclude-standard", "--directory", "--no-empty-directory")
        with self._excludes.open("ab") as file:
            for path in paths:
                if path not in wanted and "\n" not in path:
                    file.write(b"\n/" + os.fsencode(re.sub(r"[][*?\\ ]", r"\\\g<0>", path)))

    def untracked(self) -> list[str]:
        return self.git.paths("ls-files", "--others", "--exclude-standard")

    def hand_over(self) -> None:
        """Remember how things stand before someone else runs here."""
        shutil.copy2(self.git_dir / "index", self._own / "index")
        self._ignored_before = set(self._ignored())

    def take_back(self) -> None:
        """Undo what was done to HEAD and the index, such as commits or `skip-worktree`, and keep the files."""
        for name in _HALF_DONE:
            (self.git_dir / name).unlink(missing_ok=True)
        for name in ("rebase-merge", "rebase-apply", "sequencer"):
            shutil.rmtree(self.git_dir / name, ignore_errors=True)
        shutil.copy2(self._own / "index", self.git_dir / "index")
        self.git("update-ref", "--no-deref", "HEAD", self._start)

    def set_aside_new_ignored_files(self) -> list[str]:
        """They would not be committed, so the gates must not see them. Installed dependencies stay."""
        new = [path for path in self._ignored() if path not in self._ignored_before and not self._was_there(path)]
        moved = [path for path in new if Path(path).name not in _INSTALLED and os.path.lexists(self.path / path)]
        for path in moved:
            target = self._own / "aside" / path
            if os.path.lexists(self.path / path):
                shutil.rmtree(target, ignore_errors=True)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self.path / path, target)
        return moved

    def _was_there(self, path: str) -> bool:
        """Git names a folder in place of its files when all of them are ignored, so the two lists can differ."""
        inside = any(f"{parent}/" in self._ignored_before for parent in Path(path).parents)
        return inside or (path.endswith("/") and any(old.startswith(path) for old in self._ignored_before))

    def _ignored(self) -> list[str]:
        return self.git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")

    def snapshot(self) -> str:
        """The tree that a commit of everything here would have."""
        self.git.attempt("add", "--all", "--ignore-errors")
        return self.git("write-tree")

    def restore(self, tree: str) -> None:
        """Make the files exactly this tree. Ignored files stay."""
        self.git("read-tree", "--reset", "-u", tree)
        self.git("clean", "--quiet", "--force", "--force", "-d")

    def apply(self, patch: bytes) -> bool:
        """All of it, or nothing."""
        if self.git.attempt("apply", "--index", "--3way", "--whitespace=nowarn", stdin=patch).code == 0:
            return True
        self.restore(self._start)
        return False

    def merge(self, commit: str) -> list[str]:
        """Merge into the files, and give the paths in conflict."""
        output = self.git.attempt(
            "merge", "--no-commit", "--no-ff", "--no-verify-signatures", commit, env=ACTIONS_BOT.env
        )
        conflicts = self.git.paths("diff", "--name-only", "--diff-filter=U")
        if output.code and not conflicts:
            self.git("merge", "--no-commit", "--no-ff", commit, env=ACTIONS_BOT.env)
        return conflicts

    def under_lfs(self, paths: Sequence[str]) -> list[str]:
        listing = os.fsencode("\0".join(paths))
        fields = self.git.raw("check-attr", "-z", "--stdin", "filter", stdin=listing).split(b"\0")
        return [os.fsdecode(path) for path, value in zip(fields[::3], fields[2::3], strict=False) if value == b"lfs"]


def _users_excludes(path: Path) -> str:
    configured = os.fsdecode(Git(path).attempt("config", "--path", "core.excludesFile").data).strip()
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "git" / "ignore"
    file = Path(configured) if configured else default
    return file.read_text(errors="replace") if file.is_file() else ""
