"""Makes a local loop's commits: those for its branch, and those on no branch that hold uncommitted files."""

from collections.abc import Collection, Mapping, Sequence

from ralph_bot.git.command import listing_of
from ralph_bot.git.objects import ABSENT, Changed, inline
from ralph_bot.workspace.checkout import OWN_REFS, Checkout, quoted

_START_MESSAGE = b"Uncommitted plan and settings\n\nThis commit is Ralph's starting point, and is on no branch.\n"


def commit_uncommitted(checkout: Checkout, head: str, paths: Collection[str]) -> str:
    """Commit these files from disk on top of `head`, on no branch, so that a reset to it cannot lose them."""
    if not paths:
        return head
    index = checkout.folder / "start-index"
    env = {"GIT_INDEX_FILE": str(index)}
    index.with_suffix(".lock").unlink(missing_ok=True)
    checkout.git("read-tree", head, env=env)
    checkout.git("update-index", "--add", "--remove", "-z", "--stdin", stdin=listing_of(paths), env=env)
    start = checkout.objects.commit(
        checkout.git("write-tree", env=env), [head], _START_MESSAGE.decode(), checkout.identity
    )
    checkout.git("update-ref", f"{OWN_REFS}start", start)
    return start


def commit_locally(
    checkout: Checkout,
    parent: str,
    tree: str,
    message: str,
    files: Mapping[str, tuple[str, bytes]],
    held_back: Sequence[Changed],
    private: Collection[str],
) -> tuple[str, str]:
    """Commit the tree with `files` (mode, content) added, in one process, and move no branch.

    Return the commit, and the next attempt's starting commit. Only that one has `held_back` and the `private` files.
    """

    def header(ref: str, mark: int, text: bytes, after: str) -> bytes:
        lines = f"commit {OWN_REFS}{ref}\nmark :{mark}\ncommitter {checkout.identity} now\n"
        return lines.encode() + inline(text) + f'from {after}\nM 040000 {tree} ""\n'.encode()

    def written(paths: Collection[str]) -> bytes:
        return b"".join(b"M %b inline %b\n%b" % (files[p][0].encode(), quoted(p), inline(files[p][1])) for p in paths)

    stream = header("commit", 1, message.encode(errors="replace"), parent)
    for change in held_back:
        action = "D" if change.old_mode == ABSENT else f"M {change.old_mode} {change.old_blob}"
        stream += b"%b %b\n" % (action.encode(), quoted(change.path))
    stream += b"".join(b"D %b\n" % quoted(path) for path in private)
    stream += written([path for path in files if path not in private]) + b"\nget-mark :1\n"
    if held_back or private:
        stream += header("start", 2, _START_MESSAGE, ":1") + written(files) + b"\nget-mark :2\n"
    commits = checkout.git("fast-import", "--quiet", "--force", "--date-format=now", stdin=stream).split()
    return commits[0], commits[-1]
