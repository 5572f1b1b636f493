"""Checks the lessons that a `feedback` step proposes. The agent only points at words; it supplies none."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from markdown_it import MarkdownIt

from ralph_bot.loop.model.lesson import WHOLE_REPOSITORY, Lesson, covers
from ralph_bot.loop.model.report import ProposedLesson
from ralph_bot.loop.model.result import Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Note

MAX_LENGTH = 400
MAX_PATHS = 10
MAX_PER_PULL = 10
_BLOCKS = MarkdownIt("commonmark").disable("inline")
_HTML_QUOTE = re.compile(r"(?i)<(/?)(?:blockquote|pre)\b")
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?![a-z])|(?<=[。！？])")
_ONE_OFF = re.compile(
    r"(?i)\b(?:th(?:is|e) once|this (?:one )?time|one[- ]off|for (?:now|once|today|the (?:moment|time being))|"
    r"(?:just|only) (?:here|today)|temporarily|as an exception|exceptionally|in a (?:hurry|rush)|"
    r"(?:for|in|on) this (?:one|pr|pull request|change|issue|branch|commit|release|case))\b"
)
_GENERAL = re.compile(r"(?i)\b(?:always|never|from now on|in (?:the )?future|as a rule|in general)\b")


def propose_lessons(state: State, notes: Iterable[Note], received: Received) -> None:
    """Hold each valid lesson until the merge. `notes` are those that the agent got, and that are unchanged since."""
    by_key = {note.key: note for note in notes if not (note.quoted or note.author.endswith("[bot]"))}
    for proposed in received.result.report.lessons[:MAX_PER_PULL]:
        if (note := by_key.get(proposed.id)) and (text := wording(note.text, proposed.rule)):
            paths = _paths(proposed, note, received.files)
            lesson = Lesson(text=text, author=note.author, note=note.key, url=note.url, paths=paths)
            others = [other for other in state.proposed_lessons if (other.note, other.text) != (note.key, text)]
            state.proposed_lessons = [*others, lesson][-MAX_PER_PULL:]


def _paragraphs(comment: str) -> Iterator[str]:
    """Yield a comment's prose, without what it quotes and without its code blocks."""
    quotes = tags = 0
    for token in _BLOCKS.parse(comment):
        quotes += {"blockquote_open": 1, "blockquote_close": -1}.get(token.type, 0)
        found = _HTML_QUOTE.findall(token.content) if token.type in ("html_block", "inline") else []
        if token.type == "inline" and not (quotes or tags or found):
            yield " ".join(token.content.split())
        tags = max(0, tags + sum(-1 if closes else 1 for closes in found))


def wording(comment: str, rule: str) -> str | None:
    """Return the writer's whole sentences that hold the rule, because a part of one can say the opposite."""
    rule, paragraphs = " ".join(rule.split()), list(_paragraphs(comment))
    for paragraph in paragraphs:
        if rule and (start := paragraph.find(rule)) >= 0:
            cuts = [0, *(end.end() for end in _SENTENCE_END.finditer(paragraph)), len(paragraph)]
            first = max(cut for cut in cuts if cut <= start)
            text = paragraph[first : min(cut for cut in cuts if cut >= start + len(rule))].strip()
            # "Just this once" limits the sentences around it too, unless they say that they are general.
            is_one_off = _ONE_OFF.search(text if _GENERAL.search(text) else " ".join(paragraphs))
            return text if len(text) <= MAX_LENGTH and not is_one_off else None
    return None


def _paths(proposed: ProposedLesson, note: Note, changed: list[str]) -> list[str]:
    """Return the agent's paths and the file that the comment is on. Those that do not exist are dropped later."""
    paths = list(filter(None, map(_normalised, proposed.paths[: MAX_PATHS - 1])))
    if note.position and not any(covers(path, note.position.path) for path in paths):
        paths.append(note.position.path)
    return list(dict.fromkeys(paths or changed[:MAX_PATHS] or [WHOLE_REPOSITORY]))


def _normalised(path: str) -> str | None:
    """A pattern such as `src/**/*.py` stands for its folder."""
    if "*" in path:
        path = posixpath.dirname(path.partition("*")[0]) or WHOLE_REPOSITORY
    if not (path.strip() and path.isprintable()):
        return None
    path = posixpath.normpath(path.strip().lstrip("/"))
    return None if path.partition("/")[0] == ".." else path
