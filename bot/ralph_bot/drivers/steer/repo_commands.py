"""Answers `/ralph report`, `/ralph lessons` and `/ralph forget lesson N`, on any issue.

A reply is posted before the loop records that it has read the comment, so a crash cannot lose it.
"""

import re

from ralph_bot.drivers.steer.report import gather
from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.errors import RalphError
from ralph_bot.github.client import GitHubError, RateLimited
from ralph_bot.loop.model.facts import Command
from ralph_bot.loop.report.overview import parse_since
from ralph_bot.loop.rules.repo_commands import unanswered
from ralph_bot.store import lessons
from ralph_bot.store.mirror import PushUncertain
from ralph_bot.text.messages import markers
from ralph_bot.text.messages.lessons import forgotten_text, lessons_text
from ralph_bot.text.messages.report import report_text
from ralph_bot.text.sanitize.templates import post


def answer_repo_command(session: Session, snapshot: Snapshot) -> bool:
    """Answer the oldest such command that has no reply. Return whether GitHub changed."""
    for key, comment, command in unanswered(snapshot.facts, snapshot.now):
        try:
            body = _carry_out(session, snapshot, command)
        except (PushUncertain, RateLimited):
            raise
        except RalphError as error:
            body = post("command_failed", why=str(error))
        pull = snapshot.facts.pull
        try:
            place = pull.number if pull and comment.on_pull else snapshot.facts.issue
            session.comments.create(place, markers.marked(key, body))
            return True
        except GitHubError as error:
            if not error.is_refusal:
                raise
            # A locked conversation takes no reply, and that is no reason to stop steering.
            session.log(f"No reply to `/ralph {command.verb}`. {error}")
    return False


def _carry_out(session: Session, snapshot: Snapshot, command: Command) -> str:
    ref_index = snapshot.ref_index
    if command.verb == "report":
        since = parse_since(command.argument) if command.argument else None
        return report_text(gather(session.client, session.mirror, ref_index, since))
    if command.verb == "lessons":
        proposed = len(snapshot.stored.state.proposed_lessons) if snapshot.stored else 0
        return lessons_text(lessons.current(ref_index.record.lessons, session.mirror.remote), proposed)
    numbers = list(dict.fromkeys(map(int, re.findall(r"[0-9]+", command.argument))))
    lessons.forget(session.mirror, ref_index, numbers)
    return forgotten_text(numbers, ref_index.record.last_lesson)
