"""The base classes for the adapter of one vendor's CLI, and for the reader of its events."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from ralph_bot.attempt.agents.events import Json, folder_in
from ralph_bot.attempt.agents.faults import ProviderError
from ralph_bot.attempt.agents.protocol import Agent, Answer, Reader, Request
from ralph_bot.attempt.agents.providers import Provider
from ralph_bot.attempt.agents.usage import Meter
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.text.sanitize.escape import one_line

# The prefix of a GitHub App's token. An Actions job's token is one of those.
_JOB_TOKEN_PREFIX = "ghs_"
# With `copilot_uses_job_token`, this variable takes the job's token as far as the adapter. No process gets it.
JOB_TOKEN = "RALPH_JOB_TOKEN"
_NOT_FOUND = 127
_SHOWN_ARGUMENTS = ("command", "file_path", "filePath", "path", "pattern", "url", "query", "description")


@dataclass(frozen=True)
class Route:
    """Where the gateway sends a CLI's model requests."""

    url: str
    # The variables whose keys the gateway holds. A local server may need none.
    key_names: tuple[str, ...]
    # The variable in which the CLI gets the dummy key, if that is not the key's own.
    passed_as: str = ""
    # Further variables for the CLI, and headers for the provider.
    env: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Adapter(Agent):
    # The start of its command line on this machine: the program, after Node.js if Ralph chooses that.
    command: tuple[str, ...] = ()
    remark: str = ""

    title: ClassVar[str]
    program: ClassVar[str]
    # The variables that can hold its key. The first is the one to suggest.
    key_names: ClassVar[tuple[str, ...]]
    # Patterns for the other variables that it needs from a person's shell. A login in a keyring needs D-Bus.
    variables: ClassVar[str]
    # Variables that point it to a cloud provider, with that provider's own credentials.
    provider_switches: ClassVar[tuple[str, ...]] = ()
    login_command: ClassVar[str]
    # Its npm package, and the version that Ralph installs.
    package: ClassVar[str | None] = None
    version: ClassVar[str] = ""
    # The oldest major version of Node.js that the package accepts, if it names one.
    oldest_node: ClassVar[int] = 0
    takes_base_url: ClassVar[bool] = True
    takes_job_token: ClassVar[bool] = False
    # The gateway cannot serve a CLI that has no provider.
    provider: ClassVar[Provider | None] = None
    events: ClassVar[type["EventReader"]]

    # Its settings folder under HOME, and the variable that moves only that folder. In the sandbox it has an empty one.
    settings_folder: ClassVar[str]
    settings_variable: ClassVar[str] = ""
    # The files in it that hold a login, and the hosts that a login needs. The gateway makes both unnecessary.
    login_files: ClassVar[tuple[str, ...]]
    login_hosts: ClassVar[tuple[str, ...]]
    # Settings files and variables that turn off its background traffic, and the hosts that it tries regardless.
    confined_files: ClassVar[Mapping[str, str]] = {}
    confined_env: ClassVar[Mapping[str, str]] = {}
    optional_hosts: ClassVar[tuple[str, ...]] = ()
    # The ecosystems from whose registries it installs parts of itself.
    ecosystems: ClassVar[tuple[str, ...]] = ()

    def route(self, request: Request) -> Route | None:
        """Return where the gateway sends its requests, or None if it must keep its own credential."""
        env, keys = request.env, tuple(self.keys_in(request.env))
        if not self.provider or any(map(env.get, self.provider_switches)):
            return None
        url = request.base_url or env.get(self.provider.url_variable)
        return Route(url or self.provider.url, keys) if keys or (url and not self.is_logged_in(env)) else None

    def folder(self, env: Mapping[str, str]) -> Path:
        return folder_in(env, self.settings_variable, self.settings_folder)

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        return any((self.folder(env) / name).is_file() for name in self.login_files)

    def words(self, env: Mapping[str, str]) -> tuple[str, ...]:
        return self.command

    def reader(self, request: Request) -> Reader:
        return self.events(self, request)

    def keys_in(self, env: Mapping[str, str]) -> list[str]:
        """Return the names of its keys that are set. Actions turns a missing secret into an empty variable."""
        values = {name: env.get(name, "").strip() for name in self.key_names}
        return [name for name, value in values.items() if value and not value.startswith(_JOB_TOKEN_PREFIX)]

    def key_in(self, env: Mapping[str, str]) -> str | None:
        return next((env[name].strip() for name in self.keys_in(env)), None)

    def job_token_in(self, env: Mapping[str, str]) -> str | None:
        return env.get(JOB_TOKEN) if self.takes_job_token else None

    def credentials_in(self, env: Mapping[str, str]) -> str | None:
        """Describe the credentials that the CLI would use, or return None if it has none."""
        if self.job_token_in(env):
            return "`copilot_uses_job_token` is set"
        if names := self.keys_in(env) or [name for name in self.provider_switches if env.get(name)]:
            return f"{names[0]} is set"
        return "it is logged in" if self.is_logged_in(env) else None

    @property
    def how_to_install(self) -> str:
        return f"npm install --global {self.package}"

    def how_to_sign_in(self, env: Mapping[str, str]) -> str:
        names = ", ".join(self.key_names[:-1]) + " or " * (len(self.key_names) > 1) + self.key_names[-1]
        if env.get("GITHUB_ACTIONS") == "true":
            return f"Add the repository secret {names}, and pass it to the `work` job."
        return f"Set {names}, or log in with `{self.login_command}`."

    def explain(self, problem: ProviderError, env: Mapping[str, str], exit_code: int) -> Failure:
        title, keys = self.title, " or ".join(self.keys_in(env))
        hosted = env.get("GITHUB_ACTIONS") == "true"
        match problem.fault:
            case Fault.CREDENTIALS if self.job_token_in(env):
                message = (
                    f"GitHub refused the job's token for {title}. Give the `work` job `copilot-requests: write`, and "
                    "turn on the organization's policy that bills it for Copilot CLI. Or remove "
                    "`copilot_uses_job_token`, and use a personal token."
                )
            case Fault.NO_CREDIT if self.job_token_in(env):
                message = "The organization has no Copilot credit left. Raise its budget."
            case Fault.CREDENTIALS if keys:
                fix = "Put a valid key in that repository secret" if hosted else "Set that variable to a valid key"
                message = f"{title}'s provider refused {keys}. {fix}."
            case Fault.CREDENTIALS:
                message = f"{title} has no valid credentials. {self.how_to_sign_in(env)}"
            case Fault.NO_CREDIT:
                account = f"behind {keys}" if keys else f"that {title} is logged in to"
                message = f"The account {account} has no credit left. Add credit, or use another key."
            case Fault.AGENT_MISSING:
                message = f"{title} could not find its model. Check `model`, `models`, `escalation` and `base_url`."
            case Fault.RATE_LIMIT:
                message = f"{title} reached a rate or usage limit."
            case Fault.OUTAGE:
                message = f"{title} got no usable answer from its provider."
            case Fault.OVERFLOW:
                message = "The work did not fit in the model's context."
            case _:
                ending = f"exited with status {exit_code}" if exit_code else "ended without finishing"
                message = f"{title} {ending}."
        retry_at = problem.retry_at if problem.fault in (Fault.RATE_LIMIT, Fault.OUTAGE) else None
        return Failure(fault=problem.fault, message=problem.message or message, detail=problem.said, retry_at=retry_at)


