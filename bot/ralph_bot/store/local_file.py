"""Stores a local loop as a file in the work tree's git folder, which needs no git process and no commit."""

import json
from contextlib import suppress
from pathlib import Path

from pydantic import ConfigDict, Field, ValidationError

from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.loop.model.result import Result
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.model import FROM_STORE, StoredModel, digest
from ralph_bot.store.formats import FORMAT_1_PATCH, load_state, reporting_damage


class Trees(StoredModel):
    """What recovery must know about a run with `parallel_stories`."""

    folder: str
    # The commit whose files the user's checkout has meanwhile.
    checkout_at: str
    # For each open ticket: its starting commit, and people's stash entries that went missing while it ran.
    starts: dict[str, str] = Field(default_factory=dict)
    missed_stashes: dict[str, list[str]] = Field(default_factory=dict)


class Record(StoredModel):
    """One plan on one branch."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    branch: str
    plan_file: str
    state: State
    # The patches of the state's saved work, by name.
    patches: dict[str, bytes] = Field(default_factory=dict)
    # The plan file as Ralph last read or wrote it. Any difference is a person's edit.
    plan_text: str
    # Entries of progress that wait for the next commit.
    unwritten: str = ""
    # The commit that the loop began at, the branch's head, and that head plus the uncommitted plan and settings.
    base: str
    head: str
    start: str
    # Every branch before the attempt.
    tips: dict[str, str] = Field(default_factory=dict)
    # People's stash entries before the attempt: each commit with its description.
    stashes: dict[str, str] = Field(default_factory=dict)
    # The paths that no agent may change.
    guarded: list[str] = Field(default_factory=list)
    # Untracked files that `setup` made. They do not count as uncommitted work.
    products: list[str] = Field(default_factory=list)
    # Set if the last run made its attempts in other work trees.
    trees: Trees | None = None

    def start_of(self, ticket: Ticket) -> str:
        return self.trees.starts.get(ticket.id, self.start) if self.trees else self.start


class Records:
    def __init__(self, folder: Path) -> None:
        self._loops = folder / "loops"
        # Names the loop that has taken HEAD off its branch.
        self._detached_marker = folder / "away"
        self._checkpoint = folder / "checkpoint.json"

    def load(self, branch: str, plan_file: str) -> Record | None:
        return _read(self._path(branch, plan_file))

    def newest_first(self) -> list[Record]:
        paths = sorted(self._loops.glob("*.json"), key=lambda path: -path.stat().st_mtime_ns)
        return [record for path in paths if (record := _read(path))]

    def save(self, record: Record) -> None:
        record.patches = {name: record.patches[name] for name in record.state.patches}
        write_atomically(self._path(record.branch, record.plan_file), record.model_dump_json(by_alias=True).encode())

    def forget(self, record: Record) -> None:
        self._path(record.branch, record.plan_file).unlink(missing_ok=True)

    def mark_detached(self, record: Record) -> None:
        self.save(record)
        write_atomically(self._detached_marker, self._path(record.branch, record.plan_file).name.encode())

    def detached(self) -> Record | None:
        try:
            return _read(self._loops / self._detached_marker.read_text())
        except FileNotFoundError:
            return None

    def mark_attached(self, record: Record) -> None:
        self.save(record)
        self._detached_marker.unlink(missing_ok=True)

    def save_checkpoint(self, result: Result) -> None:
        write_atomically(self._checkpoint, result.model_dump_json().encode())

    def checkpoint(self, ticket: str) -> Result | None:
        with suppress(FileNotFoundError, ValidationError):
            result = Result.model_validate_json(self._checkpoint.read_bytes())
            return result if result.ticket == ticket else None
        return None

    def _path(self, branch: str, plan_file: str) -> Path:
        return self._loops / f"{digest(branch, plan_file)}.json"


def _read(path: Path) -> Record | None:
    advice = "Delete it: Ralph then continues from the plan file and the branch."
    with suppress(FileNotFoundError), reporting_damage(str(path), advice):
        fields = json.loads(path.read_bytes())
        if "patch" in fields:
            fields["patches"] = {FORMAT_1_PATCH: fields.pop("patch")}
        return Record.model_validate(fields | {"state": load_state(fields["state"], str(path))}, context=FROM_STORE)
    return None
