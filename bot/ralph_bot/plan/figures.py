"""Reads a number, with its unit of time or size if it has one, from what a command printed or a person typed."""

import re
from collections import deque
from math import isfinite
from typing import NamedTuple

NUMBER = r"-?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+[.,]\d+|\d+|\.\d+)(?:[eE][-+]?\d{1,3})?"
# Each in seconds or in bytes.
_UNITS = {
    **dict.fromkeys(("ns", "nsec"), 1e-9),
    **dict.fromkeys(("us", "µs", "μs", "usec"), 1e-6),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "b", "bytes"), 1.0),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **{f"{prefix}b": 1000.0**power for power, prefix in enumerate("kmg", 1)},
    **{f"{prefix}ib": 1024.0**power for power, prefix in enumerate("kmg", 1)},
}
_FACTORS = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
# Digits in a name, as in "p95" or "utf-8", are not a figure. Minutes may come first, as in "1m2.5s".
_FIGURE = re.compile(
    rf"(?<![\w.])(?<![\w]-)(?:(?P<minutes>\d+)m ?(?=[\d.,]+s))?(?P<number>{NUMBER})"
    rf"(?: ?(?P<unit>(?i:{'|'.join(_UNITS)}))\b|(?P<factor>[kKMG])\b)?"
)


class Figure(NamedTuple):
    value: float
    unit: str = ""

    def in_unit(self, unit: str) -> float:
        """Tools change the unit with the figure, as from "1.2 msec" to "900 usec"."""
        own, other = (_UNITS.get(each.lower()) for each in (self.unit, unit))
        return self.value * (own / other) if own and other else self.value


def last_figure(text: str) -> Figure | None:
    for found in deque(_FIGURE.finditer(text), maxlen=1):
        digits = found["number"]
        has_thousands = re.match(r"-?[1-9]\d{0,2}(?:,\d{3})+(?!\d)", digits)
        value = float(digits.replace(",", "" if has_thousands or digits.count(",") > 1 or "." in digits else "."))
        value = value * _FACTORS.get(found["factor"], 1) + 60 * float(found["minutes"] or 0)
        return Figure(value, found["unit"] or "") if isfinite(value) else None
    return None
