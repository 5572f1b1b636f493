"""Turns the actions that a CI job uses into toolchain steps, steps that restore a cache, or commands.

The work job runs on the default branch, so the same key and path find that branch's cache. `cache-mode: read` keeps it
from saving one.
"""

import re
from collections.abc import Iterable, Mapping

from ralph_bot.onboarding.init.ci.expressions import Unknown, references_in
from ralph_bot.onboarding.init.ci.jobs import CiJob, CiStep, is_on
from ralph_bot.onboarding.init.ci.script_text import BASE
from ralph_bot.onboarding.init.draft import Tool

_GOLANGCI = "golangci/golangci-lint-action@0a35821d5c230e903fcfe077583637dea1b27b47"
_INCIDENTAL = re.compile(
    r"upload-artifact|codecov|coveralls|harden-runner|alls-green|paths-filter|nx-set-shas|problem-matcher"
    r"|composer-install|wrapper-validation|gradle/actions/setup-gradle|free-disk|test-report|junit|test-results|upload-sarif"
)
_INSTALLS = re.compile(r"setup|install|toolchain|mise-action")
# These keep their cache. Another action's last step might run a package manager in the tree that the agent has changed.
_KEEPS_CACHE = re.compile(r"actions/setup-(?:node@(?!v[1-3]\b)|python|go|java|dotnet)|astral-sh/setup-uv@(?!v[1-5]\b)")
# Versions before 3 have no `restore`, and GitHub no longer runs them.
_CACHE = re.compile(r"(?i)actions/cache(?:/restore)?@(?!v[12]\b)(.+)")
_RUST_CACHE = re.compile(r"(?i)swatinem/rust-cache@(?!v1\b)")
# The variables that rust-cache hashes into its key.
_RUST_VARIABLES = ("CARGO", "CC", "CFLAGS", "CXX", "CMAKE", "RUST")
_OUTSIDE = re.compile(r"~|/|\$\{\{ runner\.")
_DEPENDENCIES = re.compile(r"(?i)node_modules|venv|vendor|deps|target|cache|store|\.(?:[tn]ox|gradle|m2|yarn|npm|pnp)")
_NOT_FOR_GATES = re.compile(r"(?i)buildx|docker|sonar")
_SAME_IN_WORK_JOB = re.compile(r"runner\.|vars\.|github\.(?:workspace|ref|ref_name|repository\w*|sha|run_\w+)$")
_ONE_RUN = re.compile(r"github\.(?:sha|run_\w+)")
_INSTALLED_BY = {"pnpm": "pnpm|corepack", "poetry": "poetry", "pipenv": "pipenv"}


class NotUsable(Exception):
    """A step cannot be used. If `ends_job` is set, neither can the steps after it."""

    def __init__(self, reason: str, ends_job: bool = False) -> None:
        self.reason, self.ends_job = reason, ends_job


def is_incidental(step: CiStep) -> bool:
    return bool(_INCIDENTAL.search(step.action)) and "arguments" not in step.inputs


def as_tool(step: CiStep) -> Tool | None:
    """Return the step for the work job, if the action installs a tool."""
    if not (_INSTALLS.search(step.action) or is_on(step.inputs.get("install-only"))):
        return None
    inputs: dict[str, str] = {}
    for name, value in step.inputs.items():
        # The job's own token is the default of such an input, and `setup` installs the dependencies.
        if re.search(r"cache|^(github[-_]|repo-)?token$|^(registry-url|run_install|scope|always-auth)$", name):
            continue
        if isinstance(value, Unknown):
            raise NotUsable(value.reason, ends_job=True)
        inputs |= {name: _lower_boolean(value.strip())} if value.strip() else {}
    return Tool(step.uses, inputs | _cache_inputs(step))


def _cache_inputs(step: CiStep) -> dict[str, str]:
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


def as_command(step: CiStep, lock: str) -> tuple[str, Tool | None] | None:
    """Return the command that a well-known action runs, and the step that installs its program. `lock` is uv's."""
    given = {name: value.strip() for name, value in step.inputs.items() if isinstance(value, str)}
    version, source = given.get("version", ""), given.get("src", "")

    def python_tool(name: str) -> str:
        pin = f"=={version.lstrip('v')}" if re.fullmatch(r"v?\d[\d.]*", version) else ""
        return f"uv run --frozen {name}" if not pin and f'name = "{name}"' in lock else f"pipx run {name}{pin}"

    match step.action:
        case "golangci/golangci-lint-action":
            only_new = f"--new-from-rev={BASE}" if is_on(given.get("only-new-issues")) else ""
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


