"""A chore: work that Ralph takes up on a schedule. All times are in UTC."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from ralph_bot.errors import BadInput
from ralph_bot.model import Model
from ralph_bot.plan.code_span import code_span

# Not on the hour, when GitHub drops the most scheduled runs.
_WORDS = {"daily": "17 6 * * *", "weekly": "17 6 * * 1", "monthly": "17 6 1 * *"}
_GOAL_KEYS = ("done_when", "remaining", "measure", "target")
_SECOND_TRY = "43 14 * * *"
_HOW = 'Use "daily", "weekly", "monthly", or the five fields of cron, as in "30 5 * * MON"'


class Chore(Model):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_min_length=1)

    schedule: str
    text: str
    title: str | None = Field(default=None, max_length=256)
    done_when: str | None = None
    remaining: str | None = None
    measure: str | None = None
    target: str | None = None

    @field_validator("schedule")
    @classmethod
    def _is_a_schedule(cls, written: str) -> str:
        if (word := written.lower().removeprefix("@")) in _WORDS:
            return word
        if len(fields := written.split()) != 5:
            raise ValueError(_HOW)
        _next_time(cron := " ".join(fields), datetime.fromtimestamp(0, UTC))
        return cron

    @field_validator(*_GOAL_KEYS)
    @classmethod
    def _is_one_line(cls, value: str | None) -> str | None:
        if value and value.splitlines()[1:]:
            raise ValueError("Keep it to one line. Join commands with `&&`, or put them in a script")
        return value

    @model_validator(mode="after")
    def _has_a_readable_goal(self) -> Self:
        from ralph_bot.plan.goal import read_goal
        from ralph_bot.plan.outline import outline_of

        try:
            goal = read_goal(outline_of(self.body, "The chore"), "The chore")
        except BadInput as error:
            raise ValueError(str(error).removesuffix(".")) from error
        if self.target and not (goal and goal.measure):
            raise ValueError("`target` needs a `measure`. Add one, or remove it")
        return self

    @property
    def cron(self) -> str:
        return _WORDS.get(self.schedule, self.schedule)

    @property
    def body(self) -> str:
        """Return the issue's text. The goal's lines come first, where no section or code block can hold them."""
        values = {key: value for key in _GOAL_KEYS if (value := getattr(self, key))}
        lines = (f"{key.capitalize().replace('_', ' ')}: {code_span(value)}" for key, value in values.items())
        return "\n\n".join([*lines, self.text])

    def next_after(self, moment: datetime) -> datetime:
        return _next_time(self.cron, moment)

    def counts_from(self, first_seen: datetime) -> datetime:
        """Return when a new chore's schedule begins. A word names no time, so such a chore is due at once.

        Ralph may see a chore first in the run that its own time has started, and such runs are late.
        """
        return first_seen - timedelta(days=32 if self.schedule in _WORDS else 1)


def _next_time(cron: str, after: datetime) -> datetime:
    from cronsim import CronSim, CronSimError

    try:
        return next(CronSim(cron, after.astimezone(UTC)))
    except (CronSimError, StopIteration) as error:
        raise ValueError(f"{str(error) or 'That day never comes'}. {_HOW}") from error


def trigger_times(chores: Iterable[Chore]) -> list[str]:
    """Return the workflow's schedule: each chore's time on every day, and one more, because GitHub drops runs."""
    times = sorted({"{} {} * * *".format(*chore.cron.split()) for chore in chores})
    return list(dict.fromkeys([*times, _SECOND_TRY])) if times else []
