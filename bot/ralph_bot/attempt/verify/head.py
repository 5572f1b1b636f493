"""Tests the branch's head as it is, with no agent: with the gates, and the commands of the stories and findings."""

import re
from dataclasses import replace

from ralph_bot.attempt.context import CommandResult, WorkContext
from ralph_bot.attempt.proposal import Change, Proposal
from ralph_bot.attempt.propose.verify_command import repeatable
from ralph_bot.attempt.test_run import run_tests
from ralph_bot.attempt.verify import gates
from ralph_bot.attempt.verify.trials import as_gate, build, run_gate, run_on
from ralph_bot.loop.model.report import ReviewFinding
from ralph_bot.loop.model.result import HeadCheck
from ralph_bot.loop.model.steps import ReviewStep
from ralph_bot.project.path_kinds import is_documentation

MAX_COMMANDS = 5
TIMEOUT = 120
_MAX_OUTPUT = 1500
# The shell, `python -c` or `node -e` could not parse the command itself.
_OWN_SYNTAX_ERROR = re.compile(
    r"""^(?:ba)?sh: -c: |\A *File "<(?:string|stdin)>", line \d+\n|\A\[eval\]:\d+\n(?:.*\n){1,5}SyntaxError""",
    re.MULTILINE,
)


def check_head(ctx: WorkContext, step: ReviewStep) -> HeadCheck:
    """Run every gate if the step asks for that, and label the earlier findings by what their commands do now."""
    start, check = ctx.ticket.start, HeadCheck()
    if step.runs_gates:
        found = gates.check(ctx, Proposal(start, Change(start)))
        paths = {change.path for change in ctx.workspace.objects.changes(ctx.ticket.merge_base or start, start)}
        is_prose = all(is_documentation(path) for path in paths - {*ctx.bookkeeping, ctx.task.plan.source_file})
        results = [gate.replace(output="") for gate in found.gates]
        check = HeadCheck(gates=results, failure=found.failure, is_documentation=is_prose)
    return check.replace(bugs=[_reproduce(ctx, finding) for finding in step.bugs])


def recheck(ctx: WorkContext, commands: dict[str, str]) -> dict[str, str]:
    """Return the output for each story whose command now fails, or no longer finds the tests that proved it."""
    start, proofs, wanted = ctx.ticket.start, ctx.task.proofs, list(commands.items())

    def run(command: str) -> CommandResult:
        return run_on(ctx, start, run_tests, as_gate(ctx, command), f"Proof, again: {command}").result

    wanted += [(story, other) for story in commands if (proof := proofs.get(story)) and (other := proof.other_command)]
    runs = {command: run(command) for command in dict.fromkeys(command for _, command in wanted)}
    if (failed := [command for command, ran in runs.items() if not ran.passed]) and ctx.config.quality_gates:
        # When these commands first passed, the gates had run before them.
        build(ctx, start)
        runs |= {command: run(command) for command in failed}
    proven = {(story, proof.command) for story, proof in proofs.items() if proof.verdict == "proven"}
    return {
        story: f"$ {command}\n{runs[command].output}"
        for story, command in wanted
        if not runs[command].passed or (runs[command].ran_no_tests and (story, command) in proven)
    }


def reproduce_findings(ctx: WorkContext, proposal: Proposal) -> Proposal:
    """Label each finding that has a command. It is reproduced if the command runs, and fails."""
    verdict = proposal.verdict
    if verdict is None or proposal.failure or not (tried := [each for each in verdict.unmet if each.reproduce]):
        return proposal
    findings = [_reproduce(ctx, finding) if finding in tried[:MAX_COMMANDS] else finding for finding in verdict.unmet]
    return replace(proposal, verdict=verdict.replace(unmet=findings))


def _reproduce(ctx: WorkContext, finding: ReviewFinding) -> ReviewFinding:
    command = repeatable(finding.reproduce or "", ctx.workspace.path)
    ran = run_on(ctx, ctx.ticket.start, run_gate, as_gate(ctx, command, TIMEOUT), f"Reproducing a finding: {command}")
    # A command that cannot be run, or does not end, shows neither that there is a bug nor that there is none.
    is_mistyped = not ran.passed and _OWN_SYNTAX_ERROR.search(ran.output)
    reproduced = None if ran.is_missing or ran.timed_out or ran.needed_hosts or is_mistyped else not ran.passed
    return finding.replace(reproduce=command, reproduced=reproduced, output=ran.output[-_MAX_OUTPUT:])
