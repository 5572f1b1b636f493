"""Follows the self-test's run, and collects what its two jobs found or why they failed."""

import zipfile

from ralph_bot.finding import Finding, Verdict, failed, ok
from ralph_bot.github.actions import Job, TicketRun
from ralph_bot.github.checks import CommitChecks
from ralph_bot.github.repo_address import WORKFLOW
from ralph_bot.github.run_endings import CANNOT_UPLOAD
from ralph_bot.loop.model.facts import Check
from ralph_bot.loop.model.result import MAX_RESULT_BYTES
from ralph_bot.loop.rules.runs import DISPATCH_GRACE
from ralph_bot.onboarding.doctor import workflows
from ralph_bot.onboarding.doctor.live.session import LiveSession
from ralph_bot.onboarding.source_access import USE_ANOTHER
from ralph_bot.store.self_test import FINDINGS, FINDINGS_FILE, Findings, Link, read_self_test

LONGEST_QUEUE = 15 * 60
_READ_THE_LOG = "Correct what the output shows. The run's page has the whole log."


def follow_the_run(session: LiveSession) -> Findings:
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
    # The work job's failure comes last, so that it is the one shown if both failed in the same way.
    for job in reversed([job for job in jobs if job.conclusion == "failure"]):
        link, finding = _explain(session, job, run, from_work)
        findings[link] = [finding]
    if not any(job.conclusion == "failure" for job in jobs):
        findings |= _what_is_missing(from_work, from_steer)
    return findings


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
    for artifact in session.actions.artifacts_of(run):
        if artifact.name.startswith("ralph-files-"):
            session.actions.download(artifact, path := session.folder / "files.zip")
            try:
                with zipfile.ZipFile(path) as archive, archive.open(FINDINGS_FILE) as file:
                    return FINDINGS.validate_json(file.read(MAX_RESULT_BYTES))
            except (KeyError, ValueError, zipfile.BadZipFile):
                return {Link.ARTIFACT: [failed("The work job's findings cannot be read.", "Run this again.")]}
    return {}


def _explain(session: LiveSession, job: Job, run: TicketRun, from_work: Findings) -> tuple[Link, Finding]:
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
