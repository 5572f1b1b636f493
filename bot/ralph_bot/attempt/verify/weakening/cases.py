"""The tests in a source file, and the markers that skip or focus them."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

EARLY_RETURN = "an early return"

_WORD = re.compile(r"""\w+|"[^"\n]*"|'[^'\n]*'|[^\s;,]""")


@dataclass(frozen=True)
class Case:
    name: str
    # Its body's words, so that formatting makes no difference.
    words: tuple[str, ...]
    # The words of its decorators, its parameters and its table of cases.
    header: tuple[str, ...] = field(default=(), compare=False)
    # Where it starts. Only the order of positions within one file has a meaning.
    position: int = field(default=0, compare=False)


class MarkerKind(Enum):
    SKIP = auto()
    CONDITIONAL_SKIP = auto()
    # These apply to tests in other files too. A hook is code that can change what runs or how it is reported.
    FOCUS = auto()
    HOOK = auto()


class Marker(NamedTuple):
    text: str
    kind: MarkerKind
    # The first and last position of the test, group or file that it is on.
    span: tuple[int, int]
    # The name of the test that it is on, or of the other function that it is in.
    test: str = ""
    helper: str = ""


@dataclass
class Suite:
    tests: list[Case] = field(default_factory=list)
    markers: list[Marker] = field(default_factory=list)


def words_of(code: str) -> tuple[str, ...]:
    return tuple(word.replace("'", '"') for word in _WORD.findall(code))
