"""Reads the jobs that a pull request starts, with local reusable workflows and composite actions written out."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice, product
from typing import Any

from ralph_bot.errors import BadInput
from ralph_bot.grouping import grouped
from ralph_bot.loop.model.target import default_branch_name
from ralph_bot.onboarding.init.ci import expressions
from ralph_bot.onboarding.init.ci.expressions import Partial, Unknown, as_text, may_hold, resolve, resolve_text
from ralph_bot.onboarding.init.ci.script_text import BASE, HEAD, WORKSPACE
from ralph_bot.onboarding.init.draft import LeftOut
from ralph_bot.onboarding.workflow_file import WorkflowFile, as_table, as_tables, own_workflows, selects
from ralph_bot.project.files import Project

Values = dict[str, str | Unknown]
Entry = dict[str, Any]
Context = dict[str, Any]
# The workflows or actions through which this one was reached.
Callers = tuple[str, ...]
_LOCAL = ("./", "$/")
_OTHER_SYSTEM = re.compile(r"(?i)windows|macos|\bwin\b|darwin")
_NAMES_A_SERVICE = re.compile(r"(?i)postgres|mysql|mariadb|mongo|redis|kafka|elasticsearch|rabbitmq")
_ONE_PORT = re.compile(r"^([\d-]+)(?:/\w+)?$")
_CHECK = re.compile(r"(?i)lint|check|type|test|format|fmt|clippy")
# GitHub allows 256 entries, after `exclude`.
_MOST_COMBINATIONS = 2000
_UNUSUAL = re.compile(
    r"nightly|beta|alpha|canary|experimental|\bnext\b|-dev\b|-rc|-ea\b|\btip\b|pypy|graal|\d\.\d+t\b|lowest|oldest"
    r"|oldstable|\bmin(?:imum|imal)?\b|msrv|arm|aarch|musl|i[3-6]86|wasm|s390|ppc|powerpc|riscv|\bbun\b|\bdeno\b"
)
_NEWEST = ("stable", "lts/*", "3.x", "1.x")
# Each value of such a key is another check, and not the same check on another platform.
_TASK_KEY = re.compile(r"(task|command|cmd|script|check|package|project|dir|directory|folder|module|workspace|app)s?")


@dataclass(frozen=True)
class CiStep:
    name: str
    # The command as the workflow has it, or the action's name.
    written: str
    run: str | Unknown = ""
    uses: str = ""
    inputs: Values = field(default_factory=dict)
    # The step's own variables, without those of its job.
    env: Values = field(default_factory=dict)
    folder: str | Unknown = "."
    shell: str = ""
    may_fail: bool = False
    # The inputs as the default branch's CI has them. What only a run can supply is still an expression.
    deferred: dict[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        lines = (line.strip() for line in self.written.splitlines())
        return next((line for line in lines if line and not line.startswith(("#", "set -"))), "")

    @property
    def action(self) -> str:
        return self.uses.partition("@")[0].lower()


@dataclass(frozen=True)
class CiJob:
    file: str
    name: str
    matrix: Entry
    steps: list[CiStep]
    env: Values
    services: dict[str, Any]
    # The workflow runs only if one of these paths changed.
    paths: list[str]

    @property
    def origin(self) -> str:
        values = (next(_scalars(value), "") for value in self.matrix.values())
        entry = ", ".join(value for value in values if 0 < len(value) <= 25)
        return f"{self.file}, job {self.name}" + (f" ({entry})" if entry else "")


class JobReader:
    def __init__(self, project: Project, branches: list[str]) -> None:
        """`branches` has the names that the default branch may have."""
        self._project, self._branches = project, branches
        self._workflows = {one.file: one for one in own_workflows(project.root)[0] if one.may_be_ci}

    @property
    def has_services(self) -> bool:
        """Return whether any job that may check a pull request has one, even a job that is left out."""
        jobs = [workflow.job(name) for workflow in self._workflows.values() for name in workflow.jobs]
        # The name of another repository's workflow is all that can be read of it.
        return any(as_table(job.get("services")) or _NAMES_A_SERVICE.search(str(job.get("uses"))) for job in jobs)

    def read(self) -> Iterator[CiJob | LeftOut]:
        for workflow in (workflow for workflow in self._workflows.values() if workflow.is_ci):
            targets = workflow.filter("pull_request", "branches")
            is_wanted = not targets or any(selects(targets, branch) for branch in self._branches)
            event = "pull_request" if "pull_request" in workflow.triggers and is_wanted else "push"
            if event == "push" and "pull_request_target" in workflow.triggers:
                yield LeftOut(workflow.file, "It runs on `pull_request_target`, which has the repository's secrets.")
            elif event == "push" and not workflow.runs_on_work_branches:
                yield LeftOut(workflow.file, "It runs on no pull request into the default branch.")
            else:
                github = Partial(self._github(event), workflow=workflow.name)
                context = {"github": github, "runner": Partial(os="Linux", arch="X64"), "inputs": {}}
                yield from self._jobs(workflow, context, workflow.filter(event, "paths"), ())

    def _github(self, event: str) -> Partial:
        branch, base = default_branch_name(1), self._branches[0]
        head = Partial(sha=HEAD, ref=branch, repo=Partial(fork=False))
        pull = Partial(base=Partial(sha=BASE, ref=base), head=head, draft=False, merged=False, labels=[])
        pull["user"] = Partial(login="ralph")
        is_pull = event == "pull_request"
        payload = Partial(pull_request=pull if is_pull else None, action="synchronize", inputs=None, before=BASE)
        return Partial(
            event_name=event,
            event=Partial(payload, merge_group=None, schedule=None, repository=Partial(default_branch=base)),
            ref="refs/pull/1/merge" if is_pull else f"refs/heads/{branch}",
            ref_name="1/merge" if is_pull else branch,
            ref_type="branch",
            base_ref=base if is_pull else "",
            head_ref=branch if is_pull else "",
            sha=HEAD,
            actor="ralph",
            workspace=WORKSPACE,
        )

    def _jobs(
        self, workflow: WorkflowFile, context: Context, paths: list[str], callers: Callers
    ) -> Iterator[CiJob | LeftOut]:
        callers = (*callers, workflow.file)
        for name in workflow.jobs:
            job, origin = workflow.job(name), f"{workflow.file}, job {name}"
            uses = str(job.get("uses", ""))
            called = self._workflows.get(posixpath.basename(uses)) if uses.startswith(_LOCAL) else None
            if not may_hold(job.get("if"), context):
                yield LeftOut(origin, "Its `if` is false on Ralph's pull requests.")
            elif job.get("environment"):
                yield LeftOut(origin, "It uses a deployment environment.")
            elif job.get("container"):
                yield LeftOut(origin, "It runs in a container, which the work job does not have.")
            elif uses and (called is None or called.file in callers):
                yield LeftOut(origin, f"It calls {uses.partition('@')[0]}, which cannot be read here.")
            else:
                for inner in ({**context, "matrix": entry} for entry in _entries(job, context)):
                    if called:
                        given = resolve(as_table(job.get("with")), inner)
                        inputs = _inputs(called.triggers.get("workflow_call", {}), given, inner)
                        yield from self._jobs(called, {**inner, "inputs": inputs}, paths, callers)
                    elif _is_linux(job, inner):
                        yield self._job(workflow, name, inner, paths)
                    else:
                        yield LeftOut(origin, "It does not run on Linux.")

    def _job(self, workflow: WorkflowFile, name: str, context: Context, paths: list[str]) -> CiJob:
        job, env = workflow.job(name), Values()
        services = {key: _service(one) for key, one in resolve(as_table(job.get("services")), context).items()}
        ports = {key: {"ports": _ports(service)} for key, service in services.items()}
        context = {**context, "job": Partial(services=ports), "github": Partial(context["github"], job=name)}
        defaults: dict[str, Any] = {"continue-on-error": job.get("continue-on-error")}
        for holder in (workflow.document, job):
            env |= _values(holder.get("env"), {**context, "env": Partial(env)})
            defaults |= as_table(as_table(holder.get("defaults")).get("run"))
        steps = list(self._steps(workflow.steps(name), {**context, "env": Partial(env)}, defaults, {}, ()))
        return CiJob(workflow.file, name, context["matrix"], steps, env, services, paths)

    def _steps(
        self, steps: list[Entry], context: Context, defaults: Entry, inherited: Values, callers: Callers
    ) -> Iterator[CiStep]:
        outcomes = Partial({str(step["id"]): Partial(outcome="success") for step in steps if "id" in step})
        for written in steps:
            env = inherited | _values(written.get("env"), {**context, "steps": outcomes})
            inner = {**context, "steps": outcomes, "env": Partial(context["env"] | env)}
            if not may_hold(written.get("if"), inner):
                continue
            step, uses = defaults | written, str(written.get("uses", ""))
            inputs, may_fail = _values(step.get("with"), inner), resolve_text(step.get("continue-on-error"), inner)
            if uses not in callers and (action := self._composite(uses)):
                given = {"inputs": _inputs(action.document, inputs, inner)}
                given["github"] = Partial(inner["github"], action_path=f"{WORKSPACE}/{posixpath.normpath(uses[2:])}")
                inside = as_tables(action.document["runs"].get("steps"))
                yield from self._steps(inside, inner | given, {"continue-on-error": may_fail}, env, (*callers, uses))
                continue
            run = resolve_text(step.get("run"), inner)
            yield CiStep(
                name=title if isinstance(title := resolve_text(step.get("name"), inner), str) else "",
                written=uses.partition("@")[0] or (run if isinstance(run, str) else str(step["run"])),
                run=run,
                uses=uses,
                inputs=inputs,
                env=env,
                folder="." if uses else resolve_text(step.get("working-directory"), inner) or ".",
                shell=as_text(resolve(step.get("shell"), inner)),
                may_fail=is_on(may_fail),
                deferred=_deferred(step.get("with"), inner),
            )

    def _composite(self, uses: str) -> WorkflowFile | None:
        files = (f"{posixpath.normpath(uses[2:])}/action.{end}" for end in ("yml", "yaml"))
        if not uses.startswith(_LOCAL) or not (file := self._project.first(*files)):
            return None
        try:
            action = WorkflowFile.parse(file, (self._project.root / file).read_bytes())
        except (OSError, BadInput):
            return None
        return action if as_table(action.document.get("runs")).get("using") == "composite" else None


def is_on(value: object) -> bool:
    return str(value).lower() == "true"


def _entries(job: dict[str, Any], context: Context) -> list[Entry]:
    """Return, for each task of the job's matrix, the entry that is most like an ordinary checkout on Linux."""
    matrix = resolve(as_table(job.get("strategy")).get("matrix", {}), context)
    if not isinstance(matrix, dict) or isinstance(matrix.get("include"), Unknown):
        return [Partial()]
    checks = [step for step in as_tables(job.get("steps")) if _CHECK.search(f"{step.get('name')} {step.get('run')}")]

    def rank(candidate: tuple[Entry, bool]) -> tuple[object, ...]:
        entry, is_added = candidate
        inner = {**context, "matrix": entry}
        is_usable = _is_linux(job, inner) and not is_on(resolve(job.get("continue-on-error"), inner))
        running = sum(may_hold(step.get("if"), inner) for step in checks)
        versions = [version for value in _scalars(entry) if (version := _version(value))]
        return is_usable, -len(unusual_values(entry)), running, not is_added, versions

    by_task = grouped((task_of(candidate[0]), candidate) for candidate in _expand(matrix))
    return [max(candidates, key=rank)[0] for candidates in by_task.values()] or [{}]


