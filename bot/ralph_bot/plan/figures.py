"""Reads a number, with its unit of time if it has one, from what a command printed or a person typed."""

import re
from collections import deque
from math import isfinite
from typing import NamedTuple

NUMBER = r"-?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+[.,]\d+|\d+|\.\d+)(?:[eE][-+]?\d{1,3})?"
_SECONDS = {
    **dict.fromkeys(("ns", "nsec"), 1e-9),
    **dict.fromkeys(("us", "µs", "μs", "usec"), 1e-6),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
}
# Digits in a name, as in "p95" or "utf-8", are not a figure.
_FIGURE = re.compile(rf"(?<![\w.])(?<![\w]-)(?P<number>{NUMBER})(?: ?(?P<unit>{'|'.join(_SECONDS)})\b)?")


class Figure(NamedTuple):
    value: float
    unit: str = ""

    def in_unit(self, unit: str) -> float:
        """A timer changes its unit with the time, as from "1.2 msec" to "900 usec"."""
        return self.value * (_SECONDS[self.unit] / _SECONDS[unit]) if self.unit and unit in _SECONDS else self.value


def last_figure(text: str) -> Figure | None:
    for found in deque(_FIGURE.finditer(text), maxlen=1):
        digits = found["number"]
        has_thousands = re.match(r"-?[1-9]\d{0,2}(?:,\d{3})+(?!\d)", digits)
        value = float(digits.replace(",", "" if has_thousands or digits.count(",") > 1 or "." in digits else "."))
        return Figure(value, found["unit"] or "") if isfinite(value) else None
    return None
