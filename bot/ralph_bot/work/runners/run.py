"""Runs a command, and collects the result of each test from the runner's report or output."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ralph_bot.work.context import CommandResult, WorkContext
from ralph_bot.work.runners.commands import ParsedCommand, parse_command
from ralph_bot.work.runners.console import ConsoleTests
from ralph_bot.work.runners.options import with_reports
from ralph_bot.work.runners.outcomes import CaseResult, Ending
from ralph_bot.work.runners.reports import read_report

_PYTEST_END = re.compile(r"\b\d+ (?:passed|failed|errors?|skipped)\b.* in [\d.]+s")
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
        return self.result.ran_tests or (bool(self.command.invocations) and not self.result.ran_no_tests)


def run_tests(
    ctx: WorkContext, command: str, timeout: float, folder: str = ".", env: Mapping[str, str] | None = None
) -> TestRun:
    """Run the command on the files that are in the work tree now."""
    root, console = ctx.workspace.path, ConsoleTests()
    parsed, began = parse_command(command, root, folder), ctx.workspace.now()
    with tempfile.TemporaryDirectory(prefix="ralph-reports-") as scratch:
        reports = Path(scratch)
        pytest_report = reports / "pytest.xml"

        def on_line(line: str) -> None:
            console.add(line)
            # A command that starts pytest twice would overwrite the first report.
            if _PYTEST_END.search(line[:500]) and pytest_report.exists():
                pytest_report.rename(reports / f"pytest-{len(os.listdir(reports))}.xml")

        # A variable also reaches a pytest that `make` or a script starts.
        options = {**ctx.environment.for_gates, **(env or {})}.get("PYTEST_ADDOPTS", "")
        variables = {**(env or {}), "PYTEST_ADDOPTS": f"{options} --junitxml={shlex.quote(str(pytest_report))}"}
        result = ctx.run(with_reports(parsed, reports), timeout, folder, variables, on_line)
        files = [*sorted(reports.iterdir()), *_java_reports(root, parsed, began)]
        tests = [test for file in files for test in read_report(file)] or console.tests
    result = replace(result, output=result.output.replace(f"{root}/", ""))
    redact = ctx.environment.secrets.redact
    tests = [replace(test, output=redact(test.output).replace(f"{root}/", "")) for test in tests]
    # An import error in an inline script says nothing about the tests.
    printed_load_error = console.has_load_error and not parsed.has_other_check
    has_load_error = printed_load_error or any(test.is_load_error for test in tests)
    if tests and any(invocation.runner == "mocha" for invocation in parsed.invocations):
        # Mocha prints nothing while it writes a report.
        lines = [f"{test.ending.name.lower()}: {test.name}\n{test.output}".strip() for test in tests]
        result = replace(result, output="\n".join([result.output, *sorted(lines, reverse=True)])[-6000:].strip())
    return TestRun(parsed, result, tuple(tests), has_load_error and not result.passed)


def _java_reports(root: Path, command: ParsedCommand, since: int) -> Iterator[Path]:
    """Find the reports that Maven and Gradle have written, unasked, during this run."""
    is_named = any(invocation.runner in ("maven", "gradle") for invocation in command.invocations)
    if not (is_named or any((root / name).exists() for name in _JAVA_BUILD_FILES)):
        return
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(name for name in folders if name not in (".git", "node_modules", "src", "classes"))
        if _JAVA_REPORT_FOLDER.search(parent):
            paths = (Path(parent, name) for name in sorted(files) if name.startswith("TEST-"))
            yield from (path for path in paths if path.lstat().st_ctime_ns >= since)
