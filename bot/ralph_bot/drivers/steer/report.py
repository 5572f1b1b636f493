"""Gathers the report, and keeps the issue `report_issue` showing it."""

from datetime import datetime

from ralph_bot.drivers.steer.session import Session
from ralph_bot.errors import RalphError
from ralph_bot.github.batch_queries import read_pulls
from ralph_bot.github.client import Client
from ralph_bot.github.repository import read_body, write_body
from ralph_bot.loop.report.overview import Overview, build_overview
from ralph_bot.loop.report.totals import pull_keys
from ralph_bot.model import digest
from ralph_bot.store.archive import all_states
from ralph_bot.store.mirror import Mirror, PushUncertain
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.text.messages.report import with_report

MAX_TRIES = 4


def gather(client: Client, mirror: Mirror, ref_index: RefIndex, since: datetime | None = None) -> Overview:
    states, unreadable = all_states(mirror, ref_index)
    return build_overview(states, unreadable, read_pulls(client, pull_keys(states)), since)


def refresh_report_issue(session: Session) -> None:
    """Rewrite the report if a loop's status, or the reason for it, has changed. No loop depends on that succeeding."""
    if not (session.last_config and (number := session.last_config.report_issue)):
        return
    lost_a_race = False
    try:
        for _ in range(MAX_TRIES):
            loops = sorted(session.refs.loops.items())
            statuses = digest(number, *((issue, loop.status.value, loop.halt, loop.blocked) for issue, loop in loops))
            if statuses == session.refs.record.reported and not lost_a_race:
                return
            _write(session, number)
            try:
                session.update_record("update the report", reported=statuses)
                lost_a_race = False
            except PushUncertain:
                # This process may have written its report over a newer one.
                lost_a_race = True
            session.read_refs()
    except RalphError as error:
        session.log(f"The report in #{number} was not updated. The next run tries again. {error}")


def _write(session: Session, number: int) -> None:
    """A refusal is only logged, so that it is not met again before the next change of status."""
    client = session.client
    with session.logging_refusal(f"The report in #{number} was not updated."):
        if number in session.refs.loops or (body := read_body(client, number)) is None:
            session.log(f"`report_issue` must be an issue that has no loop, and #{number} is not. Open one for it.")
        else:
            write_body(client, number, with_report(body, gather(client, session.mirror, session.refs), client.now))
