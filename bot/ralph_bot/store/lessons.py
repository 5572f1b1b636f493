"""Adds lessons to the repository's record, and removes them. Nothing here uses the API."""

import tempfile
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ralph_bot.git.command import Remote
from ralph_bot.git.objects import Objects
from ralph_bot.loop.model.lesson import WHOLE_REPOSITORY, Lesson
from ralph_bot.store.mirror import Mirror
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.store.repo_record import RepoRecord

# Every `steer` fetches the record, so it must stay small.
MAX_LESSONS = 100


def with_lessons(record: RepoRecord, new: Sequence[Lesson], remote: Remote) -> RepoRecord:
    """Return the record with the new lessons, and without those whose files are gone."""
    lessons, number = list(record.lessons), record.last_lesson
    for lesson in new:
        # A rule that is stated again moves to the end, so it is the last to be dropped.
        if same := next((old for old in lessons if old.text.casefold() == lesson.text.casefold()), None):
            lessons.remove(same)
            changes = {"number": same.number, "paths": list(dict.fromkeys([*same.paths, *lesson.paths]))}
        else:
            changes = {"number": (number := number + 1)}
        lessons.append(lesson.model_copy(update=changes))
    return record.model_copy(update={"lessons": current(lessons, remote)[-MAX_LESSONS:], "last_lesson": number})


def forget(mirror: Mirror, ref_index: RefIndex, numbers: Collection[int]) -> None:
    """Raises PushUncertain if someone else has moved the record, or may have."""
    kept = [lesson for lesson in ref_index.record.lessons if lesson.number not in numbers]
    if kept != ref_index.record.lessons:
        record = ref_index.record.model_copy(update={"lessons": kept})
        mirror.swap(mirror.record_move(ref_index, record, "forget lessons"))


def current(lessons: Sequence[Lesson], remote: Remote) -> list[Lesson]:
    """Return the lessons with only the paths that are on the default branch, or on the branch they were merged into."""
    if not lessons:
        return []
    found: set[str] = set()
    with tempfile.TemporaryDirectory(prefix="ralph-") as folder:
        trees = Objects.bare(Path(folder))
        for ref in {"HEAD", *(f"refs/heads/{lesson.branch}" for lesson in lessons if lesson.branch)}:
            if trees.fetch(remote, f"+{ref}:refs/tip", options=("--depth=1", "--filter=blob:none")):
                found |= existing_paths(trees, "refs/tip", lessons)
    return limited_to(lessons, found)


def existing_paths(objects: Objects, commit: str, lessons: Iterable[Lesson]) -> set[str]:
    paths = {path for lesson in lessons for path in lesson.paths} - {WHOLE_REPOSITORY}
    listed = objects.git.paths("ls-tree", "-t", "--name-only", commit, "--", *paths) if paths else []
    return {WHOLE_REPOSITORY, *listed}


def limited_to(lessons: Iterable[Lesson], paths: Collection[str]) -> list[Lesson]:
    """Drop every other path, and each lesson that then has none."""
    narrowed = (lesson.model_copy(update={"paths": [p for p in lesson.paths if p in paths]}) for lesson in lessons)
    return [lesson for lesson in narrowed if lesson.paths]
