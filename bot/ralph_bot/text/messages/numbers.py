"""Formats costs, counts and gate results."""

from collections.abc import Iterable, Sequence

from ralph_bot.loop.model.result import GateResult, Timing, Usage


def cost(usages: Sequence[Usage]) -> str:
    """Format the total cost. An unknown cost is never shown as 0, nor a part as the total."""
    known = [usage.cost_usd for usage in usages if usage.cost_usd is not None]
    total, unknown = sum(known), len(usages) - len(known)
    if not known or (unknown and total < 0.01):
        return "unknown" if usages else "none yet"
    amount = "under $0.01" if 0 < total < 0.01 else f"{'at least ' if unknown else ''}${total:.2f}"
    remarks = ["estimate"] if any(usage.cost_is_estimate for usage in usages) else []
    if any(usage.cost_is_assumed for usage in usages):
        remarks = ["assumes a high price for a model not in `prices`"]
    if unknown:
        remarks.append(f"unknown for {count(unknown, 'run')}")
    return f"{amount} ({'; '.join(remarks)})" if remarks else amount


def tokens(usages: Sequence[Usage]) -> str:
    total = sum(usage.tokens for usage in usages)
    return f"{total:,}" if total else "unknown"


def minutes(usages: Sequence[Usage]) -> str:
    return f"{sum(usage.seconds for usage in usages) / 60:.1f}"


def split_minutes(timing: Timing | None) -> list[str]:
    """Format a run's minutes of queue, set-up, agent and verification. They are empty if they are not known."""
    if timing is None:
        return [""] * 4
    parts = (timing.queue_seconds, timing.setup_seconds, timing.agent_seconds, timing.verification_seconds)
    return [f"{seconds / 60:.1f}" for seconds in parts]


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[str], total: int = 0, most: int = 3) -> str:
    """Format the first names as code, and count the others. `total` is their number if `names` has only some."""
    names = list(names)
    shown, others = [f"`{name[:100]}`" for name in names[:most]], max(total, len(names)) - len(names[:most])
    return ", ".join(shown) + (f" and {others} more" if others else "")


def gates(results: Sequence[GateResult]) -> str:
    return ", ".join(map(_gate, results))


def _gate(gate: GateResult) -> str:
    mark = {"passed": "✅", "skipped": "⏭️"}.get(gate.verdict, "❌" if gate.blocking else "⚠️")
    remarks = [
        remark
        for remark, applies in (
            ("timed out", gate.verdict == "timed_out"),
            ("no matching path changed", gate.verdict == "skipped"),
            ("not blocking", gate.is_red and not gate.blocking),
            ("already broken", gate.already_broken and not gate.is_too_slow),
            ("flaky", gate.flaky),
            ("ran no tests", gate.ran_no_tests),
        )
        if applies
    ]
    return f"{mark} {gate.name}" + (f" ({', '.join(remarks)})" if remarks else "")
