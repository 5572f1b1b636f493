"""`ralph doctor --live`: runs the installed workflow once with no model, and reports on each link."""

import secrets
import tempfile
from collections.abc import Callable
from pathlib import Path

from ralph_bot.attempt.execution import interrupts
from ralph_bot.errors import RalphError
from ralph_bot.finding import Finding, Verdict, failed, unknown
from ralph_bot.github.client import NotPermitted
from ralph_bot.github.repo_address import WORKFLOW
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.doctor.live import cleanup, jobs, pull_request
from ralph_bot.onboarding.doctor.live.session import LiveSession
from ralph_bot.store.mirror import PushDenied, PushRefused
from ralph_bot.store.self_test import NUMBERS, Findings, Link, SelfTest

CLEAN_UP = "Clean-up"
# After this many seconds, a second Ctrl-C ends the clean-up too.
_FORCE_AFTER = 10


def describe(context: DoctorContext) -> str:
    return (
        f"The self-test runs {WORKFLOW} once in {context.address.repo}, with an agent that calls no model. It uses "
        "Actions minutes, pushes a branch and opens a draft pull request, on which your CI and any review bots start. "
        "Then it closes the pull request and deletes the branch."
    )


def prepare(context: DoctorContext) -> SelfTest:
    """Raises Blocked if the repository is not ready for a self-test."""
    context.required(WORKFLOW)
    if not (context.head and (start := context.repository.branch_head(context.base))):
        raise Blocked(f"{context.base} exists")
    return SelfTest(
        number=secrets.choice(NUMBERS),
        issued_at=context.client.now,
        default_branch=context.branch,
        config_commit=context.head,
        base=context.base,
        start=start,
    )


def run_self_test(
    context: DoctorContext, test: SelfTest, show: Callable[[str, Finding], None], progress: Callable[[str], None]
) -> None:
    """Show a finding for each link, and one for the clean-up. After a signal this raises Interrupted at the end."""
    findings: Findings = {}
    with tempfile.TemporaryDirectory(prefix="ralph-doctor-") as folder, interrupts.interruptible(_FORCE_AFTER):
        session = LiveSession(context, test, Path(folder), progress)
        try:
            _examine(session, findings)
        except RalphError as error:
            link = next((link for link in Link if link not in findings), Link.RUN)
            findings[link] = [failed("The self-test could not go on.", "Run it again.", str(error))]
        finally:
            with interrupts.deferred():
                # First, because showing fails if the terminal has been closed.
                removed = cleanup.remove_everything(session)
                _show_links(findings, show)
                show(CLEAN_UP, removed)


def _examine(session: LiveSession, findings: Findings) -> None:
    if refusal := _start(session):
        findings[Link.RUN] = [refusal]
        return
    findings |= jobs.follow_the_run(session)
    if head := session.mirror.ref_index().branch_head(session.test.number):
        findings[Link.SIGNATURE] = [pull_request.signature(session, head)]
        if pull := session.pulls.open_from(session.test.branch):
            findings[Link.PULL] = [pull_request.opened(pull)]
            findings[Link.CI] = [pull_request.ci(session, head)]


def _start(session: LiveSession) -> Finding | None:
    test, mirror = session.test, session.mirror
    use_a_writer = "Use the token of someone with write access, which may write contents, pull requests and actions."
    session.progress(f"Starting {WORKFLOW}")
    try:
        # A signal waits for each write, so that the clean-up finds what it made.
        with interrupts.deferred():
            mirror.swap({test.ref: (None, test.write(mirror.objects))})
    except PushDenied:
        return failed("Your token may not push to this repository.", use_a_writer)
    except PushRefused as refusal:
        return failed(f"GitHub refused the push of {test.ref}.", "Allow pushes to refs/ralph/.", str(refusal))
    try:
        with interrupts.deferred():
            session.actions.dispatch(test.default_branch, test.number, test.ticket.id)
            session.is_dispatched = True
    except NotPermitted as refusal:
        fix = use_a_writer if refusal.status == 403 else "Correct what the checks of the workflows and Actions found."
        return failed(f"GitHub refused to start {WORKFLOW}.", fix, str(refusal))
    return None


def _show_links(findings: Findings, show: Callable[[str, Finding], None]) -> None:
    has_failed = any(finding.verdict is Verdict.FAILED for found in findings.values() for finding in found)
    why = "It can be checked once the failures here are fixed." if has_failed else "The self-test ended before it."
    for link in dict.fromkeys([*Link, *findings]):
        for finding in findings.get(link) or [unknown("Not checked.", why)]:
            show(link, finding)
