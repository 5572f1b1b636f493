"""Answers on an issue that has no loop, or whose state cannot be written."""

from ralph_bot.drivers.steer.effects import remove_duplicates
from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.loop.model.notices import Notice
from ralph_bot.loop.model.state import LABEL
from ralph_bot.loop.rules.new_loop import command_for_all_loops, needs_label, refusals
from ralph_bot.text.messages.comments import notice_comment


def steer_without_loop(session: Session, snapshot: Snapshot) -> bool:
    """Carry out a command for all loops, label the issue, or say why no loop starts. Return whether GitHub changed."""
    ref_index = snapshot.ref_index
    if needs_label(snapshot.facts, snapshot.now):
        session.comments.add_label(snapshot.facts.issue, LABEL)
        return True
    if (command := command_for_all_loops(snapshot.facts, snapshot.now)) is None:
        return post_without_state(session, snapshot, refusals(snapshot.facts))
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
