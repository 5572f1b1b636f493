"""Checks that nothing stops Ralph from pushing its branches."""

import re
from collections.abc import Iterator

from ralph_bot.finding import Finding, failed, ok, unknown, warning
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.github.repo_settings import Rule
from ralph_bot.loop.model.state import default_branch_name
from ralph_bot.onboarding.doctor.context import DoctorContext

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
