"""Checks Ralph's workflows, the source of their actions, and the policies of Actions that could stop them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from ralph_bot.config.chores import trigger_times
from ralph_bot.errors import BadInput
from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.github.app import SERVER_PERMISSIONS
from ralph_bot.github.repo_address import (
    BASE_WORKFLOW,
    CHORES_WORKFLOW,
    OWN_WORKFLOWS,
    RELAY_WORKFLOW,
    SWEEP_WORKFLOW,
    WORKFLOW,
)
from ralph_bot.github.repo_settings import ActionsPolicy, TriggerPolicy
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.source import ActionSource, check_source
from ralph_bot.onboarding.workflow_file import FOLDER, WorkflowFile, as_table, as_tables, selects

_OWN_ACTION = re.compile(r"([\w.-]+/[\w.-]+)/actions/(?:work|steer)@(.+)")
_OIDC = {"id-token": "write"}
_NEEDS = {
    "work": {"contents": "read", "actions": "read"},
    "steer": {name.replace("_", "-"): level for name, level in SERVER_PERMISSIONS.items()},
}
_NOT_FETCHED = ("./", "$/", "docker://")
# github-actions[bot], which dispatches each iteration, and its App.
_ACTIONS_ACTORS = ({"type": "Bot", "id": 41898282}, {"type": "App", "id": 15368})


def workflows(context: DoctorContext) -> Iterator[Finding]:
    yield from _faults_of(context, WORKFLOW)
    try:
        files = [WORKFLOW] if context.has_server else [WORKFLOW, RELAY_WORKFLOW, SWEEP_WORKFLOW]
    except Blocked:
        return
    yield from _missing_parts(context)
    for file in files[1:]:
        yield from _faults_of(context, file)
    if not context.has_server:
        yield from _base_workflow(context)
        yield from _chores_workflow(context)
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
            context.how_to_update,
        )


def _chores_workflow(context: DoctorContext) -> Iterator[Finding]:
    with suppress(Blocked):
        if wanted := trigger_times(context.config.chores.values()):
            yield from _faults_of(context, CHORES_WORKFLOW)
            schedule = as_tables(as_table(context.required(CHORES_WORKFLOW).document.get("on")).get("schedule"))
            if set(wanted) - {str(entry.get("cron")) for entry in schedule}:
                yield warning(
                    f"{CHORES_WORKFLOW} has other times than the chores, so one may be late.", context.how_to_update
                )


def _faults_of(context: DoctorContext, file: str) -> Iterator[Finding]:
    try:
        found = context.workflow(file)
    except BadInput as error:
        yield failed(str(error), f"Correct that, or delete the file and start again. {context.how_to_update}")
        return
    if found is None:
        yield failed(f"{FOLDER}/{file} is not on {context.branch}.", context.how_to_update)
    # Ralph itself turns the sweep on and off.
    elif file != SWEEP_WORKFLOW and (state := context.settings.workflow_state(file)) != "active":
        how = state.replace("_", " ") if state else "unknown to Actions"
        yield failed(f"{file} is {how}.", f"Enable it at {context.page(f'actions/workflows/{file}')}")


def _missing_parts(context: DoctorContext) -> Iterator[Finding]:
    main = context.main
    events = ["workflow_dispatch"] if context.has_server else ["workflow_dispatch", "issues", "issue_comment"]
    if missing := [event for event in events if event not in main.triggers]:
        yield failed(f"{WORKFLOW} does not start on {', '.join(missing)}.", context.how_to_update)
    for job, needs in _NEEDS.items():
        oidc = _OIDC if job == "steer" and context.has_server else {}
        if lacking := main.lacks(job, needs | oidc):
            yield failed(f"The job {job} in {WORKFLOW} lacks `{'`, `'.join(lacking)}`.", context.how_to_update)
    if lacking := main.lacks("work", {"issues": "read", "pull-requests": "read"}):
        yield warning(
            f"The job work in {WORKFLOW} lacks `{'`, `'.join(lacking)}`, so the agent cannot see private images.",
            context.how_to_update,
        )
    # An OIDC token names its workflow and not its job, so the server cannot tell them apart.
    for job in main.jobs if context.has_server else ():
        if job != "steer" and not main.lacks(job, _OIDC):
            yield warning(
                f"The job {job} in {WORKFLOW} has `id-token: write`, so it can get the App's token and push.",
                "Leave that permission to the job steer alone.",
            )


def source(context: DoctorContext) -> Iterator[Finding]:
    sources = {ActionSource(*found.groups()) for uses in context.used_actions if (found := _OWN_ACTION.fullmatch(uses))}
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


def actions(context: DoctorContext) -> Iterator[Finding]:
    policy, page = context.settings.actions_policy(), context.page("settings/actions")
    if not policy.enabled:
        yield failed("GitHub Actions is turned off.", f"Turn it on at {page}")
        return
    if policy.allowed is None and not policy.only_local:
        yield ok("It is on, and allows any action.")
    else:
        yield _allowed_actions(context, policy, page)
    if policy.requires_pins:
        yield from _pins(context)
    for triggers in context.settings.trigger_policies():
        yield from _triggers(context, triggers)


def _allowed_actions(context: DoctorContext, policy: ActionsPolicy, page: str) -> Finding:
    own = (*_NOT_FETCHED, f"{context.address.repo.partition('/')[0].lower()}/")
    # Ralph's actions use this one in turn.
    used = {*context.used_actions, "actions/upload-artifact@*"}
    refused = sorted(uses for uses in used if not uses.lower().startswith(own) and not _allows(policy.allowed, uses))
    if not refused:
        return ok(f"It is on, and allows the actions that {WORKFLOW} names.")
    verdict = unknown if policy.allows_verified else failed
    unless = ", unless their creators are verified" if policy.allows_verified else ""
    return verdict(f"Its policy does not allow {', '.join(refused)}{unless}.", f"Allow them at {page}")


def _allows(patterns: list[str] | None, uses: str) -> bool:
    """Return whether a pattern allows the action. One that names a repository covers all of its actions."""
    path, _, ref = uses.lower().partition("@")
    names = (uses.lower(), f"{'/'.join(path.split('/')[:2])}@{ref}")
    hits = [p for p in patterns or () if any(fnmatchcase(name, p.lower().removeprefix("!")) for name in names)]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


def _pins(context: DoctorContext) -> Iterator[Finding]:
    fetched = (uses for uses in sorted(context.used_actions) if not uses.startswith(_NOT_FETCHED))
    if unpinned := [uses for uses in fetched if not re.search(r"@[0-9a-fA-F]{40}$", uses)]:
        yield failed(
            f"It requires a full commit id for every action, and {WORKFLOW} uses {', '.join(unpinned)}.",
            "Replace each tag or branch with its commit id. For Ralph's own, pass that to `ralph init --source`.",
        )


def _triggers(context: DoctorContext, policy: TriggerPolicy) -> Iterator[Finding]:
    name = f'The policy "{policy.name}" of {policy.source}'
    if policy.rules is None:
        yield unknown(f"{name} is active, and your token may not read it.", "Ask its owner what it restricts.")
        return
    events, actors = (policy.rules.get(f"restrict_{kind}") for kind in ("action_events", "actions_actors"))
    for workflow in _covered(context, policy):
        if events and (refused := [event for event in workflow.triggers if event not in events["allowed_events"]]):
            # Without the relay or the sweep, a loop still starts.
            verdict = failed if workflow.file == WORKFLOW else warning
            fix = f"Allow that in the policy, or exclude {FOLDER}/{workflow.file} from it."
            yield verdict(f"{name} does not let {', '.join(refused)} start {workflow.file}.", fix)
        if actors and workflow.file == WORKFLOW and not any(a in actors["allowed_actors"] for a in _ACTIONS_ACTORS):
            yield unknown(
                f"{name} limits who may start {WORKFLOW}, and does not name github-actions[bot].",
                f"That account starts each iteration. Allow it, or exclude {FOLDER}/{WORKFLOW} from the policy.",
            )


def _covered(context: DoctorContext, policy: TriggerPolicy) -> Iterator[WorkflowFile]:
    def matches(patterns: list[str], file: str) -> bool:
        return any(pattern == "~ALL" or fnmatchcase(f"{FOLDER}/{file}", pattern) for pattern in patterns)

    for file in OWN_WORKFLOWS:
        if matches(policy.include or ["~ALL"], file) and not matches(policy.exclude, file):
            with suppress(Blocked):
                yield context.required(file)
