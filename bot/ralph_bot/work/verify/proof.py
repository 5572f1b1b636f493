"""Checks that a story's command fails before its change and passes after it, and that earlier ones pass."""

import re
from pathlib import PurePosixPath

from ralph_bot.git.objects import Changed
from ralph_bot.loop.model.result import Failure, Fault, Outcome, Proof
from ralph_bot.loop.model.ticket import Step
from ralph_bot.work.context import CommandResult, WorkContext
from ralph_bot.work.models import Evidence, Proposal
from ralph_bot.work.path_kinds import is_code, is_test
from ralph_bot.work.setup import outdates_setup, project_exists, run_setup
from ralph_bot.work.verify.gates import build
from ralph_bot.workspace.build_outputs import forget_bytecode, outputs_hidden

SHORTEST_TIMEOUT = 600
_CHECKS = re.compile(r"check|verify|smoke")


def check(ctx: WorkContext, proposal: Proposal) -> Evidence:
    """Prove a finished story. The check fails if the story's command fails, or if a required proof is missing."""
    is_finished = ctx.ticket.step is Step.STORY and proposal.report.outcome is Outcome.DONE
    if not is_finished or ctx.is_open_ended or ctx.config.proof == "off":
        return Evidence()
    start, tree, changes = _before_the_story(ctx), proposal.change.tree or proposal.start, list(proposal.change.files)
    if start != proposal.start:
        changes = [c for c in ctx.workspace.objects.changes(start, tree) if c.path not in ctx.bookkeeping]
    command = _command(ctx, proposal)
    if command is None:
        found: Proof | Failure = Proof(verdict="unproven", detail="There is no `verify` command.")
    else:
        found = _compare(ctx, command, tree, changes)
    if isinstance(found, Failure):
        return Evidence(found)
    # No test can run before the story that creates the project.
    can_be_proven = project_exists(ctx.state) and any(is_code(change.path) for change in changes)
    if ctx.config.proof == "require" and found.verdict != "proven" and can_be_proven:
        advice = "Write a test that fails without the change, in a test file, and report its command as `verify`."
        if ctx.story and ctx.story.verify:
            advice = f"Write a test, in a test file, that makes `{command}` fail without the change."
        message = f"The story is not proven. {found.detail}"
        return Evidence(Failure(fault=Fault.UNPROVEN, message=message, detail=advice), proof=found)
    return Evidence(proof=found)


def recheck(ctx: WorkContext) -> dict[str, str]:
    """Return the output for each story whose command now fails, or no longer finds the tests that proved it."""
    start, commands = ctx.ticket.start, dict.fromkeys(ctx.ticket.recheck.values())
    runs = {command: _run(ctx, command, start, "again") for command in commands}
    failed = [command for command, ran in runs.items() if not ran.passed]
    if failed and ctx.config.quality_gates:
        # When these commands first passed, the gates had run before them.
        build(ctx, start)
        runs |= {command: _run(ctx, command, start, "again") for command in failed}
    proven = {story for story, record in ctx.state.stories.items() if record.proof and record.proof.verdict == "proven"}
    return {
        story: f"$ {command}\n{runs[command].output}"
        for story, command in ctx.ticket.recheck.items()
        if not runs[command].passed or (runs[command].ran_no_tests and story in proven)
    }


def _command(ctx: WorkContext, proposal: Proposal) -> str | None:
    record = ctx.state.stories.get(ctx.ticket.story or "")
    earlier = record.proof.command if record and record.proof else None
    return (ctx.story.verify if ctx.story else None) or proposal.report.verify or earlier


def _before_the_story(ctx: WorkContext) -> str:
    """Return the commit before the story's first one, which is what the story is proven against."""
    first = None
    for run in reversed([run for run in ctx.state.ledger if run.commit]):
        if run.story != ctx.ticket.story or run.outcome is not Outcome.MORE:
            break
        first = run.commit
    parent = first and ctx.workspace.git.attempt("rev-parse", "--verify", "--quiet", f"{first}^").text
    return parent or ctx.ticket.start


def _compare(ctx: WorkContext, command: str, tree: str, changes: list[Changed]) -> Proof | Failure:
    """Run the command with and without the change, in the same folder, with build outputs hidden."""
    workspace = ctx.workspace
    code = [change for change in changes if not _belongs_to_the_test(change.path, command)]
    with outputs_hidden(workspace) as outputs:
        after = _run(ctx, command, tree, "with the change")
        needs_a_build = not after.passed and (outputs.held_a_build or not changes)
        if needs_a_build:
            run_setup(ctx, Fault.SETUP)
            workspace.restore(tree)
            build(ctx, tree)
            after = _run(ctx, command, tree, "with the change")
        if not after.passed:
            how = "timed out" if after.timed_out else "could not be run" if after.is_missing else "fails"
            message = f"The story's `verify` command {how}."
            return Failure(fault=Fault.UNPROVEN, message=message, detail=f"$ {command}\n{after.output}")
        if after.ran_no_tests:
            return Proof(verdict="unproven", command=command, detail="The command runs no tests.")
        if not code:
            detail = "Only tests changed." if changes else "Nothing changed."
            return Proof(verdict="passes_either_way", command=command, detail=detail)

        old = workspace.objects.without(tree, code)
        outputs.hide()
        try:
            workspace.restore(old)
            forget_bytecode(workspace.path, (change.path for change in code))
            if project_exists(ctx.state) and (needs_a_build or outdates_setup(ctx.config, code)):
                if run_setup(ctx, Fault.SETUP):
                    return Proof(verdict="unproven", command=command, detail="`setup` fails without the change.")
                workspace.restore(old)
            if needs_a_build:
                build(ctx, old)
            return _verdict(command, _run(ctx, command, None, "without the change"))
        finally:
            workspace.restore(tree)
            forget_bytecode(workspace.path, (change.path for change in code))


def _belongs_to_the_test(path: str, command: str) -> bool:
    is_named = path in (word.removeprefix("./") for word in command.split()[:2])
    return is_test(path) or (is_named and bool(_CHECKS.match(PurePosixPath(path).name)))


def _verdict(command: str, before: CommandResult) -> Proof:
    if before.is_missing:
        detail = "Without the change the command cannot be run, which is not a failing test."
    elif before.timed_out:
        detail = "Without the change the command timed out."
    elif before.ran_no_tests:
        detail = "Without the change the command finds no tests: they are not in a file of their own."
    elif before.passed:
        return Proof(verdict="passes_either_way", command=command, detail="The command passes without the change too.")
    else:
        return Proof(verdict="proven", command=command)
    return Proof(verdict="unproven", command=command, detail=detail)


def _run(ctx: WorkContext, command: str, tree: str | None, when: str) -> CommandResult:
    """Run the command, and then restore the files to `tree`."""
    ctx.display.phase(f"Proof, {when}: {command}")
    ran = ctx.run(command, max([SHORTEST_TIMEOUT, *(gate.timeout for gate in ctx.config.quality_gates.values())]))
    if tree:
        ctx.workspace.restore(tree)
    return ran
