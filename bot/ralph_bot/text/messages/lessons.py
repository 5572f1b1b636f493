"""The replies to `/ralph lessons` and `/ralph forget`."""

from collections.abc import Sequence

from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.text.sanitize.templates import MAX_BODY, Trusted, post


def lessons_text(lessons: Sequence[Lesson], proposed: int) -> Trusted:
    """`proposed` is the number of this loop's lessons that wait for its merge."""
    shown = list(lessons)
    while len(text := post("lessons", lessons=shown, total=len(lessons), proposed=proposed)) > MAX_BODY:
        shown = shown[len(shown) // 4 + 1 :]
    return text


def forgotten_text(numbers: Sequence[int], last_number: int) -> Trusted:
    """A lesson that is gone already counts as deleted, because an earlier try may have died before its reply."""
    deleted = [number for number in numbers if 0 < number <= last_number]
    return post("forgotten", deleted=deleted, unknown=[number for number in numbers if number not in deleted])
