"""Rules that turn what people write into notes and commands."""

from dataclasses import replace

from ralph_bot.loop import schedule
from ralph_bot.loop.model.facts import Comment
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.ticket import Note
from ralph_bot.loop.notes import addressee, is_question, is_thanks, note_text, over_budget
from ralph_bot.loop.rules.commands import apply_commands, is_about_the_plan
from ralph_bot.loop.rules.moves import Move, RuleContext
from ralph_bot.loop.rules.repository import COMMANDS
from ralph_bot.model import digest

# The fingerprint of a comment whose author could not be looked up. It is not marked as seen, so Ralph tries again.
UNVERIFIED = "unvetted"


def drop_deleted_notes(ctx: RuleContext) -> Move | None:
    state, facts = ctx.state, ctx.facts
    kept = [note for note in state.inbox.notes if note.key in facts.comment_keys]
    settled = [note for note in kept if note.key in facts.resolved and (note.is_unread or note.needs_answer)]
    for note in settled:
        note.needs_answer, note.passive = False, True
    if len(kept) == len(state.inbox.notes) and not settled:
        return None
    state.inbox.notes = kept
    return ctx.update("drop deleted and resolved notes")


def read_comments(ctx: RuleContext) -> Move | None:
    state = ctx.state
    fresh = [r for r in ctx.facts.comments if r.fingerprint not in (UNVERIFIED, state.inbox.seen.get(r.key, ("",))[0])]
    for comment in sorted(fresh, key=lambda comment: comment.at):
        applied_before = state.inbox.seen.get(comment.key, ("", ""))[1]
        commands = digest(comment.commands) if comment.commands else ""
        state.inbox.seen[comment.key] = (comment.fingerprint, commands if comment.by_writer else applied_before)
        if not comment.by_writer:
            continue
        _take_note(ctx, comment, fresh)
        # A command from before the label was not meant for this loop, unless it says how to start. An edit around a
        # command does not repeat it.
        if commands != applied_before and comment.at[0] >= state.started_at:
            apply_commands(ctx, comment)
        elif commands != applied_before and "ignore" not in comment.verbs:
            verbs = ("base", "each") if comment.is_recent(state.started_at) else ("base",)
            apply_commands(ctx, replace(comment, commands=tuple(c for c in comment.commands if c.verb in verbs)))
    if fresh and not state.tickets_issued and ctx.facts.has_links:
        _leave_out_old_discussion(ctx)
    return ctx.update("read comments") if fresh else _report_unread_comment(ctx)


def _leave_out_old_discussion(ctx: RuleContext) -> None:
    """Keep the requests, and the newest other notes that fit. To read a long discussion would take many calls."""
    inbox, commanding = ctx.state.inbox, {comment.key for comment in ctx.facts.comments if comment.commands}
    asked = {note.key for note in inbox.notes if note.needs_answer or note.quoted or note.key in commanding}
    requests_last = sorted(inbox.notes, key=lambda note: note.key in asked)
    left_out = over_budget(reversed(requests_last), ctx.config) - asked
    inbox.left_out += sorted(left_out)
    inbox.notes = [note for note in inbox.notes if note.key not in left_out]


def read_commands_for_all_loops(ctx: RuleContext) -> Move | None:
    """A merged loop takes no notes or commands for itself, but its issue can still pause or resume the others."""
    for comment in sorted(ctx.facts.comments, key=lambda comment: comment.at):
        commands = tuple(command for command in comment.commands if command.verb in COMMANDS)
        if commands and comment.key not in ctx.state.inbox.applied and comment.is_recent(ctx.now):
            apply_commands(ctx, replace(comment, commands=commands))
            return ctx.update("read a command for all loops")
    return None


def _report_unread_comment(ctx: RuleContext) -> Move | None:
    """Report a comment whose author could not be looked up, if the loop is idle and so will not try again."""
    state = ctx.state
    unverified = [comment for comment in ctx.facts.comments if comment.fingerprint == UNVERIFIED]
    if not unverified or state.is_live:
        return None
    last = max(unverified, key=lambda comment: comment.at)
    key = f"unvetted-{last.key}"
    is_new = state.notify(Topic.ANSWER, key, last.on_pull, answer="unvetted", author=last.author, url=last.url)
    return ctx.update("report an unread comment") if is_new else None


