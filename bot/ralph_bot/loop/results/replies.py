"""Posts the agent's replies to notes where each note was written, and closes the notes that have their answer."""

from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.loop.model.report import Outcome
from ralph_bot.loop.model.result import Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.steps import FeedbackStep, StoryStep
from ralph_bot.loop.model.ticket import Note, Ticket
from ralph_bot.loop.results.lessons import propose_lessons
from ralph_bot.model import digest


def post_replies(state: State, ticket: Ticket, received: Received) -> None:
    """Post each reply to a note. One that describes a change waits for the attempt that gets it committed."""
    result, notes = received.result, {note.key: note for note in _delivered(state, ticket)}
    for reply in result.report.replies:
        note = notes.get(reply.id)
        is_uncommitted = reply.addressed and result.tree is not None and not received.commit
        if not (note and reply.message.strip()) or (is_uncommitted and result.report.outcome is not Outcome.ANSWER):
            continue
        # A `feedback` step that ends well answers each of its threads once, below.
        if not (note.thread and note.needs_answer and _ends_feedback(ticket, received)):
            _queue_reply(state, note, reply.message, received.commit if reply.addressed else None)
        note.missed_stories = []
    for note in notes.values() if isinstance(ticket.step, StoryStep) else ():
        if received.commit:
            note.missed_stories = [story for story in note.missed_stories if story != ticket.story]


def close_feedback(state: State, ticket: Ticket, received: Received) -> None:
    """Close the notes that a `feedback` step was for. None of them is left without a word."""
    report = received.result.report
    if not _ends_feedback(ticket, received):
        return
    propose_lessons(state, _delivered(state, ticket), received)
    asked = {note.key for note in ticket.notes if note.needs_answer}
    answered = [note for note in _delivered(state, ticket) if note.key in asked]
    for note in answered:
        note.needs_answer, note.read, note.missed_stories = False, True, []
    _answer_threads(state, answered, received)
    stays_ready = stay_ready(state, answered, received)
    replied = {reply.id for reply in report.replies if reply.message.strip()}
    unanswered = [note for note in answered if not note.thread and note.key not in replied]
    # Otherwise the next ready message has the agent's summary, which it does not if a story runs before it.
    would_be_lost = state.stories_that_are("open") and any(note.key.startswith("comment-") for note in unanswered)
    if report.answer or stays_ready or would_be_lost:
        message = report.answer or report.summary or "I changed nothing."
        # An answer that goes beyond the replies is posted too.
        places = unanswered or [note for note in answered[-1:] if report.answer and note.key in replied]
        for note in {note.on_pull: note for note in places}.values():
            _queue_reply(state, note, message, received.commit)


def post_answer(state: State, ticket: Ticket, answer: str) -> None:
    """Post an answer that does not end the loop, where the newest note was written or else on the issue."""
    notes = [note for note in ticket.notes if note.is_unread]
    on_pull, story = bool(notes) and notes[-1].on_pull, ticket.story or ""
    state.notify(Topic.REPLY, f"reply-{ticket.id}", on_pull, message=answer, commit="", url="", story=story)


def _ends_feedback(ticket: Ticket, received: Received) -> bool:
    result = received.result
    is_finished = not result.failure and result.report.outcome in (Outcome.DONE, Outcome.ANSWER)
    return isinstance(ticket.step, FeedbackStep) and is_finished


def _delivered(state: State, ticket: Ticket) -> list[Note]:
    """Return the notes that the agent got, and that nobody has edited or deleted since."""
    given = {note.fingerprint for note in ticket.notes}
    return [note for note in state.inbox.notes if note.fingerprint in given]


def _queue_reply(state: State, note: Note, message: str, commit: str | None) -> None:
    # A later attempt often repeats its reply, and the key keeps that from being posted twice.
    key = f"reply-{digest(note.key, note.text, message.strip())}"
    values = {"message": message, "commit": commit or "", "url": "" if note.thread else note.url, "story": ""}
    state.queue_notice(Notice(key=key, topic=Topic.REPLY, values=values, on_pull=note.on_pull, thread=note.thread))


def _answer_threads(state: State, answered: list[Note], received: Received) -> None:
    report = received.result.report
    replies = {reply.id: reply for reply in report.replies}
    for thread in dict.fromkeys(note.thread for note in answered if note.thread):
        own = [replies[note.key] for note in answered if note.thread == thread and note.key in replies]
        # The agent's word alone resolves nothing: there must be a commit, and no newer comment in the thread.
        addressed = bool(own and own[-1].addressed and received.commit)
        still_open = any(note.needs_answer and note.thread == thread for note in state.inbox.notes)
        message = "\n\n".join(dict.fromkeys(reply.message for reply in own)) or report.answer
        values = {"message": message, "commit": received.commit or "", "addressed": "yes" if addressed else ""}
        key, resolve = state.next_key(Topic.THREAD), addressed and not still_open
        state.queue_notice(Notice(key=key, topic=Topic.THREAD, values=values, thread=thread, resolve=resolve))


def stay_ready(state: State, answered: list[Note], received: Received) -> bool:
    """Put a ready loop back as it was if nothing changed. Someone who requested changes is asked to review again."""
    since = state.ready_after
    is_unchanged = since is not None and not any(run.commit for run in state.ledger[since:])
    was_reviewed = any(note.key.startswith("review-") for note in answered)
    if not is_unchanged or (was_reviewed and received.result.report.outcome is not Outcome.ANSWER):
        state.check_wait = None
        return False
    state.ready_after = len(state.ledger)
    if state.check_wait and not state.halt:
        state.status = Status.READY
    return True
