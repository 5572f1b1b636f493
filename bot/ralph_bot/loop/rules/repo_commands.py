"""Finds the commands that ask about the whole repository. They need no loop, and change none."""

from datetime import datetime

from ralph_bot.loop.model.facts import Command, Comment, Facts
from ralph_bot.model import digest

REPO_COMMANDS = ("report", "lessons", "forget")
# The limit for one comment. Each command gets a reply, and GitHub limits how fast those are posted.
MAX_REPLIES = 10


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
