"""Has the work job restore the dependency caches that CI saves.

The job runs on the default branch, so the same key and path find that branch's entry. `cache-mode: read` keeps it from
saving one.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ralph_bot.onboarding.ci.actions import Tool, as_tool
from ralph_bot.onboarding.ci.expressions import references_in
from ralph_bot.onboarding.ci.jobs import Job, Step
from ralph_bot.onboarding.ci.shell import commands_in
from ralph_bot.onboarding.detection.proposal import LeftOut
from ralph_bot.onboarding.workflow_file import as_table

# Versions before 3 have no `restore`, and GitHub no longer runs them.
_CACHE = re.compile(r"(?i)actions/cache(?:/restore)?@(?!v[12]\b)(.+)")
_RUST_CACHE = re.compile(r"(?i)swatinem/rust-cache@(?!v1\b)")
# The variables that rust-cache hashes into its key.
_RUST_VARIABLES = ("CARGO", "CC", "CFLAGS", "CXX", "CMAKE", "RUST")
_OUTSIDE = re.compile(r"~|/|\$\{\{ (?:steps|env|runner)\.")
_DEPENDENCIES = re.compile(r"(?i)node_modules|venv|vendor|deps|target|cache|store|\.(?:[tn]ox|gradle|m2|yarn|npm|pnp)")
_NOT_FOR_GATES = re.compile(r"(?i)buildx|docker|sonar")
_SAME_IN_WORK_JOB = re.compile(r"runner\.|vars\.|github\.(?:workspace|ref|ref_name|repository\w*|sha|run_\w+)$")
_ONE_RUN = re.compile(r"github\.(?:sha|run_\w+)")
# Commands that only print a folder, a version or the date.
_ASKS = re.compile(
    r"echo\b|(?:/bin/)?date\b|(?:npm|pnpm|yarn|composer|poetry) config (?:get \S+|cache\S+)$|pnpm store path|go env \w+"
    r"|(?:yarn|uv|(?:python3? -m )?pip3?) cache dir|bun pm cache$|\w+ (?:--version|-[vV]+)$"
)


class _NotRestorable(Exception):
    """Its argument is the reason."""


@dataclass
class Restores:
    """The work job's toolchain, followed by the steps that restore caches."""

    tools: list[Tool]
    left_out: list[LeftOut] = field(default_factory=list)
    _paths: set[str] = field(default_factory=set)

    def add(self, job: Job, steps: Iterable[Step]) -> None:
        for step in steps:
            try:
                if version := _CACHE.fullmatch(step.uses):
                    self._add_cache(job, step, version[1])
                elif _RUST_CACHE.match(step.uses):
                    self._add_rust_cache(job, step)
                elif not step.action.endswith("/save"):
                    raise _NotRestorable("Ralph does not know how to restore this cache.")
            except _NotRestorable as refusal:
                what = f"{step.label} {' '.join(step.deferred.get('path', '').split())}".strip()
                self.left_out.append(LeftOut(job.origin, what, str(refusal)))

    def _add_cache(self, job: Job, step: Step, version: str) -> None:
        # The path is part of an entry's identity, so it must stay as CI has it.
        inputs = {name: value for name in ("path", "key", "restore-keys") if (value := step.deferred.get(name))}
        if not {"path", "key"} <= inputs.keys() or inputs["path"] in self._paths:
            return
        if not all(map(_holds_dependencies, inputs["path"].splitlines())):
            raise _NotRestorable("It does not look like a cache of dependencies. An old build could mislead a gate.")
        if _ONE_RUN.search(inputs["key"]) and "restore-keys" not in inputs:
            raise _NotRestorable("Its key belongs to one commit or run.")
        self._append(job, step, Tool(f"actions/cache/restore@{version}", tuple(inputs.items())))
        self._paths.add(inputs["path"])

    def _add_rust_cache(self, job: Job, step: Step) -> None:
        if any(_RUST_CACHE.match(tool.uses) for tool in self.tools):
            return
        inputs = {name: value for name, value in step.deferred.items() if value and name != "cache-on-failure"}
        if "shared-key" not in inputs and inputs.get("add-job-id-key") != "false":
            # The action would put the name of the work job into the key.
            inputs["shared-key"] = "-".join(filter(None, (inputs.pop("key", ""), job.name)))
        hashed = (*_RUST_VARIABLES, *inputs.get("env-vars", "").split())
        given = (job.env | step.env).items()
        env = tuple((name, value) for name, value in given if name.startswith(hashed) and isinstance(value, str))
        self._append(job, step, Tool(step.uses, tuple((inputs | {"save-if": "false"}).items()), env=env))

    def _append(self, job: Job, step: Step, restore: Tool) -> None:
        """Add the step, after those that supply the values in its inputs. If one is missing, add nothing."""
        tools, earlier = self.tools, job.steps[: job.steps.index(step)]
        for name in dict.fromkeys(name for _, value in restore.inputs for name in references_in(value)):
            if _SAME_IN_WORK_JOB.match(name):
                continue
            source = _source_of(name, earlier)
            if not (source and (extended := _with_source(tools, source))):
                raise _NotRestorable(f"It needs `{name}`, which the work job does not have.")
            tools = extended
        self.tools = [*tools, restore]


