"""Reads what test runners report, in JUnit XML, in Jest's JSON or in their output: which tests ran, and how."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from xml.etree.ElementTree import ParseError

from junitparser import JUnitXml, JUnitXmlError, TestCase, TestSuite

from ralph_bot.text.sanitize.escape import plain

MAX_REPORT_BYTES = 20_000_000
MAX_TESTS = 100_000

_ARGUMENTS = re.compile(r"(?<=\w)(?:\[.*\]|\(.*\)(?:\[.*\])?)$", re.DOTALL)
_PATH_PREFIX = re.compile(r"^(?:\w+::)+")
_GO_SUBTEST = re.compile(r"^((?:Test|Example|Fuzz)\w*)/.*")
# Vitest and `node --test` report a file that fails to load as one test with the file's name.
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?")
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


class Ending(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()


_ENDINGS = {"PASS": Ending.PASSED, "ok": Ending.PASSED} | dict.fromkeys(("FAIL", "FAILED", "ERROR"), Ending.FAILED)


@dataclass(frozen=True)
class CaseResult:
    name: str
    # The file, module, class or suite, as far as the runner names one.
    group: str
    ending: Ending
    # Why it failed or was skipped.
    output: str = ""
    # It stands for a whole file that could not be imported or compiled.
    is_load_error: bool = False

    @property
    def key(self) -> tuple[str, str]:
        return self.group, self.name

    @property
    def declared_name(self) -> str:
        """Return the name as the source has it, without the parameters, module or subtest that the runner adds."""
        return _GO_SUBTEST.sub(r"\1", _PATH_PREFIX.sub("", _ARGUMENTS.sub("", self.name)))


def read_report(path: Path) -> list[CaseResult]:
    """Return the tests in the report. One that is too large, or that a killed runner left unfinished, has none."""
    try:
        # A link could lead to a file that the tests were not allowed to read.
        if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_REPORT_BYTES:
            return []
        return list(_jest(path) if path.suffix == ".json" else _junit(JUnitXml.fromfile(str(path)), ""))
    except (OSError, ValueError, LookupError, TypeError, RecursionError, ParseError, JUnitXmlError):
        return []


def _junit(parent: JUnitXml | TestSuite, suites: str) -> Iterator[CaseResult]:
    # `node --test` puts tests directly under the root, where junitparser's own iterator does not look.
    for case in parent.iterchildren(TestCase):  # type: ignore[no-untyped-call]
        *titles, name = (case.name or "").split(" > ")
        has_failed = case.is_failure or case.is_error
        # `node --test` gives every test this class name.
        group = " ".join([suites if case.classname in (None, "test") else case.classname or "", *titles])
        yield CaseResult(
            name,
            group.strip(),
            Ending.SKIPPED if case.is_skipped else Ending.FAILED if has_failed else Ending.PASSED,
            plain("\n".join(result.text or result.message or "" for result in case.result)).strip(),
            has_failed and (case.result[0].message == "collection failure" or bool(_SCRIPT.fullmatch(name))),
        )
    for suite in parent.iterchildren(TestSuite):  # type: ignore[no-untyped-call]
        yield from _junit(suite, f"{suites} {suite.name or ''}")


def _jest(path: Path) -> Iterator[CaseResult]:
    endings = {"passed": Ending.PASSED, "failed": Ending.FAILED}
    for file in json.loads(path.read_bytes())["testResults"]:
        if file["status"] == "failed" and not file["assertionResults"]:
            yield CaseResult(file["name"], "", Ending.FAILED, plain(file["message"]), is_load_error=True)
        for test in file["assertionResults"]:
            group, ending = " ".join([file["name"], *test["ancestorTitles"]]), endings.get(test["status"])
            output = plain("\n".join(test["failureMessages"] or []))
            yield CaseResult(test["title"], group, ending or Ending.SKIPPED, output)


class ConsoleTests:
    """The tests in the output of the runners that write no report file: unittest, Go and Cargo."""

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
