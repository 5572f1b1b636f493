"""A report or a marker counts when the agent gives it, and not when the agent only talks about it."""

import pytest

from ralph_bot.attempt.propose.report import read_report
from ralph_bot.loop.model.report import Outcome

COMPLETE = "<promise>COMPLETE</promise>"


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (f"Two parts remain. When they are finished I will print `{COMPLETE}` to end the loop.", "more"),
        (f"Two parts remain. When they are finished I will print {COMPLETE} to end the loop.", "more"),
        (f"Next time I'll end with {COMPLETE}", "more"),
        (f"The prompt asks for {COMPLETE} at the end.", "more"),
        (f"It is not time for {COMPLETE}.", "more"),
        ("If I get stuck I will print <promise>FAILED</promise>.", "more"),
        (f"When I began, two parts were left.\n{COMPLETE}", "done"),
        (f"All done. {COMPLETE}", "done"),
        (f"All done {COMPLETE}", "done"),
        (f"**{COMPLETE}**", "done"),
        (f"I will now print {COMPLETE}", "done"),
        (f"All 12 tests pass without errors: {COMPLETE}", "done"),
        ("I did not print <promise>FAILED</promise>, as there is hope.", "more"),
        ("I cannot get the tests to pass, so I must output <promise>FAILED: no database</promise>", "failed"),
        ("The build does not work, so I will emit <promise>FAILED</promise>", "failed"),
        ("I cannot reach the database <promise>FAILED: no database</promise>", "failed"),
    ],
)
def test_a_marker_that_is_only_mentioned_does_not_count(text, outcome):
    assert read_report(text, Outcome.MORE).outcome == outcome


@pytest.mark.parametrize(
    "noise", ['log {"broken\n', '{"level": "info"}\n', '{"a":', "<promise>FAILED ", '{"outcome": ']
)
def test_a_failed_report_is_found_beside_any_amount_of_output(noise):
    text = noise * 100_000 + '\nI give up. {"summary": "No.", "replies": [{"id": "1"}], "outcome": "failed"}\n'
    assert read_report(text, Outcome.DONE).outcome == "failed"
    if "outcome" not in noise:
        assert read_report(text + noise * 5000, Outcome.DONE).outcome == "failed"


@pytest.mark.parametrize(
    ("text", "is_missing"),
    [("", True), ("I have added a stub. Next I will", True), ('{"outcome": "done"}', False), (COMPLETE, False)],
)
def test_a_missing_report_is_noticed(text, is_missing):
    assert read_report(text, Outcome.DONE).is_missing is is_missing
