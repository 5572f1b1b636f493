"""Finds new backups, logs, throwaway scripts and summaries that nobody asked for."""

import re
from pathlib import PurePosixPath

from ralph_bot.attempt.verify.diff.model import Diff, is_fixture
from ralph_bot.git.objects import ABSENT
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.path_kinds import is_test
from ralph_bot.text.messages.numbers import listed

_ADVICE = "Delete these files, unless the task needs them. Put a summary of your work in your report."
_BACKUP = re.compile(r"(?i)(?:\.(?:bak|backup|orig|rej|old|tmp|sw[op]|pyc)|~|(?:^|/)(?:\.DS_Store|nohup\.out))$")
_COPY = re.compile(r"(?i)(.+)(?:[._-](?:old|orig|original|bak|backup|fixed)| copy(?: \d+)?)(\.\w+)")
_LOG = re.compile(r"(?i)\.log$|(?:^|/)(?:debug|test)[_-]?(?:out|output|results?|log)\.(?:txt|json|xml)$")
# These names are scratch files only at the top of the repository.
_THROWAWAY = re.compile(
    r"(?i)(?:scratch|tmp|temp|repro|reproduce)(?:[_-][\w-]+|\d*)\.(?:py|[cm]?[jt]s|sh|txt|json|md)"
    r"|(?:debug|try|quick)[_-][\w-]+\.(?:py|[cm]?[jt]s|sh|txt|json)|debug\.(?:py|txt)"
    r"|(?:out|output|results?|stdout|stderr)\.txt|[\w-]+\.out|(?:tmp|temp|scratch)/.*"
)
_SUMMARY = re.compile(
    r"(?i:(?:[\w-]+[_-])?(?:summary|implementation|notes|report|plan|solution|fix|fixes|complete|walkthrough)\.(?:md|txt))"
    r"|(?i:implementation[\w-]*\.md|changes[_-]made\.md)|.*/[A-Z_]+_(?:SUMMARY|COMPLETE)\.md"
)
_RELEASE_NOTES = re.compile(r"(?i)release|upgrad|migrat")


def find(diff: Diff) -> list[CheckWarning]:
    new = [file.name for file in diff.files if file.old_mode == ABSENT]
    paths = [path for path in new if _is_scratch(path, diff) and not diff.asks_for(PurePosixPath(path).name)]
    if not paths:
        return []
    what = "a scratch file" if len(paths) == 1 else "scratch files"
    message = f"The change adds {what} that nobody asked for: {listed(paths)}."
    detail = "\n".join(paths) if paths[3:] else ""
    return [CheckWarning(kind=WarningKind.SCRATCH_FILE, message=message, detail=detail, advice=_ADVICE)]


def _is_scratch(path: str, diff: Diff) -> bool:
    if is_fixture(path):
        return False
    if _BACKUP.search(path):
        return True
    if path in diff.moved_from and not _COPY.fullmatch(path):
        return False
    if _LOG.search(path):
        return "/" not in path or not is_test(path)
    if (copy := _COPY.fullmatch(path)) and not is_test(path):
        return bool(diff.objects.files_under(diff.tree, copy[1] + copy[2]))
    if _SUMMARY.fullmatch(path) and not _RELEASE_NOTES.search(path):
        return not diff.asks_for(re.sub("[_-]", " ", PurePosixPath(path).stem))
    return bool(_THROWAWAY.fullmatch(path))
