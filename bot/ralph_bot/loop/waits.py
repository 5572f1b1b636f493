"""The periods in which a job waits for a loop, because no event will wake it and the schedule can be hours late."""

from datetime import datetime, timedelta

from pydantic import AwareDatetime

from ralph_bot.config import Config
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.model import Model


class Period(Model):
    start: AwareDatetime
    end: AwareDatetime

    def covers(self, moment: datetime) -> bool:
        return self.start <= moment < self.end


def wait_period(state: State, config: Config) -> Period | None:
    """Return the last `max_wait` seconds of a timed pause, or the first `max_wait` seconds of a CI re-run."""
    longest = timedelta(seconds=config.max_wait)
    if state.tickets or not longest:
        return None
    if state.halt and state.halt.until:
        return Period(start=state.halt.until - longest, end=state.halt.until)
    if state.status is Status.AWAITING_CHECKS and state.check_wait and state.check_wait.reruns:
        asked = max(state.check_wait.reruns.values())
        return Period(start=asked, end=asked + longest)
    return None
