"""Checks the repository: its configuration, its label, and the rules for its branches."""

import re
from collections.abc import Iterator

from ralph_bot.errors import BadInput
from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.github.repo_settings import Rule
from ralph_bot.loop.model.state import LABEL
from ralph_bot.loop.model.target import default_branch_name
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.init.config_file import NO_MONEY_LIMITS, PROPOSED_CALLS_PER_HOUR

_BRANCH = default_branch_name(1)
_REFUSING = {
    "creation": "restricts creation",
    "update": "restricts updates",
    "pull_request": "requires a pull request",
    "merge_queue": "requires the merge queue",
    "required_status_checks": "requires status checks before a push",
    "required_deployments": "requires deployments",
    "workflows": "requires workflows to pass before a push",
    "code_scanning": "requires code scanning results",
}
_BLOCKING_RULES = {
    "required_linear_history": "forbids the merge commits with which Ralph resolves conflicts",
    "commit_message_pattern": "restricts commit messages, so `commit_message` must fit it",
}
_KNOWN_VALUES = {
    "branch_name_pattern": ("branch name", _BRANCH),
    "commit_author_email_pattern": ("author", ACTIONS_BOT.email),
    "committer_email_pattern": ("committer", ACTIONS_BOT.email),
}


def repository(context: DoctorContext) -> Iterator[Finding]:
    if context.summary.archived:
        yield failed("It is archived.", f"Unarchive it at {context.page('settings')}")
    if not context.summary.has_issues:
        yield failed("Issues are turned off.", f"Turn on Issues, under Features, at {context.page('settings')}")
    if context.head is None:
        yield failed(f"There is no commit on {context.branch}.", "Commit what `ralph init` writes, and push it.")
    else:
        yield ok(f"{context.address.repo}, with {context.branch} at {context.head[:7]}.")


def configuration(context: DoctorContext) -> Iterator[Finding]:
    try:
        loaded = context.loaded
    except BadInput as error:
        yield failed(f"Ralph cannot use the one on {context.branch}.", "Correct this, and push it.", str(error))
        return
    base = loaded.config.base_branch
    if base and not context.repository.branch_head(base):
        yield failed(f"`base_branch` is {base}, which does not exist.", "Push that branch, or correct the key.")
    if loaded.file is None:
        yield warning(f"There is none on {context.branch}.", "Run `ralph init`, and push .ralph/config.toml.")
    else:
        yield ok(f"{loaded.file} is valid.")


def label(context: DoctorContext) -> Iterator[Finding]:
    if LABEL in context.settings.labels():
        yield ok(f"`{LABEL}` exists.")
    else:
        fix = f"Run `ralph init` with a token, or `gh label create {LABEL} --repo {context.address.repo}`."
        yield failed(f"There is no label `{LABEL}`, which starts a loop.", fix)


def limits(context: DoctorContext) -> Iterator[Finding]:
    config = context.config
    if not config.agent_command:
        daily = f", and ${config.max_cost_usd_per_day:g} a day" if config.max_cost_usd_per_day else ""
        yield ok(f"${config.max_cost_usd:g} for an issue{daily}.")
    elif "max_calls_per_hour" in config.model_fields_set:
        yield ok(f"{config.max_calls_per_hour} calls an hour. {NO_MONEY_LIMITS}")
    else:
        yield warning(NO_MONEY_LIMITS, f"Limit its calls with `max_calls_per_hour = {PROPOSED_CALLS_PER_HOUR}`.")


def branch_rules(context: DoctorContext) -> Iterator[Finding]:
    prefix = _BRANCH.partition("/")[0]
    if context.head and context.repository.branch_head(prefix):
        text = f"A branch is named {prefix}, so git cannot create {_BRANCH}."
        yield failed(text, f"Rename it at {context.page('branches')}")
    fix = f"Exclude `{prefix}/**` from that ruleset, or put Ralph's App on its bypass list: {context.page('rules')}"
    for rule in context.settings.rules(_BRANCH):
        ruleset = f"On Ralph's branches, a ruleset of {rule.source}"
        if what := _REFUSING.get(rule.kind) or _mismatch(rule):
            if context.has_identity:
                yield unknown(f"{ruleset} {what}. Only a push can show whether Ralph may bypass it.", fix)
            else:
                yield failed(f"{ruleset} {what}.", fix)
        elif what := _BLOCKING_RULES.get(rule.kind, ""):
            yield warning(f"{ruleset} {what}.", fix)
    yield ok(f"No ruleset stops a push to {_BRANCH}. Classic protection patterns were not read.")


def signatures(context: DoctorContext) -> Iterator[Finding]:
    base = context.base
    if context.config.sign_commits:
        yield ok("Ralph signs every commit, because `sign_commits` is set.")
    elif context.settings.ruleset_requires_signatures(base):
        yield ok(f"A ruleset requires them on {base}, so Ralph signs every commit.")
    elif not context.repository.branch_head(base):
        raise Blocked(f"{base} exists")
    elif (is_required := context.settings.protection_requires_signatures(base)) is None:
        fix = "If it requires signed commits, set `sign_commits = true`."
        yield unknown(f"{base} has classic branch protection, which only an administrator can read.", fix)
    elif is_required:
        yield failed(
            f"Classic branch protection requires signed commits on {base}. A job cannot read that rule, so Ralph "
            "would not sign, and GitHub would block the merge.",
            "Set `sign_commits = true` in the configuration, and push it.",
        )
    else:
        yield ok(f"{base} does not require signed commits.")


def _mismatch(rule: Rule) -> str:
    if rule.kind not in _KNOWN_VALUES:
        return ""
    (what, value), pattern = _KNOWN_VALUES[rule.kind], rule.terms["pattern"]
    literal = re.escape(pattern)
    expression = {"starts_with": f"^{literal}", "ends_with": f"{literal}$", "contains": literal}
    try:
        matches = bool(re.search(expression.get(rule.terms["operator"], pattern), value))
    except re.error:
        return f"has a pattern for the {what} that Ralph cannot read"
    return f"refuses the {what} {value}" if matches == rule.terms.get("negate", False) else ""
