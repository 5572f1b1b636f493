"""Splits the time of one run into queue, set-up, agent and verification."""

import time
from datetime import datetime
from typing import Literal

from ralph_bot.loop.model.result import Result, Timing
from ralph_bot.loop.model.ticket import Ticket

Part = Literal["setup_seconds", "agent_seconds", "verification_seconds"]


class Stopwatch:
    """Starts with the set-up, and counts every moment towards exactly one part."""

    def __init__(self, ticket: Ticket, now: datetime) -> None:
        """`now` must come from the clock that dated the ticket."""
        self._queue_seconds = max(0, (now - ticket.issued_at).total_seconds())
        self._seconds: dict[Part, float] = {}
        self._part: Part = "setup_seconds"
        self._since = time.monotonic()

    def switch_to(self, part: Part) -> None:
        now = time.monotonic()
        self._seconds[self._part] = self._seconds.get(self._part, 0) + now - self._since
        self._part, self._since = part, now

    def stamp(self, result: Result) -> Result:
        """Return the result with the times so far."""
        self.switch_to(self._part)
        parts = [("queue_seconds", self._queue_seconds), *self._seconds.items()]
        timing = Timing.model_validate({name: round(seconds, 3) for name, seconds in parts})
        return result.replace(timing=timing, usage=result.usage.replace(seconds=sum(self._seconds.values())))
