"""What Ralph has measured of a loop's goal, and the work on it that is under way."""

from typing import Annotated

from pydantic import AfterValidator, Field

from ralph_bot.model import FrozenModel, Model
from ralph_bot.plan.goal import Goal

MAX_ITEMS = 500
MAX_LINES_OF_AN_ITEM = 20
# The loop stops working on the goal after this many iterations in a row without a gain.
MAX_WITHOUT_GAIN = 5
FIRST_BATCH = 6

_Finite = Annotated[float, Field(allow_inf_nan=False)]
_Line = Annotated[str, AfterValidator(lambda text: text[:300])]


class Item(FrozenModel):
    """The lines of `Remaining` that name one file, or one line that names none."""

    name: _Line
    is_file: bool = False
    count: int = 1
    lines: list[_Line] = Field(default_factory=list, max_length=MAX_LINES_OF_AN_ITEM)


class Reading(FrozenModel):
    """What the goal's commands showed on one tree."""

    # The figure, and the same on the base. None if there is none.
    value: _Finite | None = None
    start: _Finite | None = None
    unit: _Line = ""
    # Whether runs on the same files have given different figures.
    is_noisy: bool = False
    items: list[Item] = Field(default_factory=list, max_length=MAX_ITEMS)
    # The exit status with which `Remaining` reports that it has found something.
    status: int = 0
    # Whether `Done when` exits 0. None if there is no such line.
    is_done: bool | None = None
    # Why there is no measurement.
    error: _Line = ""
    # The end of the output of a command that failed, or else of `Measure`.
    output: Annotated[str, AfterValidator(lambda text: text[-4000:])] = ""
    # Whether it is better than on the commit that the change was made from.
    is_gain: bool = False


class Misses(FrozenModel):
    """How often an item was in a batch that did not reduce it, and the size of the next batch that it may join."""

    count: int
    largest_batch: int
    is_set_aside: bool = False


class GoalProgress(Model):
    lines: Goal
    # Whether an agent wrote the lines, and no person.
    is_proposed: bool = False
    # The last reading, and the commit that it describes.
    latest: Reading | None = None
    commit: str | None = None
    # The figure at the start, and after each change of it.
    history: list[float] = Field(default_factory=list)
    # Each piece of work on the goal is a story for as long as it is under way. These are their items, by id.
    batches: dict[str, list[Item]] = Field(default_factory=dict)
    batches_issued: int = 0
    batch_size: int = FIRST_BATCH
    misses: dict[str, Misses] = Field(default_factory=dict)
    # The latest attempts that gained nothing, each with what it measured.
    tried: list[str] = Field(default_factory=list)
    # The iterations since the last gain.
    without_gain: int = 0
    # Ralph has stopped short of the goal, until a person resumes.
    has_stopped: bool = False

    @property
    def now(self) -> float | None:
        return self.latest.value if self.latest else None

    @property
    def start(self) -> float | None:
        return self.latest.start if self.latest else None

    @property
    def items(self) -> list[Item]:
        return self.latest.items if self.latest else []

    @property
    def is_met(self) -> bool:
        return self.latest is not None and self.latest.is_done is not False and meets_target(self.lines, self.latest)

    @property
    def is_open(self) -> bool:
        return self.commit is None or not (self.is_met or self.has_stopped)

    @property
    def allows_ready(self) -> bool:
        """A figure that has stopped short leaves a part of the work to offer. `Done when` must always pass."""
        latest = self.latest
        return latest is not None and not (latest.error or self.is_open) and latest.is_done is not False

    @property
    def needs_only_done_when(self) -> bool:
        return self.latest is not None and self.latest.is_done is False and meets_target(self.lines, self.latest)

    @property
    def set_aside(self) -> list[str]:
        return [item.name for item in self.items if (missed := self.misses.get(item.name)) and missed.is_set_aside]

    @property
    def left_over(self) -> list[str]:
        """Name the items that are set aside, or all that remain once Ralph has stopped."""
        return [item.name for item in self.items] if self.has_stopped else self.set_aside

    def resume(self) -> None:
        """Give every item another chance, and measure again: the base or the settings may have changed."""
        self.has_stopped, self.without_gain, self.misses, self.commit = False, 0, {}, None


def meets_target(goal: Goal, reading: Reading) -> bool:
    """A missing figure never does, unless the goal has none."""
    if reading.error or (target := goal.wanted) is None:
        return not reading.error
    return reading.value is not None and reading.start is not None and target.is_met(reading.value, reading.start)
