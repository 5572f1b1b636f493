"""The user's own checkout: its branches, its uncommitted files, and detaching and reattaching HEAD."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from ralph_bot.errors import BadInput
from ralph_bot.git.command import Git, Identity
from ralph_bot.git.objects import Objects
from ralph_bot.model import digest
from ralph_bot.workspace.conversions import is_unedited, only_converted
from ralph_bot.workspace.recoverable import RecoverableWorkspace
from ralph_bot.workspace.work_tree import Workspace

HEADS = "refs/heads/"
# Git keeps refs under refs/worktree/ apart for each work tree.
OWN_REFS = "refs/worktree/ralph/"
INTERRUPTED_REF = f"{OWN_REFS}interrupted"
AGENT = "Ralph agent "
# How the names of Ralph's own work trees begin.
STORY_TREE = "ralph-stories-"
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
        self.git = Git(self.root)
        self.objects = Objects(self.git)
        self.id = digest(self.git_dir)[:8]
        # The agent commits under this name, so the reflog tells its moves from those of people and other runs.
        self.agent_name = f"{AGENT}{self.id}"

    @cached_property
    def workspace(self) -> RecoverableWorkspace:
        """Return the workspace. Only the process that holds this work tree's lock may use it."""
        return RecoverableWorkspace(self.root, self.folder)

    @cached_property
    def identity(self) -> Identity:
        output = Git(self.root, "user.useConfigOnly=true").attempt("var", "GIT_AUTHOR_IDENT")
        if not (found := re.match(r"(.+) <(.*)> ", output.data.decode(errors="replace"))):
            raise BadInput(
                "Git does not know who you are, so Ralph cannot commit. "
                'Run `git config user.name "Your Name"` and `git config user.email you@example.com`.'
            )
        return Identity(found[1], found[2])

    def branch(self) -> str | None:
        """Return the current branch, or None on a detached HEAD."""
        return self.git.attempt("symbolic-ref", "--quiet", "HEAD").text.removeprefix(HEADS) or None

    def head(self) -> str | None:
        return self.git.attempt("rev-parse", "--quiet", "--verify", "HEAD^{commit}").text or None

    def tips(self) -> dict[str, str]:
        return {ref.removeprefix(HEADS): commit for ref, commit in self.objects.refs(HEADS).items()}

    def unfinished_operation(self) -> str | None:
        return next((name for file, name in _UNFINISHED.items() if (self.git_dir / file).exists()), None)

    def is_on_a_branch(self, commit: str) -> bool:
        return not self.git("rev-list", "-1", commit, "--not", "--branches", "--remotes", "--tags")

    def uncommitted(self) -> dict[str, bool]:
        """Return each path that differs from HEAD, and whether it is untracked."""
        options = ("--porcelain=v2", "--untracked-files=all", "--ignore-submodules=none", "--no-renames")
        found = {}
        for entry in self.workspace.git.paths("status", *options):
            fields = entry.split(" ", {"?": 1, "1": 8, "u": 10}.get(entry[0], 0))
            # An edit that is not staged, and leaves a regular file's mode as it was.
            is_edit = fields[:2] == ["1", ".M"] and fields[4] == fields[5] and fields[5].startswith("100")
            if fields[1:] and not (is_edit and is_unedited(self.git, fields[-1], fields[7])):
                found[fields[-1]] = fields[0] == "?"
        return found

    def hidden_edits(self) -> list[str]:
        """Return the edited files that `git status` omits because they are assume-unchanged or skip-worktree."""
        entries = (entry.partition("\t") for entry in self.git.paths("ls-files", "-v", "--stage"))
        blobs = {
            path: about.split()[2]
            for about, _, path in entries
            if about[0] in "hsS" and about[2:].startswith("100") and (self.root / path).is_file()
        }
        if not blobs:
            return []
        on_disk = self.git("hash-object", "--stdin-paths", stdin=b"\n".join(map(quoted, blobs)) + b"\n").split()
        return [path for path, blob in zip(blobs, on_disk, strict=True) if blob != blobs[path]]

    def modes(self, commit: str, paths: Collection[str]) -> dict[str, str]:
        entries = self.git.paths("ls-tree", commit, "--", *paths)
        return {entry.partition("\t")[2]: entry.partition(" ")[0] for entry in entries}

    def is_as_in(self, commit: str, path: str) -> bool:
        then = self.git.attempt("rev-parse", "--quiet", "--verify", f"{commit}:{path}")
        return not then.code and then.data == self.git.attempt("hash-object", "--", path).data

    def switch(self, branch: str, create: bool) -> None:
        """Switch to the branch. Git refuses if that would overwrite an uncommitted file."""
        how = ("--create", branch) if create else ("--no-guess", "--", branch)
        output = self.git.attempt("switch", "--quiet", "--no-overwrite-ignore", *how)
        if output.code:
            raise BadInput(
                f"Ralph cannot check out the plan's branch {branch}. Nothing was changed. Git says:\n"
                f"{output.errors.strip()}\nDeal with that, or give the plan another `branchName`."
            )

    def move(self, branch: str, old: str | None, new: str | None, why: str) -> None:
        """Move the branch if it is still at `old`. None stands for a branch that does not exist."""
        change = (HEADS + branch, new, old or "") if new else ("-d", HEADS + branch, old or "")
        self.git("update-ref", "--no-deref", "-m", f"ralph: {why}", *change)

    def moved_by_agent(self, branch: str, tip: str) -> bool:
        mover = self.git.attempt("log", "--walk-reflogs", "-1", "--format=%gn", HEADS + branch, "--").data
        committer = b"" if mover.strip() else self.git.attempt("log", "-1", "--format=%cn", tip, "--").data
        return self.agent_name.encode() in mover + committer

    def holds_new_commits(self, tip: str, known: Collection[str]) -> bool:
        listing = "".join(f"^{commit}\n" for commit in known).encode()
        return bool(self.git("rev-list", "-1", tip, "--stdin", "--not", "--remotes", stdin=listing))

    def has_other_work_trees(self) -> bool:
        return any(not path.name.startswith(STORY_TREE) for path in (self.common_dir / "worktrees").glob("*"))

    def person_moved_head_after(self, moment: float) -> bool:
        """Return whether a person moved HEAD since then. An agent can outlive its run, so the reflog is checked."""
        log = self.git_dir / "logs" / "HEAD"
        files = [path for path in (self.git_dir / "HEAD", log) if path.exists()]
        last_entry = log.read_bytes().rstrip().rpartition(b"\n")[2] if log in files else b""
        return any(path.stat().st_ctime > moment for path in files) and self.agent_name.encode() not in last_entry

    def detach(self, start: str) -> None:
        """Detach HEAD at `start`. The files already match it, so only HEAD and the index change."""
        self.git("update-ref", "--no-deref", "HEAD", start)
        self.git("read-tree", "--reset", start)

    def clean_up(self, start: str) -> str:
        """Reset HEAD and the index after an interrupted attempt, and return the files as a tree.

        That tree is also saved under INTERRUPTED_REF, whatever happens to the files.
        """
        self.workspace.remove_abandoned_locks()
        if (operation := self.unfinished_operation()) and operation != "bisect":
            self.git.attempt(operation, "--quit")
        self.git("update-ref", "--no-deref", "HEAD", start)
        self.git("read-tree", start)
        self.workspace.untracked.follow_moves()
        tree = Workspace.snapshot(self.workspace)
        if converted := only_converted(self.git, self.objects.changes(start, tree)):
            tree = self.objects.without(tree, converted)
        kept = self.objects.commit(tree, [start], "The files of an interrupted run", self.identity)
        self.git("update-ref", "--create-reflog", INTERRUPTED_REF, kept)
        return tree

    def return_to_branch(self, branch: str, head: str, files: str) -> None:
        """Reattach HEAD to the branch. Where the tree `files` differs from `head`, it is left uncommitted."""
        self.workspace.restore(files)
        self.attach(branch, head, is_clean=files == head)

    def attach(self, branch: str, head: str, is_clean: bool) -> None:
        """Reattach HEAD. The files are already those of `head`, with uncommitted changes unless `is_clean`."""
        self.git("update-ref", "--no-deref", "HEAD", head)
        if not is_clean:
            self.git("reset", "--quiet")
        self.git("switch", "--quiet", "--no-guess", "--ignore-other-worktrees", "--", branch)


def quoted(path: str) -> bytes:
    """Quote a path for a git command that reads paths line by line."""
    return b'"%b"' % re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
