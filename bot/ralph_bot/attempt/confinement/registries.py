"""The package registries of each ecosystem, and the mirrors of them that this machine is configured with."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from ralph_bot.attempt.confinement.allowlist import Destination

_VARIABLE = re.compile(
    r"(?i)(?:PIP|UV)_\w*(?:INDEX(?:_URL)?|FIND_LINKS|MIRROR)|(?:npm_config|YARN|COREPACK|BUN_CONFIG)_.*registry(?:_SERVER)?"
    r"|GOPROXY|GOSUMDB|CARGO_REGISTRIES_\w+_INDEX|RUSTUP_DIST_SERVER|BUNDLE_MIRROR__.*|HEX_MIRROR|PUB_HOSTED_URL|MVNW_REPOURL"
)
_FILE_VARIABLES = (
    *("PIP_CONFIG_FILE", "UV_CONFIG_FILE", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig"),
    *("NPM_CONFIG_GLOBALCONFIG", "npm_config_globalconfig"),
)
# A relative path is under the home folder.
_FILES = (
    *(".config/pip/pip.conf", ".pip/pip.conf", "/etc/pip.conf", "/etc/xdg/pip/pip.conf"),
    *(".config/uv/uv.toml", "/etc/uv/uv.toml"),
    *(".npmrc", "/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"),
    *(".yarnrc", ".yarnrc.yml", ".config/pnpm/rc", ".bunfig.toml"),
    *(".cargo/config.toml", ".config/go/env", ".m2/settings.xml", ".gemrc", ".condarc"),
)
_URL = re.compile(r"""https?://[^\s"',|<>]+""")
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
# A line is dropped if it holds a credential that is not taken from a variable, or names the machine's own proxy.
_PRIVATE_LINE = re.compile(
    r"""(?ix) ^\s*[#;] | (?:auth\w*|token|password|secret|username|[_:]key)["']?\s*[=:\s](?!\s*["']?\$\{)
    | ^\s*(?:https?[-_]?)?proxy\b"""
)


@dataclass(frozen=True)
class _Ecosystem:
    # Regular expressions for the name of a file, and for a program in a command.
    files: str
    programs: str
    hosts: tuple[str, ...]


_ECOSYSTEMS = {
    "python": _Ecosystem(
        r"pyproject\.toml|setup\.(?:py|cfg)|.*requirements.*\.(?:txt|in)|Pipfile|tox\.ini",
        r"pip[3x]?|uvx?|poetry|pipenv|pdm|hatch|tox|nox",
        ("pypi.org", "files.pythonhosted.org"),
    ),
    "node": _Ecosystem(
        r"package\.json|deno\.jsonc?",
        r"np[mx]|pnp[mx]|yarn|bunx?|corepack|deno",
        ("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "jsr.io", "npm.jsr.io"),
    ),
    "go": _Ecosystem(r"go\.mod", r"go", ("proxy.golang.org", "sum.golang.org")),
    "rust": _Ecosystem(r"Cargo\.toml", r"cargo", ("index.crates.io", "static.crates.io", "static.rust-lang.org")),
    "java": _Ecosystem(
        r"pom\.xml|.*\.gradle(?:\.kts)?|build\.sbt",
        r"mvnw?|gradlew?|sbt",
        (
            *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"),
            *("maven.google.com", "dl.google.com"),
        ),
    ),
    "ruby": _Ecosystem(r"Gemfile|.*\.gemspec", r"bundler?|gem", ("rubygems.org", "index.rubygems.org")),
    "php": _Ecosystem(r"composer\.json", r"composer", ("repo.packagist.org", "packagist.org")),
    "dotnet": _Ecosystem(r".*\.(?:[cf]sproj|sln)", r"dotnet", ("api.nuget.org", "globalcdn.nuget.org")),
    "elixir": _Ecosystem(r"mix\.exs", r"mix", ("repo.hex.pm", "builds.hex.pm")),
    "dart": _Ecosystem(r"pubspec\.yaml", r"dart|flutter", ("pub.dev",)),
    "conda": _Ecosystem(
        r"environment\.ya?ml|pixi\.toml", r"conda|(?:micro)?mamba|pixi", ("conda.anaconda.org", "repo.anaconda.com")
    ),
}


def ecosystems_of(paths: Iterable[str], commands: Iterable[str]) -> list[str]:
    """A project that shows no ecosystem may be about to get one, so it is given all of them."""
    names, script = "\n".join({path.rpartition("/")[2] for path in paths}), "\n".join(commands)
    used = [
        name
        for name, ecosystem in _ECOSYSTEMS.items()
        if re.search(f"(?m)^(?:{ecosystem.files})$", names) or re.search(rf"\b(?:{ecosystem.programs})(?: |$)", script)
    ]
    return used or list(_ECOSYSTEMS)


def registries_of(ecosystems: Iterable[str]) -> list[str]:
    return [host for name in ecosystems for host in _ECOSYSTEMS[name].hosts]


@dataclass(frozen=True)
class Mirrors:
    destinations: list[Destination]
    # The text of each settings file, without its credentials.
    files: dict[Path, str]


def find_mirrors(env: Mapping[str, str], home: Path) -> Mirrors:
    files = {}
    for name in (*_FILES, *filter(None, map(env.get, _FILE_VARIABLES))):
        with suppress(OSError, ElementTree.ParseError):
            if (path := home / name).is_file():
                files[path] = _maven_mirrors(path) if path.suffix == ".xml" else _without_credentials(path)
    texts = [*(value for name, value in env.items() if _VARIABLE.fullmatch(name)), *files.values()]
    return Mirrors(list(dict.fromkeys(found for text in texts for found in destinations_in(text))), files)


def destinations_in(text: str) -> Iterator[Destination]:
    for url in _URL.findall(text):
        with suppress(ValueError):
            yield Destination.parse(url, 443 if url.startswith("https") else 80)


def without_login(text: str) -> str:
    return _LOGIN.sub("", text)


def _without_credentials(path: Path) -> str:
    lines = without_login(path.read_text(encoding="utf-8-sig", errors="replace")).splitlines(keepends=True)
    return "".join(line for line in lines if not _PRIVATE_LINE.search(line))


def _maven_mirrors(path: Path) -> str:
    settings = ElementTree.Element("settings")
    settings.extend(ElementTree.parse(path).findall("{*}mirrors"))
    for element in settings.iter():
        element.tag = element.tag.rpartition("}")[2]
    return without_login(ElementTree.tostring(settings, encoding="unicode"))
