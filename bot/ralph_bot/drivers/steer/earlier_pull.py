"""Answers a command on a merged pull request that its loop has left for a follow-up."""

from ralph_bot.config import Config
from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.trust import Trust
from ralph_bot.github.issue_reader import read_issue
from ralph_bot.github.models import IssueView
from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.text.messages.comments import notice_comment


def point_to_the_issue(session: Session, ref_index: RefIndex, pull: int, issue: int) -> None:
    """Tell the writer of the newest command on such a pull request where Ralph would read it."""
    stored = session.mirror.stored(ref_index, issue)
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
