"""Finds the files that git shows as changed although nobody has edited them.

That happens when a file was committed before an attribute such as `text`, `eol`, `ident` or `filter` applied to it:
adding the file again converts it.
"""

import hashlib
from collections.abc import Iterable

from ralph_bot.git.command import Git
from ralph_bot.git.objects import Changed


def only_converted(git: Git, changes: Iterable[Changed]) -> list[Changed]:
    edits = (change for change in changes if change.old_mode == change.new_mode and change.new_mode.startswith("100"))
    return [change for change in edits if is_unedited(git, change.path, change.old_blob, change.new_blob)]


def is_unedited(git: Git, path: str, committed: str, added: str = "") -> bool:
    """Return whether the file on disk is the blob `committed`, as it is stored or as a checkout writes it.

    `added` is the blob that adding the file gave. If that is the file's own content, nothing was converted.
    """
    try:
        data = (git.path / path).read_bytes()
    except OSError:
        return False
    blob = hashlib.new("sha1" if len(committed) == 40 else "sha256", b"blob %d\0%b" % (len(data), data)).hexdigest()
    if blob in (committed, added):
        return blob == committed
    checked_out = git.attempt("cat-file", "--filters", f"--path={path}", committed)
    return not checked_out.code and checked_out.data == data
