"""Tests are read from the output of a runner that `make tools` does not install."""

from ralph_bot.project.runners.commands import parse_command
from ralph_bot.project.runners.reports import ConsoleTests


def test_nextest_is_a_runner_and_its_tests_are_named(tmp_path):
    assert parse_command("cargo nextest run -p sums", tmp_path).invocations
    console = ConsoleTests()
    console.add("        FAIL [   0.088s] (1/2) sums tests::bad")
    console.add("        PASS [   0.100s] sums::api good")
    assert [(test.name, test.ending.name) for test in console.tests] == [("tests::bad", "FAILED"), ("good", "PASSED")]
