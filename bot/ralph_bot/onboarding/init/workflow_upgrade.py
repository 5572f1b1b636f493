"""Upgrades a workflow that `ralph init` wrote. It is edited in place, so that the user's changes are kept."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ruamel.yaml.comments import CommentedBase, CommentedMap
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.scalarstring import FoldedScalarString, LiteralScalarString
from ruamel.yaml.tokens import CommentToken

from ralph_bot.errors import BadInput
from ralph_bot.github.repo_address import SWEEP_WORKFLOW
from ralph_bot.onboarding.init.workflows import round_trip_yaml
from ralph_bot.onboarding.source import ActionSource

_OWN_ACTION = re.compile(r"(?P<repo>.+)/actions/(?P<verb>work|steer)(?:@(?P<ref>.+))?")
_SECRET = re.compile(r"\bsecrets\.(\w+)")
_OWNED = ("run-name", "permissions", "concurrency")
_OWNED_IN_JOB = ("needs", "if", "cache-mode")
_IDENTITY = ("app-id", "private-key", "push-token", "token-url")


class Workflow:
    def __init__(self, text: str, file: str) -> None:
        self._text, self._file = text, file
        self._document = self._load(text)

    @property
    def source(self) -> ActionSource | None:
        found = _OWN_ACTION.fullmatch(self._step("steer", "steer")["uses"])
        return ActionSource(found["repo"], found["ref"]) if found and found["ref"] else None

    @property
    def token_url(self) -> str | None:
        url = (self._step("steer", "steer").get("with") or {}).get("token-url")
        return str(url) if url else None

    @property
    def secrets(self) -> list[str]:
        """Return the variables that pass a secret to the agent and the gates."""
        holders = (self._document, self._job("work"), self._step("work", "work"))
        variables = {name: value for holder in holders for name, value in (holder.get("env") or {}).items()}
        return [name for name, value in variables.items() if _SECRET.search(str(value))]

    def has_trigger(self, event: str) -> bool:
        return event in self._document["on"]

    def has_write(self, permission: str) -> bool:
        """Return whether the work job has this write permission."""
        granted = self._job("work").get("permissions")
        return isinstance(granted, dict) and granted.get(permission) == "write"

    def upgraded(self, fresh_text: str, without_secrets: Collection[str] = ()) -> str:
        fresh, mine = self._load(fresh_text), self._document
        try:
            _take(mine, fresh, _OWNED)
            self._upgrade_triggers(fresh["on"])
            for name, job in fresh["jobs"].items():
                with _keeping_what_follows(self._job(name)):
                    self._upgrade_job(name, job, without_secrets)
        except (AttributeError, TypeError) as error:
            raise self._unusable("has a key of an unexpected kind") from error
        if mine == self._load(self._text):
            return self._text
        writer = round_trip_yaml()
        writer.explicit_start = self._text.startswith("---")
        writer.dump(mine, written := io.StringIO())
        return written.getvalue()

    def _upgrade_triggers(self, fresh: Any) -> None:
        mine = self._document["on"]
        if "schedule" in mine and self._file.endswith(SWEEP_WORKFLOW):
            fresh["schedule"] = mine["schedule"]
        if listed := (mine.get("workflow_run") or {}).get("workflows"):
            listed = [listed] if isinstance(listed, str) else listed
            wanted = fresh.setdefault("workflow_run", mine["workflow_run"])
            listed += [name for name in wanted["workflows"] if name not in listed]
            wanted["workflows"] = listed
        if "push" in fresh and isinstance(branches := (mine.get("push") or {}).get("branches"), list):
            fresh["push"]["branches"] = [*branches, *(b for b in fresh["push"]["branches"] if b not in branches)]
        # Replace the whole value, so that a new trigger comes with its comments.
        if mine != fresh:
            self._document["on"] = fresh

    def _upgrade_job(self, name: str, fresh: Any, without_secrets: Collection[str]) -> None:
        mine = self._job(name)
        _take(mine, fresh, _OWNED_IN_JOB)
        # Such as `packages: read`, for a service's image.
        granted = mine.get("permissions")
        reads = {key: "read" for key, level in granted.items() if level == "read"} if isinstance(granted, dict) else {}
        _take(mine, {"permissions": {**reads, **fresh["permissions"]}}, ["permissions"])
        for step in fresh["steps"]:
            if (role := _role(step)) == "checkout":
                # Its version may be newer than Ralph's, and its inputs are the user's.
                for checkout in (own for own in mine["steps"] if _role(own) == role):
                    _take(checkout.setdefault("with", {}), step["with"], step["with"])
            elif role:
                _upgrade_step(self._step(name, role), step, without_secrets)

    def _job(self, name: str) -> Any:
        job = self._document["jobs"].get(name)
        if not isinstance(job, dict) or not isinstance(job.get("steps"), list):
            raise self._unusable(f"has no job `{name}` with steps")
        return job

    def _step(self, job: str, role: str) -> Any:
        if (found := next((step for step in self._job(job)["steps"] if _role(step) == role), None)) is None:
            raise self._unusable(f"lacks Ralph's own step in the job `{job}`")
        return found

    def _load(self, text: str) -> Any:
        try:
            document = round_trip_yaml().load(text)
        except YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            raise self._unusable(f"is not valid YAML{f' at line {mark.line + 1}' if mark else ''}") from error
        if not (isinstance(document, dict) and all(isinstance(document.get(key), dict) for key in ("on", "jobs"))):
            raise self._unusable("is not a workflow that `ralph init` wrote")
        return document

    def _unusable(self, fault: str) -> BadInput:
        return BadInput(f"{self._file} {fault}. Correct it, or move it away to get a new one. Nothing was changed.")


@contextmanager
def _keeping_what_follows(job: Any) -> Iterator[None]:
    """Keep the blank lines and comments after a job. ruamel attaches them to its last value, which may move."""
    own, _, following = _last_comment(job).value.partition("\n")
    _last_comment(job).value = f"{own}\n"
    yield
    _last_comment(job).value += following


def _last_comment(node: Any) -> Any:
    key = list(node)[-1] if isinstance(node, dict) else len(node) - 1
    if isinstance(node[key], CommentedBase) and node[key] and not node[key].fa.flow_style():
        return _last_comment(node[key])
    if not isinstance(node, CommentedMap) or isinstance(node[key], LiteralScalarString | FoldedScalarString):
        return CommentToken("\n", CommentMark(0))
    comments = node.ca.items.setdefault(key, [None] * 4)
    comments[2] = comments[2] or CommentToken("\n", CommentMark(0))
    return comments[2]


def _role(step: Any) -> str | None:
    uses = str(step.get("uses", "")) if isinstance(step, dict) else ""
    if own := _OWN_ACTION.fullmatch(uses):
        return own["verb"]
    if uses.startswith("actions/checkout@"):
        return "checkout"
    return "dispatch" if isinstance(step, dict) and step.get("id") == "dispatch" else None


def _upgrade_step(mine: Any, fresh: Any, without_secrets: Collection[str]) -> None:
    _take(mine, fresh, ("uses", "shell", "run"))
    inputs, wanted = mine.get("with") or {}, fresh.get("with", {})
    for name in wanted:
        # The user may keep these in secrets of other names.
        if name == "token-url" or name not in _IDENTITY or name not in inputs:
            _take(mine.setdefault("with", {}), wanted, [name])
    for name in set(_IDENTITY) - wanted.keys():
        inputs.pop(name, None)
    for name, value in fresh.get("env", {}).items():
        if not (_SECRET.search(value) and name in mine.get("env", {})):
            mine.setdefault("env", CommentedMap())[name] = value
    for name in without_secrets:
        mine.get("env", {}).pop(name, None)
    if mine.get("env") == {}:
        del mine["env"]


def _take(mine: Any, fresh: Any, keys: Iterable[str]) -> None:
    """Copy only the values that differ, key by key, because a comment is attached to the value before it."""
    for key in keys:
        if key not in fresh or mine.get(key) == fresh[key]:
            continue
        if isinstance(mine.get(key), dict) and isinstance(fresh[key], dict):
            _take(mine[key], fresh[key], fresh[key])
            for extra in mine[key].keys() - fresh[key].keys():
                del mine[key][extra]
        else:
            mine[key] = fresh[key]
