"""The result of one test, and the report files in which test runners write it: JUnit XML, and Jest's JSON."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from xml.etree.ElementTree import ParseError

from junitparser import JUnitXml, JUnitXmlError, TestCase, TestSuite

from ralph_bot.text.sanitize.escape import plain

_ARGUMENTS = re.compile(r"(?<=\w)(?:\[.*\]|\(.*\)(?:\[.*\])?)$", re.DOTALL)
_PATH_PREFIX = re.compile(r"^(?:\w+::)+")
_GO_SUBTEST = re.compile(r"^((?:Test|Example|Fuzz)\w*)/.*")
MAX_REPORT_BYTES = 20_000_000
# Vitest and `node --test` report a file that fails to load as one test with the file's name.
_SCRIPT = re.compile(r"\S+\.[cm]?[jt]sx?")


class Ending(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()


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
