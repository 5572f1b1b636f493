"""The one ref that all of a repository's loops share.

Each loop's share of the limits is in its own summary. A push that opens a ticket also moves this ref, with a lease.
So of two loops that see the same free slot or the same money, only one can take it. Spending is repeated here, so
that it outlasts a loop's state.
"""

import secrets
from datetime import date

from pydantic import Field, ValidationError

from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.git.objects import Objects
from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import RepoPause
from ralph_bot.model import Model
from ralph_bot.store.chores import ChoreRecord
from ralph_bot.store.git_ref import Summary

REPO_REF = "refs/ralph/repository"


class Reservation(Model):
    """Repeats the summary of the loop that last opened a ticket, and names the state commit that it replaced.

    An atomic push updates its refs one after another, so a fetch can see the new record beside the old state.
    """

    issue: int
    replaces: str | None
    summary: Summary


class ArchivedTotals(Model):
    loops: int = 0
    agent_calls: int = 0
    tokens: int = 0
    cost_usd: float = 0

    def add(self, state: State, sign: int = 1) -> None:
        self.loops = max(0, self.loops + sign)
        self.agent_calls = max(0, self.agent_calls + sign * sum(run.agent_ran for run in state.ledger))
        self.tokens = max(0, self.tokens + sign * state.tokens)
        self.cost_usd = max(0, round(self.cost_usd + sign * state.cost_usd, 6))


class RepoRecord(Model):
    pause: RepoPause = Field(default_factory=RepoPause)
    last_reservation: Reservation | None = None
    # The dollars that each issue has cost on each day of the month.
    spent: dict[int, dict[date, float]] = Field(default_factory=dict)
    archived: ArchivedTotals = Field(default_factory=ArchivedTotals)
    # Oldest first, and the highest number that any has had.
    lessons: list[Lesson] = Field(default_factory=list)
    last_lesson: int = 0
    # A digest of the loops' statuses when the report in `report_issue` was written.
    reported: str = ""
    # The fingerprint of the last configuration whose `setup` and gates were seen to run.
    proven: str = ""
    chores: dict[str, ChoreRecord] = Field(default_factory=dict)
    # Two racing processes must never build the same commit, or both pushes would succeed.
    nonce: str = ""


def read_record(message: str) -> RepoRecord:
    """A missing or damaged record counts as empty, so that it cannot stop every loop."""
    try:
        return RepoRecord.model_validate_json(message.strip().rpartition("\n")[2])
    except ValidationError:
        return RepoRecord()


def write_record(objects: Objects, record: RepoRecord, subject: str) -> str:
    """The record is the last line of the message of a commit that has no files and no parent."""
    document = record.model_copy(update={"nonce": secrets.token_hex(8)}).model_dump_json()
    return objects.commit_files({}, None, f"{subject}\n\n{document}\n", ACTIONS_BOT)
