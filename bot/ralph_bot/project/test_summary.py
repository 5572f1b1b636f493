"""Reads from a command's output whether any test ran."""

import re

from ralph_bot.text.sanitize.escape import plain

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


class RunnerSummary:
    def __init__(self) -> None:
        self._ran = self._failed = self._none = self._missing = self.lacks_tests = False

    def add(self, line: str) -> None:
        line = plain(line[:500]).rstrip()
        self._ran = self._ran or bool(_RAN.search(line))
        self._failed = self._failed or bool(_FAILED.search(line))
        self._none = self._none or bool(_NONE.search(line))
        self._missing = self._missing or bool(_MISSING.search(line))
        self.lacks_tests = self.lacks_tests or bool(_NO_SUCH_TESTS.search(line))

    @property
    def ran_tests(self) -> bool:
        return self._ran

    @property
    def has_failed_tests(self) -> bool:
        return self._ran and self._failed

    @property
    def ran_no_tests(self) -> bool:
        """Return whether a test runner said that no test ran, and no other in the command said otherwise."""
        return self._none and not self._ran

    @property
    def something_is_missing(self) -> bool:
        """Return whether the runner, its script or its target is missing. A failed test's output does not count."""
        return (self._missing or self.lacks_tests) and not self.has_failed_tests