def _golangci(step: CiStep, version: str) -> Tool:
    """The action can install without running from its version 9, which takes only version 2 of the linter."""
    if version.startswith("v1") or (not version.startswith("v2") and re.search(r"@v[1-6]\b", step.uses)):
        package = f"github.com/golangci/golangci-lint/cmd/golangci-lint@{version or 'latest'}"
        return Tool(run=f"GOTOOLCHAIN=auto go install {package}")
    return Tool(_GOLANGCI, {"version": version or "latest", "install-only": "true"})


def as_restore(job: CiJob, step: CiStep, tools: list[Tool]) -> Tool | None:
    """Return the step that restores the same cache, unless one of `tools` does."""
    if version := _CACHE.fullmatch(step.uses):
        # The path is part of an entry's identity, so it must stay as CI has it.
        inputs = {name: value for name in ("path", "key", "restore-keys") if (value := step.deferred.get(name))}
        if not {"path", "key"} <= inputs.keys() or any(tool.inputs.get("path") == inputs["path"] for tool in tools):
            return None
        if not all(map(_holds_dependencies, inputs["path"].splitlines())):
            raise NotUsable("It does not look like a cache of dependencies. An old build could mislead a gate.")
        if _ONE_RUN.search(inputs["key"]) and "restore-keys" not in inputs:
            raise NotUsable("Its key belongs to one commit or run.")
        restore = Tool(f"actions/cache/restore@{version[1]}", inputs)
    elif _RUST_CACHE.match(step.uses):
        if any(_RUST_CACHE.match(tool.uses) for tool in tools):
            return None
        restore = _rust_cache(job, step)
    else:
        raise NotUsable("Ralph does not know how to restore this cache.")
    for name in (name for value in restore.inputs.values() for name in references_in(value)):
        if not _SAME_IN_WORK_JOB.match(name):
            raise NotUsable(f"It needs `{name}`, which the work job does not have.")
    return restore


def _rust_cache(job: CiJob, step: CiStep) -> Tool:
    inputs = {name: value for name, value in step.deferred.items() if value and name != "cache-on-failure"}
    if "shared-key" not in inputs and inputs.get("add-job-id-key") != "false":
        # The action would put the name of the work job into the key.
        inputs["shared-key"] = "-".join(filter(None, (inputs.pop("key", ""), job.name)))
    hashed, given = (*_RUST_VARIABLES, *inputs.get("env-vars", "").split()), job.env | step.env
    env = {name: value for name, value in given.items() if name.startswith(hashed) and isinstance(value, str)}
    return Tool(step.uses, inputs | {"save-if": "false"}, env=env)


def _holds_dependencies(path: str) -> bool:
    path = path.strip()
    if path[:1] in ("", "!", "#"):
        return True
    return not _NOT_FOR_GATES.search(path) and bool(_OUTSIDE.match(path) or _DEPENDENCIES.search(path))


def restores_cache(uses: str, inputs: Mapping[str, object]) -> bool:
    """Return whether a workflow's step restores a cache, as far as that can be seen from its text."""
    is_default = re.match(r"actions/setup-go@(?!v[1-3]\b)|astral-sh/setup-uv@(?!v[1-4]\b)", uses)
    switch = inputs.get("cache", inputs.get("enable-cache", "true" if is_default else "false"))
    return bool(_CACHE.match(uses) or _RUST_CACHE.match(uses)) or switch not in ("", "false")


def merged_tools(tools: Iterable[Tool]) -> list[Tool]:
    """Keep the first version of each tool, with the Rust components and targets that any job asks for."""
    chosen: dict[str, Tool] = {}
    for tool in tools:
        key, installers = tool.key, _INSTALLED_BY.get(tool.inputs.get("cache", ""))
        if installers and not any(re.search(installers, f"{one.uses} {one.run}") for one in chosen.values()):
            # The action would fail, because no earlier step installs that package manager.
            tool.inputs = {name: value for name, value in tool.inputs.items() if not name.startswith("cache")}
        inputs = chosen.setdefault(key, tool).inputs
        for name, value in tool.inputs.items() if key == "rust" else ():
            if name in ("components", "targets", "target"):
                inputs[name] = ", ".join(dict.fromkeys(re.findall(r"[\w.-]+", f"{inputs.get(name, '')} {value}")))
    return list(chosen.values())
