"""The work tree in which an agent runs. Whatever the agent does to git, only the files that it leaves count."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from ralph_bot.repo.empty_folders import EmptyFolders
from ralph_bot.repo.git import ACTIONS_BOT, Git
from ralph_bot.repo.left_out import LeftOut, pattern_for, with_folders
from ralph_bot.repo.meddling import Checkpoint
from ralph_bot.repo.moves import Moves
from ralph_bot.repo.objects import SUBMODULE, Objects

_UNTRACKED = ("ls-files", "--others", "--exclude-standard")
_INSTALLED = ("node_modules", ".venv", "venv", "vendor", ".tox", ".nox", ".yarn")
# A virtual environment, and Cargo's target folder, which Cargo itself keeps true to the sources.
_INSTALLED_HOLDS = ("pyvenv.cfg", ".rustc_info.json")


class Workspace:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.git_dir = Path(Git(path)("rev-parse", "--absolute-git-dir"))
        self._own = self.git_dir / "ralph"
        self._own.mkdir(exist_ok=True)
        self.left_out = LeftOut(path, self._own)
        self._moves, self._empty_folders = Moves(path, self._own), EmptyFolders(path, self._own)
        self.git = Git(path, f"core.excludesFile={self.left_out.excludes}")
        self._afresh = Git(path, f"core.excludesFile={self.left_out.usual}")
        self.objects = Objects(self.git)
        self._start = ""
        self._ignored_before: set[str] = set()
        self._checkpoint: Checkpoint | None = None
        # By the file system's clock: what was written later is the attempt's doing.
        self.began = 0
        # What the last snapshot could not take.
        self.left_behind: list[str] = []
        # Whether a checkout may leave some of the last attempt here, such as a nested repository.
        self._has_leftovers = False

    @classmethod
    def create(cls, path: Path) -> "Workspace":
        """In a folder that may or may not hold a checkout already."""
        path.mkdir(parents=True, exist_ok=True)
        if not (path / ".git").exists():
            Git(path)("init", "--quiet")
        return cls(path)

    def fetch_head_of(self, source: Path) -> str:
        """A commit to begin from: the last of another repository on this machine, or an empty one."""
        head = Git(source).attempt("rev-parse", "--verify", "--quiet", "HEAD").data.decode().strip()
        if not head:
            return self.objects.commit(self.snapshot(), [], "Empty", ACTIONS_BOT)
        self.git("-c", "protocol.file.allow=always", "fetch", "--quiet", "--no-tags", "--depth=50", str(source), "HEAD")
        return head

    def begin(self, commit: str) -> None:
        """Detached, so that nothing the agent commits lands on a branch."""
        self._start = commit
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self._keep_out(self._moves.keep_up(self._tracked))
        if self._has_leftovers:
            # Or they would be taken for a person's files: seen by the gates, and never committed.
            self.sweep()
            self._has_leftovers = False

    def borrow(self) -> None:
        """From a person. Their untracked files and empty folders stay until it is given back."""
        self.give_back()
        self.leave_out_untracked()
        folders = self.git.paths(*_UNTRACKED, "--directory")
        self._empty_folders.note(folders, self.ignored() if folders else ())

    def recall(self) -> None:
        """What a killed run knew of the person's files."""
        self.left_out.recall()
        self._empty_folders.recall()

    def give_back(self) -> None:
        self.left_out.become(())
        self._moves.watch(())
        self._empty_folders.note(())

    def follow_moves(self) -> None:
        """What is left out stays so where someone has moved it."""
        self._keep_out(self._moves.find(is_installed))

    def _keep_out(self, paths: list[str]) -> None:
        self._ignored_before.update(paths)
        self.left_out.add(paths)

    def _tracked(self) -> list[str]:
        return self.git.paths("ls-files")

    def leave_out_untracked(self, but: Iterable[str] = ()) -> None:
        """What lies here now, such as the products of `setup`, stays on disk and out of every change."""
        wanted = set(but)
        paths = self.git.paths(*_UNTRACKED, "--directory", "--no-empty-directory")
        self.left_out.add(path for path in self._opened(paths, self.git) if path not in wanted)

    def _opened(self, untracked: list[str], git: Git) -> list[str]:
        """Folders file by file, so that what the agent adds to one still counts. Installed dependencies stay whole."""
        if not any(path.endswith("/") for path in untracked):
            return untracked
        whole = tuple(path for path in untracked if is_installed(self.path / path))
        return [*whole, *(path for path in git.paths(*_UNTRACKED) if not path.startswith(whole))]

    def _exposed(self) -> list[str]:
        """What is left out, but a `!` in some .gitignore lets in again: that outranks every file of excludes."""
        return list(filter(self.left_out.covers, self.untracked())) if self.left_out.paths else []

    def untracked(self) -> list[str]:
        return self.git.paths(*_UNTRACKED)

    def untracked_or_left_out(self) -> list[str]:
        return self._afresh.paths(*_UNTRACKED)

    def ignored(self) -> list[str]:
        """An ignored folder is named in place of its files."""
        paths = self.git.paths(*_UNTRACKED, "--ignored", "--directory")
        # Git also names a folder that is not ignored itself but holds only ignored files.
        parents = {f"{parent}/" for path in paths for parent in Path(path).parents}
        return [path for path in paths if path not in parents]

    def now(self) -> int:
        """The time that a file written now gets, which lags behind the system's."""
        (self._own / "clock").touch()
        return (self._own / "clock").stat().st_ctime_ns

    def note_what_is_here(self) -> None:
        """What lies here now stays out of the change whatever becomes of .gitignore, or a .env could be committed."""
        options = ("--ignored=matching", "--untracked-files=normal", "--ignore-submodules=all", "--no-renames")
        # What the last attempt left out stays so until this has its answer, for the run may be ended meanwhile.
        entries = self._afresh.paths("status", "--porcelain", *options, env={"GIT_OPTIONAL_LOCKS": "0"})
        ignored, untracked = ([entry[3:] for entry in entries if entry.startswith(mark)] for mark in ("!!", "??"))
        self._ignored_before = {*ignored, *self._opened(untracked, self._afresh)}
        self.left_out.become(self._ignored_before)
        self._moves.watch(self._ignored_before)
        self.began = self.now()

    def hand_over(self) -> None:
        """Remember how things stand before someone else runs here."""
        self._checkpoint = Checkpoint(self.git, self.git_dir, self._start)

    def take_back(self) -> None:
        """Undo what was done to git, such as commits or `skip-worktree`, and keep the files."""
        assert self._checkpoint, "hand_over comes first"
        self.follow_moves()
        self._checkpoint.return_to()

    def set_aside_new_ignored_files(self, but: Iterable[str] = ()) -> list[str]:
        """They would not be committed, so the gates must not see them. Installed dependencies stay."""
        staying = self._ignored_before | set(but)
        moved = [
            path
            for path in self.ignored()
            if staying.isdisjoint(with_folders(path))
            and not (path.endswith("/") and any(old.startswith(path) for old in staying))
            and not is_installed(self.path / path)
        ]
        if moved:
            (self._own / "aside").mkdir(exist_ok=True)
            aside = Path(tempfile.mkdtemp(prefix=f"{self._start[:7]}-", dir=self._own / "aside"))
            for path in moved:
                (aside / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(self.path / path, aside / path)
        return moved

    def snapshot(self) -> str:
        """The tree that a commit of everything here would have."""
        exposed = self._exposed()
        added = self.git.attempt("add", "--all", "--ignore-errors")
        if (self.git_dir / "info/sparse-checkout").exists():
            # Git passes over what lies outside the checked-out folders. A file that is absent there is not deleted.
            self.git.attempt("add", "--sparse", "--ignore-removal", "--ignore-errors", ".")
        self.left_behind = [*(self.untracked() if added.code else []), *self._edited_submodules()]
        self._has_leftovers |= bool(added.code) or "embedded git repository" in added.errors
        if exposed:
            self.git("update-index", "--force-remove", "-z", "--stdin", stdin=os.fsencode("\0".join(exposed) + "\0"))
        return self.git("write-tree")

    def _edited_submodules(self) -> list[str]:
        if not (self.path / ".gitmodules").exists():
            return []
        entries = self.git.paths("ls-files", "--stage")
        paths = [entry.partition("\t")[2] for entry in entries if entry.startswith(SUBMODULE)]
        return [path for path in paths if _is_edited(self.path / path)]

    def sweep(self) -> None:
        """Remove what no commit would hold and nothing ignores, such as empty folders."""
        empty = self._empty_folders.untouched()
        if not empty.issuperset(self.git.paths(*_UNTRACKED, "--directory")):
            spared = (f"--exclude={pattern_for(path)}" for path in (*self._exposed(), *empty))
            self.git("clean", "--quiet", "--force", "--force", "-d", *spared)
        self._empty_folders.make_again()

    def restore(self, tree: str) -> None:
        """Make the files exactly this tree. Ignored files stay."""
        self.git("read-tree", "--reset", "-u", tree)
        self._keep_out(self._moves.keep_up(self._tracked))
        self.sweep()

    def apply(self, patch: bytes) -> bool:
        """All of it, or nothing."""
        if self.git.attempt("apply", "--index", "--3way", "--whitespace=nowarn", stdin=patch).code == 0:
            self._keep_out(self._moves.keep_up(self._tracked))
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


def is_installed(path: Path) -> bool:
    """Whether it holds dependencies, which are slow to replace and are not the project's own code."""
    return path.name in _INSTALLED or any(os.path.exists(path / name) for name in _INSTALLED_HOLDS)


def _is_edited(submodule: Path) -> bool:
    if (submodule / ".git").exists():
        return bool(Git(submodule).attempt("status", "--porcelain", "--untracked-files=no").data)
    return submodule.is_dir() and any(submodule.iterdir())