def _is_linux(job: dict[str, Any], context: Mapping[str, Any]) -> bool:
    return not _OTHER_SYSTEM.search(str(resolve(job.get("runs-on"), context)))


def _values(table: object, context: Mapping[str, Any]) -> Values:
    return {name: resolve_text(value, context) for name, value in as_table(table).items()}


def _deferred(table: object, context: Mapping[str, Any]) -> dict[str, str]:
    github = Partial({name: context["github"][name] for name in ("job", "workflow")})
    github.update(event_name="push", head_ref="", base_ref="", event=Partial(pull_request=None))
    on_default_branch = {**context, "github": github, "runner": Partial(), "steps": Partial()}
    deferred = {}
    for name, value in as_table(table).items():
        text = expressions.resolve_partly(str(value), on_default_branch).strip()
        deferred[name] = text.replace(WORKSPACE, "${{ github.workspace }}").replace(HEAD, "${{ github.sha }}")
    return deferred


def _inputs(declaring: dict[str, Any], given: Mapping[str, Any], context: Mapping[str, Any]) -> dict[str, Any]:
    declared = as_table(declaring.get("inputs"))
    return {**{name: resolve(as_table(about).get("default"), context) for name, about in declared.items()}, **given}


def _service(written: object) -> dict[str, Any]:
    """Give each port a fixed number, because a gate cannot ask which one the runner chose."""
    service = written if isinstance(written, dict) else {"image": written}
    if isinstance(ports := service.get("ports"), list):
        service["ports"] = [_ONE_PORT.sub(r"\1:\g<0>", port) if isinstance(port, str) else port for port in ports]
    return service


