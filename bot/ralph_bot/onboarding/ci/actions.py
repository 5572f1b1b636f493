"""Turns the actions that a CI job uses into toolchain steps or commands."""

import re
from dataclasses import dataclass

from ralph_bot.onboarding.ci.base_commit import BASE
from ralph_bot.onboarding.ci.expressions import Unknown
from ralph_bot.onboarding.ci.jobs import Step

_GOLANGCI = "golangci/golangci-lint-action@0a35821d5c230e903fcfe077583637dea1b27b47"
_INCIDENTAL = re.compile(
    r"upload-artifact|codecov|coveralls|harden-runner|alls-green|paths-filter|nx-set-shas|problem-matcher"
    r"|composer-install|wrapper-validation|gradle/actions/setup-gradle|free-disk|test-report|junit|test-results|upload-sarif"
)
_INSTALLS = re.compile(r"setup|install|toolchain|mise-action")
# These keep their cache. Another action's last step might run a package manager in the tree that the agent has changed.
_KEEPS_CACHE = re.compile(r"actions/setup-(?:node@(?!v[1-3]\b)|python|go|java|dotnet)|astral-sh/setup-uv@(?!v[1-5]\b)")


@dataclass(frozen=True)
class Tool:
    """A step for the work job."""

    uses: str = ""
    inputs: tuple[tuple[str, str], ...] = ()
    run: str = ""
    env: tuple[tuple[str, str], ...] = ()

    @property
    def key(self) -> str:
        """Return what it installs. The work job has one version of each."""
        action = self.uses.partition("@")[0].lower()
        if re.search(r"rust-toolchain|actions-rs/toolchain", action):
            return "rust"
        # One such action installs many tools, named by its version or its inputs.
        return self.run or (str(self) if re.search(r"/install(-action)?$|cargo-install", action) else action)


def is_cache(step: Step) -> bool:
    return bool(re.search(r"cache(?!d)", step.action))


def is_incidental(step: Step) -> bool:
    return bool(_INCIDENTAL.search(step.action)) and "arguments" not in step.inputs


def as_tool(step: Step) -> Tool | Unknown | None:
    """Return the step for the work job, if the action installs a tool."""
    if not _INSTALLS.search(step.action) and str(step.inputs.get("install-only")).lower() != "true":
        return None
    if re.search(r"publish|deploy", step.action):
        return None
    inputs: dict[str, str] = {}
    for name, value in step.inputs.items():
        # The job's own token is the default of such an input, and `setup` installs the dependencies.
        if re.search(r"cache|^(github[-_]|repo-)?token$|^(registry-url|run_install|scope|always-auth)$", name):
            continue
        if isinstance(value, Unknown):
            return value
        inputs |= {name: _lower_boolean(value.strip())} if value.strip() else {}
    return Tool(step.uses, tuple((inputs | _cache_inputs(step)).items()))


def _cache_inputs(step: Step) -> dict[str, str]:
    """Return the inputs with which a set-up action restores CI's cache."""
    is_uv = step.action == "astral-sh/setup-uv"
    if not _KEEPS_CACHE.match(step.uses.lower()):
        return {"enable-cache": "false"} if is_uv else {}
    given = {name: value for name, value in step.inputs.items() if "cache" in name and value}
    inputs = {name: _lower_boolean(step.deferred[name]) for name, value in given.items() if isinstance(value, str)}
    if any(name.startswith("cache-dependency") for name in given.keys() - inputs.keys()):
        # Without the path of the lock file, the action would look for one at the root and fail.
        inputs = {}
    return inputs | ({"save-cache": "false"} if is_uv else {})


def as_command(step: Step, lock: str) -> tuple[str, Tool | None] | None:
    """Return the command that a well-known action runs, and the step that installs its program. `lock` is uv's."""
    given = {
        name: _lower_boolean(" ".join(value.split())) for name, value in step.inputs.items() if isinstance(value, str)
    }
    version, source = given.get("version", ""), given.get("src", "")

    def python_tool(name: str) -> str:
        pin = f"=={version.lstrip('v')}" if re.fullmatch(r"v?\d[\d.]*", version) else ""
        return f"uv run --frozen {name}" if not pin and f'name = "{name}"' in lock else f"pipx run {name}{pin}"

    match step.action:
        case "golangci/golangci-lint-action":
            only_new = f"--new-from-rev={BASE}" if given.get("only-new-issues") == "true" else ""
            return f"golangci-lint run {given.get('args', '')} {only_new}", _golangci(step, version)
        case "pre-commit/action" | "j178/prek-action":
            program = "prek" if "prek" in step.action else "pre-commit"
            arguments = given.get("extra_args") or given.get("extra-args") or "--all-files"
            return f"{python_tool(program)} run --show-diff-on-failure {arguments}", None
        case "astral-sh/ruff-action" | "chartboost/ruff-action":
            return f"{python_tool('ruff')} {given.get('args', 'check')} {source}", None
        case "psf/black":
            return f"{python_tool('black')} {given.get('options', '--check --diff')} {source or '.'}", None
        case "jakebailey/pyright-action":
            return f"{python_tool('pyright')} {given.get('extra-args', '')}", None
        case "actions-rs/cargo" | "actions-rs/clippy-check":
            return f"cargo {given.get('command', 'clippy')} {given.get('args', '')}", None
        case "gradle/gradle-build-action" | "gradle/actions/setup-gradle" if "arguments" in given:
            return f"./gradlew {given['arguments']}", None
    return None


def _lower_boolean(value: str) -> str:
    return value.lower() if value.lower() in ("true", "false") else value


def _golangci(step: Step, version: str) -> Tool:
    """The action can install without running from its version 9, which takes only version 2 of the linter."""
    if version.startswith("v1") or (not version.startswith("v2") and re.search(r"@v[1-6]\b", step.uses)):
        package = f"github.com/golangci/golangci-lint/cmd/golangci-lint@{version or 'latest'}"
        return Tool(run=f"GOTOOLCHAIN=auto go install {package}")
    return Tool(_GOLANGCI, (("version", version or "latest"), ("install-only", "true")))
