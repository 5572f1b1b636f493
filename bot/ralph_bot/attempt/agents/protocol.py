"""The interface between Ralph and an agent's adapter."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ralph_bot.config.keys import Price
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
    # Only the gateway enforces this one.
    budget_tokens: int | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
    max_turns: int | None = None
    # Images and text files that the prompt names, all in one folder outside the work tree.
    attachments: tuple[Path, ...] = ()
    # This is applied to each line before it is truncated, because a partial secret would not be recognised.
    redact: Callable[[str], str] = str
    # This gets the gateway's count whenever it changes.
    on_usage: Callable[[Usage], None] = lambda usage: None
    # If set, this gets Ralph's own line about the run, which otherwise comes with the agent's output.
    remark: Callable[[str], object] | None = None
    is_confined: bool = False

    @property
    def images(self) -> list[Path]:
        return [path for path in self.attachments if path.suffix != ".txt"]

    def folder_option(self, name: str) -> list[str]:
        """Return the option that lets a CLI read the attachments' folder, if there are any."""
        return [f"{name}={path.parent}" for path in self.attachments[:1]]


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    stdin: str = ""
    # Variables of the request that the agent is not given.
    withheld: frozenset[str] = frozenset()
    # A line for the log, before the agent starts.
    preface: str = ""
    # A command that prepares the machine. It is run first, and the agent starts even if it fails.
    preparation: tuple[str, ...] = ()
    # Whether the CLI leaves it to Ralph's sandbox to keep a read-only step from writing.
    needs_read_only_tree: bool = False


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage
    failure: Failure | None = None


class Reader(Protocol):
    """Follows one run's output, in bounded memory."""

    def feed(self, line: str) -> str | None:
        """Process a line of output, and return what the log should show for it, if anything."""

    def feed_error(self, line: str) -> None:
        """Process a line of standard error."""

    def should_stop(self) -> bool:
        """Return whether Ralph should end the run now, because a limit is reached or retrying cannot help."""

    def finish(self, exit_code: int, errors: str) -> Answer:
        """Return the run's answer. `errors` is an excerpt of standard error."""


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    def loads_agents_md(self, cwd: Path) -> bool:
        """Return whether the agent reads AGENTS.md by itself, so that the prompt need not repeat it."""

    def launch(self, request: Request) -> Launch: ...

    def reader(self, request: Request) -> Reader: ...
