"""A work tree that Ralph owns. Whatever an agent does to git there, only the files that it leaves count."""

import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ralph_bot.attempt.workspace.baseline import Baseline
from ralph_bot.attempt.workspace.file_kinds import ALWAYS_IGNORED, is_cache
from ralph_bot.file_sync import Listing, remove, scan, sync
from ralph_bot.git.command import ACTIONS_BOT, Git, GitError, Output, listing_of
from ralph_bot.git.objects import ABSENT, SUBMODULE, Changed, Objects
from ralph_bot.git.submodules import submodules_of, untracked

CONFLICT_MARKER = re.compile(rb"^(?:<{7,}|>{7,}) ", re.MULTILINE)
_NEW_FILES = ("--exclude-standard", *ALWAYS_IGNORED)
_NOT_GIT_STATE = {"objects", "modules", "lfs", "ralph"}


class Workspace:
    # Whether the baseline lasts from one attempt to the next, so that `setup` may be skipped.
    is_kept = False

    def __init__(self, path: Path, git_dir: Path | None = None) -> None:
        self.path, self.git_dir = path, git_dir or Path(Git(path)("rev-parse", "--absolute-git-dir"))
        self.folder = self.git_dir / "ralph"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.git = Git(path, git_dir=self.git_dir)
        self.objects, self.baseline = Objects(self.git), Baseline(self.git, self.folder / "baseline")
        # What the last `setup` read. It is deleted when the baseline no longer has what that `setup` made.
        self.setup_record = self.folder / "baseline/setup-inputs"
        # The tree of the last snapshot or restore, and the one that the dependencies were installed for.
        self.tree = self.set_up_for = ""
        # Whether a command has built something in this attempt, which other commands may need.
        self.has_built = False
        # What the last snapshot could not take, and git's error if there was one.
        self.left_behind: list[str] = []
        self.git_error = ""

    @classmethod
    def create(cls, path: Path) -> "Workspace":
        """Open the folder as a workspace, and create a repository there if it has none."""
        path.mkdir(parents=True, exist_ok=True)
        if not (path / ".git").exists():
            Git(path)("init", "--quiet")
        return cls(path)

    @staticmethod
    @contextmanager
    def temporary(source: Path, revision: str = "HEAD") -> Iterator["Workspace"]:
        """Check out a commit of another local repository, or an empty one if that has none, in a folder of its own.

        It has no remote, so git commands there cannot affect the source.
        """
        with tempfile.TemporaryDirectory(prefix="ralph-copy-", ignore_cleanup_errors=True) as folder:
            workspace = Workspace.create(Path(folder, "work"))
            fetch = ("-c", "protocol.file.allow=always", "fetch", "--quiet", "--no-tags", str(source))
            if not ((source / ".git").exists() and (commit := Objects(Git(source)).resolve(revision))):
                commit = workspace.objects.commit_files({}, None, "Empty", ACTIONS_BOT)
            elif workspace.git.attempt(*fetch, "--depth=50", commit).code:
                # A partial clone lacks the files of earlier commits.
                workspace.git(*fetch, "--depth=1", commit)
            workspace.begin(commit)
            yield workspace

    def begin(self, commit: str) -> None:
        """Check out the commit on a detached HEAD. The untracked files that are there, as from a job's steps, stay."""
        self._check_out(commit)
        self.baseline.save()

    def forget_earlier_attempts(self) -> bool:
        """Remove all that earlier attempts have left. Return whether there were any, so that `begin` is due again."""
        return False

    def _check_out(self, commit: str) -> None:
        self._unlock()
        self.git("checkout", "--quiet", "--force", "--detach", commit)
        self.tree, self.set_up_for, self.has_built = commit, commit, False

    def now(self) -> int:
        """Return the time that a file written now would get, which lags behind the system clock."""
        (self.folder / "clock").touch()
        return (self.folder / "clock").stat().st_ctime_ns

    def save_git_state(self) -> None:
        """Copy git's HEAD, refs, index and settings before the agent runs. The copy outlasts a killed run."""
        remove(saved := self.folder / "git-state")
        saved.mkdir()
        sync(self.git_dir, _git_state(self.git_dir), saved, {})

    def restore_git_state(self) -> None:
        """Undo all that was done to git, such as commits, hooks or `skip-worktree`, and keep the files."""
        if not (saved := self.folder / "git-state").is_dir():
            raise GitError("The .git folder is gone.")
        sync(saved, _git_state(saved), self.git_dir, _git_state(self.git_dir))

    def _unlock(self) -> None:
        """Every process that Ralph started here has ended, so a lock is one that a killed git has left."""
        for name in ("index.lock", "HEAD.lock"):
            (self.git_dir / name).unlink(missing_ok=True)

    def snapshot(self) -> str:
        """Return the tree that a commit of all the files would have. Sets `left_behind` and `git_error`."""
        self._unlock()
        sparse = ["--sparse"] if (self.git_dir / "info/sparse-checkout").exists() else []
        updated, new = self.git.attempt("add", "--update", *sparse), self.new_files()
        submodules = submodules_of(self.git)
        # Git lists a nested repository as a folder.
        nested = [
            path for path in new if path.endswith("/") or path.startswith(tuple(f"{each}/" for each in submodules))
        ]
        self.left_behind = [*nested, *(path for path in submodules if _is_edited(self.path / path))]
        new = sorted(set(new) - set(nested))
        added = self._add(new) if new and not updated.code else updated
        self.git_error = added.message if added.code else ""
        if added.code:
            self._add_one_by_one([*self.git.paths("diff-files", "--name-only"), *new])
        self.tree = self.git("write-tree")
        return self.tree

    def new_files(self) -> list[str]:
        """Return the untracked files that are neither ignored nor a part of the baseline."""
        return [path for path in untracked(self.git, *_NEW_FILES) if not self.baseline.holds(path)]

    def _add(self, paths: Iterable[str]) -> Output:
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        return self.git.attempt("update-index", *options, stdin=listing_of(paths))

    def _add_one_by_one(self, paths: list[str]) -> None:
        """Keep all that can be kept after git has refused a file, but never bypass a filter, which may encrypt."""
        for path, filtered in self.filters(paths).items():
            if self._add([path]).code and not filtered and os.access(self.path / path, os.R_OK):
                blob = self.git("hash-object", "-w", "--no-filters", "--", path)
                mode = "100755" if os.access(self.path / path, os.X_OK) else "100644"
                self.git("update-index", "--add", "--replace", "--cacheinfo", mode, blob, path)

    def only_converted(self, changes: Iterable[Changed]) -> list[Changed]:
        """Return the changes to files that nobody has edited.

        Adding a file again converts it, if it was committed before an attribute such as `eol` or `filter` applied.
        """
        edits = (c for c in changes if c.old_mode == c.new_mode and c.new_mode.startswith("100"))
        return [change for change in edits if self._is_unedited(change)]

    def _is_unedited(self, change: Changed) -> bool:
        """Return whether the file on disk is the committed blob, as it is stored or as a checkout writes it."""
        path, committed = change.path, change.old_blob
        try:
            data = (self.path / path).read_bytes()
        except OSError:
            return False
        blob = hashlib.new("sha1" if len(committed) == 40 else "sha256", b"blob %d\0%b" % (len(data), data)).hexdigest()
        # If adding the file gave its own content, nothing was converted.
        if blob in (committed, change.new_blob):
            return blob == committed
        checked_out = self.git.attempt("cat-file", "--filters", f"--path={path}", committed)
        return not checked_out.code and checked_out.data == data

    def keep_untracked(self, but: Sequence[str] = ()) -> None:
        """Add the untracked files to the baseline, as after `setup`. Those in `but` join the change instead."""
        if but and (added := self._add(but)).code:
            raise GitError(f"git update-index failed: {added.message}")
        self.baseline.save()

    def restore(self, tree: str, keeps_new_files: bool = False) -> None:
        """Make the files exactly this tree. Ignored files and the baseline stay."""
        self._unlock()
        self.git("read-tree", "--reset", "-u", tree)
        self.tree = tree
        if not keeps_new_files:
            self.remove_new_files()

    def remove_new_files(self) -> None:
        for path in self.new_files():
            remove(self.path / path)

    def clear_outputs(self, without_builds: bool = False) -> None:
        """Remove what commands have written, so that one tree cannot run another tree's code."""
        changed = self.baseline.restore_outputs(without_builds)
        self.has_built = self.has_built or not all(map(is_cache, changed))

    def write_again(self, tree: str, changes: Iterable[Changed]) -> None:
        """Write the changed files as a checkout would, since git may convert line ends and modes when it adds one."""
        if tree != self.tree:
            self.restore(tree)
        paths = [change.path for change in changes if change.new_mode not in (ABSENT, SUBMODULE)]
        if (patterns := self.git_dir / "info/sparse-checkout").exists():
            # The gates must see a file outside the checked-out folders too.
            lines = ("\n/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path) for path in paths)
            patterns.write_bytes(patterns.read_bytes() + os.fsencode("".join(lines)))
        for path in paths:
            remove(self.path / path)
        self.restore(tree, keeps_new_files=True)

    def merge(self, commit: str) -> list[str]:
        """Merge the commit into the files, and return the paths that conflict."""
        return self._conflicts_after("merge", "--no-commit", "--no-ff", "--no-verify-signatures", commit)

    def apply_saved(self, commit: str) -> list[str]:
        """Merge a commit from `Objects.save_change` into the files, and return the paths that conflict."""
        # Its trees hold only the changed files, so git would take other files for renamed ones.
        return self._conflicts_after("merge-recursive", "--no-renames", f"{commit}^", "--", "HEAD", commit)

    def _conflicts_after(self, *command: str) -> list[str]:
        output = self.git.attempt(*command, env=ACTIONS_BOT.env)
        conflicts = list(self.unmerged()) if output.code else []
        if output.code and not conflicts:
            raise GitError(f"git {command[0]} failed: {output.message}")
        return conflicts

    def unmerged(self) -> dict[str, dict[str, tuple[str, str]]]:
        """Return the mode and blob of each path in conflict, by stage: 1 the ancestor's, 2 HEAD's and 3 the other's."""
        found: dict[str, dict[str, tuple[str, str]]] = {}
        for about, _, path in (entry.partition("\t") for entry in self.git.paths("ls-files", "--unmerged")):
            mode, blob, stage = about.split()
            found.setdefault(path, {})[stage] = mode, blob
        return found

    def apply_patch(self, patch: bytes) -> bool:
        """Apply the whole patch or none of it, and return whether it applied."""
        if is_refused := self.git.attempt("apply", "--index", "--3way", "--whitespace=nowarn", stdin=patch).code:
            self.restore(self.tree)
        return not is_refused

    def filters(self, paths: Sequence[str]) -> dict[str, str]:
        """Return the name of each path's filter, such as "lfs", or an empty string."""
        fields = os.fsdecode(self.git.raw("check-attr", "-z", "--stdin", "filter", stdin=listing_of(paths))).split("\0")
        pairs = zip(fields[::3], fields[2::3], strict=False)
        return {path: "" if name in ("unspecified", "unset") else name for path, name in pairs}


def _git_state(git_dir: Path) -> Listing:
    return scan(git_dir, set(os.listdir(git_dir)) - _NOT_GIT_STATE)


def _is_edited(submodule: Path) -> bool:
    if not (submodule / ".git").exists():
        return submodule.is_dir() and any(submodule.iterdir())
    return bool(Git(submodule)("status", "--porcelain", "--untracked-files=no"))
