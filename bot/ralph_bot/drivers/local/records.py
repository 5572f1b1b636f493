"""Stores a local loop as a file in the checkout's git folder. Refs keep the commits that it names."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ConfigDict, Field

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.drivers.local.spending import SpendingJournals
from ralph_bot.file_sync import write_atomically
from ralph_bot.loop.model.state import State
from ralph_bot.model import Model, digest
from ralph_bot.store.formats import UnreadableState, load_state, migrated_record, reporting_damage
from ralph_bot.text.sanitize.escape import one_line


class Waiting(Model):
    """The branch that holds Ralph's commits while the person's own cannot be fast-forwarded."""

    branch: str
    reason: str
    # The person's branch no longer has the commit that the work builds on.
    is_rewritten: bool = False


class Record(Model):
    """One plan on one branch."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    branch: str
    plan_file: str
    state: State
    # The work that formats 1 and 2 saved as patches, by name.
    patches: dict[str, bytes] = Field(default_factory=dict)
    # The plan file as Ralph last read or wrote it. Any difference is a person's edit.
    plan_text: str
    # That text came from `--task`, so there is no file.
    is_task: bool = False
    # Entries of progress that wait for the next commit.
    unwritten: str = ""
    # The commit that the loop began at, its newest commit, and the newest one that the branch has had.
    base: str
    head: str
    delivered: str
    waiting: Waiting | None = None
    # The head with the uncommitted plan and settings: for the latest attempt, and for each open ticket.
    start: str
    starts: dict[str, str] = Field(default_factory=dict)
    # The paths at which an agent's changes are undone.
    guarded: list[str] = Field(default_factory=list)

    @property
    def name(self) -> str:
        """Return the plan's name for people. A task's `plan_file` would tell them nothing."""
        return f'"{one_line(self.state.issue_text.title, 60)}"' if self.is_task else self.plan_file

    def unwritten_at(self, state: State) -> str:
        """Return the entries that are not yet in the progress file, up to a state that follows the record's."""
        return self.unwritten + state.progress.removeprefix(self.state.progress)


class Records:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._loops = checkout, checkout.folder / "loops"
        # Names the loop that is running, or was when its process was killed.
        self._marker = checkout.folder / "away"
        self._proven = checkout.common_dir / "ralph" / "proven"
        self._kept: set[str] | None = None
        self.spending = SpendingJournals(checkout, _states_in)

    def load(self, branch: str, plan_file: str) -> Record | None:
        return _read(self._path(branch, plan_file))

    def newest_first(self) -> list[Record]:
        paths = sorted(self._loops.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
        return [record for path in paths if (record := _read(path))]

    def save(self, record: Record) -> None:
        path = self._path(record.branch, record.plan_file)
        record.patches = {name: record.patches[name] for name in record.state.patches}
        record.starts = {ticket: start for ticket, start in record.starts.items() if ticket in record.state.tickets}
        self.spending.record(record.state)
        write_atomically(path, record.model_dump_json(by_alias=True).encode())
        if (kept := record.state.saved_commits | set(record.starts.values()) - {record.head}) != self._kept:
            self._checkout.keep(path.stem, kept)
            self._kept = kept

    def forget(self, record: Record) -> None:
        self.spending.record(record.state)
        (path := self._path(record.branch, record.plan_file)).unlink(missing_ok=True)
        self._checkout.keep(path.stem, ())

    def mark_running(self, record: Record) -> None:
        self.save(record)
        write_atomically(self._marker, self._path(record.branch, record.plan_file).name.encode())

    def running(self) -> Record | None:
        with suppress(FileNotFoundError):
            return _read(self._loops / self._marker.read_text())
        return None

    def mark_ended(self, record: Record) -> None:
        self.save(record)
        self._marker.unlink(missing_ok=True)

    @property
    def proven(self) -> str:
        """Return the fingerprint of the last configuration whose `setup` and gates were seen to run."""
        return self._proven.read_text() if self._proven.exists() else ""

    def mark_proven(self, fingerprint: str) -> None:
        write_atomically(self._proven, fingerprint.encode())

    def _path(self, branch: str, plan_file: str) -> Path:
        return self._loops / f"{digest(branch, plan_file)}.json"


def _states_in(git_dir: Path) -> Iterator[State]:
    for path in git_dir.glob("ralph/loops/*.json"):
        with suppress(UnreadableState):
            yield from [record.state] if (record := _read(path)) else []


def _read(path: Path) -> Record | None:
    advice = "Delete it: Ralph then continues from the plan file and the branch."
    with suppress(FileNotFoundError), reporting_damage(str(path), advice):
        fields = json.loads(path.read_bytes())
        state = load_state(fields["state"], str(path))
        return Record.model_validate(migrated_record(fields) | {"state": state})
    return None
