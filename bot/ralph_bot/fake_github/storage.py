"""The bare git repository behind a fake GitHub repository."""

from datetime import datetime
from functools import lru_cache, partial
from importlib.resources import files
from pathlib import Path

from ralph_bot.git.command import Identity
from ralph_bot.git.objects import Objects

_CONFIG = """[uploadpack]
allowFilter = true
allowAnySHA1InWant = true
[receive]
autogc = false
fsckObjects = true
hideRefs = refs/pull
[gc]
auto = 0
[core]
hooksPath = hooks
"""
_GITHUB = Identity("GitHub", "noreply@github.com")


class Storage:
    def __init__(self, path: Path, default_branch: str) -> None:
        self.path = path
        self.objects = Objects.bare(path)
        self.git = self.objects.git
        (path / "HEAD").write_text(f"ref: refs/heads/{default_branch}\n")
        with (path / "config").open("a") as config:
            config.write(_CONFIG)
        hook = path / "hooks" / "pre-receive"
        hook.parent.mkdir()
        hook.write_bytes(files(__package__).joinpath("pre-receive.sh").read_bytes())
        hook.chmod(0o755)
        # What a commit holds never changes, so these take only ids.
        self.entries = lru_cache(64)(self._entries)
        self._read = lru_cache(256)(lambda sha: self.objects.read([sha])[0])
        self.log = lru_cache(256)(partial(self.git, "log"))
        self.merged_tree = lru_cache(64)(self._merged_tree)
        self.size = lru_cache(64)(self._size)

    def _entries(self, commit: str) -> dict[str, tuple[str, int | None]]:
        """Return the id and size of everything in the commit, by its path. Only a file has a size."""
        listing = self.git.attempt("ls-tree", "-r", "-t", "--long", "-z", commit).text
        rows = (line.split(maxsplit=4) for line in listing.split("\0") if line)
        return {path: (sha, int(size) if kind == "blob" else None) for _, kind, sha, size, path in rows}

    def blob(self, commit: str, path: str) -> tuple[str, bytes] | None:
        sha, size = self.entries(commit).get(path, ("", None))
        return None if size is None else (sha, self._read(sha) or b"")

    def _merged_tree(self, base: str, head: str) -> str | None:
        """Return the tree of the merge, or None if the commits conflict."""
        output = self.git.attempt("merge-tree", "--write-tree", base, head)
        return None if output.code else output.text

    def _size(self, base: str, head: str) -> tuple[int, ...]:
        """Return the numbers of changed files, added lines and removed lines. A binary file has no lines."""
        rows = [
            line.split("\t") for line in self.git.attempt("diff", "--numstat", f"{base}...{head}").text.splitlines()
        ]
        return len(rows), *(sum(int(row[side]) for row in rows if row[side] != "-") for side in (0, 1))

    def merge(self, into: str, other: str, message: str) -> str | None:
        tree = self.merged_tree(into, other)
        return tree and self.objects.commit(tree, [into, other], message, _GITHUB)

    def commit(self, tree: str, parents: list[str], message: str, author: str, at: datetime, is_signed: bool) -> str:
        """The signature is a dummy. The fake only distinguishes signed commits from unsigned ones."""
        head = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        people = (f"author {author} <bot@users.noreply.github.com>", f"committer {_GITHUB}")
        head += [f"{person} {at.timestamp():.0f} +0000" for person in people]
        head += ["gpgsig -----BEGIN PGP SIGNATURE-----\n sandbox\n -----END PGP SIGNATURE-----"] if is_signed else []
        return self.git("hash-object", "-w", "-t", "commit", "--stdin", stdin="\n".join([*head, "", message]).encode())
