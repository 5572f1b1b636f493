"""The result of one test."""

import re
from dataclasses import dataclass
from enum import Enum, auto

_ARGUMENTS = re.compile(r"(?<=\w)(?:\[.*\]|\(.*\)(?:\[.*\])?)$", re.DOTALL)
_PATH_PREFIX = re.compile(r"^(?:\w+::)+")
_GO_SUBTEST = re.compile(r"^((?:Test|Example|Fuzz)\w*)/.*")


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
