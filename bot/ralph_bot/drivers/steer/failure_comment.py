"""Comments on an issue that `steer` fails on, when the failure cannot be recorded in its state."""

from contextlib import suppress

from ralph_bot.drivers.steer.session import Session
from ralph_bot.errors import RalphError
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.github.issue_reader import read_issue
from ralph_bot.github.models import IssueView
from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.model import digest
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.text.messages.comments import notice_comment
from ralph_bot.text.messages.markers import key_of


def describe_error(error: Exception) -> str:
    return str(error) if isinstance(error, RalphError) else f"Unexpected {type(error).__name__} in Ralph: {error}"


def post_failure(session: Session, number: int, error: Exception, key: str = "") -> None:
    """Post the error once for each key. If this fails too, only the failed job shows the error."""
    with suppress(Exception):
        ref_index = session.mirror.ref_index()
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
