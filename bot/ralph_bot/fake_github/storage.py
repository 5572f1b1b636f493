"""The bare git repository behind a fake GitHub repository."""

from functools import lru_cache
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
"""
_GITHUB = Identity("GitHub", "noreply@github.com")


class Storage:
    def __init__(self, path: Path, default_branch: str) -> None:
        self.path = path
        self.objects = Objects.bare(path)
        self.git = self.objects.git
        (path / "HEAD").write_text(f"ref: refs/heads/{default_branch}\n")
        with (path / "config").open("a") as config:
            config.write(f"{_CONFIG}[core]\nhooksPath = hooks\n")
        hook = path / "hooks" / "pre-receive"
        hook.parent.mkdir()
        hook.write_bytes(files(__package__).joinpath("pre-receive.sh").read_bytes())
        hook.chmod(0o755)
        # What a commit holds never changes.
        self.blob = lru_cache(256)(self._blob)
        self.subjects = lru_cache(64)(self.objects.subjects)
        self.authors = lru_cache(256)(self._authors)
        self.merged_tree = lru_cache(64)(self._merged_tree)

    def _blob(self, commit: str, path: str) -> tuple[str, bytes] | None:
        data = self.objects.file(commit, path)
        return None if data is None else (self.git("rev-parse", f"{commit}:{path}"), data)

    def _authors(self, base: str, head: str) -> list[str]:
        return self.git("log", "--reverse", "--format=%an", f"{base}..{head}").splitlines()

    def _merged_tree(self, base: str, head: str) -> str | None:
        """Return the tree of the merge, or None if the commits conflict."""
        output = self.git.attempt("merge-tree", "--write-tree", base, head)
        return None if output.code else output.text

    def merge(self, into: str, other: str, message: str) -> str | None:
        tree = self.merged_tree(into, other)
        return tree and self.objects.commit(tree, [into, other], message, _GITHUB)

    def signed_commit(self, tree: str, parents: list[str], message: str, author: str, seconds: int) -> str:
        """Make a commit with a dummy signature. The fake only distinguishes signed commits from unsigned ones."""
        head = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
        people = (f"author {author} <bot@users.noreply.github.com>", f"committer {_GITHUB}")
        head += [f"{person} {seconds} +0000" for person in people]
        head += ["gpgsig -----BEGIN PGP SIGNATURE-----", " sandbox", " -----END PGP SIGNATURE-----"]
        return self.git("hash-object", "-w", "-t", "commit", "--stdin", stdin="\n".join([*head, "", message]).encode())
