"""What Ralph knows of one vendor's CLI, beyond how to run it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from ralph_bot.agents.protocol import Launch, Reader, Request

# How a GitHub App's token begins, and so an Actions job's.
_JOB_TOKEN_PREFIX = "ghs_"


class Adapter(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    program: ClassVar[str]
    # The variables that can hold its key. The first is the one to suggest.
    key_names: ClassVar[tuple[str, ...]]
    # Variables that point it to a cloud provider, with that provider's own credentials.
    provider_switches: ClassVar[tuple[str, ...]] = ()
    login_command: ClassVar[str]
    # Its npm package, and the version that Ralph installs.
    package: ClassVar[str | None] = None
    version: ClassVar[str] = ""
    takes_base_url: ClassVar[bool] = True

    def loads_agents_md(self, cwd: Path) -> bool:
        return True

    def is_logged_in(self, env: Mapping[str, str]) -> bool:
        return False

    @abstractmethod
    def launch(self, request: Request) -> Launch: ...

    @abstractmethod
    def reader(self, request: Request) -> Reader: ...

    def keys_in(self, env: Mapping[str, str]) -> list[str]:
        """Actions turns a secret that does not exist into an empty variable."""
        values = {name: env.get(name, "").strip() for name in self.key_names}
        return [name for name, value in values.items() if value and not value.startswith(_JOB_TOKEN_PREFIX)]

    def key_in(self, env: Mapping[str, str]) -> str | None:
        return next((env[name].strip() for name in self.keys_in(env)), None)

    def credentials_in(self, env: Mapping[str, str]) -> str | None:
        """In words, what it would sign in with."""
        if names := self.keys_in(env) or [name for name in self.provider_switches if env.get(name)]:
            return f"{names[0]} is set"
        return "it is logged in" if self.is_logged_in(env) else None

    @property
    def how_to_install(self) -> str:
        return f"npm install --global {self.package}"
