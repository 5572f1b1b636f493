"""Runs the base's version of each changed test file on the new code, and warns about what no longer holds."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal, StoryTests
from ralph_bot.attempt.test_run import TestRun
from ralph_bot.attempt.verify.changes import Edit, before_own_commits, inline_tests, read_edits, variation
from ralph_bot.attempt.verify.trials import exhausted_limit, return_to_the_change, run_control, run_variation
from ralph_bot.decoding import decode_leniently
from ralph_bot.git.objects import ABSENT
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.path_kinds import is_code, is_source, is_test
from ralph_bot.project.runners.reports import Ending
from ralph_bot.project.runners.rewriting import selecting
from ralph_bot.project.test_suites import read_suite
from ralph_bot.text.messages.numbers import listed

_TEST_FILE = re.compile(r"(?:^|/)test[^/]*$|[._-](?:tests?|spec)\.\w+$")
_MAX_DIFF_LINES = 30
# Comparing lines takes quadratic time at worst.
_MAX_COMPARED_LINES = 5000


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    if not (tests := proposal.checked.tests) or not any(is_code(file.path) for file in tests.change.files):
        return CheckResult()
    changed = [file for file in tests.change.files if is_test(file.path)]
    edited = read_edits(ctx.workspace.objects, (f for f in changed if ABSENT not in (f.old_mode, f.new_mode)))
    mixed = inline_tests(ctx, (file for file in tests.change.files if file not in changed))
    edits = [*edited.values(), *(inline for _, inline in mixed.values() if inline.old)]
    if not any(edit.old.strip() for edit in edits):
        return CheckResult()
    commands, others = _commands(tests, edits)
    if not commands:
        return _not_checked(f"the story's command runs no test that is known to use {listed(others)}")
    if limit := exhausted_limit(tests):
        return _not_checked(f"{limit} allows no more runs")

    selects_files = commands != [run.command.text for run in tests.runs]
    # A new test file may rely on the new helpers, but a command that names it cannot run without it.
    undone = (file for file in changed if selects_files or file.old_mode != ABSENT)
    tree = variation(ctx, tests.change, undone, {file: code.new + inline.old for file, (code, inline) in mixed.items()})
    old = run_variation(ctx, tests, tree, commands, "with the old tests")
    found = CheckResult() if old else _not_checked("`setup` fails with them")
    if failed := [run for run in old if not run.result.passed]:
        # The command may fail for a reason of its own, such as a service that is not there.
        found = _evidence(ctx, failed, run_control(ctx, tests, commands), edits, proposal)
    return_to_the_change(ctx, tests)
    found = found.replace(tests=replace(tests, runs_left=tests.runs_left - 1))
    return found.then(_not_checked(f"the story's command cannot run {listed(others)}")) if others else found


def _commands(tests: StoryTests, edits: list[Edit]) -> tuple[list[str], list[str]]:
    """Return the commands that run the changed test files, and the files that none of them can run."""
    sources = (edit for edit in edits if is_source(edit.path))
    left = [path for path, old, _ in sources if _TEST_FILE.search(path) or read_suite(path, old).tests]
    if not left:
        # Only helpers, fixtures or snapshots changed, and the story's own tests are the likeliest to use them.
        commands = [run.command.text for run in tests.runs]
        return commands, [] if commands else [edit.path for edit in edits]
    commands = []
    for run in tests.runs:
        # Ralph cannot see what a command such as `make test` selects.
        found = selecting(run.command, left) if run.command.invocations else (run.command.text, left)
        if found and left:
            commands.append(found[0])
            left = [name for name in left if name not in found[1]]
    return commands, left


def _evidence(
    ctx: WorkContext, failed: list[TestRun], new: list[TestRun], edits: list[Edit], proposal: Proposal
) -> CheckResult:
    still_failing = {test.key for run in new for test in run.that(Ending.FAILED)}
    broken = [test for run in failed for test in run.that(Ending.FAILED) if test.key not in still_failing]
    if not broken and any(run.result.is_missing or run.result.timed_out for run in failed):
        return _not_checked("their command timed out or could not be run")
    if not broken and not all(run.result.passed for run in new):
        return CheckResult() if still_failing else _not_checked("their command fails with the new tests too")
    names = list(dict.fromkeys(test.declared_name for test in broken))
    if (base := before_own_commits(ctx)) != ctx.ticket.start:
        # A test that Ralph itself has added to the pull request describes no existing behaviour.
        blobs = ctx.workspace.objects.read(f"{base}:{edit.path}" for edit in edits)
        on_base, at_start = "".join(decode_leniently(b or b"") for b in blobs), "".join(edit.old for edit in edits)
        names = [name for name in names if name in on_base or name not in at_start]
        if not on_base or (broken and not names):
            return CheckResult()
    every = [(path, *found) for path, old, now in edits for found in _edited_lines(old, now, names)]
    hunks = [(path, hunk) for path, is_theirs, hunk in every if is_theirs] or [(path, hunk) for path, _, hunk in every]
    paths = listed(dict.fromkeys(path for path, _ in hunks) or [edit.path for edit in edits])
    what = f"The old tests {listed(names)} in {paths} fail" if names else f"The old tests in {paths} fail"
    what = f"The old version of {listed(names)} in {paths} fails" if len(names) == 1 else what
    lines = [line for _, hunk in hunks for line in hunk]
    # A weakening that was found shows the reason already.
    reason = "" if proposal.checked.weakenings else proposal.report.weakening_reason.strip()
    warning = CheckWarning(
        kind=WarningKind.OLD_TEST,
        message=f"{what} on the new code, so existing behaviour has changed."
        + (reason and f" The agent says: {reason}"),
        detail="\n".join(lines[:_MAX_DIFF_LINES]) or failed[0].result.output[-1500:],
    )
    return CheckResult(warnings=[warning])


def _edited_lines(old: str, new: str, names: list[str]) -> Iterator[tuple[bool, list[str]]]:
    """Yield each place where lines were replaced or removed, and whether it is in or just above a named test."""
    before, after = (text.splitlines()[:_MAX_COMPARED_LINES] for text in (old, new))
    spans = [_span(before, number) for number, line in enumerate(before) if any(name in line for name in names)]
    for action, start, end, new_start, new_end in difflib.SequenceMatcher(None, before, after).get_opcodes():
        if action in ("replace", "delete") and any(line.strip() for line in before[start:end]):
            hunk = [f"-{line}" for line in before[start:end]]
            hunk += [f"+{line}" for line in after[new_start:new_end][: end - start + 3]]
            yield any(first < end and start < last for first, last in spans), [line[:200] for line in hunk]


def _span(lines: list[str], number: int) -> tuple[int, int]:
    """Return the lines from the blank one above a test's first line to the end of its indented body."""
    indent = len(lines[number]) - len(lines[number].lstrip())
    first = next((n for n in range(number, -1, -1) if not lines[n].strip()), 0)
    rest = range(number + 1, len(lines))
    return first, next((n for n in rest if lines[n][: indent + 1].strip()), len(lines))


def _not_checked(reason: str) -> CheckResult:
    return CheckResult(not_checked=[f"The old tests on the new code: {reason}."])
