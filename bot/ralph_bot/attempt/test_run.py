"""Runs a command, and collects the result of each test from the runner's report or output."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ralph_bot.attempt.context import CommandContext, CommandResult
from ralph_bot.attempt.environment import role_of
from ralph_bot.config import Gate
from ralph_bot.project.runners.commands import ParsedCommand, parse_command
from ralph_bot.project.runners.reports import CaseResult, ConsoleTests, Ending, read_report
from ralph_bot.project.runners.rewriting import own_report, with_reports

_PYTEST_END = re.compile(r"\b\d+ (?:passed|failed|errors?|skipped)\b.* in [\d.]+s")
# These list or count the tests that they run. If they do neither, the command is one like `mvn compile`.
_NEVER_SILENT = ("pytest", "go", "cargo", "maven", "gradle")
_NODE_FILTER = re.compile(r"--test-(?:name-pattern|skip-pattern|only)")
_JAVA_REPORT_FOLDER = re.compile(r"/target/(?:surefire|failsafe)-reports$|/build/test-results/[^/]+$")
_JAVA_BUILD_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")


@dataclass(frozen=True)
class TestRun:
    command: ParsedCommand
    result: CommandResult
    # A runner that Ralph cannot ask for a list, such as one behind `make`, names only its failures or nothing.
    tests: tuple[CaseResult, ...] = ()
    # Whether some tests could not be imported or compiled.
    has_load_error: bool = False

    def that(self, ending: Ending) -> list[CaseResult]:
        return [test for test in self.tests if test.ending is ending and not test.is_load_error]

    @property
    def ran_tests(self) -> bool:
        """Return whether a recognised runner or a test file ran at least one test."""
        if self.tests:
            return bool(self.that(Ending.PASSED) or self.that(Ending.FAILED))
        may_be_silent = any(call.runner not in _NEVER_SILENT for call in self.command.invocations)
        return self.result.ran_tests or (may_be_silent and not self.result.ran_no_tests)


def run_tests(ctx: CommandContext, gate: Gate) -> TestRun:
    """Run the command on the files that are in the work tree now."""
    parsed = parse_command(gate.cmd, ctx.workspace.path, gate.working_dir)
    run = _run(ctx, gate, parsed, asks_for_reports=True)
    if not _may_have_refused_the_options(run):
        return run
    ctx.show("The command failed, but no test did. Ralph runs it again without its own reporting options.")
    return _run(ctx, gate, parsed, asks_for_reports=False)


def _may_have_refused_the_options(run: TestRun) -> bool:
    """Ralph's options can conflict with a project's own, and that must not count as a failure of the command."""
    result = run.result
    if result.passed or result.timed_out or result.has_failed_tests or run.has_load_error or run.that(Ending.FAILED):
        return False
    return "--junitxml=" in result.output or (not run.tests and with_reports(run.command, Path()) != run.command.text)


def _run(ctx: CommandContext, gate: Gate, parsed: ParsedCommand, asks_for_reports: bool) -> TestRun:
    root, console, began = ctx.workspace.path, ConsoleTests(), ctx.workspace.now()
    with tempfile.TemporaryDirectory(prefix="ralph-reports-") as scratch:
        reports = Path(scratch)
        pytest_report = reports / "pytest.xml"

        def on_line(line: str) -> None:
            console.add(line)
            # A command that starts pytest twice would overwrite the first report.
            if _PYTEST_END.search(line[:500]) and pytest_report.exists():
                pytest_report.rename(reports / f"pytest-{len(os.listdir(reports))}.xml")

        command, env = gate.cmd, gate.env
        if asks_for_reports:
            # A variable also reaches a pytest that `make` or a script starts.
            options = {**ctx.environment.for_gates, **env}.get("PYTEST_ADDOPTS", "")
            env = {**env, "PYTEST_ADDOPTS": f"{options} --junitxml={shlex.quote(str(pytest_report))}"}
            command = with_reports(parsed, reports)
        result = ctx.run(command, gate.timeout, gate.working_dir, env, on_line, writable=(reports,), role=role_of(gate))
        written = (path for path in _reports_in_the_tree(root, parsed) if path.lstat().st_ctime_ns >= began)
        tests = [test for file in (*sorted(reports.iterdir()), *written) for test in read_report(file)] or console.tests
    if unmatched := _files_without_a_match(root, parsed, tests):
        tests = [test for test in tests if test not in unmatched]
        if all(test.ending is Ending.SKIPPED for test in tests):
            result = replace(result, ran_tests=False, ran_no_tests=True)
    announcement = rf"(?m)^.*(?:written to|generated xml file):? \S*{re.escape(reports.name)}.*\n?"
    result = replace(result, output=re.sub(announcement, "", result.output).replace(f"{root}/", ""))
    redact = ctx.environment.secrets.redact
    tests = [replace(test, output=redact(test.output).replace(f"{root}/", "")) for test in tests]
    # An import error in another script says nothing about the tests, and Python's runners list their own.
    is_foreign = parsed.has_other_check or (parsed.uses("pytest", "unittest") and parsed.has_other_program)
    has_load_error = (console.has_load_error and not is_foreign) or any(test.is_load_error for test in tests)
    if tests and (parsed.uses("mocha") or (not result.ran_tests and any(map(own_report, parsed.invocations)))):
        # Mocha prints nothing while it writes a report, and nor does Vitest with only a JUnit reporter.
        lines = [f"{test.ending.name.lower()}: {test.name}\n{test.output}".strip() for test in tests]
        result = replace(result, output="\n".join([result.output, *sorted(lines, reverse=True)])[-6000:].strip())
    return TestRun(parsed, result, tuple(tests), has_load_error and not result.passed)


def _files_without_a_match(root: Path, command: ParsedCommand, tests: list[CaseResult]) -> set[CaseResult]:
    """Node.js reports a file in which its filter matches nothing as one passing test, as it does a plain script."""
    folders = [root / call.folder for call in command.invocations if _NODE_FILTER.search(command.text + call.script)]
    passed = (test for test in tests if test.ending is Ending.PASSED and not test.group)
    return {test for test in passed if any(os.path.isfile(folder / test.name) for folder in folders)}


def _reports_in_the_tree(root: Path, command: ParsedCommand) -> Iterator[Path]:
    """Find the reports that the command itself asks for, and those that Maven and Gradle write unasked."""
    for call in command.invocations:
        if (name := own_report(call)) and os.path.isfile(path := root / call.folder / name):
            yield path
    if command.uses("maven", "gradle") or any((root / name).exists() for name in _JAVA_BUILD_FILES):
        for parent, folders, files in os.walk(root):
            folders[:] = sorted(name for name in folders if name not in (".git", "node_modules", "src", "classes"))
            if _JAVA_REPORT_FOLDER.search(parent):
                yield from (Path(parent, name) for name in sorted(files) if name.startswith("TEST-"))
