"""Chooses what the reviewing agent sees of the change."""

import re

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.publish.policy import LOCK_FILES, compiled
from ralph_bot.git.objects import printable
from ralph_bot.text.sanitize.escape import shortened

MAX_DIFF = 200_000
_GENERATED = ("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*_pb2.py", "*_pb2_grpc.py", "*.pb.go", "*.generated.*")
_MARKED = (":(attr:linguist-generated)", ":(attr:linguist-generated=true)")
_HEADER = re.compile(rb"(?im)\A(?:.*\n){0,4}[ \t]*(?:#|//|/?\*|<!--|--).*(?:@generated|generated.*do not edit)")


def review_diff(ctx: WorkContext, since: str | None) -> tuple[str, tuple[str, ...]]:
    """Return the diff, and the files that it does not show in full, each with the reason."""
    git, old, new = ctx.workspace.git, ctx.ticket.merge_base or ctx.ticket.start, ctx.ticket.start
    old = since if since and ctx.workspace.objects.has(since) else old
    fields, files = iter(git.paths("diff-tree", "-r", "-M", "--name-status", old, new)), {}
    for status in fields:
        names = [next(fields) for _ in range(2 if status.startswith("R") else 1)]
        if names[-1] not in ctx.bookkeeping:
            files[names[-1]] = names
    is_generated, left_out, diffs = compiled(*_GENERATED).match_file, {}, {}
    is_lock_file = compiled(*LOCK_FILES).match_file
    marked = set(git.paths("ls-files", *_MARKED, env={"GIT_LITERAL_PATHSPECS": "0"}))
    for path, data in zip(files, ctx.workspace.objects.read(f"{new}:{path}" for path in files), strict=True):
        if is_lock_file(path.rpartition("/")[2]):
            left_out[path] = "lock file"
        elif path in marked or is_generated(path) or _HEADER.match((data or b"")[:2000]):
            left_out[path] = "generated"
        else:
            diffs[path] = git.raw("diff-tree", "-r", "-M", "-p", old, new, "--", *files[path]).decode(errors="replace")
    room = MAX_DIFF
    # The smallest come first, so that each large file gets an equal share of what they leave.
    for done, path in enumerate(sorted(diffs, key=lambda path: len(diffs[path]))):
        if len(diffs[path]) > (share := room // (len(diffs) - done)):
            diffs[path], left_out[path] = shortened(diffs[path], share) + "\n", "cut"
        room -= len(diffs[path])
    unseen = tuple(f"{printable(path)} ({why})" for path, why in left_out.items())
    note = f"Not shown in full, so read what you need of them: {shortened(', '.join(unseen), 10_000)}\n\n"
    return ((note if unseen else "") + "".join(diffs.values()) or "Nothing has been changed."), unseen
