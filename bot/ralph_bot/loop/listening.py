"""Rules that turn what people write into notes and commands."""

import re

from ralph_bot.loop.commands import obey
from ralph_bot.loop.facts import Remark
from ralph_bot.loop.halt import Reason, Status
from ralph_bot.loop.ticket import Note
from ralph_bot.loop.turn import Move, Turn
from ralph_bot.model import digest

MAX_NOTE_LENGTH = 20_000
_EMOJI_CODE = re.compile(r":[\w+-]+:|\+1")
_PLEASANTRY = re.compile(
    r"(?:(?:many thanks|thanks?(?: you)?(?: a lot| so much| very much)?|thx|ty|cheers|lgtm|sgtm|ok(?:ay)?|cool|"
    r"(?:looks|sounds) (?:good|great)(?: to me)?|(?:nice|great|good)(?: work| job| one)?|awesome|perfect|ralph) ?)*"
)


def is_pleasantry(text: str) -> bool:
    words = " ".join(re.findall(r"\w+", _EMOJI_CODE.sub(" ", text).lower()))
    return len(words) < 80 and _PLEASANTRY.fullmatch(words) is not None


def drop_deleted_notes(turn: Turn) -> Move | None:
    state, facts = turn.state, turn.facts
    kept = [note for note in state.notes if note.key in facts.present]
    settled = [note for note in kept if note.key in facts.resolved and note.is_news]
    for note in settled:
        note.needs_answer, note.passive = False, True
    if len(kept) == len(state.notes) and not settled:
        return None
    state.notes = kept
    return turn.change("drop deleted and resolved notes")


def hear_remarks(turn: Turn) -> Move | None:
    state = turn.state
    fresh = [r for r in turn.facts.remarks if state.heard.get(r.key, ("", ""))[0] != r.fingerprint]
    for remark in sorted(fresh, key=lambda remark: remark.at):
        obeyed_before = state.heard.get(remark.key, ("", ""))[1]
        commands = digest(remark.commands) if remark.commands else ""
        state.heard[remark.key] = (remark.fingerprint, commands)
        if not remark.by_writer:
            continue
        _take_note(turn, remark)
        # A command from before the label was not meant for this loop; an edit around one does not repeat it.
        if commands != obeyed_before and remark.at[0] >= state.started_at:
            obey(turn, remark)
    return turn.change("hear comments") if fresh else None


def _take_note(turn: Turn, remark: Remark) -> None:
    state = turn.state
    earlier = next((note for note in state.notes if note.key == remark.key), None)
    verbs = {command.verb for command in remark.commands}
    requests = [command.argument for command in remark.commands if command.verb == "say"]
    text = "\n".join([*requests, remark.text]).strip()
    if remark.requests_changes and not text:
        text = "Requested changes; see the review's comments."
    if earlier and earlier.text == text and "ignore" not in verbs:
        return
    state.notes = [note for note in state.notes if note is not earlier]
    # To a question, "ok" or a thumb is an answer.
    small_talk = is_pleasantry(text) and not (turn.halted_for(Reason.QUESTION) or remark.requests_changes)
    if not text or small_talk or "ignore" in verbs:
        return
    building = bool(state.stories_that_are("open")) or state.plan is None
    needs_answer = remark.requests_changes or remark.spot is not None or (bool(requests) and not building)
    approves = "approve" in verbs
    state.notes.append(
        Note(
            key=remark.key,
            author=remark.author,
            text=text[:MAX_NOTE_LENGTH],
            url=remark.url,
            spot=remark.spot,
            needs_answer=needs_answer,
            revises_plan=turn.needs_approval and bool(state.plan_notice or state.ticket) and not approves,
            passive=not needs_answer and not requests and _written_after_ready(turn, remark),
        )
    )


def _written_after_ready(turn: Turn, remark: Remark) -> bool:
    """A note that raced the announcement was written to a loop still at work."""
    state = turn.state
    if state.status is not Status.READY:
        return False
    if announced := turn.facts.posted.get(state.ready_notice):
        # Reviews are numbered apart from comments, so only their time can be compared.
        return remark.at >= announced if remark.key.startswith("comment-") else remark.at[0] >= announced[0]
    return all(notice.key != state.ready_notice for notice in state.notices)
