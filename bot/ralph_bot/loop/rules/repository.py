"""The commands and rules that concern the whole repository: its report and lessons, and pausing all of its loops."""

from datetime import datetime

from ralph_bot.loop.model.facts import Command, Comment, Facts
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.status import Halt, Reason, RepoPause
from ralph_bot.loop.rules.moves import Move, RuleContext
from ralph_bot.model import digest

COMMANDS = ("pause all", "resume all")
REPO_COMMANDS = ("report", "lessons", "forget")
# The limit for one comment. Each command gets a reply, and GitHub limits how fast those are posted.
MAX_REPLIES = 10


def changed(pause: RepoPause, halt: Halt | None, at: datetime) -> RepoPause:
    return RepoPause(halt=halt, version=digest(pause.version, at, halt), at=at)


def after_command(pause: RepoPause, verb: str, comment: Comment, issue: int) -> RepoPause | None:
    """Return the pause after one of COMMANDS, or None if it has been changed since the comment was written."""
    if pause.at and comment.at[0] < pause.at:
        return None
    halt = Halt(reason=Reason.PAUSED_ALL, subject=comment.author, issue=issue) if verb == "pause all" else None
    return changed(pause, halt, comment.at[0])


def resume_after_refused_key(ctx: RuleContext) -> None:
    if (halt := ctx.repo_pause.halt) and halt.reason is Reason.KEY_REFUSED:
        ctx.repo.pause = changed(ctx.repo_pause, None, ctx.now)


def follow_the_repository(ctx: RuleContext) -> Move | None:
    state, pause = ctx.state, ctx.repo_pause
    if state.halt and state.halt.pause_version not in (None, pause.version):
        # A run that found the repository paused did no work, which is no sign of a fault.
        state.streaks.lost = 0
        return ctx.lift_halt("all loops were paused or resumed")
    # The loop that met the refusal has been told to continue, so someone has dealt with the key.
    if not state.halt and pause.halt and (pause.halt.reason, pause.halt.issue) == (Reason.KEY_REFUSED, state.issue):
        resume_after_refused_key(ctx)
        return ctx.update("resume all loops")
    return None


def share_refused_key(ctx: RuleContext) -> Move | None:
    """Pause every loop when the provider refuses the key. Only the first loop to meet that asks for help."""
    state, halt, pause = ctx.state, ctx.state.halt, ctx.repo_pause
    if not (halt and halt.cause in (Fault.CREDENTIALS, Fault.NO_CREDIT) and halt.pause_version is None):
        return None
    state.outbox.notices = [notice for notice in state.outbox.notices if notice.halt != halt]
    if pause.halt:
        return ctx.halt_with_repository(pause.halt)
    for_others = Halt(reason=Reason.KEY_REFUSED, subject=halt.subject, issue=state.issue)
    ctx.repo.pause = changed(pause, for_others, ctx.now)
    return ctx.halt_with_repository(halt)


def unanswered(facts: Facts, now: datetime) -> list[tuple[str, Comment, Command]]:
    """Return each recent command of a writer that has no reply, oldest first, with the key for its reply."""
    found = []
    for comment in sorted(facts.comments, key=lambda comment: comment.at):
        if comment.by_writer and "ignore" not in comment.verbs and comment.is_recent(now):
            commands = [command for command in dict.fromkeys(comment.commands) if command.verb in REPO_COMMANDS]
            for command in commands[:MAX_REPLIES]:
                if (key := f"{command.verb}-{digest(comment.key, command.argument)}") not in facts.posted:
                    found.append((key, comment, command))
    return found


def is_about_the_loop(comment: Comment) -> bool:
    return any(command.verb not in REPO_COMMANDS for command in comment.commands)
