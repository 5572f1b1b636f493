"""Starts the self-test's run, follows it, and reports on each link from the run to CI."""

import secrets
import sys
import tempfile
import zipfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from ralph_bot.attempt.execution import interrupts
from ralph_bot.errors import RalphError
from ralph_bot.finding import Finding, Verdict, failed, ok, unknown, warning
from ralph_bot.github.actions import CANNOT_UPLOAD, RunJob, TicketRun
from ralph_bot.github.checks import CommitChecks
from ralph_bot.github.client import NotPermitted
from ralph_bot.github.repo_address import WORKFLOW
from ralph_bot.loop.model.facts import Check
from ralph_bot.loop.model.result import MAX_RESULT_BYTES
from ralph_bot.loop.rules.runs import DISPATCH_GRACE
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.doctor import repository, workflows
from ralph_bot.onboarding.doctor.context import Blocked, DoctorContext
from ralph_bot.onboarding.doctor.self_test.request import (
    FINDINGS,
    FINDINGS_FILE,
    NUMBERS,
    TEST_FILE,
    Findings,
    Link,
    SelfTest,
    read_self_test,
)
from ralph_bot.onboarding.doctor.self_test.session import LiveSession, remove_everything
from ralph_bot.onboarding.source import USE_ANOTHER
from ralph_bot.onboarding.workflow_file import WorkflowFile
from ralph_bot.store.mirror import PushDenied, PushRefused

# After this many seconds, a second Ctrl-C ends the clean-up too.
_FORCE_AFTER = 10
LONGEST_QUEUE = 15 * 60
_READ_THE_LOG = "Correct what the output shows. The run's page has the whole log."


def run_self_test(
    context: DoctorContext, console: Console, show: Callable[[str, Finding], None], progress: Callable[[str], None]
) -> None:
    """Show a finding for each link, and one for the clean-up. After a signal this raises Interrupted at the end.

    Raises Blocked if the repository is not ready for a self-test.
    """
    context.required(WORKFLOW)
    if not (context.head and (start := context.repository.branch_head(context.base))):
        raise Blocked(f"{context.base} exists")
    # Standard output is kept for the report.
    with redirect_stdout(sys.stderr):
        console.say(
            f"\nThe self-test runs {WORKFLOW} once in {context.address.repo}, with an agent that calls no model. It "
            "uses Actions minutes, pushes a branch and opens a draft pull request, on which your CI and any review "
            "bots start. Then it closes the pull request and deletes the branch."
        )
        if not console.confirm("Go ahead?"):
            raise RalphError("The self-test was not run. Nothing was changed.")
    test = SelfTest(
        number=secrets.choice(NUMBERS),
        issued_at=context.client.now,
        default_branch=context.branch,
        config_commit=context.head,
        base=context.base,
        start=start,
    )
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
                removed = remove_everything(session)
                _show_links(findings, show)
                show("Clean-up", removed)


def _examine(session: LiveSession, findings: Findings) -> None:
    if refusal := _start(session):
        findings[Link.RUN] = [refusal]
        return
    findings |= _follow_the_run(session)
    if head := session.mirror.ref_index().branch_head(session.test.number):
        findings[Link.SIGNATURE] = [_signature(session, head)]
        if pull := session.pulls.open_from(session.test.branch):
            no_draft = f"{pull.url}, which is no draft because this repository has none."
            what = f"the draft {pull.url}" if pull.is_draft else no_draft
            findings[Link.PULL] = [ok(f"Ralph opened {what}")]
            findings[Link.CI] = [_ci(session, head)]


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


def _follow_the_run(session: LiveSession) -> Findings:
    run = _wait(session)
    if isinstance(run, Finding):
        return {Link.RUN: [run]}
    jobs = session.actions.jobs_of(run)
    if run.is_cancelled:
        fix = "If nobody cancelled it, raise the job's `timeout-minutes`. Then run this again."
        return _uploaded(session, run) | {Link.RUN: [failed(f"The run was cancelled or timed out: {run.url}", fix)]}
    if not jobs:
        fix = f"The run's page gives the reason: usually a mistake in {WORKFLOW}, or an action that a policy forbids."
        return {Link.RUN: [failed(f"GitHub started no job of {run.url}", fix)]}
    answered = read_self_test(session.mirror.ref_index(), session.test.number)
    from_work, from_steer = _uploaded(session, run), answered.findings if answered else {}
    findings: Findings = {Link.RUN: [ok(f"{WORKFLOW} ran: {run.url}")], **from_steer, **from_work}
    if from_work or from_steer:
        findings[Link.ACTION] = [ok("The runner fetched and installed Ralph.")]
    failures = [job for job in jobs if job.conclusion == "failure"]
    # The work job's failure comes last, so that it is the one shown if both failed in the same way.
    for job in reversed(failures):
        link, finding = _explain(session, job, run, from_work)
        findings[link] = [finding]
    return findings if failures else findings | _what_is_missing(from_work, from_steer)


