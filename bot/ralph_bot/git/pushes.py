"""Finds out what a person's commits did to the changes of earlier ones. It compares files, and reads no message."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from ralph_bot.git.objects import ABSENT, Objects, printable

# Later commits may have changed some of the lines, and a revert cannot take those back.
_SHARE_UNDONE = 0.8
# How often each line of each file was added. Removals are negative.
Edits = Counter[tuple[str, bytes]]


class PushedChange:
    """The difference between two heads, and how it relates to groups of earlier commits, which go by name."""

    def __init__(
        self, objects: Objects, old: str, new: str, groups: Mapping[str, Sequence[str]], ignored: Collection[str]
    ) -> None:
        self._objects, self._ignored = objects, ignored
        changes = [change for change in objects.changes(old, new) if change.path not in ignored]
        self.changed = frozenset(change.name for change in changes)
        self.deleted = frozenset(change.name for change in changes if change.new_mode == ABSENT)
        self._groups = {name: self._edits((f"{each}^", each) for each in commits) for name, commits in groups.items()}
        self._pushed = self._edits([(old, new)])

    def _edits(self, pairs: Iterable[tuple[str, str]]) -> Edits:
        edits = Edits()
        for change in (c for pair in pairs for c in self._objects.changes(*pair) if c.path not in self._ignored):
            for sign, data in zip((-1, 1), self._objects.read([change.old_blob, change.new_blob]), strict=True):
                for line in filter(bytes.strip, (data or b"").splitlines()):
                    edits[change.path, line] += sign
        return Edits({key: count for key, count in edits.items() if count})

    def touched(self) -> frozenset[str]:
        """Return the groups that have a file in common with the push."""
        groups = self._groups.items()
        return frozenset(name for name, edits in groups if any(printable(path) in self.changed for path, _ in edits))

    def repeated(self) -> frozenset[str]:
        """Return the groups whose change the push makes again."""
        return frozenset(name for name, edits in self._groups.items() if _is_most(self._shared(edits, 1), edits))

    def undone(self) -> frozenset[str]:
        """Return the groups whose change the push takes back. Lines that it moves or rewrites are not taken back."""
        restored = {key for edits in self._groups.values() for key in -edits}
        written = {key: count for key, count in (+self._pushed).items() if key not in restored}
        found = set()
        for name, edits in self._groups.items():
            paths, lines = {path for path, _ in edits}, {line for _, line in +edits}
            kept = sum(count for (path, line), count in written.items() if path in paths or line in lines)
            if _is_most(self._shared(edits, -1) - kept, edits):
                found.add(name)
        return frozenset(found)

    def _shared(self, edits: Edits, sign: int) -> int:
        return sum(min(abs(n), abs(self._pushed[key])) for key, n in edits.items() if sign * n * self._pushed[key] > 0)


def _is_most(count: int, edits: Edits) -> bool:
    return bool(edits) and count >= _SHARE_UNDONE * sum(map(abs, edits.values()))
