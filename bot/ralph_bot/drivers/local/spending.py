"""Records what local loops spend, apart from their state and for all work trees of the repository."""

import fcntl
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import AwareDatetime, Field

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.drivers.local.locks import is_running
from ralph_bot.file_sync import write_atomically
from ralph_bot.loop.model.facts import OtherLoops
from ralph_bot.loop.model.state import State
from ralph_bot.model import Model, digest
from ralph_bot.store.formats import reporting_damage

# This is longer than any month.
_KEPT_FOR = timedelta(days=32)


class Charge(Model):
    """The cost of one agent call, or its reservation until its result arrives."""

    at: AwareDatetime
    usd: float
    is_open: bool = False


class Journal(Model):
    """One work tree's charges, by ticket. Only the process that has locked the work tree writes it."""

    charges: dict[str, Charge] = Field(default_factory=dict)


class SpendingJournals:
    def __init__(self, checkout: Checkout, states_in: Callable[[Path], Iterable[State]]) -> None:
        """`states_in` reads the loops in a git folder, for a work tree that has no journal yet."""
        self._checkout, self._states_in = checkout, states_in
        self._folder = checkout.common_dir / "ralph" / "spending"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold this from reading what is left until the new tickets are saved, so that no two loops take the same."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "lock").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield

    def record(self, state: State) -> None:
        git_dir, oldest = self._checkout.git_dir, datetime.now(UTC) - _KEPT_FOR
        ended = {ticket: charge for ticket, charge in self._charges_of(git_dir).items() if not charge.is_open}
        kept = {ticket: charge for ticket, charge in (ended | _charges_in(state)).items() if charge.at > oldest}
        write_atomically(self._path(git_dir), Journal(charges=kept).model_dump_json().encode())

    def charge_evaluation(self, name: str, usd: float) -> None:
        """Set what an attempt of `ralph eval` costs. Its loop, if it has one, is in another repository."""
        path, now = self._folder / f"eval-{self._checkout.id}.json", datetime.now(UTC)
        charges = (_read(path) or {}) | {name: Charge(at=now, usd=usd)}
        kept = {name: charge for name, charge in charges.items() if charge.usd and charge.at > now - _KEPT_FOR}
        write_atomically(path, Journal(charges=kept).model_dump_json().encode())

    def other_loops(self, state: State | None) -> OtherLoops:
        """A reservation whose process has died counts as spent, until the next run in its work tree corrects it."""
        common = self._checkout.common_dir
        own = {*state.tickets, *(run.ticket for run in state.ledger)} if state else set()
        charges: dict[str, Charge] = {}
        running: set[str] = set()
        git_dirs = {self._path(git_dir): git_dir for git_dir in (common, *common.glob("worktrees/*"))}
        for path in {*git_dirs, *self._folder.glob("*.json")}:
            git_dir = git_dirs.get(path)
            found = self._charges_of(git_dir) if git_dir else _read(path) or {}
            charges |= {ticket: charge for ticket, charge in found.items() if ticket not in own}
            if git_dir and git_dir != self._checkout.git_dir and is_running(git_dir / "ralph"):
                running |= {ticket for ticket, charge in found.items() if charge.is_open} - own
        ended = [charge for ticket, charge in charges.items() if ticket not in running]
        return OtherLoops(
            calls=tuple(charge.at for charge in ended),
            open_calls=len(running),
            spent=tuple((charge.at.astimezone(UTC).date(), charge.usd) for charge in ended),
            reserved_usd=sum(charges[ticket].usd for ticket in running),
        )

    def _charges_of(self, git_dir: Path) -> dict[str, Charge]:
        if (charges := _read(self._path(git_dir))) is not None:
            return charges
        return {ticket: charge for state in self._states_in(git_dir) for ticket, charge in _charges_in(state).items()}

    def _path(self, git_dir: Path) -> Path:
        return self._folder / f"{digest(git_dir.relative_to(self._checkout.common_dir))}.json"


def _charges_in(state: State) -> dict[str, Charge]:
    tickets = (ticket for ticket in state.tickets.values() if ticket.may_use_agent)
    runs = (run for run in state.ledger if run.agent_ran or run.usage.cost_usd)
    reserved = {ticket.id: Charge(at=ticket.issued_at, usd=ticket.reserved_usd, is_open=True) for ticket in tickets}
    return reserved | {run.ticket: Charge(at=run.at, usd=run.usage.cost_usd or 0) for run in runs}


def _read(path: Path) -> dict[str, Charge] | None:
    advice = "Delete it: the caps then count only the loops that are not archived."
    with suppress(FileNotFoundError), reporting_damage(str(path), advice):
        return Journal.model_validate_json(path.read_bytes()).charges
    return None