def _wait(session: LiveSession) -> TicketRun | Finding:
    """Wait for the run to end. A job that has started has a time limit of its own."""
    last_active = 0.0
    for waited in session.polling():
        if (run := session.find_run()) is None:
            if waited > DISPATCH_GRACE:
                fix = "Run `ralph init` to restore its `run-name`, and check the policies of Actions."
                return failed(f"GitHub accepted the request, but shows no run of {WORKFLOW} for it.", fix)
            continue
        session.progress(f"Waiting for {run.url}")
        if run.has_ended:
            return run
        for job in (job for job in session.actions.jobs_of(run) if job.status == "in_progress"):
            last_active = waited
            session.progress(f"The job {job.name} is running" + (f": {job.step}" if job.step else ""))
        if waited - last_active > LONGEST_QUEUE:
            fix = "Check the jobs' `runs-on`, your Actions minutes, and any environment that waits for approval."
            return failed(f"No runner took the next job of {run.url} within {LONGEST_QUEUE // 60} minutes.", fix)
    raise AssertionError("Polling never ends.")


def _uploaded(session: LiveSession, run: TicketRun) -> Findings:
    """Return the work job's findings. The repository's own commands ran there, so the file may hold anything."""
    try:
        file = session.actions.open_file(run.id, FINDINGS_FILE)
        return FINDINGS.validate_json(file.read(MAX_RESULT_BYTES)) if file else {}
    except (KeyError, ValueError, zipfile.BadZipFile):
        return {Link.ARTIFACT: [failed("The work job's findings cannot be read.", "Run this again.")]}


def _explain(session: LiveSession, job: RunJob, run: TicketRun, from_work: Findings) -> tuple[Link, Finding]:
    check = Check(job.name, "failed", id=job.id, has_annotations=True, run=run.id)
    output = CommitChecks(session.context.client, ()).explain(check).excerpt
    if CANNOT_UPLOAD in output:
        return Link.ARTIFACT, failed(
            "The work job could not upload an artifact. Usually the account's Actions storage is full.",
            "Delete old artifacts, or raise the spending limit. GitHub can take 12 hours to count the storage again.",
        )
    if "Unable to resolve action" in output:
        causes = (found for found in workflows.source(session.context) if found.verdict is Verdict.FAILED)
        fix = f"Correct its name. If it is Ralph's and private, share it in its Actions settings, or {USE_ANOTHER}."
        cause = next(causes, failed("Its repository is private, or it does not exist.", fix))
        return Link.ACTION, failed(f"The job {job.name} cannot fetch an action. {cause.text}", cause.fix, output)
    if not job.step:
        fix = "Check your Actions minutes and spending limit, and that the runner is online."
        return Link.RUN, failed(f"The job {job.name} failed outside its steps: {run.url}", fix, output)
    # The work job's findings show how far it got.
    reached = Link.ARTIFACT if Link.SETUP in from_work else Link.SETUP if from_work else Link.ACTION
    link = Link.PUSH if job.name == "steer" else reached
    return link, failed(f'The job {job.name} failed in the step "{job.step}".', _READ_THE_LOG, output)


def _what_is_missing(from_work: Findings, from_steer: Findings) -> Findings:
    """Explain jobs that succeeded and did not report."""
    if not (from_steer and (from_work or Link.ARTIFACT in from_steer)):
        text = f"A job ignored the self-test, so {WORKFLOW} probably pins a Ralph that is older. No agent was started."
        return {Link.ACTION: [failed(text, "Run `ralph init` to upgrade it, and push what that writes.")]}
    if Link.ARTIFACT not in from_steer:
        fix = "Check that nothing deletes artifacts, and that the steer job has `actions: write`."
        return {Link.ARTIFACT: [failed("The work job's result did not reach the steer job.", fix)]}
    return {}


def _signature(session: LiveSession, head: str) -> Finding:
    context = session.context
    if context.repository.is_verified(head):
        return ok("GitHub shows the commit as verified.")
    if context.config.sign_commits or context.settings.ruleset_requires_signatures(context.base):
        text = "The commit should be signed, but GitHub does not show it as verified. That can block its merge."
        return failed(text, "On Enterprise Server, have an administrator turn on web commit signing.")
    finding = next(repository.signatures(context))
    return ok(f"The commit is not signed, and {finding.text}") if finding.verdict is Verdict.OK else finding


def _ci(session: LiveSession, head: str) -> Finding:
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
    if all(map(_filters_paths, context.ci)):
        return unknown(f"{names} did not start {within}.", f"Its `paths` may leave out the only new file, {TEST_FILE}.")
    fix = f"Check that it is enabled, and that its `on:` covers pull requests to {context.base}."
    return failed(
        f"{names} did not start {within}.", f"{fix} If it runs only on `push`, Ralph needs an App: `ralph init --app`."
    )


def _filters_paths(workflow: WorkflowFile) -> bool:
    return any(terms.keys() & {"paths", "paths-ignore"} for terms in workflow.triggers.values())
