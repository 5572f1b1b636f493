"""GitHub Apps and their installations."""

import secrets
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ralph_bot.fake_github.instance import Instance
from ralph_bot.github.app import SERVER_PERMISSIONS


def new_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


@dataclass
class Installation:
    id: int
    owner: str
    repos: list[str]
    # What its owner has accepted, which can be less than the App asks for.
    permissions: dict[str, str]
    suspended: bool = False


@dataclass
class App:
    id: int
    slug: str
    permissions: dict[str, str]
    key: rsa.RSAPrivateKey = field(default_factory=new_key)
    events: list[str] = field(default_factory=list)
    webhook_url: str = ""
    webhook_secret: str = field(default_factory=lambda: secrets.token_hex(20))
    installations: list[Installation] = field(default_factory=list)

    @property
    def login(self) -> str:
        return f"{self.slug}[bot]"

    @property
    def client_id(self) -> str:
        return f"Iv23{self.id}"

    @property
    def pem(self) -> str:
        return self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        ).decode()

    def installation_on(self, repo: str) -> Installation | None:
        return next((installation for installation in self.installations if repo in installation.repos), None)


_APPS: WeakKeyDictionary[Instance, list[App]] = WeakKeyDictionary()


def apps_of(site: Instance) -> list[App]:
    return _APPS.setdefault(site, [])


def register(site: Instance, slug: str = "ralph-app", permissions: dict[str, str] | None = None) -> App:
    permissions = SERVER_PERMISSIONS if permissions is None else permissions
    app = App(site.next_id(), slug, {"metadata": "read", **permissions})
    apps_of(site).append(app)
    return app


def install(site: Instance, app: App, repo: str) -> Installation:
    """Install the App on a repository. An App has one installation for each owner."""
    owner = repo.partition("/")[0]
    installation = next((other for other in app.installations if other.owner == owner), None)
    if installation is None:
        app.installations.append(installation := Installation(site.next_id(), owner, [], dict(app.permissions)))
    installation.repos.append(repo)
    return installation
