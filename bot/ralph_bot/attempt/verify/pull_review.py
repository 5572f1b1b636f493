"""What Ralph adds to a review that a person has asked for: the proof, and which findings are on a line of the diff."""

import re
import shlex
from dataclasses import replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import Proposal
from ralph_bot.attempt.verify import proof
from ralph_bot.git.objects import ABSENT, Changed
from ralph_bot.loop.model.report import ReviewFinding
from ralph_bot.loop.model.result import Proof
from ralph_bot.plan.story import Plan
from ralph_bot.project.path_kinds import is_source, is_test
from ralph_bot.project.runners.commands import parse_command
from ralph_bot.project.runners.rewriting import selecting

_HUNK = re.compile(rb"(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@")


def complete(ctx: WorkContext, proposal: Proposal) -> Proposal:
    if proposal.verdict is None or proposal.failure:
        return proposal
    base = ctx.ticket.merge_base or proposal.start
    verdict = proposal.verdict.replace(unmet=[_locate(ctx, base, finding) for finding in proposal.verdict.unmet])
    found = _prove(ctx, replace(proposal, on_the_branch=tuple(ctx.workspace.objects.changes(base, proposal.start))))
    return replace(proposal, verdict=verdict, checked=proposal.checked.replace(proof=found))


def _prove(ctx: WorkContext, proposal: Proposal) -> Proof | None:
    """Prove the whole pull request as if it were one story."""
    tests = [file for file in proposal.on_the_branch if is_test(file.path) and file.new_mode != ABSENT]
    command = proposal.report.verify or _from_the_gates(ctx, tests)
    task = replace(ctx.task, ticket=ctx.ticket.as_built(), plan=Plan(user_stories=[]), proofs={})
    mode = "off" if ctx.config.proof == "off" else "report"
    ctx = replace(ctx, task=task, config=ctx.config.model_copy(update={"proof": mode}))
    found = proof.check(ctx, proposal := replace(proposal, report=proposal.report.replace(verify=command)))
    if found.failure:
        detail = "The command does not pass with the change."
        return Proof(verdict="unproven", command=command, detail=detail, after=found.failure.detail[-3000:])
    if not command and found.proof and found.proof.verdict == "unproven":
        why = "Ralph found no command that runs its tests." if tests else "It adds or changes no test file."
        return found.proof.replace(detail=why)
    return proof.control(ctx, replace(proposal, checked=found)).proof or found.proof


def _from_the_gates(ctx: WorkContext, tests: list[Changed]) -> str | None:
    """Return a command for the test files, for when the agent has named none."""
    paths = [file.path for file in tests if is_source(file.path)] or [file.path for file in tests]
    for name, gate in ctx.config.quality_gates.items() if tests else ():
        variables = "".join(f"export {shlex.quote(f'{key}={value}')} && " for key, value in gate.env.items())
        folder = f"cd {shlex.quote(gate.working_dir)} && " if gate.working_dir != "." else ""
        command = parse_command(variables + folder + gate.cmd, ctx.workspace.path)
        if selected := selecting(command, paths):
            return selected[0]
        if "test" in name.lower() and not command.invocations:
            return command.text
    return None


def _locate(ctx: WorkContext, base: str, finding: ReviewFinding) -> ReviewFinding:
    """GitHub takes a comment only on a line that its diff shows, which has three lines of context and finds renames."""
    git, diff, commits = ctx.workspace.git, ("diff-tree", "-r", "-M"), (base, ctx.ticket.start)
    path = finding.path.removeprefix(f"{ctx.workspace.path}/").removeprefix("./")
    if not (finding.line and path in git.paths(*diff, "--name-only", *commits)):
        return finding.replace(path=path)
    renames = git.paths(*diff, "--name-status", "--diff-filter=R", *commits)
    old = dict(zip(renames[2::3], renames[1::3], strict=True)).get(path, path)
    hunks = _HUNK.findall(git.raw(*diff, "-U3", *commits, "--", old, path))
    is_in_diff = any(0 <= finding.line - int(first) < int(length or 1) for first, length in hunks)
    return finding.replace(path=path, is_in_diff=is_in_diff)
