"""Chooses the lessons for the files that a step is likely to touch."""

import posixpath
import re
from collections.abc import Collection, Sequence

from ralph_bot.loop.model.lesson import Lesson, covers
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import PlanStep, RepairStep, StoryStep
from ralph_bot.loop.model.ticket import Ticket

_LINK = re.compile(r"https?://\S+")
_WORD = re.compile(r"[\w./-]+")
_FILE_NAME = re.compile(r"[\w-]{2}\.[a-z][a-z0-9]{0,7}$")


def lessons_in_play(
    lessons: Sequence[Lesson], state: State, ticket: Ticket, changed: Collection[str], saved_patch: str = ""
) -> list[Lesson]:
    """Return the lessons for the prompt, the most relevant last. `changed` are the files that the branch changes.

    Before a plan or a story that names no file, nobody knows what it will touch, so every lesson is a candidate.
    """
    task = _words(_task(state, ticket))
    named = task | _words(saved_patch) | {note.position.path.lower() for note in ticket.notes if note.position}
    parts = {part for word in named for part in word.split("/")}

    def is_in_play(path: str) -> bool:
        name = posixpath.basename(path).lower()
        is_named = name in parts or posixpath.splitext(name)[0] in task
        return is_named or covers(path, "") or any(covers(path, file) for file in changed)

    relevant = [lesson for lesson in lessons if any(map(is_in_play, lesson.paths))]
    if isinstance(ticket.step, PlanStep | StoryStep) and not any(map(_FILE_NAME.search, task)):
        return [*(lesson for lesson in lessons if lesson not in relevant), *relevant]
    return relevant


def lesson_line(lesson: Lesson) -> str:
    places = "everywhere" if any(covers(path, "") for path in lesson.paths) else f"in {', '.join(lesson.paths)}"
    return f"- {lesson.text} ({places})"


def _task(state: State, ticket: Ticket) -> str:
    """Return the text that says what the step is about."""
    texts = [note.text for note in ticket.notes]
    if isinstance(ticket.step, RepairStep):
        texts += [check.excerpt for check in ticket.step.failed_checks]
    if story := state.story(ticket.story):
        texts += [story.title, story.description, *story.acceptance_criteria, story.notes]
    return "\n".join([state.issue_text.title, state.issue_text.body, *texts])


def _words(text: str) -> set[str]:
    return {word.rstrip("./-") for word in _WORD.findall(_LINK.sub(" ", text).lower())}
