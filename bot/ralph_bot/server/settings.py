"""The server's settings, from RALPH_* variables."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ralph_bot.errors import BadInput
from ralph_bot.github.app import App, read_private_key
from ralph_bot.github.repo_address import DEFAULT_API_URL, RepoAddress

_URL = r"^https?://[^\s/]+\S*$"
_REQUIRED = {
    "app_id": "the number on the App's settings page",
    "private_key": "the text of the App's .pem file, or set RALPH_PRIVATE_KEY_FILE to its path",
    "webhook_secret": "the webhook secret on the App's settings page",
    "github_api_url": f"{DEFAULT_API_URL}, or for Enterprise Server to https://HOST/api/v3",
}
_PATTERNS = {"app_id": "It is not an App's id. Use the number on the App's settings page."}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RALPH_", env_ignore_empty=True, str_strip_whitespace=True)

    app_id: str = Field("", pattern=r"^[\w.]{0,29}$")
    private_key: SecretStr = SecretStr("")
    private_key_file: Path | None = None
    webhook_secret: SecretStr = SecretStr("")
    github_api_url: str = Field("", pattern=_URL, validate_default=False)
    github_server_url: str | None = Field(None, pattern=_URL)
    oidc_issuer: str | None = Field(None, pattern=_URL)
    public_url: str | None = Field(None, pattern=_URL)
    allowed_owners: Annotated[frozenset[str], NoDecode] = frozenset()
    workers: int = Field(8, ge=1, le=64)
    sweep_interval: float = Field(600, ge=1, le=86400)

    @field_validator("allowed_owners", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        if not isinstance(value, str):
            return value
        owners = value.lower().replace(",", " ").split()
        if not owners or not all(owner.replace("-", "").replace("_", "").isalnum() for owner in owners):
            raise ValueError("list accounts with commas between them, such as acme,acme-labs")
        return owners

    def allows(self, repo_or_owner: str) -> bool:
        return not self.allowed_owners or repo_or_owner.partition("/")[0].lower() in self.allowed_owners

    def address(self, repo: str) -> RepoAddress:
        address = RepoAddress.at(repo, self.github_api_url)
        return RepoAddress(repo, address.api_url, (self.github_server_url or address.server_url).rstrip("/"))

    @property
    def issuer(self) -> str:
        if self.oidc_issuer:
            return self.oidc_issuer.rstrip("/")
        address = self.address("")
        if address.api_url.endswith("/api/v3"):
            return f"{address.server_url}/_services/token"
        if address.api_url.endswith(".ghe.com"):
            return address.api_url.replace("//api.", "//token.actions.")
        return "https://token.actions.githubusercontent.com"

    def app(self) -> App:
        pem, source = self.private_key.get_secret_value(), "RALPH_PRIVATE_KEY"
        if path := self.private_key_file:
            if pem:
                raise BadInput("Both RALPH_PRIVATE_KEY and RALPH_PRIVATE_KEY_FILE are set. Keep one.")
            source = f"RALPH_PRIVATE_KEY_FILE ({path})"
            try:
                pem = path.read_text(encoding="ascii", errors="replace")
            except OSError as error:
                raise BadInput(f"{source} cannot be read: {error.strerror}. Check its path and its mode.") from error
        return App(self.app_id, read_private_key(pem, source), self.github_api_url)


def load_settings() -> Settings:
    """Read the settings. The error lists every problem at once, and quotes no value."""
    try:
        settings = Settings()
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            key, why = str(fault["loc"][0]), f"{fault['msg'].removeprefix('Value error, ').capitalize()}."
            if fault["type"] == "string_pattern_mismatch":
                why = _PATTERNS.get(key, "Give a URL that starts with https://.")
            lines.append(f"RALPH_{key.upper()} is not valid. {why}")
        raise BadInput("\n".join(lines)) from None
    given = dict(settings) | {"private_key": settings.private_key or settings.private_key_file}
    missing = [
        f"RALPH_{key.upper()} is missing. Set it to {what}." for key, what in _REQUIRED.items() if not given[key]
    ]
    if missing:
        raise BadInput("\n".join([*missing, "`ralph init --app --server URL` creates an App and these values."]))
    return settings
