"""Lists the files that a change deletes. A move is no deletion."""

from ralph_bot.attempt.verify.diff.model import Diff
from ralph_bot.git.objects import ABSENT
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.text.messages.numbers import count, listed


def find(diff: Diff) -> list[CheckWarning]:
    moved = set(diff.moved_from.values())
    paths = [file.name for file in diff.files if file.new_mode == ABSENT and file.path not in moved]
    if not paths:
        return []
    message = f"The change deletes {count(len(paths), 'file')}: {listed(paths)}."
    return [CheckWarning(kind=WarningKind.DELETED_FILE, message=message, detail="\n".join(paths) if paths[3:] else "")]
