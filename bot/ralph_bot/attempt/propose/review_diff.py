"""Gives the change to the reviewing agent: in the prompt, and what does not fit there as parts in files."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.publish.policy import LOCK_FILES, compiled
from ralph_bot.git.objects import printable
from ralph_bot.model import digest
from ralph_bot.text.sanitize.escape import shortened

MAX_DIFF = 200_000
# The agents' tools return this much in one call.
PART_LENGTH = 24_000
MAX_PARTS = 200
_GENERATED = ("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*_pb2.py", "*_pb2_grpc.py", "*.pb.go", "*.generated.*")
_MARKED = (":(attr:linguist-generated)", ":(attr:linguist-generated=true)")
_HEADER = re.compile(rb"(?im)\A(?:.*\n){0,4}[ \t]*(?:#|//|/?\*|<!--|--).*(?:@generated|generated.*do not edit)")


@dataclass
class _Part:
    text: str = ""
    paths: list[str] = field(default_factory=list)

    @property
    def code(self) -> str:
        """Return the word at its end, by which the agent shows that it has read that far."""
        return digest(self.text)[:6]


class ReviewDiff:
    def __init__(self, ctx: WorkContext, since: str | None) -> None:
        diffs, self._left_out = _diffs(ctx, since)
        self._parts: list[_Part] = []
        self.in_prompt = ""
        if self._left_out:
            self.in_prompt = (
                f"Not shown, so read what you need of them: {shortened(', '.join(self._named({})), 10_000)}\n\n"
            )
        for path, diff in diffs.items():
            if len(self.in_prompt) + len(diff) <= MAX_DIFF:
                self.in_prompt += diff
            else:
                self._add_to_parts(path, ctx.environment.secrets.redact(diff))
        if not self.in_prompt:
            self.in_prompt = "All of it is in the parts." if self._parts else "Nothing has been changed."

    def _add_to_parts(self, path: str, diff: str) -> None:
        # Each piece ends with a line, unless one line is longer than a part.
        for piece in re.findall(rf"(?s).{{0,{PART_LENGTH - 1}}}\n|.{{1,{PART_LENGTH}}}", diff):
            if not self._parts or len(self._parts[-1].text) + len(piece) > PART_LENGTH:
                self._parts.append(_Part())
            self._parts[-1].text += piece
            self._parts[-1].paths.append(path)

    def write_parts(self, folder: Path) -> list[Path]:
        files = {folder / f"part-{number}.txt": part for number, part in enumerate(self._parts[:MAX_PARTS], 1)}
        for file, part in files.items():
            file.write_text(f"{part.text}\nEnd of this part. Its code: {part.code}\n", encoding="utf-8")
        return list(files)

    def not_read(self, codes: Collection[str]) -> tuple[str, ...]:
        """Return the files that the agent has not seen in full, each with the reason."""
        return self._named({path: "not read" for part in self._parts if part.code not in codes for path in part.paths})

    def _named(self, others: dict[str, str]) -> tuple[str, ...]:
        return tuple(f"{printable(path)} ({why})" for path, why in (others | self._left_out).items())


def _diffs(ctx: WorkContext, since: str | None) -> tuple[dict[str, str], dict[str, str]]:
    """Return each file's diff, and why the other files have none."""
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
    return diffs, left_out
