"""What Ralph reads from agents and test runners."""

import pytest

from ralph_bot.attempt.propose.report import read_report, read_verdict
from ralph_bot.loop.model.report import Outcome
from ralph_bot.project.runners.reports import RunnerSummary


@pytest.mark.parametrize(
    ("text", "outcome", "summary"),
    [
        ("", "done", ""),
        ("Thinking.\n\nAdded the flag.", "done", "Added the flag."),
        ('Added it.\n```json\n{"outcome": "more"}\n```', "more", "Added it."),
        ('{"outcome": "done"} then {"outcome": "failed", "summary": "No."}', "failed", "No."),
        ('{"outcome": "Completed", "summary": "Yes.", "learnings": 7}', "done", "Yes."),
        ('{"outcome": null, "summary": "Yes."}', "done", "Yes."),
        ('{"outcome": "blocked", "summary": "Stuck."}', "failed", "Stuck."),
        ('{"outcome": "done"}\n<promise>FAILED: no database</promise>', "failed", "no database"),
        ("Ready.\n<promise>COMPLETE</promise>", "done", "Ready."),
        ('{"outcome": "passed", "summary": "Yes."}', "done", "Yes."),
        ('{"outcome": "more", "summary": "Half.",}', "more", "Half."),
        ('{"outcome": "failed", "summary": "No "x" here."}', "failed", 'No "x" here.'),
        ("{'outcome': 'failed', 'summary': 'No.'}", "failed", "No."),
        ('{"report": {"outcome": "failed", "summary": "No."}}', "failed", "No."),
        ('{"outcome": "done"} Wait.\n\nHalf.\n{"outcome": "more", "notes": "cut o', "more", "Half."),
        ("""{"outcome": "done", "summary": "Gives {'outcome': 'won'}."}""", "done", "Gives {'outcome': 'won'}."),
        ("It now gives {'outcome': 'won'}.", "done", "It now gives {'outcome': 'won'}."),
    ],
)
def test_reports(text, outcome, summary):
    report = read_report(text, Outcome.DONE)
    assert (report.outcome, report.summary) == (outcome, summary)


@pytest.mark.parametrize(
    ("written", "command"),
    [('"`make a`"', "make a"), ('["make a", "make b"]', "make a && make b"), (r'"grep a\.b \"c\""', r'grep a\.b "c"')],
)
def test_a_command_is_read_as_it_was_meant(written, command):
    assert read_report(f'{{"outcome": "done", "verify": {written}}}', Outcome.DONE).verify == command


@pytest.mark.parametrize(
    ("unmet", "titles"),
    [
        ("null", []),
        ('["Add a flag"]', ["Add a flag"]),
        ('[{"story": 3, "title": "Add a flag", "criteria": "It works", "detail": null}]', ["Add a flag"]),
        ('[{"criteria": ["Add a flag"]}]', ["Add a flag"]),
        ("[7]", None),
    ],
)
def test_a_reviews_findings_are_not_lost_to_their_form(unmet, titles):
    verdict = read_verdict(f'{{"summary": null, "confirmed": null, "unmet": {unmet}}}')
    assert (verdict and [finding.title for finding in verdict.unmet]) == titles


@pytest.mark.parametrize(
    ("agent", "outcome"),
    [
        ("cat", "more"),
        ("sed 's/^/> /'", "more"),
        ("sed 's/$/\\r/'", "more"),
        ("""echo '{"outcome": "done"}'""", "more"),
        ("echo 'I cannot output `<promise>COMPLETE</promise>` yet.'", "more"),
        ('echo "Work remains, so I won\'t say <promise>COMPLETE</promise>"', "more"),
        ("echo 'I did not find more to write. <promise>COMPLETE</promise> All done.'", "done"),
        ("cat; echo '<promise>COMPLETE</promise>'", "done"),
    ],
)
@pytest.mark.parametrize(
    "goal", ["At the end say <promise>COMPLETE</promise>.", "At the end say:\n<promise>COMPLETE</promise>"]
)
def test_a_promise_echoed_from_the_prompt_does_not_count(bench, agent, outcome, goal):
    bench.commit({})
    bench.state.plan.open_ended, bench.story.description = True, goal
    assert bench.attempt(agent, keeps_transcript=True).report.outcome == outcome
    assert goal in (bench.out / "prompt.md").read_text()


