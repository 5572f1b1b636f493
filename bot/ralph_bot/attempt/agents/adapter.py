"""The base class for the adapter of one vendor's CLI."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from ralph_bot.attempt.agents.protocol import Launch, Reader, Request

# The prefix of a GitHub App's token. An Actions job's token is one of those.
_JOB_TOKEN_PREFIX = "ghs_"
# With `copilot_uses_job_token`, this variable takes the job's token as far as the adapter. No process gets it.
JOB_TOKEN = "RALPH_JOB_TOKEN"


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
class WhenConfined:
    """What a CLI needs in the sandbox, where it has an empty settings folder in place of the user's."""

    # The settings folder under HOME, and the variable that moves only that folder, if there is one.
    folder: str
    folder_variable: str = ""
    # The files in it that hold a login, and the hosts that a login needs. The gateway makes both unnecessary.
    login_files: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    # Settings files and variables that turn off its background traffic, and the hosts that it tries regardless.
    files: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    optional_hosts: tuple[str, ...] = ()
    # The ecosystems from whose registries it installs parts of itself.
    ecosystems: tuple[str, ...] = ()


class Adapter(ABC):
    name: ClassVar[str]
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
    when_confined: ClassVar[WhenConfined]
    # The provider's address, and the variable that replaces it. The gateway cannot serve a CLI that has none.
    provider_url: ClassVar[str] = ""
    provider_url_variable: ClassVar[str] = ""

    def route(self, request: Request) -> Route | None:
        """Return where the gateway sends its requests, or None if it must keep its own credential."""
        env, keys = request.env, tuple(self.keys_in(request.env))
        url = request.base_url or env.get(self.provider_url_variable)
        if not self.provider_url or any(map(env.get, self.provider_switches)):
            return None
        return Route(url or self.provider_url, keys) if keys or (url and not self.is_logged_in(env)) else None

    def loads_agents_md(self, cwd: Path) -> bool:
        return True

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        return False

    @abstractmethod
    def launch(self, request: Request) -> Launch: ...

    @abstractmethod
    def reader(self, request: Request) -> Reader: ...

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
