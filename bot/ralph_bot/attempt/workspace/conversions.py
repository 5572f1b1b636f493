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
    return [change for change in edits if _is_unedited(git, change)]


def _is_unedited(git: Git, change: Changed) -> bool:
    """Return whether the file on disk is the committed blob, as it is stored or as a checkout writes it."""
    path, committed = change.path, change.old_blob
    try:
        data = (git.path / path).read_bytes()
    except OSError:
        return False
    blob = hashlib.new("sha1" if len(committed) == 40 else "sha256", b"blob %d\0%b" % (len(data), data)).hexdigest()
    # If adding the file gave its own content, nothing was converted.
    if blob in (committed, change.new_blob):
        return blob == committed
    checked_out = git.attempt("cat-file", "--filters", f"--path={path}", committed)
    return not checked_out.code and checked_out.data == data
