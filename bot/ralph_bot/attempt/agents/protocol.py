"""The interface between Ralph and an agent's adapter."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from ralph_bot.attempt.agents.faults import ProviderError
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
    # Images and text files that the prompt names, outside the work tree.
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
        """Return the options that let a CLI read the attachments' folders."""
        return list(dict.fromkeys(f"{name}={path.parent}" for path in self.attachments))


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    # A variable that has no value here stays as it is in the request.
    env: Mapping[str, str | None] = field(default_factory=dict)
    stdin: str = ""
    # Variables of the request that the agent is not given.
    withheld: frozenset[str] = frozenset()
    # Whether the CLI starts a sandbox of its own, which needs user namespaces.
    needs_namespaces: bool = False
    # Whether the CLI leaves it to Ralph's sandbox to keep a read-only step from writing.
    needs_read_only_tree: bool = False


@dataclass(frozen=True)
class Answer:
    text: str
    usage: Usage
    failure: Failure | None = None


class Reader(ABC):
    """Follows one run's output, in bounded memory."""

    # If set, Ralph ends the run now, because a limit is reached or retrying cannot help.
    stopped_for: ProviderError | None = None

    @abstractmethod
    def feed(self, line: str) -> str | None:
        """Process a line of output, and return what the log should show for it, if anything."""

    def feed_error(self, line: str) -> None:  # noqa: B027
        """Process a line of standard error. For most CLIs it adds nothing to the events."""

    @abstractmethod
    def finish(self, exit_code: int, errors: str) -> Answer:
        """Return the run's answer. `errors` is an excerpt of standard error."""


class Agent(ABC):
    name: ClassVar[str]
    # How it was chosen or installed, for the log.
    remark = ""

    def loads_agents_md(self, cwd: Path) -> bool:
        """Return whether the agent reads AGENTS.md by itself, so that the prompt need not repeat it."""
        return True

    @abstractmethod
    def words(self, env: Mapping[str, str]) -> Iterable[str]:
        """Return the words of its command. The sandbox shows each that is the absolute path of a file."""

    @abstractmethod
    def launch(self, request: Request) -> Launch: ...

    @abstractmethod
    def reader(self, request: Request) -> Reader: ...
