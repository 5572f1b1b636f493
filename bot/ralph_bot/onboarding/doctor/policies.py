"""Checks that the settings and policies of GitHub Actions let Ralph's workflows run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.github.repo_address import OWN_WORKFLOWS, WORKFLOW
from ralph_bot.github.repo_settings import ActionsPolicy, TriggerPolicy
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.workflow_file import FOLDER, WorkflowFile

_NOT_FETCHED = ("./", "$/", "docker://")
# github-actions[bot], which dispatches each iteration, and its App.
_ACTIONS_ACTORS = ({"type": "Bot", "id": 41898282}, {"type": "App", "id": 15368})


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
