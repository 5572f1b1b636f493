"""Finds out what a person's commits did to the changes of earlier ones. It compares files, and reads no message."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from ralph_bot.git.objects import ABSENT, Objects, printable
from ralph_bot.loop.model.facts import Push

# Later commits may have changed some of the lines, and a revert cannot take those back.
_SHARE_UNDONE = 0.8
# How often each line of each file was added. Removals are negative.
Edits = Counter[tuple[str, bytes]]


def compare_push(
    objects: Objects, old: str, new: str, commits: Mapping[str, Sequence[str]], ignored: Collection[str]
) -> Push:
    """Compare the difference between two heads with each story's `commits`."""

    def edits_in(pairs: Iterable[tuple[str, str]]) -> Edits:
        edits = Edits()
        for change in (c for pair in pairs for c in objects.changes(*pair) if c.path not in ignored):
            for sign, data in zip((-1, 1), objects.read([change.old_blob, change.new_blob]), strict=True):
                for line in filter(bytes.strip, (data or b"").splitlines()):
                    edits[change.path, line] += sign
        return Edits({key: count for key, count in edits.items() if count})

    modes = {change.name: change.new_mode for change in objects.changes(old, new) if change.path not in ignored}
    pushed = edits_in([(old, new)])
    stories = {name: edits_in((f"{commit}^", commit) for commit in own) for name, own in commits.items()}
    # A line that a story had removed is not new when the push brings it back.
    removed = {key for edits in stories.values() for key in -edits}
    written = Edits({key: count for key, count in (+pushed).items() if key not in removed})
    return Push(
        changed_paths=frozenset(modes),
        deleted_paths=frozenset(path for path, mode in modes.items() if mode == ABSENT),
        edited=frozenset(name for name, edits in stories.items() if any(printable(path) in modes for path, _ in edits)),
        reverted=frozenset(name for name, edits in stories.items() if _is_undone(edits, pushed, written)),
        restored=frozenset(name for name, edits in stories.items() if _is_most(_shared(edits, pushed, 1), edits)),
    )


def _is_undone(edits: Edits, pushed: Edits, written: Edits) -> bool:
    """Lines that the push moves or rewrites are not taken back."""
    paths, lines = {path for path, _ in edits}, {line for _, line in +edits}
    kept = sum(count for (path, line), count in written.items() if path in paths or line in lines)
    return _is_most(_shared(edits, pushed, -1) - kept, edits)


def _shared(edits: Edits, pushed: Edits, sign: int) -> int:
    return sum(min(abs(count), abs(pushed[key])) for key, count in edits.items() if sign * count * pushed[key] > 0)


def _is_most(count: int, edits: Edits) -> bool:
    return bool(edits) and count >= _SHARE_UNDONE * sum(map(abs, edits.values()))
