"""The memory that a prompt carries: notes, lessons, learnings and progress, trimmed to the token budget."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ralph_bot.config import Config
from ralph_bot.loop.model.lesson import Lesson, covers
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import RepairStep, StepName
from ralph_bot.loop.model.ticket import Note, Ticket
from ralph_bot.loop.notes import CHARS_PER_TOKEN

_LINK = re.compile(r"https?://\S+")
_WORD = re.compile(r"[\w./-]+")
_FILE_NAME = re.compile(r"[\w-]{2}\.[a-z][a-z0-9]{0,7}$")


@dataclass
class Memory:
    agents_md: str = ""
    lessons: list[str] = field(default_factory=list)
    learnings: list[str] = field(default_factory=list)
    progress: str = ""
    standing_notes: list[Note] = field(default_factory=list)
    new_notes: list[Note] = field(default_factory=list)
    # What did not fit, in words.
    cut: list[str] = field(default_factory=list)


def select_memory(
    agents_md: str,
    state: State,
    notes: list[Note],
    config: Config,
    history_room: int | None,
    lessons: Sequence[Lesson] = (),
) -> Memory:
    """Include the new notes and then, while there is room, older notes, lessons, AGENTS.md, learnings and progress.

    `history_room` limits, in characters, the learnings and the progress before its last entry.
    """
    learnings, progress = state.learnings, state.progress
    memory = Memory(new_notes=[note for note in notes if note.needs_answer or not note.read])
    room = config.token_budget * CHARS_PER_TOKEN - sum(len(note.text) for note in memory.new_notes)

    def newest(items: list[str], share: float, what: str = "") -> int:
        """Return how many of the last items fit in that share of the room."""
        nonlocal room
        kept = used = 0
        for item in reversed(items):
            if used + len(item) + 1 > room * share:
                break
            kept, used = kept + 1, used + len(item) + 1
        room -= used
        if what and (left_out := len(items) - kept):
            memory.cut.append(f"{left_out} {what}")
        return kept

    given = {note.key for note in notes}
    if waiting := sum(note.is_unread and note.key not in given for note in state.inbox.notes):
        memory.cut.append(f"{waiting} new notes, which a later step gets")
    standing = [note for note in notes if note.read and not note.needs_answer]
    memory.standing_notes = standing[len(standing) - newest([n.text for n in standing], 0.5, "older notes") :]

    lines = list(map(lesson_line, lessons))
    memory.lessons = lines[len(lines) - newest(lines, 0.25, "lessons") :]

    lines = agents_md.splitlines()
    share = 1.0 if config.include_full_agents_md else 0.25
    memory.agents_md = "\n".join(lines[: newest(lines[::-1], share, "lines at the end of AGENTS.md (read the file)")])

    last_entry = len(progress) - max(0, progress.rfind("\n## "))
    if history_room is not None:
        room = min(room, history_room + last_entry)
    # Learnings take priority over progress, except for the last progress entry.
    share = 1 - min(last_entry / room, 0.5) if room > 0 else 0
    memory.learnings = learnings[len(learnings) - newest([f"- {x}" for x in learnings], share, "older learnings") :]

    lines = progress.strip().splitlines()
    recent = lines[max(0, len(lines) - config.max_progress_lines) :]
    recent = recent[len(recent) - newest(recent, 1.0) :]
    if len(recent) < len(lines):
        # The tail of an entry, without its heading, would seem to belong to no story.
        recent = recent[next((index for index, line in enumerate(recent) if line.startswith("## ")), 0) :]
        memory.cut.append(f"{len(lines) - len(recent)} older lines of progress")
    memory.progress = "\n".join(recent)
    return memory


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
    if ticket.step.name in (StepName.PLAN, StepName.STORY) and not any(map(_FILE_NAME.search, task)):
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
