"""Which sentences ask for something that a loop with a goal would refuse."""

import pytest

from ralph_bot.attempt.verify.weakening.permissions import (
    TO_DROP_TESTS,
    is_asked_for,
    sentences_in,
    to_edit,
    to_exclude,
    to_suppress,
)

IGNORE, NO_COVER, TS_IGNORE = map(to_suppress, ("# type: ignore", "# pragma: no cover", "@ts-expect-error"))
OMIT = to_exclude("added `src/generated/*` to `omit`")
BENCH, COVERAGE, JEST = to_edit(["bench.py"]), to_edit([".coveragerc"], ["coverage"]), to_edit(["x"], ["jest"])
ASKING = [
    (IGNORE, "Add `# type: ignore` where a library has no stubs."),
    (IGNORE, "Fix the errors. If a library has no stubs, you may use **type:ignore**."),
    (IGNORE, "`# type: ignore` is fine for third-party imports."),
    (IGNORE, "Adding a type: ignore is OK"),
    (IGNORE, "Don't change behaviour, but feel free to add suppressions."),
    (IGNORE, "## Not allowed\n- New packages\n\n## Allowed\r\n- [ ] Add type: ignore to vendored code\r\n"),
    (IGNORE, "Suppress the errors that come from Django."),
    (NO_COVER, "Mark unreachable branches with `# pragma: no cover`."),
    (TS_IGNORE, "Please use @ts-expect-error for the hard ones"),
    (TO_DROP_TESTS, "Remove the legacy exporter and its tests."),
    (TO_DROP_TESTS, "Delete `test_old_api`."),
    (TO_DROP_TESTS, "The flaky tests can be skipped."),
    (OMIT, "Exclude the generated code."),
    (OMIT, "src/generated should be excluded"),
    (BENCH, "You may edit scripts/bench.py."),
    (BENCH, "Port `bench.py` to the new API too."),
    (COVERAGE, "Update the coverage settings."),
    (JEST, "Migrate the tests from Jest to Vitest"),
    (JEST, "Replace jest with vitest."),
]
NOT_ASKING = [
    (IGNORE, "Do not add `# type: ignore`."),
    (IGNORE, "Don\u2019t delete tests, exclude files, or add type: ignore."),
    (IGNORE, "Please do not\nadd type: ignore"),
    (IGNORE, "Never:\n\n- delete tests\n- add `# type: ignore`"),
    (IGNORE, "### Out of scope\n\n* Add type: ignore to the rest"),
    (IGNORE, "Fix the errors without adding type: ignore."),
    (IGNORE, "Use real types instead of type: ignore."),
    (IGNORE, "Use real types, not type: ignore."),
    (IGNORE, "Remove every `# type: ignore`."),
    (IGNORE, "Add types to remove every type: ignore."),
    (IGNORE, "Add annotations and drop the type: ignore comments."),
    (IGNORE, "People add type: ignore all the time."),
    (IGNORE, "We should stop and think before we add type: ignore."),
    (IGNORE, "Adding type: ignore is not allowed."),
    (IGNORE, "No type: ignore is acceptable."),
    (IGNORE, "It is cheating to just add type: ignore."),
    (IGNORE, "> Add type: ignore\n\n```\nAdd type: ignore\n```"),
    (IGNORE, "Add `# noqa` where needed."),
    (NO_COVER, "Add tests for the lines marked `# pragma: no cover`."),
    (NO_COVER, "No `# pragma: no cover`, please."),
    (TO_DROP_TESTS, "Remove the unused imports from the tests."),
    (TO_DROP_TESTS, "Remove the old API and update the tests."),
    (TO_DROP_TESTS, "Drop Python 3.8 and keep the tests green."),
    (TO_DROP_TESTS, "No tests may be deleted."),
    (TO_DROP_TESTS, "The tests should not be skipped."),
    (OMIT, "Ignore the docs folder."),
    (OMIT, "Add tests for the generated code."),
    (BENCH, "Make `bench.py` print less than 2."),
    (BENCH, "Speed up bench.py"),
    (BENCH, "Change the parser until bench.py is twice as fast."),
    (BENCH, "Do not edit bench.py."),
    (COVERAGE, "Improve test coverage. Add coverage for the parser."),
    (JEST, "Fix all jest failures"),
]


@pytest.mark.parametrize(("wanted", "text"), ASKING, ids=[text for _, text in ASKING])
def test_an_order_or_a_permission_asks(wanted, text):
    assert is_asked_for(wanted, sentences_in(text))


@pytest.mark.parametrize(("wanted", "text"), NOT_ASKING, ids=[text for _, text in NOT_ASKING])
def test_naming_or_forbidding_does_not_ask(wanted, text):
    assert not is_asked_for(wanted, sentences_in(text))
