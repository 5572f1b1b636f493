"""Checks that a story's tests fail before its change and pass after it, and gives each command its verdict."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import PurePosixPath

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Conditions, Proposal, StoryChange, StoryTests
from ralph_bot.attempt.test_run import TestRun
from ralph_bot.attempt.verify.changes import inline_tests, story_change, variation, written_tests
from ralph_bot.attempt.verify.trials import return_to_the_change, run_control, run_variation
from ralph_bot.git.objects import Changed
from ralph_bot.loop.model.report import Outcome
from ralph_bot.loop.model.result import MAX_TESTS_NAMED, Failure, Fault, Proof
from ralph_bot.loop.model.steps import BuildStep
from ralph_bot.project.path_kinds import is_code, is_product, is_test
from ralph_bot.project.runners.reports import Ending

_CHECKS = re.compile(r"check|verify|smoke")
_BEST_FIRST = ("proven", "checked", "passes_either_way", "unproven")
_LINES_BEFORE, _LINES_AFTER, _MAX_OUTPUT = 14, 4, 1200
_ONLY_TESTS = "Only tests changed."


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    """Prove a finished story. The check fails if one of its commands fails, or if a required proof is missing."""
    is_built = isinstance(ctx.ticket.step, BuildStep) and proposal.report.outcome is Outcome.DONE
    if not is_built or ctx.config.proof == "off":
        return CheckResult()
    change, deadline = story_change(ctx, proposal), time.monotonic() + ctx.config.proof_budget
    tests = StoryTests(change, runs_left=ctx.config.max_proof_runs - 2, deadline=deadline)
    if commands := _commands(ctx, proposal):
        tests = _run_with_the_change(ctx, tests, commands)
    if failed := next((run for run in tests.runs if not run.result.passed), None):
        result = failed.result
        how = "timed out" if result.timed_out else "could not be run" if result.is_missing else "fails"
        message, detail = f"The story's `verify` command {how}.", f"$ {failed.command.text}\n{result.output}"
        return CheckResult(
            failure=Failure(fault=Fault.UNPROVEN, message=message, detail=detail).needing(result.needed_hosts)
        )
    proofs = _compare(ctx, tests) or [Proof(verdict="unproven", detail="There is no `verify` command.")]
    best, *others = sorted(proofs, key=lambda proof: _BEST_FIRST.index(proof.verdict))
    best = best.replace(other_command=others[0].command if others else None)
    skipped = tuple(test for run in tests.runs for test in run.that(Ending.SKIPPED))
    tests = replace(tests, runs=tuple(run for run in tests.runs if run.ran_tests), skipped=skipped)
    failure = _missing_proof(ctx, change, best, proofs)
    if best.verdict != "proven" and (why := _why_not_needed(ctx, change, best)):
        best = best.replace(verdict="not_needed", detail=why, before="", after="")
    return CheckResult(failure=failure, proof=best, tests=tests)


def _why_not_needed(ctx: WorkContext, change: StoryChange, best: Proof) -> str:
    """Say why no test could fail without the change, if its kind is the reason."""
    paths, story = [file.path for file in change.files], ctx.task.story
    if paths and not any(map(is_product, paths)):
        kinds = sorted({"tests" if is_test(path) else "documentation" for path in paths})
        return f"Only {' and '.join(kinds)} changed."
    if paths and best.verdict == "passes_either_way" and story and ctx.task.is_refactoring(story.title):
        return "It is a refactoring, and its tests pass before and after."
    return best.detail if best.detail == _ONLY_TESTS else ""


def control(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    """Run the commands on the new code once more. If they fail now, their failures on other code showed nothing."""
    proof, tests = proposal.checked.proof, proposal.checked.tests
    if not (proof and tests and proof.verdict in ("proven", "checked")):
        return CheckResult()
    if not (failed := [run.command.text for run in run_control(ctx, tests, proof.commands) if not run.result.passed]):
        return CheckResult()
    # This proof has no command, so that the last review does not run it again and blame a later change.
    proof = Proof(verdict="unproven", detail=f"`{failed[0][:300]}` passed once, and fails when it runs again.")
    return CheckResult(failure=_missing_proof(ctx, tests.change, proof, []), proof=proof)


def _commands(ctx: WorkContext, proposal: Proposal) -> list[str]:
    """Return the plan's command and the agent's. If the agent names none now, its earlier one still counts."""
    proof, planned = ctx.task.proofs.get(ctx.ticket.story or ""), ctx.task.story.verify if ctx.task.story else None
    earlier = proof.commands if proof else []
    # After a person has edited the plan's command, the old one must not be taken for the agent's.
    earlier = [command for command in earlier if command != planned] if not planned or planned in earlier else []
    return list(dict.fromkeys(filter(None, (planned, proposal.report.verify or next(iter(earlier), None)))))


def _run_with_the_change(ctx: WorkContext, tests: StoryTests, commands: list[str]) -> StoryTests:
    """Find the simplest conditions under which the commands pass. Every later run gets the same."""
    change, workspace = tests.change, ctx.workspace
    runs = run_variation(ctx, tests, change.tree, commands, "with the change")
    further = [Conditions.BUILD] if workspace.has_built or not change.files else []
    # The command may need a build that a job's step made, and that neither `setup` nor a gate makes again.
    for conditions in [*further, *([Conditions.OLDER_BUILDS] if workspace.baseline.has_builds else [])]:
        if not all(run.result.passed for run in runs):
            tests = replace(tests, conditions=conditions)
            runs = run_variation(ctx, tests, change.tree, commands, "with the change")
    return replace(tests, runs=tuple(runs))


def _compare(ctx: WorkContext, tests: StoryTests) -> list[Proof]:
    """Run the commands on the old code with only the story's tests added, and give each one its verdict."""
    empty = [run for run in tests.runs if run.result.ran_no_tests or (run.tests and not run.ran_tests)]
    no_tests = Proof(verdict="unproven", detail="The command runs no tests.", ran_no_tests=True)
    proofs = [no_tests.replace(command=run.command.text) for run in empty]
    after, change = [run for run in tests.runs if run not in empty], tests.change
    if not (commands := [run.command.text for run in after]):
        return proofs
    code = [file for file in change.files if not any(_belongs_to_the_test(file, command) for command in commands)]
    mixed = inline_tests(ctx, code)
    if all(file in mixed and mixed[file][0].old == mixed[file][0].new for file in code):
        detail = _ONLY_TESTS if change.files else "Nothing changed."
        return [*proofs, *(Proof(verdict="passes_either_way", command=command, detail=detail) for command in commands)]
    old = variation(ctx, change, code, {file: rest.old + inline.new for file, (rest, inline) in mixed.items()})
    before = run_variation(ctx, tests, old, commands, "without the change")
    return_to_the_change(ctx, tests)
    if not before:
        detail = "`setup` fails without the change."
        return [*proofs, *(Proof(verdict="unproven", command=command, detail=detail) for command in commands)]
    written = cache(lambda: written_tests(ctx, change))
    return [*proofs, *(_verdict(one, other, written) for one, other in zip(before, after, strict=True))]


