"""Makes each changed function return a trivial value at once, and warns if the story's tests still pass."""

from dataclasses import replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal, StoryTests
from ralph_bot.attempt.verify.changes import read_edits
from ralph_bot.attempt.verify.trials import exhausted_limit, return_to_the_change, run_variation
from ralph_bot.git.objects import Changed
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.project.mutants import Function, changed_functions
from ralph_bot.project.path_kinds import is_code
from ralph_bot.project.runners.reports import Ending
from ralph_bot.project.syntax_trees import is_unsupported, language_of
from ralph_bot.text.messages.numbers import listed

MAX_FILES = 100
# A mutant can loop for ever. It counts as noticed after this many times the usual run, plus these seconds.
_SLOWDOWN, _GRACE_SECONDS = 3, 30


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    tests, proof = proposal.checked.tests, proposal.checked.proof
    # Any other verdict says already that the tests do not depend on the change.
    if not (tests and proof and proof.verdict == "proven"):
        return CheckResult()
    code = [file for file in tests.change.files if is_code(file.path) and file.new_mode.startswith("100")]
    known = [file for file in code if language_of(file.path)]
    sources = read_edits(ctx.workspace.objects, known[:MAX_FILES])
    skipped = {
        "Ralph cannot read their language": [file.name for file in code if is_unsupported(file.path)],
        "they are too large, or too many": [file.name for file in known if file not in sources],
    }
    functions = [(file, function) for file, edit in sources.items() for function in changed_functions(*edit)]
    warnings = []
    for file, function in sorted(functions, key=lambda pair: -pair[1].weight):
        if limit := exhausted_limit(tests):
            skipped.setdefault(f"{limit} allows no more runs", []).append(function.name)
            continue
        survivors, tests = _survivors(ctx, tests, file, function)
        if survivors:
            warnings.append(_warning(function, survivors))
        elif survivors is None:
            skipped.setdefault("a trivial version does not build", []).append(function.name)
    return_to_the_change(ctx, tests)
    reasons = [f"Whether the tests notice {listed(names)}: {why}." for why, names in skipped.items() if names]
    return CheckResult(warnings=warnings, not_checked=reasons, tests=tests)


def _survivors(
    ctx: WorkContext, tests: StoryTests, file: Changed, function: Function
) -> tuple[list[str] | None, StoryTests]:
    """Return the values that were tried if the tests pass with all of them, or None if a mutant does not build.

    A test may expect the first trivial value by chance, so the second is tried too if the limits allow.
    """
    objects, commands = ctx.workspace.objects, [run.command.text for run in tests.runs]
    timeout = _GRACE_SECONDS + _SLOWDOWN * max(run.result.seconds for run in tests.runs)
    survivors: list[str] = []
    for mutant in function.mutants:
        if survivors and exhausted_limit(tests):
            break
        tests = replace(tests, runs_left=tests.runs_left - 1)
        tree = objects.with_files(tests.change.tree, {file.path: mutant.source.encode()}, file.new_mode)
        when = f"with {function.name} returning {mutant.value or 'at once'}"
        runs = run_variation(ctx, tests, tree, commands, when, timeout)
        failed = [run for run in runs if not run.result.passed]
        # Python and JavaScript run a function while importing its module, so there a load error is the mutant's doing.
        is_unbuilt = function.is_compiled and any(run.has_load_error and not run.that(Ending.FAILED) for run in failed)
        if not runs or is_unbuilt:
            return None, tests
        if failed:
            return [], tests
        survivors.append(mutant.value)
    return survivors, tests


def _warning(function: Function, survivors: list[str]) -> CheckWarning:
    values = " or ".join(f"`{value}`" for value in survivors if value)
    what = f"only returns {values}" if values else "does nothing"
    message = f"The story's tests still pass if `{function.name}` in `{function.source.path}` {what}."
    return CheckWarning(kind=WarningKind.UNTESTED_FUNCTION, message=message)
