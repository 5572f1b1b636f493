"""The person's own checkout. Ralph switches it to the loop's branch at the start, and then only fast-forwards it."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from ralph_bot.errors import BadInput
from ralph_bot.git.command import Git, Identity
from ralph_bot.git.lock_files import polling
from ralph_bot.git.objects import Objects
from ralph_bot.model import digest

HEADS = "refs/heads/"
_STARTED_FROM = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


class Checkout:
    def __init__(self, folder: Path) -> None:
        found = Git(folder).attempt("rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir")
        if found.code:
            cause = found.errors.strip().removeprefix("fatal: ")
            raise BadInput(f"{folder} is not in a git work tree ({cause}). Go to your project, or run `git init`.")
        self.root, self.git_dir, self.common_dir = ((folder / line).resolve() for line in found.text.splitlines())
        self.started_in = folder.resolve()
        # Private to this work tree.
        self.folder = self.git_dir / "ralph"
        self.transcripts = self.folder / "transcripts"
        self.git = Git(self.root)
        self.objects = Objects(self.git)
        self.id = digest(self.git_dir)[:8]

    @cached_property
    def identity(self) -> Identity:
        output = Git(self.root, "user.useConfigOnly=true").attempt("var", "GIT_AUTHOR_IDENT")
        if not (found := re.match(r"(.+) <(.*)> ", output.data.decode(errors="replace"))):
            raise BadInput(
                "Git does not know who you are, so Ralph cannot commit. "
                'Run `git config user.name "Your Name"` and `git config user.email you@example.com`.'
            )
        return Identity(found[1], found[2])

    @cached_property
    def ignore_file(self) -> Path:
        """Return the file with the person's own ignore patterns, which need not exist."""
        default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
        return self.root / self.git("config", "--path", f"--default={default}", "core.excludesFile")

    def branch(self) -> str | None:
        """Return the current branch, or None on a detached HEAD."""
        return self.git.find("symbolic-ref", "--quiet", "HEAD").text.removeprefix(HEADS) or None

    def tip(self, branch: str) -> str | None:
        return self.objects.resolve(HEADS + branch)

    def tips(self) -> dict[str, str]:
        return {ref.removeprefix(HEADS): commit for ref, commit in self.objects.refs(HEADS).items()}

    def work_trees(self) -> dict[Path, str | None]:
        """Return each work tree of the repository, with the branch that it is on, or is rebasing or bisecting."""
        found = {}
        for entry in self.git("worktree", "list", "--porcelain").split("\n\n"):
            fields = dict(line.partition(" ")[::2] for line in entry.split("\n"))
            # For a submodule, git lists its git folder in place of its work tree.
            path = self.root if Path(fields["worktree"]) == self.git_dir else Path(fields["worktree"])
            if (path / ".git").exists():
                starts = [] if "branch" in fields else [Checkout(path).git_dir / name for name in _STARTED_FROM]
                branch = next((os.fsdecode(file.read_bytes()).strip() for file in starts if file.exists()), "")
                found[path] = fields.get("branch", branch).removeprefix(HEADS) or None
        return found

    def unfinished_operation(self) -> str | None:
        return next((name for file, name in _UNFINISHED.items() if (self.git_dir / file).exists()), None)

    def is_on_a_branch(self, commit: str) -> bool:
        return not self.git("rev-list", "-1", commit, "--not", "--branches", "--remotes", "--tags")

    def uncommitted(self, *paths: str) -> dict[str, str]:
        """Return the two letters of `git status --short` for each path that differs from HEAD."""
        entries = self.git.paths("status", "--porcelain", "--untracked-files=all", "--no-renames", "--", *paths)
        return {entry[3:]: entry[:2] for entry in entries}

    def modes(self, commit: str, paths: Collection[str]) -> dict[str, str]:
        entries = self.git.paths("ls-tree", commit, "--", *paths)
        return {entry.partition("\t")[2]: entry.partition(" ")[0] for entry in entries}

    def is_as_in(self, commit: str, path: str) -> bool:
        return self.objects.resolve(f"{commit}:{path}") == self.git("hash-object", "--", path)

    def switch(self, branch: str, create_at: str | None) -> None:
        """Switch to the branch. Git refuses if that would overwrite an uncommitted file."""
        how = ("--create", branch, create_at) if create_at else ("--no-guess", "--", branch)
        # Git does not wait for the index's lock.
        for _ in polling(3):
            if "index.lock" not in (output := self.git.attempt("switch", "-q", "--no-overwrite-ignore", *how)).errors:
                break
        if output.code:
            raise BadInput(
                f"Ralph cannot check out the plan's branch {branch}. Nothing was changed. Git says:\n"
                f"{output.errors.strip()}\nDeal with that, or give the plan another `branchName`."
            )

    def keep(self, name: str, commits: Collection[str]) -> None:
        """Protect exactly these commits from `git gc`, with refs under that name."""
        prefix = f"refs/ralph/local/{digest(self.id, name)}/"
        wanted, found = {prefix + commit: commit for commit in commits}, self.objects.refs(prefix)
        lines = [f"update {ref} {commit}\n" for ref, commit in wanted.items() if ref not in found]
        lines += [f"delete {ref}\n" for ref in found if ref not in wanted]
        if lines:
            self.git("update-ref", "--stdin", stdin="".join(lines).encode())
