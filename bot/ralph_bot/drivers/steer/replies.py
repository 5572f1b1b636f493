"""Posts the comments that no state records: where no loop is, where it cannot be written, and about the repository."""

import re
from contextlib import suppress

from ralph_bot.config import Config
from ralph_bot.drivers.steer.report import gather
from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.drivers.steer.trust import Trust
from ralph_bot.errors import RalphError
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.github.client import RateLimited
from ralph_bot.github.issue_reader import read_issue
from ralph_bot.github.models import IssueView
from ralph_bot.loop.model.facts import Command
from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.loop.model.state import LABEL
from ralph_bot.loop.report.overview import parse_since
from ralph_bot.loop.rules.new_loop import command_for_all_loops, needs_label, refusals
from ralph_bot.loop.rules.repository import unanswered
from ralph_bot.model import digest
from ralph_bot.store import lessons
from ralph_bot.store.mirror import PushUncertain
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.text.messages import markers
from ralph_bot.text.messages.comments import forgotten_text, lessons_text, notice_comment
from ralph_bot.text.messages.markers import key_of
from ralph_bot.text.messages.report import report_text
from ralph_bot.text.sanitize.templates import post


def steer_without_loop(snapshot: Snapshot, is_reviewed: bool = False) -> bool:
    """Carry out a command for all loops, label the issue, or say why no loop starts. Return whether GitHub changed."""
    facts, found = snapshot.facts, snapshot.ref_index.vouching_epic(snapshot.facts.issue)
    is_child = found and not found[1].halt and facts.issue_open and facts.labelling is None
    if is_child or needs_label(facts, snapshot.now):
        snapshot.session.comments.add_label(facts.issue, LABEL)
        return True
    if is_reviewed:
        # The review's state answers the commands, so only a label may need an answer.
        return facts.labelling is not None and post_without_state(snapshot, refusals(facts))
    if (command := command_for_all_loops(snapshot.facts, snapshot.now)) is None:
        return post_without_state(snapshot, refusals(snapshot.facts))
    pause, reply = command
    if pause:
        snapshot.session.update_record(reply.values["verb"], pause=pause)
    return post_without_state(snapshot, [reply])


def post_without_state(snapshot: Snapshot, notices: list[Notice]) -> bool:
    if snapshot.facts.delivery != "pull_request":
        return False
    snapshot.remove_duplicates()
    unposted = [notice for notice in notices if notice.key not in snapshot.own]
    for notice in unposted:
        snapshot.session.comments.create(snapshot.facts.issue, notice_comment(None, notice))
    return bool(unposted)


def point_to_the_issue(session: Session, pull: int, issue: int) -> None:
    """Answer the newest command on a merged pull request that its loop has left for a follow-up."""
    stored = session.mirror.stored(session.refs, issue)
    branch = next((each.branch for each in stored.state.merged_pulls if each.number == pull), None) if stored else None
    view = read_issue(session.client, pull, branch, as_pull=True) if branch else None
    if not (stored and isinstance(view, IssueView)):
        return
    trust = Trust(session, view, stored.state, Config())
    asked = [each for each in trust.comments() if each.commands and each.key not in stored.state.inbox.seen]
    asked = [each for each in asked if all(command.verb != "ignore" for command in each.commands)]
    if last := max(asked, key=lambda comment: comment.at, default=None):
        notice = Notice(key=f"no-loop-{last.key}", topic=Topic.NO_LOOP, values={"moved_to": str(issue)})
        if notice.key not in map(trust.own_key, view.posts):
            session.comments.create(pull, notice_comment(None, notice))


def answer_repo_command(snapshot: Snapshot) -> bool:
    """Answer the oldest `/ralph report`, `lessons` or `forget lesson N` with no reply. Return whether GitHub changed.

    A reply is posted before the loop records that it has read the comment, so a crash cannot lose it.
    """
    session, pull = snapshot.session, snapshot.facts.pull
    for key, comment, command in unanswered(snapshot.facts, snapshot.now):
        try:
            body = _carry_out(snapshot, command)
        except (PushUncertain, RateLimited):
            raise
        except RalphError as error:
            body = post("command_failed", why=str(error))
        # A locked conversation takes no reply, and that is no reason to stop steering.
        with session.logging_refusal(f"No reply to `/ralph {command.verb}`."):
            place = pull.number if pull and comment.on_pull else snapshot.facts.issue
            session.comments.create(place, markers.marked(key, body))
            return True
    return False


def _carry_out(snapshot: Snapshot, command: Command) -> str:
    session, ref_index = snapshot.session, snapshot.ref_index
    if command.verb == "report":
        since = parse_since(command.argument) if command.argument else None
        return report_text(gather(session.client, session.mirror, ref_index, since))
    if command.verb == "lessons":
        proposed = len(snapshot.stored.state.proposed_lessons) if snapshot.stored else 0
        return lessons_text(lessons.current(ref_index.record.lessons, session.mirror.remote), proposed)
    numbers = list(dict.fromkeys(map(int, re.findall(r"[0-9]+", command.argument))))
    lessons.forget(session.mirror, ref_index, numbers)
    return forgotten_text(numbers, ref_index.record.last_lesson)


def describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, RalphError) else f"Unexpected {type(error).__name__} in Ralph: {error}"


def post_failure(session: Session, number: int, error: Exception, key: str = "") -> None:
    """Post the error once for each key. If this fails too, only the failed job shows the error."""
    with suppress(Exception):
        ref_index = session.read_refs()
        view = read_issue(session.client, number, ref_index.branch(number))
        if not (isinstance(view, IssueView) and view.is_open and view.labelled):
            return
        key = f"{Topic.FAILING}-{key or _key(ref_index, number, error)}"
        own = (post for post in view.posts if post.author in (view.viewer, ACTIONS_BOT.name))
        if all(key_of(post.body) != key for post in own):
            notice = Notice(key=key, topic=Topic.FAILING, values={"why": describe_error(error)})
            session.comments.create(number, notice_comment(None, notice))


def _key(ref_index: RefIndex, number: int, error: Exception) -> str:
    """Return a key for where the loop is stuck. The state commit is not used, because each try may change it."""
    loop = ref_index.loops.get(number)
    place = (loop.status, *loop.tickets) if loop else ()
    return digest(*place, ref_index.branch_head(number), type(error).__name__)
