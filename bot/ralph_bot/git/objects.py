"""Commits, trees and the differences between them, in any repository."""

import os
import re
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from io import BytesIO
from pathlib import Path

from ralph_bot.git.command import ACTIONS_BOT, Git, GitError, Identity, Remote

SUBMODULE = "160000"
ABSENT = "000000"
# A path, its mode, and a blob's id or its content. The mode ABSENT removes the path.
Entry = tuple[str, str, str | bytes]
_SCRATCH_REF = "refs/ralph-scratch/last"


@dataclass(frozen=True)
class Changed:
    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str
    # Added plus removed; 0 for a binary file.
    lines: int

    @property
    def name(self) -> str:
        return printable(self.path)

    @property
    def old(self) -> tuple[str, str, str]:
        return self.path, self.old_mode, self.old_blob

    @property
    def new(self) -> tuple[str, str, str]:
        return self.path, self.new_mode, self.new_blob


class Objects:
    def __init__(self, git: Git) -> None:
        self.git = git
        # Several checks ask for the same comparison.
        self._changes = lru_cache(maxsize=4)(self._compare)

    @classmethod
    def bare(cls, path: Path) -> "Objects":
        path.mkdir(parents=True, exist_ok=True)
        git = Git(path, "safe.bareRepository=all")
        git("init", "--quiet", "--bare", "--template=")
        return cls(git)

    def fetch(self, remote: Remote, *wanted: str, options: Sequence[str] = ("--depth=1",)) -> bool:
        """Return False if a ref does not exist. Any other failure is retried twice, and then raises GitError."""
        arguments = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", *options, remote.url, *wanted)
        for pause in (0.5, 2, 0):
            output = self.git.attempt(*arguments, env=remote.env)
            if output.code == 0 or "couldn't find remote ref" in output.errors:
                return output.code == 0
            time.sleep(pause)
        raise GitError(f"git fetch failed: {output.errors.strip()}")

    def read(self, names: Iterable[str]) -> list[bytes | None]:
        """Read blobs by id or as `commit:path`. The result has None for any that is missing or not a file."""
        names = list(names)
        output = BytesIO(self.git.raw("cat-file", "--batch", stdin=os.fsencode("".join(f"{name}\n" for name in names))))
        return [_next_blob(output) for _ in names]

    def file(self, commit: str, path: str) -> bytes | None:
        return self.read([f"{commit}:{path}"])[0]

    def files_under(self, commit: str, *folders: str) -> list[str]:
        return self.git.paths("ls-tree", "-r", "--name-only", commit, "--", *folders)

    def tree_of(self, commit: str) -> str:
        return self.git("rev-parse", "--verify", f"{commit}^{{tree}}")

    def refs(self, prefix: str = "refs/") -> dict[str, str]:
        listing = self.git("for-each-ref", "--format=%(refname) %(objectname)", prefix)
        return dict(line.split(" ") for line in listing.split("\n") if line)

    def merge_base(self, one: str, other: str) -> str | None:
        return self.git.find("merge-base", one, other).text or None

    def resolve(self, name: str) -> str | None:
        """Return the id of the object with that name, or None if there is no such name."""
        return self.git.find("rev-parse", "--quiet", "--verify", name).text or None

    def has(self, commit: str) -> bool:
        return self.resolve(f"{commit}^{{commit}}") is not None

    def descends(self, commit: str, ancestor: str) -> bool:
        """An ancestor that git has since pruned is none."""
        return commit == ancestor or (self.has(ancestor) and self.merge_base(ancestor, commit) == ancestor)

    def subjects(self, commit: str, count: int = 20) -> list[str]:
        return self.git("log", f"-{count}", "--no-show-signature", "--format=%s", commit, "--").splitlines()

    def is_signed(self, commit: str) -> bool:
        """Return whether the commit carries a signature, without checking that it is valid."""
        return b"\ngpgsig" in self.git.raw("cat-file", "commit", commit).partition(b"\n\n")[0]

    def changes(self, old: str, new: str) -> list[Changed]:
        """Compare two object ids. A rename counts as a deletion and an addition, so both paths are listed."""
        return list(self._changes(old, new)) if old != new else []

    def _compare(self, old: str, new: str) -> list[Changed]:
        fields = self.git.paths("diff-tree", "-r", "--no-renames", "--raw", "--numstat", "--no-abbrev", old, new)
        total = len(fields) // 3
        changes = []
        for index in range(total):
            old_mode, new_mode, old_blob, new_blob, _ = fields[2 * index][1:].split(" ")
            lines = sum(int(number) for number in fields[2 * total + index].split("\t")[:2] if number.isdigit())
            changes.append(Changed(fields[2 * index + 1], old_mode, new_mode, old_blob, new_blob, lines))
        return changes

    def patch(self, old: str, new: str) -> bytes:
        """Return a patch that `git apply` can replay exactly."""
        return self.git.raw("diff-tree", "-r", "-p", "--binary", "--full-index", "--no-renames", old, new)

    def diff(self, old: str, new: str) -> str:
        """Return a diff for a person or an agent to read."""
        return self.git.raw("diff-tree", "-r", "-M", "--stat", "-p", old, new).decode(errors="replace")

    def edited_tree(self, tree: str, entries: Iterable[tuple[str, str, str]]) -> str:
        """Return the tree with each (path, mode, blob) set. The mode ABSENT removes a path."""
        listing = "".join(f"{mode} {blob}\t{path}\0" for path, mode, blob in entries)
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            self.git("read-tree", tree, env=env)
            self.git("update-index", "-z", "--index-info", stdin=os.fsencode(listing), env=env)
            return self.git("write-tree", env=env)

    def without(self, tree: str, changes: Iterable[Changed]) -> str:
        return self.edited_tree(tree, (change.old for change in changes))

    def with_files(self, tree: str, files: Mapping[str, bytes], mode: str = "100644") -> str:
        blobs = {path: self.git("hash-object", "-w", "--stdin", stdin=data) for path, data in files.items()}
        return self.edited_tree(tree, ((path, mode, blob) for path, blob in blobs.items()))

    def commit(self, tree: str, parents: Sequence[str], message: str, author: Identity) -> str:
        flags = [word for parent in parents for word in ("-p", parent)]
        return self.git("commit-tree", tree, *flags, stdin=message.encode(errors="replace"), env=author.env)

    def commit_files(self, files: Mapping[str, bytes], parent: str | None, message: str, author: Identity) -> str:
        """Make a commit that contains exactly these files."""
        entries = [(name, "100644", content) for name, content in files.items()]
        return self.commit_edits(None, entries, [parent] if parent else [], message, author)

    def commit_edits(
        self, tree: str | None, entries: Iterable[Entry], parents: Sequence[str], message: str, author: Identity | None
    ) -> str:
        """Commit the tree with these entries set, in one process whose time does not depend on the tree's size.

        With no author the commit gets a fixed date, so that the same content always has the same id.
        """
        committer = f"{author} {int(time.time())} {time.strftime('%z')}" if author else f"{ACTIONS_BOT} 0 +0000"
        stream = [
            f"commit {_SCRATCH_REF}\nmark :1\ncommitter {committer}\n".encode(),
            inline(message.encode(errors="replace")),
        ]
        stream += [f"{'merge' if number else 'from'} {parent}\n".encode() for number, parent in enumerate(parents)]
        stream.append(f'M 040000 {tree} ""\n'.encode() if tree else b"deleteall\n")
        # Removals come first, because a file may take the place of a folder.
        for path, mode, blob in sorted(entries, key=lambda entry: entry[1] != ABSENT):
            name = b'"%b"' % re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(path))
            if mode == ABSENT:
                stream.append(b"D %b\n" % name)
            elif isinstance(blob, bytes):
                stream += [b"M %b inline %b\n" % (mode.encode(), name), inline(blob)]
            else:
                stream.append(b"M %b %b %b\n" % (mode.encode(), blob.encode(), name))
        # A branch that is reset to nothing is not written.
        stream.append(f"\nget-mark :1\nreset {_SCRATCH_REF}\n\n".encode())
        return self.git("fast-import", "--quiet", "--force", stdin=b"".join(stream))

    def save_change(self, changes: Sequence[Changed], message: str) -> str:
        """Return a commit of the changes, on top of a root commit that has only the old versions of those files.

        It needs no history, so it outlasts a rewritten branch. It has no workflows either, which GitHub could refuse.
        """
        before = self.commit_edits(None, (change.old for change in changes), [], "The files before the change\n", None)
        return self.commit_edits(None, (change.new for change in changes), [before], f"{message}\n", None)

    def copy_tree_from(self, source: "Objects", tree: str) -> None:
        """Copy a tree from a repository that borrows this one's objects."""
        # A partial clone must not download the files that it has left out.
        options = ("--quiet", "--revs", "--local", "--missing=allow-any", "--stdout")
        pack = source.git.raw("pack-objects", *options, stdin=f"{tree}\n".encode())
        self.git("unpack-objects", "-q", stdin=pack)

    def write_bundle(self, path: Path, ref: str, commit: str, parents: Sequence[str]) -> None:
        self.git("update-ref", ref, commit)
        self.git("bundle", "create", "--quiet", str(path), ref, *(f"^{parent}" for parent in parents))
        self.git("update-ref", "-d", ref)

    def read_bundle(self, path: Path, ref: str) -> tuple[str, list[str]]:
        """Import a bundle, and return its commit's tree and parents. Malformed objects are refused."""
        data = path.read_bytes()
        header, _, pack = data.partition(b"\n\n")
        tips = re.findall(rf"(?m)^(.*) {re.escape(ref)}$", header.decode(errors="replace"))
        if len(tips) != 1 or not tips[0].isalnum():
            raise GitError(f"The bundle does not hold {ref}.")
        # Fetching from a bundle skips fsck in older versions of git.
        self.git("index-pack", "--stdin", "--fix-thin", "--strict", stdin=pack)
        tree, *parents = self.git("log", "-1", "--format=%T %P", f"{tips[0]}^{{commit}}").split()
        return tree, parents


def _next_blob(batch: BytesIO) -> bytes | None:
    *_, kind, size = batch.readline().split()
    content = batch.read(int(size) + 1)[:-1] if size.isdigit() else None
    return content if kind == b"blob" else None


def printable(path: str) -> str:
    """Return the path as text, with any invalid bytes replaced."""
    return os.fsencode(path).decode(errors="replace")


def inline(content: bytes) -> bytes:
    """Encode a message or a file for `git fast-import`."""
    return b"data %d\n%b\n" % (len(content), content)
