"""Reads tests from the output of the runners that write no report file: unittest, Go and Cargo."""

import json
import re
from contextlib import suppress

from ralph_bot.project.runners.outcomes import CaseResult, Ending
from ralph_bot.text.sanitize.escape import plain

MAX_TESTS = 100_000
_GO = re.compile(r"\s*--- (?P<ending>PASS|FAIL|SKIP): (?P<name>\S+) \(")
_CARGO = re.compile(r"test (?P<name>\S.*?)(?: - should panic)? \.\.\. (?P<ending>ok|FAILED|ignored)\b")
_NEXTEST = re.compile(r" +(?P<ending>PASS|FAIL|SKIP) \[[ \d.s]+\] (?:\(.*?\) )?\S+ (?P<name>\S+)$")
_CARGO_FAILURE = re.compile(r"---- (?P<name>\S.*) stdout ----$")
_UNITTEST = r"(?P<name>\w+) \((?P<group>[\w.]+)\)"
_UNITTEST_START = re.compile(rf"{_UNITTEST}(?: \.\.\.|$)")
_UNITTEST_FAILURE = re.compile(rf"(?:FAIL|ERROR): {_UNITTEST}")
# What a test prints, or its docstring, comes between its name and its result.
_UNITTEST_ENDING = re.compile(r"(?:^| \.\.\. )(?P<ending>ok|FAIL|ERROR|skipped|expected failure)(?: ['\"].*)?$")
_LOAD_ERROR = re.compile(
    r"\[(?:build|setup) failed\]$|^error: could not compile|COMPILATION ERROR|Compilation failed|\berror TS\d+:"
    r"|^(?:E +)?(?:ImportError|ModuleNotFoundError)\b|ERR_MODULE_NOT_FOUND|Cannot find module"
    r"|does not provide an export named|Named export .* not found"
)
_ENDINGS = {"PASS": Ending.PASSED, "ok": Ending.PASSED} | dict.fromkeys(("FAIL", "FAILED", "ERROR"), Ending.FAILED)


class ConsoleTests:
    def __init__(self) -> None:
        self._tests: dict[tuple[str, str], CaseResult] = {}
        self._running: tuple[str, str] | None = None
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
        if found := _GO.match(line) or _CARGO.match(line) or _NEXTEST.match(line):
            self._record(found["name"], "", found["ending"])
        elif found := _CARGO_FAILURE.match(line):
            self._record(found["name"], "", "FAILED")
        elif found := _UNITTEST_FAILURE.match(line):
            self._record(found["name"], found["group"], "FAIL")
        else:
            if found := _UNITTEST_START.match(line):
                self._running = found["name"], found["group"]
            if self._running and (found := _UNITTEST_ENDING.search(line)):
                self._record(*self._running, found["ending"])
                self._running = None

    def _record(self, name: str, group: str, word: str) -> None:
        # Since Python 3.11, unittest repeats the test's name after its class.
        group, ending = group.removesuffix(f".{name}"), _ENDINGS.get(word, Ending.SKIPPED)
        test = CaseResult(name, group, ending, is_load_error="._FailedTest" in group)
        # Two Go packages can have tests of the same name.
        has_failed = test.key in self._tests and self._tests[test.key].ending is Ending.FAILED
        if not has_failed and len(self._tests) < MAX_TESTS:
            self._tests[test.key] = test
