"""Takes the pull request's title, template and labels from an agent's report."""

import re

from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.pull_text import PullAnswer
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import ReviewStep
from ralph_bot.loop.model.ticket import Ticket

# An agent may answer unasked, so only a note with such a word lets it undo what a person chose.
_ASKS_FOR = {
    "title": r"\b(?:re)?titl|(?:name|call) (?:it|th\w+ (?:pr|pull))",
    "template": r"\b(?:templ|descri|body)",
    "labels": r"label|\btag",
}


def apply_pull_answer(state: State, ticket: Ticket, answer: PullAnswer) -> None:
    text, form = state.pull_text, ticket.pull_form
    if form is None:
        return
    notes = [note for note in ticket.notes if (note.is_unread or note.needs_answer) and not note.quoted]
    words = "" if isinstance(ticket.step, ReviewStep) else "\n".join(note.text for note in notes).lower()
    allowed = {label.lower(): label for label in form.allowed_labels}
    chosen = dict.fromkeys(label.strip().lower() for label in answer.labels or ())
    labels = None if answer.labels is None else [allowed[label] for label in chosen if label in allowed]
    for part, value in (dict(answer) | {"labels": labels}).items():
        is_requested = re.search(_ASKS_FOR[part], words)
        is_unwanted = part in text.requests or (part == "template" and not (form.template or words))
        if value is not None and (is_requested or not is_unwanted):
            setattr(text, part, value)
            text.requests |= {part: ticket.id} if is_requested else {}
    refused = chosen.keys() - allowed.keys() - set(map(str.lower, form.labels))
    if refused and text.requests.get("labels") == ticket.id:
        state.notify(Topic.ANSWER, on_pull=notes[-1].on_pull, answer="labels_refused", names=", ".join(sorted(refused)))
