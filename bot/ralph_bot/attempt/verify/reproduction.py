"""Runs the commands with which the reviewing agent says that its findings can be reproduced."""

import re
from dataclasses import replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Proposal
from ralph_bot.attempt.propose.verify_command import repeatable
from ralph_bot.attempt.setup import run_setup
from ralph_bot.loop.model.result import Fault, Finding
from ralph_bot.loop.model.steps import ReviewStep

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
