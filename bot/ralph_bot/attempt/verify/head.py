"""Tests the branch's head as it is, with no agent: with the gates, and the commands of the stories and findings."""

import re
from dataclasses import replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Change, Proposal
from ralph_bot.attempt.propose.verify_command import repeatable
from ralph_bot.attempt.setup import run_setup
from ralph_bot.attempt.verify import gates
from ralph_bot.loop.model.result import Fault, Finding, HeadCheck
from ralph_bot.loop.model.steps import ReviewStep
from ralph_bot.project.path_kinds import is_documentation


def check_head(ctx: WorkContext, step: ReviewStep) -> HeadCheck:
    """Run every gate if the step asks for that, and then the findings' commands."""
    start = ctx.ticket.start
    if not step.runs_gates:
        return HeadCheck(bugs=run_again(ctx, step.bugs))
    found = gates.check(ctx, Proposal(start, Change(start)))
    own = (*ctx.bookkeeping, ctx.task.plan.source_file)
    paths = (change.path for change in ctx.workspace.objects.changes(ctx.ticket.merge_base or start, start))
    return HeadCheck(
        gates=[gate.replace(output="") for gate in found.gates],
        failure=found.failure,
        is_documentation=all(is_documentation(path) for path in paths if path not in own),
        bugs=run_again(ctx, step.bugs),
    )


MAX_COMMANDS = 5
TIMEOUT = 120
_MAX_OUTPUT = 1500
# The shell, `python -c` or `node -e` could not parse the command itself.
_OWN_SYNTAX_ERROR = re.compile(
    r"""^(?:ba)?sh: -c: |\A *File "<(?:string|stdin)>", line \d+\n|\A\[eval\]:\d+\n(?:.*\n){1,5}SyntaxError""",
    re.MULTILINE,
)


def reproduce_findings(ctx: WorkContext, proposal: Proposal) -> Proposal:
    """Label each finding that has a command. It is reproduced if the command runs, and fails."""
    verdict = proposal.verdict
    if verdict is None or proposal.failure or not any(finding.reproduce for finding in verdict.unmet):
        return proposal
    # A review with no command to run first has not run `setup` yet.
    step = ctx.ticket.step
    if isinstance(step, ReviewStep) and not step.tests_the_head and run_setup(ctx, Fault.SETUP):
        return proposal
    tried = [finding for finding in verdict.unmet if finding.reproduce][:MAX_COMMANDS]
    findings = [_run(ctx, finding) if finding in tried else finding for finding in verdict.unmet]
    return replace(proposal, verdict=verdict.replace(unmet=findings))


def run_again(ctx: WorkContext, findings: list[Finding]) -> list[Finding]:
    """Return the earlier findings, labelled by what their commands do now."""
    return [_run(ctx, finding) for finding in findings]


def _run(ctx: WorkContext, finding: Finding) -> Finding:
    command = repeatable(finding.reproduce or "", ctx.workspace.path)
    ctx.display.phase(f"Reproducing a finding: {command}")
    ran = ctx.run(command, TIMEOUT)
    ctx.workspace.restore(ctx.ticket.start)
    # A command that cannot be run, or does not end, shows neither that there is a bug nor that there is none.
    is_mistyped = not ran.passed and _OWN_SYNTAX_ERROR.search(ran.output)
    reproduced = None if ran.is_missing or ran.timed_out or ran.needed_hosts or is_mistyped else not ran.passed
    return finding.replace(reproduce=command, reproduced=reproduced, output=ran.output[-_MAX_OUTPUT:])
