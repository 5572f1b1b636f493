"""Reads a command's output: whether any test ran, and each test of the runners that write no report file."""

import json
import re
from contextlib import suppress

from ralph_bot.project.runners.reports import CaseResult, Ending
from ralph_bot.text.sanitize.escape import plain

MAX_TESTS = 100_000
_UNITTEST = r"(?P<name>\w+) \((?P<group>[\w.]+)\)"
# The lines that hold a whole result. One that names no ending is a failure.
_RESULTS = (
    re.compile(r"\s*--- (?P<ending>PASS|FAIL|SKIP): (?P<name>\S+) \("),  # Go
    re.compile(r"test (?P<name>\S.*?)(?: - should panic)? \.\.\. (?P<ending>ok|FAILED|ignored)\b"),  # Cargo
    re.compile(r"---- (?P<name>\S.*) stdout ----$"),  # Cargo
    re.compile(r" +(?P<ending>PASS|FAIL|SKIP) \[[ \d.s]+\] (?:\(.*?\) )?\S+ (?P<name>\S+)$"),  # nextest
    re.compile(rf"(?:FAIL|ERROR): {_UNITTEST}"),
)
_UNITTEST_START = re.compile(rf"{_UNITTEST}(?: \.\.\.|$)")
# What a test prints, or its docstring, comes between its name and its result.
_UNITTEST_ENDING = re.compile(r"(?:^| \.\.\. )(?P<ending>ok|FAIL|ERROR|skipped|expected failure)(?: ['\"].*)?$")
_LOAD_ERROR = re.compile(
    r"\[(?:build|setup) failed\]$|^error: could not compile|COMPILATION ERROR|Compilation failed|\berror TS\d+:"
    r"|^(?:E +)?(?:ImportError|ModuleNotFoundError)\b|ERR_MODULE_NOT_FOUND|Cannot find module"
    r"|does not provide an export named|Named export .* not found"
)
_ENDINGS = {"PASS": Ending.PASSED, "ok": Ending.PASSED} | dict.fromkeys(("FAIL", "FAILED", "ERROR"), Ending.FAILED)
_RAN = re.compile(
    r"^[= ]*(?:\d+ \w+, )*[1-9]\d* (?:passed|failed|errors?|xfailed|xpassed)\b"  # pytest, Playwright
    r"|^Ran [1-9]\d* tests?\b"  # unittest
    r"|^[#ℹ] (?:pass|fail) [1-9]"  # node --test
    r"|^\s*(?:Tests|Test Suites|Test Files):? .*\b[1-9]\d* (?:passed|failed)"  # Jest, Vitest
    r"|^\s*[1-9]\d* (?:passing|failing)\b"  # Mocha
    r"|^ *[1-9]\d* (?:pass|fail)$"  # Bun
    r"|^--- (?:PASS|FAIL)|^(?:ok|FAIL)\s+\S+\s+(?:[\d.]+s|\(cached\)|\[\w+ failed\])(?!.*no tests to run)"  # Go
    r"|^test result: .*\b[1-9]\d* (?:passed|failed)"  # Cargo
    r"|Tests run: [1-9]|^[1-9]\d* tests? completed"  # Maven, Gradle
)
_FAILED = re.compile(
    r"\b[1-9]\d* (?:failed|failing|errors?)\b|^FAILED \(|^[#ℹ] fail [1-9]|^(?:--- )?FAIL\b|(?:Failures|Errors): [1-9]"
)
_NONE = re.compile(
    r"^[= ]*no tests ran\b|^collected 0 items|^[= ]*(?:\d+ (?:skipped|deselected|warnings?),? )+in [\d.]+s"
    r"|^Ran 0 tests\b"
    r"|^[#ℹ] pass 0$"
    r"|^(?:Error: )?No test(?:s| files) found|^\s*Tests:?\s+(?:\d+ skipped,? )?\(?\d+(?: total|\))$"
    r"|^\s*0 passing\b"
    r"|^The following filters did not match any test files|^error: regex .* matched 0 tests"
    r"|\[no test files\]|no tests to run"
    r"|^test result: ok\. 0 passed"
    r"|Tests run: 0,|\] No tests to run|\] Tests are skipped|^> Task \S*:test (?:NO-SOURCE|SKIPPED)"
)
_NO_SUCH_TESTS = re.compile(
    r"^ERROR: (?:file or directory )?not found: |Start directory is not importable|^Could not find '"
)
_MISSING = re.compile(
    r": command not found$|: \d+: .*: not found$|: cd: .*(?:No such file|can't cd)|Failed to spawn: "
    r"|: No module named [\w.]+$|: can't open file |Error while finding module specification"
    r"|Missing script: |Command \S+ not found|could not determine executable|npm (?:ERR!|error) (?:code )?(?i:enoent)"
    r"|^error: Script not found |Couldn't find a script named "
    r"|^\s*requireStack: \[\]"
    r"|No rule to make target|^make\S*: \*\*\* .*Error 127$"
    r"|no such command|no (?:test|bin|example) target named|could not find `Cargo.toml`"
    r"|go\.mod file not found|: directory not found$|does not contain main module|there is no POM|Task '\S+' not found"
)


