"""What an adapter gives, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ralph_bot.loop.model.result import Failure, Usage


@dataclass(frozen=True)
class Request:
    prompt: str
    cwd: Path
    # An empty folder outside the work tree, removed afterwards.
    scratch: Path
    env: Mapping[str, str]
    read_only: bool = False
    model: str | None = None
    extra_args: tuple[str, ...] = ()
    base_url: str | None = None
    budget_usd: float | None = None
    max_turns: int | None = None
    # Applied to each line of output before anything cuts it short, since part of a secret is no longer recognised.
    redact: Callable[[str], str] = str


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    stdin: str = ""
    # Variables of the request that the agent is not given.
    withheld: frozenset[str] = frozenset()
    # A line for the log, before the agent starts.
    preface: str = ""


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage
    failure: Failure | None = None


class Reader(Protocol):
    """Follows one run's output, in bounded memory."""

    def feed(self, line: str) -> str | None:
        """What to show in the log for this line, if anything."""

    def feed_error(self, line: str) -> None:
        """A line of standard error."""

    def should_stop(self) -> bool:
        """Whether Ralph should end the run now: a limit is reached, or the CLI retries in vain."""

    def finish(self, exit_code: int, errors: str) -> Answer:
        """`errors` is the telling part of standard error."""


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    def loads_agents_md(self, cwd: Path) -> bool:
        """Whether it reads AGENTS.md by itself there, so that the prompt need not repeat it."""

    def launch(self, request: Request) -> Launch: ...

    def reader(self, request: Request) -> Reader: ...
