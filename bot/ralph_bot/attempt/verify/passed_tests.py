"""Warns about new tests that were skipped, and about acceptance criteria for which no named test ran and passed."""

import re
from posixpath import basename

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.verify.changes import before_own_commits, written_tests
from ralph_bot.loop.model.report import CriterionTests
from ralph_bot.loop.model.result import MAX_TESTS_NAMED, CheckWarning, WarningKind
from ralph_bot.project.runners.reports import CaseResult, Ending
from ralph_bot.text.messages.numbers import listed
from ralph_bot.text.sanitize.escape import one_line

_GATE = r"(?:type.?check(?:s|ing)?|lint(?:er|ing|s)?|(?:(?:existing|unit|quality) )?(?:tests?|gates|checks)|build)"
# Many plans end each story with a criterion such as "Typecheck passes", which no test of its own can show.
_ABOUT_THE_GATES = re.compile(
    rf"(?i)(?:(?:all|the) )*{_GATE}(?:(?:,? and|,| ?/) ?{_GATE})* (?:still )?(?:pass(?:es)?|succeeds?)\.?"
)
_NEEDS_NO_TEST = re.compile(
    r"(?i)\b(?:document(?:ation|ed|s)|docs|docstrings?|doc comments?|readme|change ?log|release notes?|man page)\b"
    r"|\.(?:md|rst|adoc)\b|^(?:remove|delete|drop)\b|\b(?:is|are|been) (?:removed|deleted|dropped|gone)\b"
)
_KNOWN_BY_STEM = {"readme", "changelog"}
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
    )
    return CheckResult(warnings=[warning])


def check_criteria(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    story, tests, proof = ctx.task.story, proposal.checked.tests, proposal.checked.proof
    if not (story and tests and proof and (mapping := proposal.report.criteria)) or proof.verdict == "not_needed":
        return CheckResult()
    passed = [test for run in tests.runs for test in run.that(Ending.PASSED)]
    if tests.runs and not passed:
        return CheckResult(not_checked=["Tests for each criterion: the command does not list the tests that pass."])
    covered, exempt, warnings = [], [], []
    for number, text in enumerate(story.acceptance_criteria, 1):
        named = [name for entry in mapping if entry.criterion == number for name in entry.tests]
        if seen := [name for name in named if any(_is_named(test, name) for test in passed)]:
            covered.append(CriterionTests(criterion=number, tests=seen[:MAX_TESTS_NAMED]))
        elif ctx.config.has_blocking_gate and _ABOUT_THE_GATES.fullmatch(text.strip()):
            covered.append(CriterionTests(criterion=number))
        elif _NEEDS_NO_TEST.search(text):
            exempt.append(number)
        else:
            warnings.append(_warning(number, text, named))
    return CheckResult(warnings=warnings, proof=proof.replace(criteria=covered, untestable=exempt))


def check_named_files(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    """A criterion that needs no test can still name a file, which must then have changed on the branch."""
    story, tests, warnings = ctx.task.story, proposal.checked.tests, []
    for number, text in enumerate(story.acceptance_criteria if story and tests else (), 1):
        if tests and _NEEDS_NO_TEST.search(text) and (named := _files_named(ctx, text, tests.change.tree)):
            changes = ctx.workspace.objects.changes(before_own_commits(ctx), tests.change.tree)
            if not any(change.name in named for change in changes):
                message = f'Criterion {number} names {listed(named)}, which did not change: "{one_line(text, 200)}".'
                warnings.append(CheckWarning(kind=WarningKind.CRITERION, message=message))
    return CheckResult(warnings=warnings)


def _files_named(ctx: WorkContext, text: str, tree: str) -> list[str]:
    """Return the files whose path or name is in the text. README and CHANGELOG may lack their suffix."""
    words = {word.strip(".").lower() for word in re.findall(r"[\w./-]+", text)}
    paths = {*ctx.workspace.objects.files_under(ctx.ticket.start), *ctx.workspace.objects.files_under(tree)}
    named = (path for path in paths if path.lower() in words or ("." in path and basename(path).lower() in words))
    return sorted({*named, *(path for path in paths if path.partition(".")[0].lower() in words & _KNOWN_BY_STEM)})


def _warning(number: int, text: str, named: list[str]) -> CheckWarning:
    why = f" The agent named {listed(named)}, which did not run and pass." if named else ""
    return CheckWarning(
        kind=WarningKind.CRITERION,
        message=f'Criterion {number} has no test: "{one_line(text, 200).rstrip(".")}".{why}',
    )


def _is_named(test: CaseResult, name: str) -> bool:
    """Accept the test's own name, with or without its path and class, or the name of its file or class."""
    given, own = _words(name), {_words(test.name), _words(test.declared_name)} - {" "}
    return given != " " and (any(given.endswith(each) for each in own) or _words(test.group).endswith(given))


def _words(name: str) -> str:
    return " " + " ".join(re.findall(r"\w+", _EXTENSION.sub("", name)))
