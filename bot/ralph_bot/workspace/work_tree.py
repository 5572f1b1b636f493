"""The work tree in which an agent runs. Whatever the agent does to git, only the files that it leaves count."""

import os
from collections.abc import Sequence
from pathlib import Path

from ralph_bot.git.command import ACTIONS_BOT, Git, GitError, listing_of
from ralph_bot.git.lock_files import LockFiles
from ralph_bot.git.objects import Objects
from ralph_bot.git.submodules import nested_repositories, submodule_paths
from ralph_bot.workspace.git_snapshot import GitSnapshot
from ralph_bot.workspace.untracked import UntrackedFiles


class Workspace:
    # Whether `setup` may be skipped. A runner's work tree may be left from another job, so it is not trusted.
    remembers_setup = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.git_dir = Path(Git(path)("rev-parse", "--absolute-git-dir"))
        self._own = self.git_dir / "ralph"
        self._own.mkdir(exist_ok=True)
        self.untracked = UntrackedFiles(path, self._own)
        self.git = self.untracked.git
        self.objects = Objects(self.git)
        self._start = ""
        # The tree of the last snapshot or restore, until the next attempt begins.
        self.tree: str | None = None
        self._git_snapshot: GitSnapshot | None = None
        # When the attempt began, by the file system's clock. Anything written later is the attempt's.
        self.began = 0
        # The files of an older build that the attempt's tests need, and that nothing builds again.
        self.needed_builds: set[Path] = set()
        # What the last snapshot could not take.
        self.left_behind: list[str] = []
        # Whether a checkout may leave some of the last attempt here, such as a nested repository.
        self._has_leftovers = False

    @classmethod
    def create(cls, path: Path) -> "Workspace":
        """Open the folder as a workspace, and create a repository there if it has none."""
        path.mkdir(parents=True, exist_ok=True)
        if not (path / ".git").exists():
            Git(path)("init", "--quiet")
        return cls(path)

    def fetch_head_of(self, source: Path) -> str:
        """Fetch the last commit of another local repository and return it. If it has none, return an empty one."""
        head = Git(source).attempt("rev-parse", "--verify", "--quiet", "HEAD").text
        if not head:
            return self.objects.commit(self.snapshot(), [], "Empty", ACTIONS_BOT)
        self.git("-c", "protocol.file.allow=always", "fetch", "--quiet", "--no-tags", "--depth=50", str(source), "HEAD")
        return head

    def begin(self, commit: str) -> None:
        """Check out the commit on a detached HEAD, so that the agent's commits do not reach a branch."""
        self._start, self.tree = commit, None
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self.untracked.follow_renames()
        if self._has_leftovers:
            # Otherwise they would be taken for the user's files, which the gates see but which are never committed.
            self.untracked.clean()
            self._has_leftovers = False

    def now(self) -> int:
        """Return the time that a file written now would get, which lags behind the system clock."""
        (self._own / "clock").touch()
        return (self._own / "clock").stat().st_ctime_ns

    def record_existing_files(self) -> None:
        self.untracked.record_existing_files()
        self.began, self.needed_builds = self.now(), set()

    def save_git_state(self) -> None:
        """Record git's state before the agent runs."""
        self._git_snapshot = self._take_git_snapshot()

    def _take_git_snapshot(self) -> GitSnapshot:
        return GitSnapshot(self.git, self.git_dir, self._start)

    def restore_git_state(self) -> None:
        """Undo what was done to git, such as commits or `skip-worktree`, and keep the files."""
        assert self._git_snapshot, "save_git_state must be called first"
        self.untracked.follow_moves()
        self._git_snapshot.restore()

    def remove_abandoned_locks(self) -> None:
        """Remove the locks on the index and HEAD that a killed git has left, as when a gate times out."""
        locks = LockFiles(self.path, self.git_dir, self.git_dir)
        locks.remove_abandoned(locks.of_work_tree)

    def snapshot(self) -> str:
        """Return the tree that a commit of all the files would have."""
        self.remove_abandoned_locks()
        exposed = self.untracked.exposed()
        self._unlist_nested_repositories()
        added = self.git.attempt("add", "--all", "--ignore-errors")
        if (self.git_dir / "info/sparse-checkout").exists():
            # Git passes over what lies outside the checked-out folders. A file that is absent there is not deleted.
            self._unlist_nested_repositories()
            self.git.attempt("add", "--sparse", "--ignore-removal", "--ignore-errors", ".")
        self.left_behind = [*(self.untracked.list_paths() if added.code else []), *self._edited_submodules()]
        self._has_leftovers |= bool(added.code) or "embedded git repository" in added.errors
        if exposed:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=listing_of(exposed))
        self.tree = self.git("write-tree")
        return self.tree

    def _nested_repositories(self) -> list[str]:
        return nested_repositories(self.git, self.path, self.git_dir, self._start or "HEAD")

    def _unlist_nested_repositories(self) -> None:
        """`git add` runs inside a repository that the index lists, and starts the programs that its settings name."""
        if nested := self._nested_repositories():
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=listing_of(nested))

    def _edited_submodules(self) -> list[str]:
        if not (self.path / ".gitmodules").exists():
            return []
        paths, nested = submodule_paths(self.git, self.git_dir), self._nested_repositories()
        return [path for path in paths if path not in nested and _is_edited(self.path / path)]

    def restore(self, tree: str) -> None:
        """Make the files exactly this tree. Ignored files stay."""
        self.remove_abandoned_locks()
        self.git("read-tree", "--reset", "-u", tree)
        self.tree = tree
        self.untracked.follow_renames()
        self.untracked.clean()

    def apply(self, patch: bytes) -> bool:
        """Apply the whole patch or none of it, and return whether it applied."""
        if self.git.attempt("apply", "--index", "--3way", "--whitespace=nowarn", stdin=patch).code == 0:
            self.untracked.follow_renames()
            return True
        self.restore(self._start)
        return False

    def merge(self, commit: str) -> list[str]:
        """Merge the commit into the files, and return the paths that conflict."""
        merge = ("merge", "--no-commit", "--no-ff", "--no-verify-signatures", commit)
        output = self.git.attempt(*merge, env=ACTIONS_BOT.env)
        conflicts = self.git.paths("diff", "--name-only", "--diff-filter=U")
        if output.code and not conflicts:
            raise GitError(f"git merge failed: {output.errors.strip()}")
        return conflicts

    def under_lfs(self, paths: Sequence[str]) -> list[str]:
        listing = listing_of(paths)
        fields = self.git.raw("check-attr", "-z", "--stdin", "filter", stdin=listing).split(b"\0")
        return [os.fsdecode(path) for path, value in zip(fields[::3], fields[2::3], strict=False) if value == b"lfs"]


def _is_edited(submodule: Path) -> bool:
    if (submodule / ".git").exists():
        return bool(Git(submodule).attempt("status", "--porcelain", "--untracked-files=no").data)
    return submodule.is_dir() and any(submodule.iterdir())