class EventReader(Reader):
    """Reads only the top-level event of each line, so that a tool's output cannot be mistaken for an event."""

    def __init__(self, adapter: Adapter, request: Request) -> None:
        self.adapter, self.request = adapter, request
        self.meter = Meter(request.model or "", request.prices)
        self.text = ""
        # The error that stops the run. It is cleared again if the CLI recovers.
        self.problem: ProviderError | None = None
        self.completed = False
        self._turns = 0

    @abstractmethod
    def take(self, kind: str, event: Json) -> str | None:
        """Process one event, and return what the log should show for it."""

    def close(self, exit_code: int, errors: str) -> None:
        """Process what only the exit status, standard error or the CLI's files reveal."""

    def end_run(self, problem: ProviderError) -> None:
        self.stopped_for = self.stopped_for or problem

    def end_turn(self) -> None:
        """Count a turn, and enforce the limits for a CLI that cannot enforce them itself."""
        self._turns += 1
        if (turns := self.request.max_turns) and self._turns >= turns:
            self.end_run(ProviderError.out_of_turns(turns))
        self.enforce_budget()

    def enforce_budget(self) -> None:
        if (budget := self.request.budget_usd) and (self.meter.usage(self.adapter.name).cost_usd or 0) >= budget:
            self.end_run(ProviderError.out_of_budget(budget))

    def feed(self, line: str) -> str | None:
        event = Json.parse(line) if line.startswith("{") else Json()
        if kind := event["type"].text:
            return self.take(kind, event) or None
        return brief(line) or None

    def finish(self, exit_code: int, errors: str) -> Answer:
        self.close(exit_code, errors)
        usage = self.meter.usage(self.adapter.name)
        problem = self.stopped_for or self.problem
        if self.completed and not exit_code and not problem:
            return Answer(self.text, usage)
        if exit_code == _NOT_FOUND and not problem:
            # The launcher exists, but a program that it needs, such as Node.js, does not.
            message = f"{self.adapter.title} could not start. Reinstall it with `{self.adapter.how_to_install}`."
            problem = ProviderError(Fault.AGENT_MISSING, errors, message=message)
        problem = problem or ProviderError(Fault.AGENT, errors or self.text[-2000:])
        return Answer(self.text, usage, self.adapter.explain(problem, self.request.env, exit_code))


def option(name: str, value: object) -> list[str]:
    return [name, str(value)] if value else []


def tool_call(name: str, arguments: Json) -> str:
    return f"> {name} {brief(next((text for key in _SHOWN_ARGUMENTS if (text := arguments[key].text)), ''))}".strip()


def brief(text: str) -> str:
    return one_line(text[:1000])
