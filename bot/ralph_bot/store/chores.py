"""What is stored about a chore: its entry in the repository's record, and the loop that measures its goal."""

from datetime import datetime

from pydantic import AwareDatetime

from ralph_bot.config.chores import Chore
from ralph_bot.model import Model, digest

# No issue has such a number, and neither has a self-test.
MEASUREMENTS = range(800_000_000, 900_000_000)


def measurement_number(name: str) -> int:
    return MEASUREMENTS[int(digest(name), 16) % len(MEASUREMENTS)]


class ChoreRecord(Model):
    # The chore is due again at its first time after this.
    handled_at: AwareDatetime
    # Its last issue, and the login that opened it.
    issue: int | None = None
    author: str = ""
    # The key in the marker of an issue that is being opened, until its number is known.
    opening: str = ""

    def is_due(self, chore: Chore, now: datetime) -> bool:
        return not self.opening and chore.next_after(self.handled_at) <= now

    def is_issue(self, number: int, author: str, key: str | None) -> bool:
        """Anyone can copy a marker, but not open an issue under Ralph's login."""
        return author == self.author and (number == self.issue or key == self.opening)
