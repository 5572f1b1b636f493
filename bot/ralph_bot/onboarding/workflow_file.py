"""Reads a workflow file's triggers, permissions and secrets."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ralph_bot.errors import BadInput
from ralph_bot.github.repo_address import OWN_WORKFLOWS
from ralph_bot.loop.model.target import default_branch_name

FOLDER = ".github/workflows"


@dataclass(frozen=True)
class WorkflowFile:
    file: str
    document: dict[str, Any]

    @classmethod
    def parse(cls, file: str, data: bytes) -> "WorkflowFile":
        try:
            # Every scalar stays text: YAML 1.1 would read the key `on` as true.
            document = yaml.load(data, yaml.BaseLoader)
        except yaml.YAMLError as error:
            line = f" at line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
            raise BadInput(f"{FOLDER}/{file} is not valid YAML{line}.") from error
        return cls(file, as_table(document))

    @property
    def name(self) -> str:
        return str(self.document.get("name") or f"{FOLDER}/{self.file}")

    @property
    def triggers(self) -> dict[str, dict[str, Any]]:
        on = self.document.get("on")
        if isinstance(on, dict):
            return {event: as_table(terms) for event, terms in on.items()}
        return {event: {} for event in _words(on)}

    def filter(self, event: str, key: str) -> list[str]:
        return _words(self.triggers.get(event, {}).get(key))

    @property
    def is_ci(self) -> bool:
        """Return whether a push to one of Ralph's pull requests starts this workflow."""
        for event in {"pull_request", "pull_request_target"} & self.triggers.keys():
            if not (types := self.filter(event, "types")) or {"opened", "synchronize", "ready_for_review"} & {*types}:
                return True
        return self.runs_on_work_branches

    @property
    def may_be_ci(self) -> bool:
        return self.is_ci or "workflow_call" in self.triggers

    @property
    def runs_on_work_branches(self) -> bool:
        if (push := self.triggers.get("push")) is None:
            return False
        if "branches" in push:
            return selects(self.filter("push", "branches"), default_branch_name(1))
        if "branches-ignore" in push:
            return not selects(self.filter("push", "branches-ignore"), default_branch_name(1))
        return not {"tags", "tags-ignore"} & push.keys()

    @property
    def jobs(self) -> dict[str, Any]:
        return as_table(self.document.get("jobs"))

    def job(self, name: str) -> dict[str, Any]:
        return as_table(self.jobs.get(name))

    def steps(self, job: str) -> list[dict[str, Any]]:
        return as_tables(self.job(job).get("steps"))

    def lacks(self, job: str, wanted: dict[str, str]) -> list[str]:
        granted = self.job(job).get("permissions", self.document.get("permissions"))
        if granted == "write-all":
            return []
        return [
            f"{key}: {level}" for key, level in wanted.items() if as_table(granted).get(key) not in (level, "write")
        ]

    def given(self, job: str, section: str) -> dict[str, str]:
        """Return a job's `env` or `with` values, merged from every level."""
        holders = (self.document, self.job(job), *self.steps(job))
        return {name: str(value) for holder in holders for name, value in as_table(holder.get(section)).items()}


def own_workflows(root: Path) -> tuple[list[WorkflowFile], list[str]]:
    """Return the workflows that are not Ralph's, and the files that could not be read."""
    workflows, unreadable = [], []
    for path in sorted((root / FOLDER).glob("*")):
        if path.suffix in (".yml", ".yaml") and path.name not in OWN_WORKFLOWS:
            try:
                workflows.append(WorkflowFile.parse(path.name, path.read_bytes()))
            except (OSError, BadInput):
                unreadable.append(f"{FOLDER}/{path.name}")
    return workflows, unreadable


def ci_names(root: Path) -> tuple[list[str], list[str]]:
    """Return the names of the repository's own CI workflows, and the files that could not be read."""
    workflows, unreadable = own_workflows(root)
    return sorted({workflow.name for workflow in workflows if workflow.is_ci}), unreadable


def as_pattern(name: str) -> str:
    """Escape a workflow's name for `on.workflow_run.workflows`, which holds glob patterns."""
    return re.sub(r"[][*+?\\]|^!", r"\\\g<0>", name)


def secrets_in(value: str) -> set[str]:
    return {name.upper() for name in re.findall(r"\bsecrets\.(\w+)", value)}


def selects(patterns: list[str], name: str) -> bool:
    """Apply GitHub's filter patterns. The last one that matches decides."""
    matching = [pattern for pattern in patterns if _matches(pattern.removeprefix("!"), name)]
    return bool(matching) and not matching[-1].startswith("!")


def _matches(pattern: str, name: str) -> bool:
    def translate(token: re.Match[str]) -> str:
        text = token[0]
        if text in ("+", "?") or (text[0] == "[" and len(text) > 1):
            return text
        return {"**": ".*", "*": "[^/]*"}.get(text) or re.escape(text[-1])

    try:
        return bool(re.fullmatch(re.sub(r"\\.|\*\*|\[[\w-]+\]|.", translate, pattern), name))
    except re.error:
        return False


def as_table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_tables(value: object) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _words(value: object) -> list[str]:
    return [str(word) for word in value] if isinstance(value, list) else [str(value)] if value else []


def published_ports(services: Mapping[str, Any]) -> Iterator[int]:
    """Yield the fixed ports on which a job's services are reached, as the first number in `5432:5432`."""
    for service in services.values():
        ports = as_table(service).get("ports")
        for mapping in ports if isinstance(ports, list) else ():
            with suppress(IndexError, ValueError):
                yield int(str(mapping).split(":")[-2])