def _holds_dependencies(path: str) -> bool:
    path = path.strip()
    if path[:1] in ("", "!", "#"):
        return True
    return not _NOT_FOR_GATES.search(path) and bool(_OUTSIDE.match(path) or _DEPENDENCIES.search(path))


def _source_of(reference: str, earlier: list[Step]) -> Tool | None:
    """Return the step that sets an output or a variable, if the work job can repeat it."""
    kind, name, *_ = (*reference.split("."), "")
    for step in reversed(earlier):
        sets_variable = kind == "env" and re.search(rf"\b{name}=.*GITHUB_ENV", step.written)
        if not (sets_variable or (kind == "steps" and step.id == name)):
            continue
        if step.uses:
            return replace(tool, id=step.id) if isinstance(tool := as_tool(step), Tool) else None
        if not isinstance(step.run, str) or step.folder != ".":
            return None
        only_asks = all(_ASKS.match(command.text) for command in commands_in(step.run))
        return Tool(run=step.run.strip(), id=step.id) if only_asks else None
    return None


def _with_source(tools: list[Tool], source: Tool) -> list[Tool] | None:
    """Add the step, or give its id to the one that does the same. Two CI jobs may disagree about an id."""
    same = next((tool for tool in tools if tool.key == source.key), None)
    if source.id and any(tool.id == source.id and tool is not same for tool in tools):
        return None
    if same is None:
        return [*tools, source]
    named = replace(same, id=source.id)
    return [named if tool is same else tool for tool in tools] if same.id in ("", source.id) else None


def restores_cache(step: Mapping[str, Any]) -> bool:
    """Return whether a workflow's step restores a cache, as far as that can be seen from its text."""
    uses, inputs = str(step.get("uses", "")), as_table(step.get("with"))
    is_default = re.match(r"actions/setup-go@(?!v[1-3]\b)|astral-sh/setup-uv@(?!v[1-4]\b)", uses)
    switch = inputs.get("cache", inputs.get("enable-cache", "true" if is_default else "false"))
    return bool(_CACHE.match(uses) or _RUST_CACHE.match(uses)) or switch not in ("", "false")


def with_usable_caches(tools: list[Tool]) -> list[Tool]:
    """Drop a `cache` input if no earlier step installs its package manager, because the action would then fail."""
    usable: list[Tool] = []
    for tool in tools:
        manager = dict(tool.inputs).get("cache")
        installers = {"pnpm": "pnpm|corepack", "poetry": "poetry", "pipenv": "pipenv"}.get(manager or "")
        if installers and not any(re.search(installers, f"{one.uses} {one.run}") for one in usable):
            usable.append(replace(tool, inputs=tuple(item for item in tool.inputs if not item[0].startswith("cache"))))
        else:
            usable.append(tool)
    return usable
