"""The report's wording, and the report as a comment or as the text of an issue."""

from collections.abc import Callable
from datetime import datetime

from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.report.overview import OpenLoop, Overview, Section, waits_for_approved_run
from ralph_bot.loop.report.totals import Totals
from ralph_bot.text import goal
from ralph_bot.text.messages import numbers
from ralph_bot.text.messages.comments import explain
from ralph_bot.text.messages.triage import triage
from ralph_bot.text.sanitize.escape import one_line
from ralph_bot.text.sanitize.templates import MAX_BODY, Trusted, post

REPORT_START = "<!-- ralph:report -->"
_HEADINGS = {
    Section.NEEDS_PERSON: "Needs a person",
    Section.READY: "Ready for review",
    Section.RUNNING: "Running",
    Section.QUEUED: "Queued",
}


def report_text(overview: Overview, room: int = MAX_BODY) -> Trusted:
    values = {"sections": sections(overview), "table": table(overview), "totals_heading": totals_heading(overview)}
    for most in (100, 25, 5):
        if len(text := post("report", most=most, **values)) <= room:
            break
    return text


def with_report(body: str, overview: Overview, now: datetime) -> str:
    """Return an issue's text with the report at its end, in place of any earlier one."""
    own = body.partition(REPORT_START)[0].rstrip()
    footer = f"Ralph rewrites this report when a loop's status changes. It last did at {now:%Y-%m-%d %H:%M} UTC."
    return f"{own}\n\n{REPORT_START}\n{report_text(overview, MAX_BODY - len(own))}\n\n{footer}".lstrip()


def in_order(overview: Overview, section: Section) -> list[OpenLoop]:
    """Ready pull requests are listed the safest to merge first, and other loops the oldest first."""
    loops = overview.sections[section]
    return sorted(loops, key=lambda loop: triage(loop.state).risk) if section is Section.READY else loops


def sections(overview: Overview) -> dict[str, list[str]]:
    """Return the lines under each heading that has any."""
    found: dict[str, list[str]] = {}
    for section, heading in _HEADINGS.items():
        entries = [
            f"#{loop.state.issue} {one_line(loop.state.issue_text.title, 80)}: {describe(loop)}"
            + (f" · {triage(loop.state).text}" if loop.pull else "")
            for loop in in_order(overview, section)
        ]
        if section is Section.NEEDS_PERSON:
            entries += [f"#{issue} is in no total. {why}" for issue, why in overview.unreadable.items()]
        found |= {f"{heading} ({len(entries)})": entries} if entries else {}
    return found


def describe(loop: OpenLoop) -> str:
    """Say what the loop is doing, or what it waits for."""
    pull = f" (pull request #{loop.pull})" if loop.pull not in (None, loop.state.issue) else ""
    return _activity(loop) + pull + (f" · goal: {goal.summary(loop.state.goal)}" if loop.state.goal else "")


def _activity(loop: OpenLoop) -> str:
    state, status = loop.state, loop.state.status.replace("_", " ")
    if halt := state.halt:
        if halt.reason is Reason.QUESTION:
            return f"the agent asks: {one_line(halt.subject, 160)}"
        if halt.reason is Reason.ANSWERED:
            return f"the agent changed nothing, and answers: {one_line(halt.subject, 160)}"
        if halt.reason is Reason.NOTHING_TO_DO:
            return "its whole change is a diff for you to apply" if state.offered_paths else "nothing was changed"
        if halt.reason in (Reason.PAUSED, Reason.PAUSED_ALL):
            return f"paused by {halt.subject}" + (", with all loops" if halt.reason is Reason.PAUSED_ALL else "")
        until = f" until {halt.until:%Y-%m-%d %H:%M} UTC" if halt.until else ""
        cause, _ = explain(halt)
        return f"{status}{until}. {one_line(cause)}"
    if state.status is Status.AWAITING_APPROVAL:
        return "the plan awaits approval"
    if waits_for_approved_run(state):
        return "its checks wait for someone to approve the workflow run"
    if state.tickets:
        return f"working on {', '.join(ticket.key for ticket in state.tickets.values())}"
    if state.status is Status.QUEUED and state.blocked_by:
        return f"blocked by {', '.join(state.blocked_by)}"
    if state.status is Status.QUEUED and state.base_update and (blocker := state.base_update.waits_for):
        return f"has conflicts, and waits until #{blocker.pull} is {'merged' if blocker.shared else 'up to date'}"
    if state.status is Status.QUEUED:
        return "waiting for the budget" if state.waits_for_budget else "waiting for a slot"
    return status


def totals_heading(overview: Overview) -> str:
    if overview.since is None:
        return "Totals"
    return f"Totals since {overview.since:%Y-%m-%d %H:%M} UTC".replace(" 00:00 UTC", "")


def table(overview: Overview) -> list[list[str]]:
    """Return the totals as rows under a header, with a column for each model, and for all if there are several."""
    columns, names = list(overview.by_model.values()), [one_line(model, 40) for model in overview.by_model]
    if len(columns) != 1:
        columns, names = [overview.totals, *columns], ["All", *names]
    header = ["", *names]
    return [header, *([label, *(str(value(totals)) for totals in columns)] for label, value in _ROWS.items())]


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min" if minutes else "under 1 min"


def _cost_per_merged(totals: Totals) -> str:
    if not (totals.merged and totals.usages):
        return "-"
    if (cost := totals.cost_per_merged_usd) is None:
        return "unknown"
    if cost < 0.01:
        return "unknown" if totals.calls_with_unknown_cost else "under $0.01" if cost else "$0.00"
    return f"{'at least ' if totals.calls_with_unknown_cost else ''}${cost:.2f}"


_ROWS: dict[str, Callable[[Totals], object]] = {
    "Pull requests opened": lambda totals: totals.opened,
    "Adopted": lambda totals: totals.adopted,
    "Merged": lambda totals: totals.merged,
    "Merged with no human commit": lambda totals: totals.merged_without_human_commit,
    "Closed unmerged": lambda totals: totals.closed_unmerged,
    "Review rounds": lambda totals: totals.review_rounds,
    "Median time to ready": lambda totals: _duration(totals.median_seconds_to_ready),
    "Agent calls": lambda totals: len(totals.usages),
    "Cost": lambda totals: numbers.cost(totals.usages),
    "Cost per merged pull request": _cost_per_merged,
}
