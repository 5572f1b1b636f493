"""Warns about new tests that were skipped, and about acceptance criteria for which no named test ran and passed."""

import re

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.verify.changes import written_tests
from ralph_bot.loop.model.result import MAX_TESTS_NAMED, CheckWarning, CriterionTests, WarningKind
from ralph_bot.loop.model.steps import WarningsStep
from ralph_bot.project.path_kinds import is_code
from ralph_bot.project.runners.reports import CaseResult, Ending
from ralph_bot.text.messages.numbers import listed
from ralph_bot.text.sanitize.escape import one_line

_GATE = r"(?:type.?check(?:s|ing)?|lint(?:er|ing|s)?|(?:(?:existing|unit|quality) )?(?:tests?|gates|checks)|build)"
# Many plans end each story with a criterion such as "Typecheck passes", which no test of its own can show.
_ABOUT_THE_GATES = re.compile(
    rf"(?i)(?:(?:all|the) )*{_GATE}(?:(?:,? and|,| ?/) ?{_GATE})* (?:still )?(?:pass(?:es)?|succeeds?)\.?"
)
_EXTENSION = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt)\b")


def check_skipped(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    if not (tests := proposal.checked.tests) or not tests.skipped:
        return CheckResult()
    new = {name for name, is_new in written_tests(ctx, tests.change).items() if is_new}
    passed = new & {test.declared_name for run in tests.runs for test in run.that(Ending.PASSED)}
    skipped = {test.declared_name: test.output for test in tests.skipped if test.declared_name in new - passed}
    if not skipped:
        return CheckResult()
    warning = CheckWarning(
        kind=WarningKind.SKIPPED_TEST,
        message=f"New tests were skipped in this run, so they show nothing: {listed(skipped)}.",
        detail="\n".join(f"{name}: {reason}" for name, reason in skipped.items() if reason),
        # A test for another platform, beside tests that ran, is usually meant to be skipped here.
        advice="" if passed else "Make them run here, or add tests that do.",
    )
    return CheckResult(warnings=[warning])


def check_criteria(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    story, tests, proof = ctx.task.story, proposal.checked.tests, proposal.checked.proof
    # Leaving the mapping out of a second report must not make its warnings go away.
    mapping = proposal.report.criteria or (ctx.task.criteria if isinstance(ctx.ticket.step, WarningsStep) else ())
    if not (story and story.acceptance_criteria and tests and proof and mapping):
        return CheckResult()
    passed = [test for run in tests.runs for test in run.that(Ending.PASSED)]
    if tests.runs and not passed:
        return CheckResult(not_checked=["Tests for each criterion: the command does not list the tests that pass."])
    if not (passed or any(is_code(file.path) for file in tests.change.files)):
        return CheckResult(not_checked=["Tests for each criterion: no code changed, and no test ran."])
    covered, warnings = [], []
    for number, text in enumerate(story.acceptance_criteria, 1):
        named = [name for entry in mapping if entry.criterion == number for name in entry.tests]
        if seen := [name for name in named if any(_is_named(test, name) for test in passed)]:
            covered.append(CriterionTests(criterion=number, tests=seen[:MAX_TESTS_NAMED]))
        elif ctx.config.has_blocking_gate and _ABOUT_THE_GATES.fullmatch(text.strip()):
            covered.append(CriterionTests(criterion=number))
        else:
            warnings.append(_warning(number, text, named))
    return CheckResult(warnings=warnings, proof=proof.replace(criteria=covered))


def _warning(number: int, text: str, named: list[str]) -> CheckWarning:
    why = f" The agent named {listed(named)}, which did not run and pass." if named else ""
    return CheckWarning(
        kind=WarningKind.CRITERION,
        message=f'Criterion {number} has no test: "{one_line(text, 200).rstrip(".")}".{why}',
        advice='Add a test that your `verify` command runs, and name it under "criteria".',
    )


def _is_named(test: CaseResult, name: str) -> bool:
    """Accept the test's own name, with or without its path and class, or the name of its file or class."""
    given, own = _words(name), {_words(test.name), _words(test.declared_name)} - {" "}
    return given != " " and (any(given.endswith(each) for each in own) or _words(test.group).endswith(given))


def _words(name: str) -> str:
    return " " + " ".join(re.findall(r"\w+", _EXTENSION.sub("", name)))
