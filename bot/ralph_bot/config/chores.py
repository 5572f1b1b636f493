"""A chore: work that Ralph takes up on a schedule. All times are in UTC."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from pydantic import ConfigDict, field_validator

from ralph_bot.model import Model

# Not on the hour, when GitHub drops the most scheduled runs.
_WORDS = {"daily": "17 6 * * *", "weekly": "17 6 * * 1", "monthly": "17 6 1 * *"}
_SECOND_TRY = "43 14 * * *"
_HOW = 'Use "daily", "weekly", "monthly", or the five fields of cron, as in "30 5 * * MON"'


class Chore(Model):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True, str_min_length=1)

    schedule: str
    text: str
    title: str | None = None

    @field_validator("schedule")
    @classmethod
    def _is_a_schedule(cls, written: str) -> str:
        if (word := written.lower().removeprefix("@")) in _WORDS:
            return word
        if len(fields := written.split()) != 5:
            raise ValueError(_HOW)
        _next_time(cron := " ".join(fields), datetime.fromtimestamp(0, UTC))
        return cron

    @property
    def cron(self) -> str:
        return _WORDS.get(self.schedule, self.schedule)

    @property
    def body(self) -> str:
        return self.text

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
