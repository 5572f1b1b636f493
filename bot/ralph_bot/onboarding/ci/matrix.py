"""Chooses the entry of a job's matrix that is most like an ordinary checkout on Linux."""

import re
from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import Any

from ralph_bot.grouping import grouped
from ralph_bot.onboarding.ci.expressions import as_text

Entry = dict[str, Any]

# GitHub allows 256 entries, after `exclude`.
_MOST_COMBINATIONS = 2000
_UNUSUAL = re.compile(
    r"nightly|beta|alpha|canary|experimental|\bnext\b|-dev\b|-rc|-ea\b|\btip\b|pypy|graal|\d\.\d+t\b|lowest|oldest"
    r"|oldstable|\bmin(?:imum|imal)?\b|msrv|arm|aarch|musl|i[3-6]86|wasm|s390|ppc|powerpc|riscv|\bbun\b|\bdeno\b"
)
_NEWEST = ("stable", "lts/*", "3.x", "1.x")
# Each value of such a key is another check, and not the same check on another platform.
_TASK_KEY = re.compile(r"(task|command|cmd|script|check|package|project|dir|directory|folder|module|workspace|app)s?")


def choose_entries(matrix: Entry, merit: Callable[[Entry], tuple[bool, int]]) -> list[Entry]:
    """Return one entry for each task. `merit` says if an entry can be used, and how many checks run in it."""

    def rank(candidate: tuple[Entry, bool]) -> tuple[object, ...]:
        entry, is_added = candidate
        is_usable, checks = merit(entry)
        versions = [version for value in _scalars(entry) if (version := _version(value))]
        return is_usable, -len(unusual_values(entry)), checks, not is_added, versions

    by_task = grouped((task_of(candidate[0]), candidate) for candidate in _expand(matrix))
    return [max(candidates, key=rank)[0] for candidates in by_task.values()] or [{}]


def unusual_values(entry: Entry) -> list[str]:
    """Return the values that name a pre-release, another runtime or another processor."""
    platform = {key: value for key, value in entry.items() if not _TASK_KEY.fullmatch(key.lower())}
    return [value for value in _scalars(platform) if _UNUSUAL.search(value.lower())]


def task_of(entry: Entry) -> str:
    return " ".join(next(_scalars(value), "") for key, value in entry.items() if _TASK_KEY.fullmatch(key.lower()))


def describe(entry: Entry) -> str:
    texts = (next(_scalars(value), "") for value in entry.values())
    return ", ".join(text for text in texts if 0 < len(text) <= 25)


def _expand(matrix: Entry) -> list[tuple[Entry, bool]]:
    """Return each entry, and whether `include` added it."""
    axes = {key: values for key, values in matrix.items() if key not in ("include", "exclude") and values}
    choices = (values if isinstance(values, list) else [values] for values in axes.values())
    combinations = islice(product(*choices), _MOST_COMBINATIONS) if axes else ()
    entries = [dict(zip(axes, values, strict=True)) for values in combinations]
    for excluded in _tables(matrix.get("exclude")):
        entries = [entry for entry in entries if any(entry.get(key) != value for key, value in excluded.items())]
    added = []
    for extra in _tables(matrix.get("include")):
        matching = [entry for entry in entries if all(entry[key] == extra[key] for key in extra.keys() & axes.keys())]
        for entry in matching:
            entry.update(extra)
        added += [] if matching else [extra]
    return [*((entry, False) for entry in entries), *((entry, True) for entry in added)]


def _tables(value: object) -> list[Entry]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _scalars(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for item in value.values():
            yield from _scalars(item)
    elif isinstance(value, str | bool | float):
        yield as_text(value)


def _version(value: str) -> list[int]:
    if value in _NEWEST:
        return [10**6]
    return [int(part) for part in re.findall(r"\d+", value)] if re.fullmatch(r"v?\d+(\.\d+)*(\.x)?", value) else []
