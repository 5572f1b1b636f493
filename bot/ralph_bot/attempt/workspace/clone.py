"""Ralph's own clone of a checkout, with a work tree for each step that runs at once. It lasts between runs.

It is outside the checkout, because tools look for packages and settings in parent folders, and some skip any path
with `.git` in it. Each tree has a git folder of its own, which borrows the checkout's objects and never writes to them.
"""

import json
import os
import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from ralph_bot.attempt.confinement.toolchains import VERSION_FILES, nearest_choices
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.copied_files import CopiedFiles
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.errors import BadInput
from ralph_bot.file_sync import remove, write_atomically
from ralph_bot.git.command import Git
from ralph_bot.git.objects import Objects
from ralph_bot.git.submodules import submodules_of

_GIT_DIR = "clone.git"


def clone_folder(checkout: Checkout) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").resolve()
    return home / "ralph" / f"{_name_of(checkout)}-{checkout.id}"


def _name_of(checkout: Checkout) -> str:
    """A script's first line cannot name a program with a space in its path."""
    return re.sub(r"\s", "-", checkout.root.name) or "root"


def make_clone_folder(checkout: Checkout) -> None:
    try:
        clone_folder(checkout).mkdir(mode=0o700, parents=True, exist_ok=True)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        cause = f"{clone_folder(checkout)} cannot be made for Ralph's clone ({error.strerror})."
        raise BadInput(f"{cause} Set XDG_STATE_HOME to another folder.") from error


def existing_trees(checkout: Checkout) -> list[Workspace]:
    folders = (git_dir.parent for git_dir in clone_folder(checkout).glob(f"*/{_GIT_DIR}"))
    return [Workspace(tree, folder / _GIT_DIR) for folder in folders if (tree := folder / _name_of(checkout)).is_dir()]


