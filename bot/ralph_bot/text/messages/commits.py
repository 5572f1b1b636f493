"""Commit messages and the pull request's title."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import TextWrapper

from ralph_bot.config import Config
from ralph_bot.loop.model.report import Report
from ralph_bot.loop.model.state import Origin, State
from ralph_bot.loop.model.steps import FeedbackStep, GainStep, GoalStep, MergeStep, RepairStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.text.sanitize.escape import defuse_closing, escape_commit, one_line, plain, shortened
from ralph_bot.text.sanitize.hidden import without_invisibles

# The relay workflow looks for this, so that CI finishing between two stories costs no wake-up.
MORE_STORIES = "Ralph-More-Stories: yes"
_CONVENTIONAL = re.compile(r"(feat|fix|docs|style|refactor|perf|test|build|ci|chore|revert)(\(.+?\))?!?: ")
_FIELD = re.compile(r"\{\{? ?(\w+) ?\}?\}")
BODY_WIDTH = 72
_LIST_ITEM = re.compile(r" *(?:[-*]|\d+\.) ")
_BUG = re.compile(r"(?i)\W*(?:fix(?:es)?|bug(?:fix)?|repair|correct|regression|crash)\b")
_REFACTORING = re.compile(r"(?i)\W*(?:refactor(?:ing)?|rename|extract|simplify|inline|clean ?up|tidy|restructure)\b")
_TYPES = (
    ("fix", r"fix|repair|correct|bug"),
    ("docs", r"document|docs?\b|readme"),
    ("test", r"(add )?tests?\b"),
    ("refactor", r"refactor|rename|extract"),
)


def uses_conventional_commits(subjects: Sequence[str]) -> bool:
    own = [subject for subject in subjects if not subject.startswith("Merge ")]
    return 2 * sum(_CONVENTIONAL.match(subject) is not None for subject in own) > len(own)


@dataclass(frozen=True)
class CommitStyle:
    config: Config
    conventional: bool
    author: str

    def for_step(self, state: State, ticket: Ticket, report: Report) -> str:
        """`state` is the state after the step."""
        story, summary = state.story(ticket.story), report.summary.strip()
        match ticket.step:
            case RepairStep(failed_checks=checks):
                title = f"Fix failing checks: {', '.join(check.name for check in checks)}"
            case FeedbackStep():
                title = "Address review feedback"
            case MergeStep():
                title = f"Merge {state.target.base} into {state.target.branch}"
            case GainStep():
                title = report.title or summary.partition("\n")[0] or state.issue_text.title
            case GoalStep() if summary:
                # An open-ended loop has one story, so all its commits would have the same title.
                title = summary.splitlines()[0]
            case _:
                title = story.title if story else state.issue_text.title
        kind = ticket.step.commit_type or (state.change_type if ticket.story else None)
        default = "{type}: {subject}" if self.conventional else "{id}: {title}" if story else "{title}"
        template, name = self.config.commit_message or default, story.id if story else ticket.step.name
        trailers = [f"Ralph-Story: {_escaped(one_line(story.id))}"] if story else []
        if state.origin is not Origin.LOCAL:
            has_more = (story and state.stories_that_are("open")) or (state.goal and state.goal.is_open)
            trailers += [MORE_STORIES] if has_more else []
            trailers += [f"Refs: #{state.issue}"]
        subject = _fill(template, title, kind, name, state.issue)
        return self._message(subject, _wrapped(_escaped(shortened(summary, 2000))), trailers)

    def for_bookkeeping(self, action: str) -> str:
        """Return the message of a commit that changes no code. `action` starts in lower case."""
        return self._message(f"chore: {action}" if self.conventional else action.capitalize(), "", [])

    def _message(self, subject: str, body: str, trailers: list[str]) -> str:
        trailers = [*trailers, f"Signed-off-by: {self.author}"] if self.config.sign_off else trailers
        parts = (f"{self.config.commit_prefix} {subject}".strip(), body, "\n".join(trailers))
        return "\n\n".join(filter(None, parts)) + "\n"


def _escaped(text: str) -> str:
    return escape_commit(without_invisibles(plain(text)))


def _wrapped(body: str) -> str:
    """Wrap each long line. A list item keeps its indent, and code and addresses are not broken."""
    lines = []
    for line in body.splitlines():
        indent = " " * len(item[0]) if (item := _LIST_ITEM.match(line)) else ""
        wrapper = TextWrapper(BODY_WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
        lines.append(line if line.startswith(("    ", "\t")) else wrapper.fill(line))
    return "\n".join(lines)


def is_bug_fix(state: State, title: str) -> bool:
    """Return whether the issue's labels, its title or the story's title say that a bug is being fixed."""
    return state.change_type == "fix" or any(_BUG.match(text) for text in (state.issue_text.title, title))


def is_refactoring(state: State, title: str) -> bool:
    is_named = any(_REFACTORING.match(text) for text in (state.follow_up or state.issue_text.title, title))
    return (state.change_type == "refactor" and not state.follow_up) or (is_named and not is_bug_fix(state, title))


def pull_title(state: State, config: Config, conventional: bool) -> str:
    default = "{type}: {subject}" if conventional else "{title}"
    title = state.follow_up[:1].upper() + state.follow_up.partition("\n")[0][1:] or state.issue_text.title
    if not config.pr_title and (answer := _escaped(state.pull_text.title or "").strip()):
        is_finished = "title" in state.pull_text.requests or _CONVENTIONAL.match(answer)
        title, default = answer, "{title}" if is_finished else default
    return one_line(_fill(config.pr_title or default, title, state.change_type, "", state.issue), 250)


def _fill(template: str, title: str, kind: str | None, story_id: str, issue: int) -> str:
    title = _escaped(one_line(title, 90))
    bare = title
    if prefix := _CONVENTIONAL.match(title):
        kind, bare = prefix[1], title[prefix.end() :]
    values = {
        "id": _escaped(one_line(story_id)),
        "title": title,
        # commitlint refuses a subject that starts with a capital, but an acronym keeps its case.
        "subject": bare if bare[1:2].isupper() else bare[:1].lower() + bare[1:],
        "type": kind or next((name for name, words in _TYPES if re.match(words, bare, re.IGNORECASE)), "feat"),
        "issue": str(issue),
    }
    # `Fixes #{issue}` in the template should close the issue. A keyword that comes from a value must not.
    pieces = re.split(r"(#\{\{? ?issue ?\}?\})", template)
    return "".join(defuse_closing(_FIELD.sub(lambda match: values.get(match[1], match[0]), piece)) for piece in pieces)
