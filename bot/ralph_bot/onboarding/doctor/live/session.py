"""What the parts of a running self-test share."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ralph_bot.git.command import Remote
from ralph_bot.github.actions import Actions, TicketRun
from ralph_bot.github.pulls import Pulls
from ralph_bot.onboarding.doctor.context import DoctorContext
from ralph_bot.store.mirror import Mirror
from ralph_bot.store.self_test import SelfTest

_LONGEST_PAUSE = 5


class LiveSession:
    def __init__(self, context: DoctorContext, test: SelfTest, folder: Path, progress: Callable[[str], None]) -> None:
        self.context, self.test, self.folder, self._progress = context, test, folder, progress
        self.actions, self.pulls = Actions(context.client), Pulls(context.client)
        self.mirror = Mirror(folder, Remote(context.address.git_url, context.token))
        self.is_dispatched = False
        self._shown: set[str] = set()

    def progress(self, text: str) -> None:
        if text not in self._shown:
            self._shown.add(text)
            # A terminal that has been closed must not stop the clean-up.
            with suppress(OSError):
                self._progress(text)

    def find_run(self) -> TicketRun | None:
        return next(iter(self.actions.runs_of(self.test.ticket)), None)

    def polling(self) -> Iterator[float]:
        """Yield the seconds that have passed on GitHub's clock, with longer and longer pauses in between."""
        client, started = self.context.client, time.monotonic()
        began = client.now
        while True:
            yield (client.now - began).total_seconds()
            time.sleep(min(0.3 + (time.monotonic() - started) / 20, _LONGEST_PAUSE))
