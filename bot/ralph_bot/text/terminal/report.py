"""The report as plain text and as JSON."""

from typing import Any

from ralph_bot.loop.report.overview import OpenLoop, Overview, Section
from ralph_bot.loop.report.totals import Totals, usages_of
from ralph_bot.text import goal
from ralph_bot.text.messages.report import describe, in_order, sections, table, totals_heading
from ralph_bot.text.messages.triage import triage
from ralph_bot.text.sanitize.escape import plain


def as_text(overview: Overview) -> str:
    lines = []
    for heading, entries in sections(overview).items():
        lines += [heading, *(f"  {entry}" for entry in entries), ""]
    rows = table(overview)
    rows[0][0] = totals_heading(overview)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for label, *cells in rows:
        lines.append("  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    return plain("\n".join(lines))


def as_document(overview: Overview, repo: str, url: str) -> dict[str, Any]:
    return {
        "repo": repo,
        "since": overview.since and overview.since.isoformat(),
        **{section.value: [_loop(loop, url) for loop in in_order(overview, section)] for section in Section},
        "unreadable": [{"issue": issue, "error": why} for issue, why in overview.unreadable.items()],
        "totals": _totals(overview.totals),
        "by_model": {model: _totals(totals) for model, totals in overview.by_model.items()},
        "merged_pull_requests": [
            {
                "number": pull.number,
                "issue": delivery.issue,
                "merged_at": pull.closed_at and pull.closed_at.isoformat(),
                "adopted": delivery.is_adopted(pull),
                "has_human_commit": pull.has_human_commit,
                "model": delivery.model,
                **_cost(Totals(usages=usages_of(delivery.runs))),
            }
            for pull, delivery in overview.merged
        ],
    }


def _loop(loop: OpenLoop, url: str) -> dict[str, Any]:
    state = loop.state
    return {
        "issue": state.issue,
        "title": state.issue_text.title,
        "url": f"{url}/issues/{state.issue}",
        "pull_request": loop.pull,
        "status": state.status.value,
        "halt": state.halt and state.halt.reason.value,
        "detail": describe(loop),
        **triage(state).document,
        "goal": state.goal and goal.document(state.goal),
        **_cost(Totals(usages=usages_of(state.ledger))),
    }


def _totals(totals: Totals) -> dict[str, Any]:
    return {
        **{name: count for name, count in vars(totals).items() if isinstance(count, int)},
        "median_seconds_to_ready": totals.median_seconds_to_ready,
        "agent_calls": len(totals.usages),
        "tokens": sum(usage.tokens for usage in totals.usages) or None,
        **_cost(totals),
        "cost_per_merged_usd": totals.cost_per_merged_usd,
    }


def _cost(totals: Totals) -> dict[str, Any]:
    return {
        "cost_usd": totals.cost_usd,
        "cost_is_estimate": any(usage.cost_is_estimate for usage in totals.usages),
        "calls_with_unknown_cost": totals.calls_with_unknown_cost,
    }
