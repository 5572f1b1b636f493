"""Chooses the items of a goal that the next agent gets, and sizes batches by how the earlier ones went."""

from collections.abc import Sequence
from math import ceil

from ralph_bot.loop.model.goal import GoalProgress, Item, Misses

LARGEST_BATCH = 24
MAX_LINES = 100
MISSES_TO_SET_ASIDE = 2


def next_batch(goal: GoalProgress, width: int) -> list[Item]:
    """Return items that no other agent has, those that have failed least first. Only files are shared out at once."""
    busy = [item for batch in goal.batches.values() for item in batch]
    taken = {*goal.set_aside, *(item.name for item in busy)}
    free = [item for item in goal.items if item.name not in taken]
    if busy:
        free = [item for item in free if item.is_file] if all(item.is_file for item in busy) else []
    if not free:
        return []
    first = min(free, key=lambda item: missed.count if (missed := goal.misses.get(item.name)) else 0)
    missed = goal.misses.get(first.name)
    alike = [item for item in free if goal.misses.get(item.name) == missed]
    # The last items are spread over the agents that are free, so that they end together.
    share = max(ceil(len(alike) / max(1, width - len(goal.batches))), goal.batch_size // 4)
    batch, lines = [], 0
    for item in alike[: missed.largest_batch if missed else min(goal.batch_size, max(1, share))]:
        lines += len(item.lines) or 1
        if lines <= MAX_LINES:
            batch.append(item)
    return batch


def record_gain(goal: GoalProgress, batch: Sequence[Item]) -> None:
    """The goal's latest reading is that of the batch's commit."""
    counts = {item.name: item.count for item in goal.items}
    missed = [item for item in batch if counts.get(item.name, 0) >= item.count]
    if is_first_try(goal, batch):
        done = len(batch) - len(missed)
        larger = min(LARGEST_BATCH, max(goal.batch_size, 2 * len(batch)))
        goal.batch_size = larger if 4 * len(missed) <= len(batch) else max(1, done)
    for item in batch:
        if item not in missed:
            goal.misses.pop(item.name, None)
    _record_misses(goal, missed, was_alone=len(batch) == 1)


def record_failure(goal: GoalProgress, batch: Sequence[Item], output: str) -> None:
    """If the output names only a few of the batch's files, the others are not held to have failed."""
    named = [item for item in batch if item.is_file and item.name in output]
    if is_first_try(goal, batch):
        goal.batch_size = max(1, len(batch) // 2)
    _record_misses(goal, named if 0 < 2 * len(named) <= len(batch) else batch, was_alone=len(batch) == 1)


def set_aside(goal: GoalProgress, batch: Sequence[Item]) -> None:
    goal.misses |= {item.name: Misses(count=0, largest_batch=1, is_set_aside=True) for item in batch}


def is_first_try(goal: GoalProgress, batch: Sequence[Item]) -> bool:
    return not any(item.name in goal.misses for item in batch)


def _record_misses(goal: GoalProgress, items: Sequence[Item], was_alone: bool) -> None:
    for item in items:
        count = goal.misses[item.name].count + 1 if item.name in goal.misses else 1
        is_set_aside = was_alone and count >= MISSES_TO_SET_ASIDE
        goal.misses[item.name] = Misses(count=count, largest_batch=max(1, len(items) // 2), is_set_aside=is_set_aside)