def _ports(service: dict[str, Any]) -> dict[str, str]:
    pairs = (str(port).partition("/")[0].split(":") for port in service.get("ports") or ())
    return {pair[-1]: pair[-2] for pair in pairs if len(pair) > 1}


def unusual_values(entry: Entry) -> list[str]:
    """Return the values that name a pre-release, another runtime or another processor."""
    platform = {key: value for key, value in entry.items() if not _TASK_KEY.fullmatch(key.lower())}
    return [value for value in _scalars(platform) if _UNUSUAL.search(value.lower())]


def task_of(entry: Entry) -> str:
    return " ".join(next(_scalars(value), "") for key, value in entry.items() if _TASK_KEY.fullmatch(key.lower()))


def _expand(matrix: Entry) -> list[tuple[Entry, bool]]:
    """Return each entry, and whether `include` added it."""
    axes = {key: values for key, values in matrix.items() if key not in ("include", "exclude") and values}
    choices = (values if isinstance(values, list) else [values] for values in axes.values())
    combinations = islice(product(*choices), _MOST_COMBINATIONS) if axes else ()
    entries = [dict(zip(axes, values, strict=True)) for values in combinations]
    for excluded in as_tables(matrix.get("exclude")):
        entries = [entry for entry in entries if any(entry.get(key) != value for key, value in excluded.items())]
    added = []
    for extra in as_tables(matrix.get("include")):
        matching = [entry for entry in entries if all(entry[key] == extra[key] for key in extra.keys() & axes.keys())]
        for entry in matching:
            entry.update(extra)
        added += [] if matching else [extra]
    return [*((entry, False) for entry in entries), *((entry, True) for entry in added)]


def _scalars(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        for item in value.values():
            yield from _scalars(item)
    elif isinstance(value, str | bool | float):
        yield as_text(value)


def _version(value: str) -> list[int]:
    if value in _NEWEST:
        return [10**6]
    return [int(part) for part in re.findall(r"\d+", value)] if re.fullmatch(r"v?\d+(\.\d+)*(\.x)?", value) else []