class ConsoleTests:
    def __init__(self) -> None:
        self._tests: dict[tuple[str, str], CaseResult] = {}
        self._running: re.Match[str] | None = None
        self.has_load_error = False

    @property
    def tests(self) -> list[CaseResult]:
        return list(self._tests.values())

    def add(self, line: str) -> None:
        # `go test -json` wraps each line of its output in an event.
        if line.startswith(('{"Time":', '{"ImportPath":')):
            with suppress(ValueError):
                line = str(json.loads(line).get("Output", ""))
        line = plain(line[:1000]).rstrip()
        self.has_load_error = self.has_load_error or bool(_LOAD_ERROR.search(line))
        if found := next(filter(None, (pattern.match(line) for pattern in _RESULTS)), None):
            self._record(**found.groupdict())
            return
        self._running = _UNITTEST_START.match(line) or self._running
        if self._running and (found := _UNITTEST_ENDING.search(line)):
            self._record(**self._running.groupdict(), ending=found["ending"])
            self._running = None

    def _record(self, name: str, group: str = "", ending: str = "FAIL") -> None:
        # Since Python 3.11, unittest repeats the test's name after its class.
        group = group.removesuffix(f".{name}")
        test = CaseResult(name, group, _ENDINGS.get(ending, Ending.SKIPPED), is_load_error="._FailedTest" in group)
        # Two Go packages can have tests of the same name.
        has_failed = test.key in self._tests and self._tests[test.key].ending is Ending.FAILED
        if not has_failed and len(self._tests) < MAX_TESTS:
            self._tests[test.key] = test


class RunnerSummary:
    def __init__(self) -> None:
        self.ran_tests = self._failed = self._none = self._missing = self.lacks_tests = False

    def add(self, line: str) -> None:
        line = plain(line[:500]).rstrip()
        self.ran_tests = self.ran_tests or bool(_RAN.search(line))
        self._failed = self._failed or bool(_FAILED.search(line))
        self._none = self._none or bool(_NONE.search(line))
        self._missing = self._missing or bool(_MISSING.search(line))
        self.lacks_tests = self.lacks_tests or bool(_NO_SUCH_TESTS.search(line))

    @property
    def has_failed_tests(self) -> bool:
        return self.ran_tests and self._failed

    @property
    def ran_no_tests(self) -> bool:
        """Return whether a test runner said that no test ran, and no other in the command said otherwise."""
        return self._none and not self.ran_tests

    @property
    def something_is_missing(self) -> bool:
        """Return whether the runner, its script or its target is missing. A failed test's output does not count."""
        return (self._missing or self.lacks_tests) and not self.has_failed_tests
