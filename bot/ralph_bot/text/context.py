"""The memory that a prompt carries, trimmed to the token budget."""

from dataclasses import dataclass, field

from ralph_bot.config import Config
from ralph_bot.loop.ticket import Note

CHARS_PER_TOKEN = 4


@dataclass
class Context:
    agents_md: str = ""
    learnings: list[str] = field(default_factory=list)
    progress: str = ""
    standing_notes: list[Note] = field(default_factory=list)
    new_notes: list[Note] = field(default_factory=list)
    # What did not fit, in words.
    cut: list[str] = field(default_factory=list)


def synthesise(agents_md: str, learnings: list[str], progress: str, notes: list[Note], config: Config) -> Context:
    """New notes always go in whole. Then, while there is room: older notes, AGENTS.md, learnings, progress."""
    context = Context(new_notes=[note for note in notes if note.needs_answer or not note.read])
    room = config.token_budget * CHARS_PER_TOKEN - sum(len(note.text) for note in context.new_notes)

    def newest(items: list[str], share: float, what: str, dropped: int = 0) -> int:
        """How many of the last items fit in that share of the room."""
        nonlocal room
        kept = used = 0
        for item in reversed(items):
            if used + len(item) + 1 > room * share:
                break
            kept, used = kept + 1, used + len(item) + 1
        room -= used
        if left_out := dropped + len(items) - kept:
            context.cut.append(f"{left_out} {what}")
        return kept

    standing = [note for note in notes if note.read and not note.needs_answer]
    context.standing_notes = standing[len(standing) - newest([n.text for n in standing], 0.5, "older notes") :]

    lines = agents_md.splitlines()
    share = 1.0 if config.include_full_agents_md else 0.25
    context.agents_md = "\n".join(lines[: newest(lines[::-1], share, "lines at the end of AGENTS.md (read the file)")])

    context.learnings = learnings[len(learnings) - newest(learnings, 0.5, "older learnings") :]

    lines = progress.strip().splitlines()
    recent = lines[max(0, len(lines) - config.max_progress_lines) :]
    kept = newest(recent, 1.0, "older lines of progress", len(lines) - len(recent))
    context.progress = "\n".join(recent[len(recent) - kept :])
    return context
