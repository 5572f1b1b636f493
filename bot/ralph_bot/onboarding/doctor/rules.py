"""Checks that nothing stops Ralph from pushing its branches, and that their commits can be merged."""

import re
from collections.abc import Iterator

from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.github.repo_settings import Rule
from ralph_bot.loop.model.target import default_branch_name
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext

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
