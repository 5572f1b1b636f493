"""The report: what needs a person, what is ready, running and queued, and the totals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

from ralph_bot.errors import BadInput
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.report.totals import Delivery, PullFacts, PullsByKey, Totals, add_up, deliveries

# Ralph has stopped by itself, and the issue is still open. Closing it replaces the halt.
_STOPS_TO_READ = (Reason.ANSWERED, Reason.NOTHING_TO_DO, Reason.BRANCH_PROTECTED)


class Section(StrEnum):
    NEEDS_PERSON = "needs_person"
    READY = "ready"
    RUNNING = "running"
    QUEUED = "queued"


@dataclass(frozen=True)
class OpenLoop:
    state: State
    pull: int | None


@dataclass(frozen=True)
class Overview:
    since: datetime | None
    sections: dict[Section, list[OpenLoop]]
    # Why a state cannot be read, by issue. Such a loop is in no total.
    unreadable: Mapping[int, str]
    totals: Totals
    by_model: dict[str, Totals]
    # The pull requests that were merged since then, oldest first.
    merged: list[tuple[PullFacts, Delivery]]


def build_overview(
    states: Sequence[State], unreadable: Mapping[int, str], pulls: PullsByKey, since: datetime | None
) -> Overview:
    sections: dict[Section, list[OpenLoop]] = {section: [] for section in Section}
    every: list[Delivery] = []
    for state in sorted(states, key=lambda state: (state.started_at, state.issue)):
        every += deliveries(state, pulls)
        pull = next((pull for pull in reversed(every[-1].pulls) if pull.number > state.target.pull_floor), None)
        is_listed = not state.status.is_over or (state.halt and state.halt.reason in _STOPS_TO_READ)
        # Nothing tells Ralph when a pull request that it only reviews is closed, so its halt is not listed.
        is_listed = is_listed and (state.is_live or not state.is_review_only)
        # GitHub may know of a merge or a closing that no `steer` has seen yet.
        if is_listed and (pull is None or pull.state == "open"):
            sections[_section(state)].append(OpenLoop(state, pull.number if pull else None))
    merged = [
        (pull, delivery)
        for delivery in every
        for pull in delivery.pulls
        if pull.state == "merged" and (since is None or (pull.closed_at and pull.closed_at >= since))
    ]
    return Overview(since, sections, unreadable, *add_up(every, since), sorted(merged, key=lambda m: m[0].number))


def parse_since(text: str) -> datetime:
    """A date or a time with no zone is in UTC."""
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadInput(f"{text!r} is not a date. Give one such as 2026-01-31, or 2026-01-31T18:00 in UTC.") from None


def waits_for_approved_run(state: State) -> bool:
    return state.status is Status.AWAITING_CHECKS and bool(state.check_wait and state.check_wait.held_url)


def _section(state: State) -> Section:
    if state.halt:
        return Section.QUEUED if state.halt.until else Section.NEEDS_PERSON
    if state.status is Status.AWAITING_APPROVAL or waits_for_approved_run(state):
        return Section.NEEDS_PERSON
    return {Status.READY: Section.READY, Status.QUEUED: Section.QUEUED}.get(state.status, Section.RUNNING)
