"""Checks Ralph's workflows, and the source of their actions."""

import re
from collections.abc import Iterator

from ralph_bot.errors import BadInput
from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.github.app import SERVER_PERMISSIONS
from ralph_bot.github.repo_address import BASE_WORKFLOW, RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.source import Source
from ralph_bot.onboarding.source_access import check_source
from ralph_bot.onboarding.workflow_file import FOLDER, selects

_OWN_ACTION = re.compile(r"([\w.-]+/[\w.-]+)/actions/(?:work|steer)@(.+)")
_OIDC = {"id-token": "write"}
_NEEDS = {
    "work": {"contents": "read", "actions": "read"},
    "steer": {name.replace("_", "-"): level for name, level in SERVER_PERMISSIONS.items()},
}


def workflows(context: DoctorContext) -> Iterator[Finding]:
    faults = list(_faults_of(context, WORKFLOW))
    yield from faults
    try:
        files = [WORKFLOW] if context.has_server else [WORKFLOW, RELAY_WORKFLOW, SWEEP_WORKFLOW]
    except Blocked:
        return
    yield from _missing_parts(context)
    for file in files[1:]:
        yield from _faults_of(context, file)
    if not context.has_server:
        yield from _base_workflow(context)
    yield ok(f"On {context.branch}: {', '.join(files)}.")


def _base_workflow(context: DoctorContext) -> Iterator[Finding]:
    """An earlier release installed no such workflow, and Ralph works without it."""
    try:
        found = context.workflow(BASE_WORKFLOW)
    except BadInput:
        yield from _faults_of(context, BASE_WORKFLOW)
        return
    base = context.base
    if found is None or not selects(found.filter("push", "branches"), base):
        yield warning(
            f"No {BASE_WORKFLOW} watches {base}, so a push there can leave a pull request ready despite conflicts.",
            _how_to_update(context),
        )


def _how_to_update(context: DoctorContext) -> str:
    return f"Run `ralph init`, commit what it writes, and push it to {context.branch}."


def _faults_of(context: DoctorContext, file: str) -> Iterator[Finding]:
    try:
        found = context.workflow(file)
    except BadInput as error:
        yield failed(str(error), f"Correct that, or delete the file and start again. {_how_to_update(context)}")
        return
    if found is None:
        yield failed(f"{FOLDER}/{file} is not on {context.branch}.", _how_to_update(context))
    # Ralph itself turns the sweep on and off.
    elif file != SWEEP_WORKFLOW and (state := context.settings.workflow_state(file)) != "active":
        how = state.replace("_", " ") if state else "unknown to Actions"
        yield failed(f"{file} is {how}.", f"Enable it at {context.page(f'actions/workflows/{file}')}")


def _missing_parts(context: DoctorContext) -> Iterator[Finding]:
    main = context.main
    events = ["workflow_dispatch"] if context.has_server else ["workflow_dispatch", "issues", "issue_comment"]
    if missing := [event for event in events if event not in main.triggers]:
        yield failed(f"{WORKFLOW} does not start on {', '.join(missing)}.", _how_to_update(context))
    for job, needs in _NEEDS.items():
        oidc = _OIDC if job == "steer" and context.has_server else {}
        if lacking := main.lacks(job, needs | oidc):
            yield failed(f"The job {job} in {WORKFLOW} lacks `{'`, `'.join(lacking)}`.", _how_to_update(context))
    if lacking := main.lacks("work", {"issues": "read", "pull-requests": "read"}):
        yield warning(
            f"The job work in {WORKFLOW} lacks `{'`, `'.join(lacking)}`, so the agent cannot see private images.",
            _how_to_update(context),
        )
    # An OIDC token names its workflow and not its job, so the server cannot tell them apart.
    for job in main.jobs:
        if context.has_server and job != "steer" and not main.lacks(job, _OIDC):
            yield warning(
                f"The job {job} in {WORKFLOW} has `id-token: write`, so it can get the App's token and push.",
                "Leave that permission to the job steer alone.",
            )


def source(context: DoctorContext) -> Iterator[Finding]:
    sources = {Source(*found.groups()) for uses in context.used_actions if (found := _OWN_ACTION.fullmatch(uses))}
    for each in sorted(sources, key=str):
        yield check_source(each, context.address, context.token, context.summary)
    if not sources:
        yield unknown(f"{WORKFLOW} takes Ralph's actions from no other repository.", "Only a run can find them.")


def relay(context: DoctorContext) -> Iterator[Finding]:
    if context.has_server:
        yield ok("Not needed: the server gets a webhook when CI ends.")
        return
    listed = context.required(RELAY_WORKFLOW).filter("workflow_run", "workflows")
    if missing := [ci.name for ci in context.ci if not selects(listed, ci.name)]:
        yield warning(
            f"It does not list {', '.join(missing)}: Ralph would learn of a result only at a sweep, maybe hours later.",
            f"Run `ralph init`, or add to `workflows:` in {RELAY_WORKFLOW}; then push.",
        )
    names = ", ".join(ci.name for ci in context.ci)
    yield ok(f"It lists every CI workflow: {names}." if names else "No workflow runs on pull requests.")
