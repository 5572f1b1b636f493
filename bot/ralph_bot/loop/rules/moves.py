"""The moves that `decide` can return, and the context in which a rule runs."""

from copy import deepcopy
from dataclasses import dataclass, field
from datetime import datetime

from ralph_bot.config import Config
from ralph_bot.loop.model.facts import Facts, LazyFact
from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.loop.model.state import PLAN_FIRST_LABEL, State
from ralph_bot.loop.model.status import Halt, Reason, RepoPause, Status


@dataclass
class RepoChange:
    """What a move changes in the repository's record. It is stored in the same push as the state."""

    pause: RepoPause | None = None
    lessons: list[Lesson] = field(default_factory=list)

    def then(self, later: "RepoChange") -> "RepoChange":
        return RepoChange(later.pause or self.pause, [*self.lessons, *later.lessons])


@dataclass(frozen=True)
class Fetch:
    """Asks the driver to fetch one more fact, and to call `decide` again."""

    at: LazyFact


@dataclass(frozen=True)
class Update:
    """Changes the state, after which `decide` is called again."""

    name: str
    state: State
    repo: RepoChange


@dataclass(frozen=True)
class Idle:
    """Says that nothing more can happen until the facts change."""

    name: str
    state: State
    repo: RepoChange


Move = Fetch | Update | Idle


@dataclass(frozen=True)
class RuleContext:
    """Holds a private copy of the state. A rule may edit it, and `repo`, only if the rule also returns a move."""

    state: State
    facts: Facts
    config: Config
    now: datetime
    repo: RepoChange = field(default_factory=RepoChange)

    @property
    def needs_approval(self) -> bool:
        return not self.state.planning.approved and (self.config.approve_plan or PLAN_FIRST_LABEL in self.facts.labels)

    @property
    def repo_pause(self) -> RepoPause:
        return self.repo.pause or self.facts.repo_pause

    def pull_is(self, state: str) -> bool:
        """Return whether the loop's pull request has that state. One from before it started does not count."""
        pull = self.facts.pull
        return pull is not None and pull.state == state and pull.number > self.state.target.pull_floor

    def record_size(self) -> None:
        """A rule that returns a move anyway calls this, so that the size costs no write of its own."""
        if (pull := self.facts.pull) and pull.head == self.state.head and self.pull_is("open"):
            self.state.size = pull.size

    def copy(self) -> "RuleContext":
        """Return a context in which a rule can be tried without changing this one's state."""
        return RuleContext(self.state.model_copy(deep=True), self.facts, self.config, self.now, deepcopy(self.repo))

    def update(self, name: str) -> Update:
        return Update(name, self.state, self.repo)

    def idle(self, name: str, status: Status | None = None) -> Idle:
        self.state.status = status or self.state.status
        return Idle(name, self.state, self.repo)

    def halt(self, reason: Reason, subject: str = "", *, detail: str = "", url: str = "", cause: str = "") -> Update:
        return self.stop(Halt(reason=reason, subject=subject, detail=detail, url=url, cause=cause))

    def stop(self, halt: Halt, is_announced: bool = False) -> Update:
        self.state.stop(halt, is_announced)
        return self.update(f"halt: {halt.reason}")

    def halt_with_repository(self, halt: Halt) -> Update:
        """Halt for a cause that applies to every loop. `/ralph resume all` lifts such a halt."""
        return self.stop(halt.model_copy(update={"pause_version": self.repo_pause.version}))

    def lift_halt(self, name: str) -> Update:
        self.state.lift_halt()
        return self.update(name)

    def halted_for(self, *reasons: Reason) -> bool:
        return self.state.halt is not None and self.state.halt.reason in reasons

    def seconds_since(self, moment: datetime) -> float:
        return (self.now - moment).total_seconds()
