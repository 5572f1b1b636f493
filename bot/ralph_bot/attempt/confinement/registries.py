"""The package registries of each ecosystem, and how to tell that a project uses it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass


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
