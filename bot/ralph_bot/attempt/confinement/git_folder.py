"""Gives a confined process a git folder of its own, so that nothing that it writes there reaches Ralph's git."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_bot.attempt.confinement.mounts import OWN, Mounts
from ralph_bot.attempt.confinement.registries import without_login
from ralph_bot.git.command import Git
from ralph_bot.git.submodules import submodule_paths

# This folder, in the git folder, keeps the confined processes' HOME and caches from one process to the next.
STORE = "ralph/confined"
_SHARED = ("refs", "packed-refs", "reftable", "shallow", "info")
_OF_THE_WORK_TREE = ("HEAD", "index", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "info")
_LOCKS = shutil.ignore_patterns("*.lock")
# Other settings can hold credentials, or name programs and files that the sandbox does not have.
_KEPT_SETTING = re.compile(
    r"core\.(?:repositoryformatversion|filemode|symlinks|ignorecase|autocrlf|eol|sparsecheckout\w*)|index\.sparse"
    r"|extensions\.(?:objectformat|refstorage)|user\.(?:name|email)|remote\..*\.(?:url|fetch)|filter\.lfs\.\w+"
    r"|branch\..*\.(?:remote|merge)|submodule\..*\.(?:url|active)"
)


class GitFolder:
    def __init__(self, tree: Path) -> None:
        self.tree, self._git = tree, Git(tree)
        folders = self._git("rev-parse", "--absolute-git-dir", "--git-common-dir").split("\n")
        self.git_dir, self.common_dir = ((tree / folder).resolve() for folder in folders)
        self.store = self.git_dir / STORE
        entries = self._git.paths("config", "--list")
        self._settings = "".join(map(_setting, entries))
        self.identity = "".join(_setting(entry) for entry in entries if entry.startswith("user."))
        self._files: tuple[bytes, list[str]] = (b"", [])

    def committed_files(self) -> list[str]:
        """Return the paths in HEAD, which a confined process cannot change."""
        if (head := (self.git_dir / "HEAD").read_bytes()) != self._files[0]:
            has_commit = self._git.find("rev-parse", "--quiet", "--verify", "HEAD").code == 0
            self._files = head, self._git.paths("ls-tree", "-r", "--name-only", "HEAD") if has_commit else []
        return self._files[1]

    def mount(self, mounts: Mounts, scratch: Path) -> None:
        """Git works in the mounted tree as usual, but its commits, settings and hooks last only for this process."""
        copy, dot_git = scratch / "git", self.tree / ".git"
        self._copy_to(copy, OWN / "objects")
        inside = dot_git if dot_git.is_dir() else OWN / "git"
        if inside != dot_git:
            (scratch / "gitdir").write_text(f"gitdir: {inside}\n")
            mounts.substitute(dot_git, scratch / "gitdir")
        mounts.substitute(inside, copy, writable=True)
        mounts.substitute(OWN / "objects", self.common_dir / "objects")
        self._show_the_rest(mounts, inside)

    @contextmanager
    def lent(self, mounts: Mounts, scratch: Path) -> Iterator[None]:
        """Do the same for a sandbox that cannot show one folder in place of another.

        The tree's `.git` file names the copy while the process runs. A `.git` folder is read-only instead.
        """
        copy, dot_git = scratch / "git", self.tree / ".git"
        for path in (dot_git, self.common_dir / "objects"):
            mounts.show(path)
        self._show_the_rest(mounts, self.git_dir)
        if dot_git.is_dir():
            mounts.hide(self.store.parent)
            yield
            return
        self._copy_to(copy, self.common_dir / "objects")
        mounts.show(copy, writable=True)
        original = dot_git.read_bytes()
        try:
            dot_git.write_text(f"gitdir: {copy}\n")
            yield
        finally:
            dot_git.write_bytes(original)

    def _copy_to(self, copy: Path, objects: Path) -> None:
        sources = [*(self.common_dir / name for name in _SHARED), *(self.git_dir / name for name in _OF_THE_WORK_TREE)]
        for folder in ("hooks", "info", "objects/info", "refs"):
            (copy / folder).mkdir(parents=True)
        for source in dict.fromkeys([*sources, *self.git_dir.glob("sharedindex.*")]):
            # It may not exist, or another work tree may just have deleted one of its refs.
            with suppress(FileNotFoundError, shutil.Error):
                if source.is_dir():
                    shutil.copytree(source, copy / source.name, ignore=_LOCKS, dirs_exist_ok=True)
                else:
                    shutil.copy2(source, copy)
        (copy / "objects/info/alternates").write_text(f"{objects}\n")
        (copy / "config").write_bytes(os.fsencode(self._settings))

    def _show_the_rest(self, mounts: Mounts, inside: Path) -> None:
        """Show borrowed objects, and submodules read-only: Ralph's git would obey settings that were put there."""
        for folder in _borrowed(self.common_dir / "objects"):
            mounts.show(folder)
        is_writable = (self.tree, self.tree) in mounts.writable()
        for path in submodule_paths(self._git, self.git_dir):
            if (folder := self.tree / path).resolve() == folder:
                # A mount point cannot be renamed, so no other folder can take the submodule's place.
                for parent in Path(path).parents[:-1]:
                    mounts.show(self.tree / parent, writable=is_writable)
                mounts.show(folder)
        if (self.git_dir / "modules").is_dir():
            mounts.substitute(inside / "modules", self.git_dir / "modules")


def _borrowed(objects: Path) -> Iterator[Path]:
    if (alternates := objects / "info/alternates").exists():
        for line in os.fsdecode(alternates.read_bytes()).splitlines():
            yield from (objects / line, *_borrowed(objects / line))


def _setting(entry: str) -> str:
    """Return an entry of `git config --list -z` as the lines of a configuration file, or nothing if it is not kept."""
    key, has_value, value = entry.partition("\n")
    if not _KEPT_SETTING.fullmatch(key):
        return ""
    section, *middle, name = key.split(".")
    header = f"{section} {_quoted('.'.join(middle))}" if middle else section
    return f"[{header}]\n\t{name} = {_quoted(without_login(value) if has_value else 'true')}\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", r"\n") + '"'
