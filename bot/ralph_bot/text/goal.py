"""Describes a measured goal: where it started, where it is now, and what is left."""

from math import ceil

from ralph_bot.loop.model.goal import GoalProgress, Item

MAX_POINTS = 25


def figure_text(value: float, unit: str = "") -> str:
    digits = f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.5g}"
    return f"{digits} {unit}".strip()


def target_of(goal: GoalProgress) -> float | None:
    wanted = goal.lines.wanted
    return wanted.bound(goal.start or 0) if wanted and (wanted.figure or goal.start is not None) else None


def summary(goal: GoalProgress) -> str:
    """Return a line such as "start 200, now 3, target 0"."""
    latest, lines, parts = goal.latest, goal.lines, []
    if latest is None or latest.error:
        return "cannot be measured" if latest else "not measured yet"
    if lines.wanted and goal.start is not None and goal.now is not None:
        target = lines.target or "0"
        if not lines.wanted.figure:
            target += f" ({figure_text(lines.wanted.bound(goal.start), latest.unit)})"
        start, now = figure_text(goal.start, latest.unit), figure_text(goal.now, latest.unit)
        parts.append(f"start {start}, now {now}, target {target}")
    if lines.done_when:
        parts.append(f"its command {'passes' if latest.is_done else 'fails'}")
    return "; ".join([*parts, *(["met"] if goal.is_met else ["stopped short"] if goal.has_stopped else [])])


def batch_lines(items: list[Item]) -> str:
    lines = []
    for item in items:
        lines += item.lines or [item.name]
        lines += [f"and {more} more in {item.name}"] if item.lines and (more := item.count - len(item.lines)) else []
    return "\n".join(lines)


def chart_points(goal: GoalProgress) -> dict[int, str]:
    """Return figures by the number of their change. The first and the last are there, however many lie between."""
    last = len(goal.history) - 1
    numbers = [*range(0, last, ceil(last / MAX_POINTS)), last] if last > 0 else []
    return {number: plain_number(goal.history[number]) for number in numbers}


def plain_number(value: float) -> str:
    """Mermaid reads no exponent."""
    return f"{value:.9f}".rstrip("0").rstrip(".")


def document(goal: GoalProgress) -> dict[str, object]:
    figures = {"start": goal.start, "now": goal.now, "target": target_of(goal)}
    standing = {"met": goal.is_met, "proposed": goal.is_proposed, "set_aside": goal.set_aside}
    return goal.lines.model_dump(exclude={"target"}) | figures | standing