@pytest.mark.parametrize(
    ("output", "none"),
    [
        ("collected 0 items\n===== no tests ran in 0.01s =====", True),
        ("3 skipped in 0.01s", True),
        ("collected 0 items / 1 error\n==== 1 error in 0.1s ====", False),
        ("==== 2 passed, 1 skipped in 0.1s ====", False),
        ("Ran 0 tests in 0.000s\nOK", True),
        ("ℹ tests 0\nℹ pass 0\nℹ fail 0", True),
        ("# pass 0\n# fail 1", False),
        ("No tests found, exiting with code 0", True),
        ("Test Suites: 1 failed, 1 total\nTests:       0 total", False),
        ("\x1b[31mNo test files found, exiting with code 0", True),
        ("  0 passing (1ms)", True),
        ("?   \tapp\t[no test files]\nok  \tapp/b\t0.002s [no tests to run]", True),
        ("?   \tapp\t[no test files]\nok  \tapp/b\t(cached)", False),
        ("test result: ok. 0 passed; 0 failed; 0 ignored", True),
        ("test result: ok. 2 passed; 0 failed\ntest result: ok. 0 passed; 0 failed", False),
        ("[INFO] Tests run: 0, Failures: 0", True),
        ("> Task :test NO-SOURCE", True),
        ("All checks passed!", False),
        ("The following filters did not match any test files:\n triple", True),
        ('error: regex "triple" matched 0 tests. Searched 1 file (skipping 1 test)', True),
        ("?   \tapp\t[no test files]\n 1 pass\n 0 fail", False),
        ("?   \tapp\t[no test files]\nFAIL\tapp/b [setup failed]", False),
    ],
)
def test_whether_no_test_ran(output, none):
    summary = RunnerSummary()
    for line in output.splitlines():
        summary.add(line)
    assert summary.ran_no_tests is none


@pytest.mark.parametrize(
    ("output", "missing"),
    [
        ("2 passed in 0.1s\npython: can't open file 'new.py': [Errno 2]", True),
        ("bash: line 1: cd: new: No such file or directory", True),
        ('error: Script not found "new"', True),
        ('Usage Error: Couldn\'t find a script named "new".', True),
        ("sh: 1: jest: not found", True),
        ("error: no bin target named `new`", True),
        ("KeyError: user not found", False),
        ("python: can't open file 'new.py': [Errno 2]\n1 failed in 0.1s", False),
        ("python: can't open file 'new.py': [Errno 2]\nRan 1 test in 0.1s\nFAILED (errors=1)", False),
    ],
)
def test_a_missing_command_is_told_from_a_failing_test(output, missing):
    summary = RunnerSummary()
    for line in output.splitlines():
        summary.add(line)
    assert summary.something_is_missing is missing


@pytest.mark.parametrize(
    ("text", "outcome", "summary"),
    [
        (
            '{"outcome": "failed", "summary": "It says "no" twice", "learnings": ["One",]}',
            "failed",
            'It says "no" twice',
        ),
        (
            "{'outcome': 'question', 'summary': 'Which one?', 'learnings': ['One']}\nThanks {you}",
            "question",
            "Which one?",
        ),
        ('{"outcome": "failed", "summary": "Deep", "notes": ' + "[ " * 5000, "failed", ""),
    ],
    ids=["quotes", "python", "deep"],
)
def test_invalid_json_keeps_its_outcome_and_what_can_be_read(text, outcome, summary):
    report = read_report(text, Outcome.DONE)
    assert (report.outcome, report.summary, report.learnings) == (outcome, summary, ["One"] if summary else [])
