"""Has the work job restore the dependency caches that CI saves.

The job runs on the default branch, so the same key and path find that branch's entry. `cache-mode: read` keeps it from
saving one.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ralph_bot.onboarding.ci.actions import Tool
from ralph_bot.onboarding.ci.expressions import references_in
from ralph_bot.onboarding.ci.jobs import Job, Step
from ralph_bot.onboarding.detection.proposal import LeftOut
from ralph_bot.onboarding.workflow_file import as_table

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
                    self._add_cache(step, version[1])
                elif _RUST_CACHE.match(step.uses):
                    self._add_rust_cache(job, step)
                elif not step.action.endswith("/save"):
                    raise _NotRestorable("Ralph does not know how to restore this cache.")
            except _NotRestorable as refusal:
                what = f"{step.label} {' '.join(step.deferred.get('path', '').split())}".strip()
                self.left_out.append(LeftOut(job.origin, what, str(refusal)))

    def _add_cache(self, step: Step, version: str) -> None:
        # The path is part of an entry's identity, so it must stay as CI has it.
        inputs = {name: value for name in ("path", "key", "restore-keys") if (value := step.deferred.get(name))}
        if not {"path", "key"} <= inputs.keys() or inputs["path"] in self._paths:
            return
        if not all(map(_holds_dependencies, inputs["path"].splitlines())):
            raise _NotRestorable("It does not look like a cache of dependencies. An old build could mislead a gate.")
        if _ONE_RUN.search(inputs["key"]) and "restore-keys" not in inputs:
            raise _NotRestorable("Its key belongs to one commit or run.")
        self._append(Tool(f"actions/cache/restore@{version}", tuple(inputs.items())))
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
        self._append(Tool(step.uses, tuple((inputs | {"save-if": "false"}).items()), env=env))

    def _append(self, restore: Tool) -> None:
        for name in (name for _, value in restore.inputs for name in references_in(value)):
            if not _SAME_IN_WORK_JOB.match(name):
                raise _NotRestorable(f"It needs `{name}`, which the work job does not have.")
        self.tools.append(restore)


def _holds_dependencies(path: str) -> bool:
    path = path.strip()
    if path[:1] in ("", "!", "#"):
        return True
    return not _NOT_FOR_GATES.search(path) and bool(_OUTSIDE.match(path) or _DEPENDENCIES.search(path))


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
