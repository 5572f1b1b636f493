"""Turns an agent's edits to protected files into a diff that a person can apply. Ralph itself never commits them."""

import hashlib
from collections.abc import Sequence

from ralph_bot.attempt.publish.policy import protected_among
from ralph_bot.config import Config
from ralph_bot.git.command import GitError
from ralph_bot.git.objects import ABSENT, Changed, Objects
from ralph_bot.loop.model.result import MAX_OFFERED_FILES, Offer, OfferedFile
from ralph_bot.text.sanitize.escape import fenced, with_visible_characters

# A diff is offered only if one comment can show all of it.
MAX_SHOWN = 40_000
MAX_FILE_BYTES = 100_000
_MODES = (ABSENT, "100644", "100755")


def as_offered(objects: Objects, changes: Sequence[Changed]) -> list[OfferedFile]:
    """Return the changes as a result carries them, or nothing unless all are to small files of UTF-8 text."""
    if len(changes) > MAX_OFFERED_FILES or any(change.new_mode not in _MODES for change in changes):
        return []
    contents = [data or b"" for data in objects.read(change.new_blob for change in changes)]
    if any(len(data) > MAX_FILE_BYTES for data in contents):
        return []
    try:
        pairs = zip(changes, contents, strict=True)
        return [OfferedFile(path=change.name, mode=change.new_mode, text=data.decode()) for change, data in pairs]
    except UnicodeDecodeError:
        return []


def make_offer(objects: Objects, start: str, files: Sequence[OfferedFile], config: Config) -> Offer | None:
    """The files are untrusted. Git makes the diff, so what is shown is exactly what the command applies."""
    if not files or any(file.mode not in _MODES or not file.path.isprintable() for file in files):
        return None
    try:
        blobs = [objects.git("hash-object", "-w", "--stdin", stdin=file.text.encode()) for file in files]
        tree = objects.edited_tree(start, ((f.path, f.mode, blob) for f, blob in zip(files, blobs, strict=True)))
        changes, patch = objects.changes(start, tree), objects.patch(start, tree)
        diff = patch.decode()
    except (GitError, UnicodeError):
        return None
    is_readable = b"\nGIT binary patch\n" not in patch and len(fenced(with_visible_characters(diff))) <= MAX_SHOWN
    is_as_named = {change.path for change in changes} == {file.path for file in files}
    are_files = all(change.old_mode in _MODES for change in changes)
    if not (is_readable and is_as_named and are_files and protected_among(changes, config) == changes):
        return None
    return Offer(patch=hashlib.sha256(patch).hexdigest()[:16], paths=[change.path for change in changes], diff=diff)