def _belongs_to_the_test(file: Changed, command: str) -> bool:
    is_named = file.path in (word.removeprefix("./") for word in command.split()[:2])
    return is_test(file.path) or (is_named and bool(_CHECKS.match(PurePosixPath(file.path).name)))


def _missing_proof(ctx: WorkContext, change: StoryChange, best: Proof, proofs: list[Proof]) -> Failure | None:
    """Apply `proof = "require"`. A person who writes a command in the plan has chosen what counts as a proof."""
    planned = ctx.task.story.verify if ctx.task.story else None
    is_persons = planned is not None and planned not in ctx.task.agent_commands
    is_checked = is_persons and any(proof.verdict == "checked" and proof.command == planned for proof in proofs)
    # No test can run before the story that creates the project.
    can_be_proven = ctx.task.project_exists and any(is_code(file.path) for file in change.files)
    if ctx.config.proof != "require" or best.verdict == "proven" or is_checked or not can_be_proven:
        return None
    advice = "Write a test that fails without the change, in a test file, and report its command as `verify`."
    return Failure(fault=Fault.UNPROVEN, message=f"The story is not proven. {best.detail}", detail=advice)


def _verdict(before: TestRun, after: TestRun, written_tests: Callable[[], Mapping[str, bool]]) -> Proof:
    """`after` has passed."""
    command, result = after.command.text, before.result
    if result.passed and not result.ran_no_tests:
        return Proof(verdict="passes_either_way", command=command, detail="The command passes without the change too.")
    if reason := _why_unproven(before):
        return Proof(verdict="unproven", command=command, detail=reason)
    checked = Proof(verdict="checked", command=command, before=_end(result.output, _LINES_BEFORE))
    checked = checked.replace(after=_end(after.result.output, _LINES_AFTER))
    if not after.ran_tests:
        return checked.replace(detail="The command fails without the change and passes with it, but it runs no test.")
    # Where a runner lists no passes, the command's success shows that a failed test passes now.
    passed, detail = {test.key for test in after.that(Ending.PASSED)}, ""
    files = [call.program.text for call in after.command.invocations if call.runner == "file"]
    # A failure that names no test may be that of another program, such as a linter that runs first.
    can_fail_elsewhere = after.command.has_other_check or (after.command.has_other_program and after.tests)
    if failed := [test for test in before.that(Ending.FAILED) if test.key in passed or not after.tests]:
        written = written_tests() if len(failed) > 1 else {}
        failed.sort(key=lambda test: test.declared_name not in written)
        names, output = [test.name for test in failed], failed[0].output
    elif before.has_load_error:
        names, output = _not_loaded(before, after, written_tests()) or files, next((t.output for t in before.tests), "")
        detail = "Without the change the tests cannot be imported or compiled."
    elif not before.tests and (result.has_failed_tests or not (result.ran_tests or can_fail_elsewhere)):
        names, output = files, ""
        detail = "" if names else "The test runner does not name its tests."
    else:
        return checked.replace(detail="The command fails without the change, but none of its tests does.")
    found = {"tests": names[:MAX_TESTS_NAMED], "test_count": len(names), "detail": detail}
    return checked.replace(verdict="proven", before=_end(output, _LINES_BEFORE) or checked.before, **found)


def _why_unproven(before: TestRun) -> str:
    result = before.result
    if result.timed_out:
        return "Without the change the command timed out."
    if before.that(Ending.FAILED) or any(test.is_load_error for test in before.tests):
        return ""
    if result.is_missing:
        return "Without the change the command cannot be run, which is not a failing test."
    if result.ran_no_tests and not before.has_load_error:
        return "Without the change the command finds no tests: they are not in a file of their own."
    return ""


def _not_loaded(before: TestRun, after: TestRun, written: Mapping[str, bool]) -> list[str]:
    """Name the tests that could not run. One file that does not load can stop all, so prefer the story's own."""
    ran = {test.key for test in before.tests if not test.is_load_error}
    missing = [test for test in after.that(Ending.PASSED) if test.key not in ran]
    return [test.name for test in missing if test.declared_name in written] or [test.name for test in missing]


def _end(output: str, lines: int) -> str:
    kept = [line for line in output.splitlines() if line.strip(" -=")]
    return "\n".join(kept[-lines:])[-_MAX_OUTPUT:]