class CloneTree(Workspace):
    is_kept = True

    def __init__(
        self, checkout: Checkout, number: int, copied_files: Callable[[], CopiedFiles], since: datetime
    ) -> None:
        """The files are compared with the checkout's again whenever `copied_files` returns another object.

        Packages that an agent installed before `since`, for an earlier loop, are dropped.
        """
        # Tools such as Docker Compose name a project after its folder.
        (path := clone_folder(checkout) / str(number) / _name_of(checkout)).mkdir(parents=True, exist_ok=True)
        super().__init__(path, path.parent / _GIT_DIR)
        if (marker := self.baseline.agents_packages).exists() and marker.stat().st_mtime < since.timestamp():
            remove(marker.parent)
        self._checkout, self._copied_files = checkout, copied_files
        self._last_copied: CopiedFiles | None = None
        self._was_used = False

    def begin(self, commit: str) -> None:
        """Leave nothing of an earlier attempt but the baseline."""
        self._was_used = self.baseline.copy.exists()
        self.path.mkdir(exist_ok=True)
        self._make_git_folder(commit)
        self._check_out(commit)
        self._copy_version_files()
        if (copied := self._copied_files()) is not self._last_copied:
            self._copy(copied)
        self.baseline.restore()

    def forget_earlier_attempts(self) -> bool:
        if self._was_used:
            for folder in (self.path, self.baseline.copy.parent):
                remove(folder)
            self.baseline.reload()
            self._last_copied = None
        return self._was_used

    def _copy_version_files(self) -> None:
        """Put the person's uncommitted choices of tool versions above the tree, where version managers look."""
        root = self._checkout.root
        chosen = nearest_choices([root, *root.parents])
        for name in VERSION_FILES:
            (self.path.parent / name).unlink(missing_ok=True)
            if name in chosen and not (self.path / name).exists():
                (self.path.parent / name).write_text(chosen[name], encoding="utf-8")

    def _check_out(self, commit: str) -> None:
        super()._check_out(commit)
        fill_submodules(self.git, self._checkout.root)

    def merge(self, commit: str) -> list[str]:
        conflicts = super().merge(commit)
        fill_submodules(self.git, self._checkout.root)
        return conflicts

    def _make_git_folder(self, commit: str) -> None:
        checkout, own, common = self._checkout, self.git_dir, self._checkout.common_dir
        # The index stays, so that git need not read every file again. `setup` may have cloned submodules.
        for name in os.listdir(own):
            if name not in ("ralph", "index", "modules") and not name.startswith("sharedindex."):
                remove(own / name)
        for folder in ("refs/heads", "refs/tags", "hooks", "info", "objects/info", "objects/pack"):
            (own / folder).mkdir(parents=True)
        for source in (common / "shallow", common / "info/attributes", *(common / "git-crypt").glob("keys/*")):
            if source.is_file():
                write_atomically(own / source.relative_to(common), source.read_bytes())
        if (sparse := checkout.git_dir / "info/sparse-checkout").exists():
            (own / "info/sparse-checkout").write_bytes(sparse.read_bytes())
            # The index would keep leaving out the files of patterns that no longer apply.
            (own / "index").unlink(missing_ok=True)
        refs = ("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
        # A confined git has neither the person's settings nor their home folder, where ignore patterns may be.
        excludes = [file.read_bytes() for file in (checkout.ignore_file, common / "info/exclude") if file.is_file()]
        files = {
            "HEAD": commit,
            "objects/info/alternates": str(common / "objects"),
            "packed-refs": checkout.git(*refs),
            "info/exclude": "\n".join(data.decode("utf-8-sig", "surrogateescape") for data in excludes),
            "config": self._settings(is_sha256=len(commit) > 40),
        }
        for name, text in files.items():
            (own / name).write_bytes(os.fsencode(f"{text}\n" if text else ""))
        self._link()

    def _settings(self, is_sha256: bool) -> str:
        """The checkout's settings apply, such as its filters and remotes. What is set in the tree stays there."""
        checkout = self._checkout
        settings = [
            ("include", "path", checkout.common_dir / "config"),
            ("include", "path", checkout.git_dir / "config.worktree"),
            ("core", "repositoryformatversion", 1),
            *([("extensions", "objectformat", "sha256")] if is_sha256 else []),
            ("core", "bare", "false"),
            ("core", "hooksPath", self.git_dir / "hooks"),
            ("core", "fsmonitor", "false"),
            ("lfs", "storage", checkout.common_dir / "lfs"),
            ("user", "name", checkout.identity.name),
            ("user", "email", checkout.identity.email),
        ]
        return "\n".join(
            f"[{section}]\n\t{key} = {json.dumps(str(value), ensure_ascii=False)}" for section, key, value in settings
        )

    def _link(self) -> None:
        remove(self.path / ".git")
        (self.path / ".git").write_bytes(b"gitdir: %b\n" % os.fsencode(self.git_dir))

    def restore_git_state(self) -> None:
        self.path.mkdir(exist_ok=True)
        self._link()
        super().restore_git_state()

    def _copy(self, copied: CopiedFiles) -> None:
        record = self.folder / "baseline/copied.json"
        known = json.loads(record.read_bytes()) if record.exists() else {}
        if (digests := copied.copy_to(self.baseline.copy, self.path, known)) != known:
            self.setup_record.unlink(missing_ok=True)
            write_atomically(record, json.dumps(digests).encode())
            self.baseline.reload()
        self._last_copied = copied


def fill_submodules(git: Git, source: Path) -> None:
    """Check out each submodule that the checkout `source` has, at the commit that the tree's index names."""
    for path, commit in submodules_of(git).items():
        if not (source / path / ".git").exists():
            continue
        if not ((folder := git.path / path) / ".git/HEAD").exists():
            remove(folder)
            Git(git.path)("clone", "--quiet", "--no-checkout", "--template=", "--", str(source / path), str(folder))
        inner = Git(folder, "protocol.file.allow=always", git_dir=folder / ".git")
        if not Objects(inner).has(commit):
            if not Objects(Git(source / path)).has(commit):
                advice = "Run `git submodule update --recursive`."
                raise BadInput(f"{source / path} lacks the commit {commit[:7]}. {advice}")
            inner("fetch", "--quiet", "--no-tags", "--update-shallow", str(source / path), commit)
        inner("checkout", "--quiet", "--force", "--detach", commit)
        fill_submodules(inner, source / path)
