"""A file before and after a change, and what the search finds in it."""

from enum import Enum, auto
from typing import NamedTuple


class Effect(Enum):
    """What a finding does to the set of tests that run, which a run of the tests can confirm or disprove."""

    DELETES = auto()
    # It skips them under a condition.
    SKIPS = auto()
    # It may leave any test out, as `.only` and `--ignore` do.
    NARROWS = auto()


class Found(NamedTuple):
    path: str
    what: str
    # Why this may be harmless. A finding with a doubt is a warning, and one without is refused.
    doubt: str = ""
    effect: Effect | None = None
    # The tests that it deletes or skips, by the names that they had before the change.
    tests: tuple[str, ...] = ()
