"""Answers on an issue that has no loop, or whose state cannot be written."""

from ralph_bot.drivers.steer.delegation import delegate
from ralph_bot.drivers.steer.effects import remove_duplicates
from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.loop.model.notices import Notice
from ralph_bot.loop.model.state import LABEL
from ralph_bot.loop.rules.new_loop import command_for_all_loops, needs_label, refusals
from ralph_bot.store.repo_record import REPO_REF
from ralph_bot.text.messages.comments import notice_comment


def steer_without_loop(session: Session, snapshot: Snapshot) -> bool:
    """Carry out a command for all loops, label the issue, or say why no loop starts. Return whether GitHub changed."""
    ref_index = snapshot.ref_index
    if needs_label(snapshot.facts, snapshot.now):
        # The repository's action may be too old to accept a label that Ralph added, so it has to add it itself.
        if session.in_actions:
            session.comments.add_label(snapshot.facts.issue, LABEL)
        else:
            delegate(session, snapshot.facts.issue, is_new=True)
        return session.in_actions
    if (command := command_for_all_loops(snapshot.facts, snapshot.now)) is None:
        return post_without_state(session, snapshot, refusals(snapshot.facts))
    # Only a record shows that the repository's action is new enough to obey one.
    if not (session.in_actions or REPO_REF in ref_index.refs):
        delegate(session, snapshot.facts.issue)
        return False
    pause, reply = command
    if pause:
        record = ref_index.record.model_copy(update={"pause": pause})
        session.mirror.swap(session.mirror.record_move(ref_index, record, reply.values["verb"]))
    return post_without_state(session, snapshot, [reply])


def post_without_state(session: Session, snapshot: Snapshot, notices: list[Notice]) -> bool:
    remove_duplicates(session, snapshot)
    unposted = [notice for notice in notices if notice.key not in snapshot.own]
    for notice in unposted:
        session.comments.create(snapshot.facts.issue, notice_comment(None, notice))
    return bool(unposted)
