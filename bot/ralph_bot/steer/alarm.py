"""Tells an issue that steering it fails, when that cannot be recorded in its state."""

from contextlib import suppress

from ralph_bot.errors import RalphError
from ralph_bot.forge.client import ForgeError
from ralph_bot.forge.looking import look
from ralph_bot.forge.view import IssueView
from ralph_bot.loop.state import Notice, Topic
from ralph_bot.repo.git import ACTIONS_BOT
from ralph_bot.steer.session import Session
from ralph_bot.text.comments import notice_comment
from ralph_bot.text.markers import key_of


def described(error: Exception) -> str:
    return str(error) if isinstance(error, RalphError) else f"A fault in Ralph: {type(error).__name__}: {error}"


def raise_alarm(session: Session, number: int, state_commit: str | None, error: Exception) -> None:
    """Once for each state at which the loop is stuck. The failed job still shows it if GitHub will not."""
    notice = Notice(key=f"failing-{(state_commit or '')[:12]}", topic=Topic.FAILING, values={"why": described(error)})
    with suppress(ForgeError):
        view = look(session.client, number)
        if not (isinstance(view, IssueView) and view.is_open and view.labelled):
            return
        own = (post for post in view.posts if post.author in (view.viewer, ACTIONS_BOT.name))
        if all(key_of(post.body) != notice.key for post in own):
            session.comments.create(number, notice_comment(None, notice))