def _take_note(ctx: RuleContext, comment: Comment, fresh: list[Comment]) -> None:
    state = ctx.state
    earlier = next((note for note in state.inbox.notes if note.key == comment.key), None)
    verbs, requests, text = comment.verbs, comment.requests, note_text(comment.words)
    if comment.requests_changes and not text:
        text = "Requested changes; see the review's comments."
    if earlier and earlier.text == text and "ignore" not in verbs and not (earlier.passive and requests):
        return
    state.inbox.notes = [note for note in state.inbox.notes if note is not earlier]
    # After a question, even "ok" or an emoji counts as an answer.
    is_reply = ctx.halted_for(Reason.QUESTION) or bool(state.questions)
    if not text or "ignore" in verbs or (is_thanks(text) and not is_reply and not comment.requests_changes):
        return
    # A request is left to the next story or plan, if there will be one.
    building = bool(state.stories_that_are("open")) or state.plan is None or "replan" in verbs
    asks_why = state.head is not None and any(map(is_question, requests)) and not is_about_the_plan(ctx)
    is_talk = not (requests or (is_reply and not comment.position)) and _is_talk(ctx, comment, fresh)
    needs_answer = comment.requests_changes or (comment.position is not None and not is_talk) or asks_why
    needs_answer = needs_answer or (bool(requests) and not building)
    # The text around a mistyped command is kept as a note, but it must not start a run.
    is_passive = is_talk or "suggest" in verbs or _written_after_ready(ctx, comment)
    # Nor must the discussion that a pull request had before it was adopted.
    is_passive = is_passive or (state.is_pull and comment.at[0] < state.started_at)
    state.inbox.notes.append(
        Note(
            key=comment.key,
            author=comment.author,
            text=text,
            url=comment.url,
            on_pull=comment.on_pull,
            missed_stories=[name for name in _running_stories(ctx) if not is_reply or name in text],
            is_reply=is_reply,
            is_talk=is_talk,
            position=comment.position,
            needs_answer=needs_answer,
            revises_plan=is_about_the_plan(ctx) and "approve" not in verbs,
            passive=is_passive and not needs_answer and not requests,
        )
    )
    if is_reply:
        # A question that gets its answer is no sign of a stuck agent.
        state.streaks.no_change = 0


def _is_talk(ctx: RuleContext, comment: Comment, fresh: list[Comment]) -> bool:
    """Return whether the comment is meant for another person, or continues a thread that is, and asks for no change."""
    # The line comments of a review arrive together with its verdict.
    if "```suggestion" in comment.text or any(c.requests_changes and c.author == comment.author for c in fresh):
        return False
    if name := addressee(comment.text):
        return name not in {"ralph", *(login.lower().removesuffix("[bot]") for login in ctx.state.identities)}
    thread = [note for note in ctx.state.inbox.notes if comment.position and note.thread == comment.position.thread]
    return bool(thread) and thread[-1].is_talk


def _running_stories(ctx: RuleContext) -> list[str]:
    """Return the stories that are running, or have only just ended. Their agents cannot have seen a new comment."""
    state = ctx.state
    ended = state.ledger[-1:] if state.status is Status.WORKING else []
    steps = [(each.step.name, each.story) for each in state.tickets.values()] or [(r.step, r.story) for r in ended]
    finished = [story.id for story in schedule.awaiting_integration(state, ctx.config)]
    return list(dict.fromkeys([*(story for name, story in steps if story and name is StepName.STORY), *finished]))


def _written_after_ready(ctx: RuleContext, comment: Comment) -> bool:
    """Return whether the comment came after the ready notice. An earlier one still asks for work."""
    state = ctx.state
    if state.status is not Status.READY:
        return False
    if announced := ctx.facts.posted.get(state.outbox.ready_notice):
        # Reviews are numbered apart from comments, so only their time can be compared.
        return comment.at >= announced if comment.key.startswith("comment-") else comment.at[0] >= announced[0]
    return all(notice.key != state.outbox.ready_notice for notice in state.outbox.notices)
