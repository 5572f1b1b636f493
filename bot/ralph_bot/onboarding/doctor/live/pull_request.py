"""Examines the commit and the pull request that the self-test's run has made."""

from ralph_bot.finding import Finding, Verdict, failed, ok, unknown, warning
from ralph_bot.github.checks import CommitChecks
from ralph_bot.github.pulls import OpenPull
from ralph_bot.loop.model.facts import Check
from ralph_bot.onboarding.doctor import rules
from ralph_bot.onboarding.doctor.context import DoctorContext
from ralph_bot.onboarding.doctor.live.session import LiveSession
from ralph_bot.onboarding.workflow_file import WorkflowFile
from ralph_bot.store.self_test import TEST_FILE


def signature(session: LiveSession, head: str) -> Finding:
    context = session.context
    if context.repository.is_verified(head):
        return ok("GitHub shows the commit as verified.")
    if context.config.sign_commits or context.settings.ruleset_requires_signatures(context.base):
        text = "The commit should be signed, but GitHub does not show it as verified. That can block its merge."
        return failed(text, "On Enterprise Server, have an administrator turn on web commit signing.")
    finding = next(rules.signatures(context))
    return ok(f"The commit is not signed, and {finding.text}") if finding.verdict is Verdict.OK else finding


def opened(pull: OpenPull) -> Finding:
    if pull.is_draft:
        return ok(f"Ralph opened the draft {pull.url}")
    return ok(f"Ralph opened {pull.url}, which is no draft because this repository has none.")


def ci(session: LiveSession, head: str) -> Finding:
    """Wait for a check to start, for as long as a loop would. Its result does not matter."""
    context = session.context
    session.progress("Waiting for CI to start")
    commit_checks = CommitChecks(context.client, context.config.ignore_checks)
    for waited in session.polling():
        checks = commit_checks.on(head, context.base).reported
        # Another service's check can come first, and says nothing about the repository's workflows.
        relevant = [check for check in checks if not (check.is_external and context.ci)]
        if any(check.verdict != "skipped" for check in relevant) or waited >= context.config.checks_grace:
            break
    return _started(relevant) if relevant else _not_started(context)


def _started(checks: list[Check]) -> Finding:
    def names(*verdicts: str) -> str:
        return ", ".join(sorted({check.name for check in checks if check.verdict in verdicts}))

    if held := names("held"):
        text = f"GitHub holds {held} until a person approves the run, after each of Ralph's pushes."
        return warning(text, "Run `ralph init --app`.")
    if started := names("pending", "passed", "failed"):
        return ok(f"It started on the pull request: {started}.")
    if stuck := names("needs_person"):
        return warning(f"{stuck} could not start, or needs a person.", "Deal with it, or add it to `ignore_checks`.")
    return unknown(
        f"{names('skipped')} skipped the draft.", "In a loop, Ralph marks the pull request ready at the end."
    )


def _not_started(context: DoctorContext) -> Finding:
    within = f"within {context.config.checks_grace:g} seconds (`checks_grace`)"
    if not context.ci:
        return unknown(
            f"No check started {within}, and no workflow runs on pull requests.",
            "Without CI, only the gates test a change.",
        )
    names = ", ".join(workflow.name for workflow in context.ci)
    if all(_filters_paths(workflow) for workflow in context.ci):
        return unknown(f"{names} did not start {within}.", f"Its `paths` may leave out the only new file, {TEST_FILE}.")
    fix = f"Check that it is enabled, and that its `on:` covers pull requests to {context.base}."
    return failed(
        f"{names} did not start {within}.", f"{fix} If it runs only on `push`, Ralph needs an App: `ralph init --app`."
    )


def _filters_paths(workflow: WorkflowFile) -> bool:
    return any(terms.keys() & {"paths", "paths-ignore"} for terms in workflow.triggers.values())
