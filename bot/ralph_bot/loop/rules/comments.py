"""Rules that turn what people write into notes and commands."""

from ralph_bot.loop.model.facts import Remark
from ralph_bot.loop.model.state import Notice, Topic
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.ticket import Note
from ralph_bot.loop.note_filter import is_pleasantry, note_text
from ralph_bot.loop.rules.commands import is_about_the_plan, obey
from ralph_bot.loop.rules.moves import Move, Turn
from ralph_bot.model import digest

# The fingerprint of a remark whose author could not be looked up. It stays unheard, so every wake-up asks again.
UNVETTED = "unvetted"


def drop_deleted_notes(turn: Turn) -> Move | None:
    state, facts = turn.state, turn.facts
    kept = [note for note in state.notes if note.key in facts.present]
    settled = [note for note in kept if note.key in facts.resolved and (note.is_news or note.needs_answer)]
    for note in settled:
        note.needs_answer, note.passive = False, True
    if len(kept) == len(state.notes) and not settled:
        return None
    state.notes = kept
    return turn.change("drop deleted and resolved notes")


def hear_remarks(turn: Turn) -> Move | None:
    state = turn.state
    fresh = [r for r in turn.facts.remarks if r.fingerprint not in (UNVETTED, state.heard.get(r.key, ("",))[0])]
    for remark in sorted(fresh, key=lambda remark: remark.at):
        obeyed_before = state.heard.get(remark.key, ("", ""))[1]
        commands = digest(remark.commands) if remark.commands else ""
        state.heard[remark.key] = (remark.fingerprint, commands if remark.by_writer else obeyed_before)
        if not remark.by_writer:
            continue
        _take_note(turn, remark)
        # A command from before the label was not meant for this loop; an edit around one does not repeat it.
        if commands != obeyed_before and remark.at[0] >= state.started_at:
            obey(turn, remark)
    return turn.change("hear comments") if fresh else _own_up(turn)


def _own_up(turn: Turn) -> Move | None:
    """A loop at rest has no next wake-up at which to ask again, so it says which comment it has not read."""
    state = turn.state
    unvetted = [remark for remark in turn.facts.remarks if remark.fingerprint == UNVETTED]
    if not unvetted or state.is_live:
        return None
    last = max(unvetted, key=lambda remark: remark.at)
    values = {"answer": "unvetted", "author": last.author, "url": last.url}
    notice = Notice(key=f"unvetted-{last.key}", topic=Topic.ANSWER, values=values, on_pull=last.on_pull)
    return turn.change("own up to an unread comment") if state.say(notice) else None


def _take_note(turn: Turn, remark: Remark) -> None:
    state = turn.state
    earlier = next((note for note in state.notes if note.key == remark.key), None)
    verbs = {command.verb for command in remark.commands}
    requests = [command.argument for command in remark.commands if command.verb == "say"]
    text = note_text("\n".join([*requests, remark.text]))
    if remark.requests_changes and not text:
        text = "Requested changes; see the review's comments."
    if earlier and earlier.text == text and "ignore" not in verbs and not (earlier.passive and requests):
        return
    state.notes = [note for note in state.notes if note is not earlier]
    # To a question, "ok" or a thumb is an answer.
    is_reply = turn.halted_for(Reason.QUESTION)
    if not text or "ignore" in verbs or (is_pleasantry(text) and not is_reply and not remark.requests_changes):
        return
    # A request is left to the next story or plan, if there will be one.
    building = bool(state.stories_that_are("open")) or state.plan is None or "replan" in verbs
    needs_answer = remark.requests_changes or remark.spot is not None or (bool(requests) and not building)
    # Words around a mistyped command are kept, but must not cause the run that the suggestion saves.
    is_talk = "suggest" in verbs or _written_after_ready(turn, remark)
    state.notes.append(
        Note(
            key=remark.key,
            author=remark.author,
            text=text,
            url=remark.url,
            spot=remark.spot,
            needs_answer=needs_answer,
            revises_plan=is_about_the_plan(turn) and "approve" not in verbs,
            passive=is_talk and not needs_answer and not requests,
        )
    )
    if is_reply:
        # A question that gets its answer is no sign of a stuck agent.
        state.streaks.no_change = 0


def _written_after_ready(turn: Turn, remark: Remark) -> bool:
    """A note that raced the announcement was written to a loop still at work."""
    state = turn.state
    if state.status is not Status.READY:
        return False
    if announced := turn.facts.posted.get(state.ready_notice):
        # Reviews are numbered apart from comments, so only their time can be compared.
        return remark.at >= announced if remark.key.startswith("comment-") else remark.at[0] >= announced[0]
    return all(notice.key != state.ready_notice for notice in state.notices)
