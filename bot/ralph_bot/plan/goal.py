"""A goal that Ralph measures itself: its commands, its target, and the lines of Markdown that state it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from pydantic import ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from ralph_bot.errors import BadInput
from ralph_bot.model import FrozenModel
from ralph_bot.plan.figures import NUMBER, Figure, last_figure
from ralph_bot.plan.outline import Outline

MAX_COMMAND = 4000
_TARGET_FORMS = "Write it as `at least 90`, `at most 0`, `2x lower` or `30% higher`."
_BOUND = re.compile(
    r"(?i)(?:(?P<least>at least|min(?:imum)?|>=|≥)|(?P<most>at most|max(?:imum)?|<=|≤)"
    rf"|(?P<above>above|over|more than|>)|(?P<below>below|under|less than|<)) ?(?P<figure>{NUMBER}[^\d]*)"
)
# After a bound, these make it a comparison with the start, as in "at least 2x faster".
_COMPARISON = re.compile(r"(?i)\d ?(?:x\b|×|times|% ?(?:\w+er\b|less|more|reduc|improve|increase|decrease|speed))")
_RELATIVE = re.compile(
    rf"(?i)(?:at least )?(?P<figure>{NUMBER}) ?(?P<scale>x|×|times|%) (?:(?P<lower>lower|less|fewer|smaller)"
    r"|higher|more|larger)"
)
_LINE = re.compile(
    r"(?i)\s*(?:#+ |[-*+] |\d+[.)] )?(?:\[[ x]\] )?[*_]*(?P<name>done[ _-]?when|remaining|measure|target)[*_]*"
    r"(?: ?[:：][*_]*\s*(?P<rest>.*))?"
)
# A further label in the same line, as in a task that is typed on the command line.
_NEXT_LABEL = re.compile(r"(?i)(?<=[.!`])[,;]? (?:with |and )?(?=[*_]*(?:done when|remaining|measure|target)[*_]*:)")
_COMMAND = re.compile(
    r"(?i)[*_]*(?P<ticks>`+)(?!`)(?P<command>(?:(?!(?P=ticks)).)+)(?P=ticks)"
    r"(?: (?:passes|succeeds|is (?:green|passing)|(?:exits(?: with)?|returns) 0|prints nothing))?"
    r"[*_.]*(?: \([^`]*\)\.?)? *(?:\\|<br ?/?>)?"
)


@dataclass(frozen=True)
class Target:
    is_lower: bool
    # A figure to reach, or else the share of the starting figure.
    figure: Figure | None = None
    share: float = 1
    is_strict: bool = False

    def bound(self, start: float) -> float:
        return self.figure.value if self.figure else start * self.share

    def is_met(self, now: float, start: float) -> bool:
        margin = self.bound(start) - now if self.is_lower else now - self.bound(start)
        return margin > 0 if self.is_strict else margin >= 0


def parse_target(text: str) -> Target | None:
    words = " ".join(text.split()).strip("*_`. ")
    if (
        not _COMPARISON.search(words)
        and (found := _BOUND.fullmatch(words))
        and (figure := last_figure(found["figure"]))
    ):
        return Target(bool(found["most"] or found["below"]), figure, is_strict=bool(found["above"] or found["below"]))
    if not ((found := _RELATIVE.fullmatch(words)) and (figure := last_figure(found["figure"]))):
        return None
    is_lower, size = bool(found["lower"]), figure.value
    if found["scale"] == "%":
        return Target(is_lower, share=1 - size / 100 if is_lower else 1 + size / 100) if size > 0 else None
    return Target(is_lower, share=1 / size if is_lower else size) if size > 1 else None


class Goal(FrozenModel):
    model_config = ConfigDict(alias_generator=to_camel)

    # It must exit 0.
    done_when: str | None = None
    # It prints one line for each thing that is left to do.
    remaining: str | None = None
    # The last number that it prints must reach the target.
    measure: str | None = None
    target: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.remaining and self.measure:
            raise ValueError("It has both `Remaining` and `Measure`. Keep one.")
        if self.measure and not self.target:
            raise ValueError(f"`Measure` needs a `Target`. {_TARGET_FORMS}")
        if self.measure and not parse_target(str(self.target)):
            raise ValueError(f"Ralph cannot read the target `{str(self.target)[:60]}`. {_TARGET_FORMS}")
        if not self.commands:
            raise ValueError("The goal has no command. Give `Done when`, `Remaining` or `Measure`.")
        if any(len(command) > MAX_COMMAND for command in self.commands):
            raise ValueError(f"A goal's command has more than {MAX_COMMAND:,} characters. Put it in a script.")
        return self

    @property
    def commands(self) -> list[str]:
        return [command for command in (self.remaining, self.measure, self.done_when) if command]

    @property
    def wanted(self) -> Target | None:
        """Return what the figure must reach, or None if the goal has no figure."""
        if self.remaining:
            return Target(is_lower=True, figure=Figure(0))
        return parse_target(str(self.target)) if self.measure else None


def goal_of(values: Mapping[str, str | None], name: str) -> Goal | None:
    """Return the goal that has these fields. A target alone, as in "Target: Python 3.12", is none."""
    given = {key: value for key, value in values.items() if value and (key != "target" or values.get("measure"))}
    try:
        return Goal.model_validate(given) if given else None
    except ValidationError as error:
        raise BadInput(f"{name}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from error


def read_goal(outline: Outline, name: str) -> Goal | None:
    """Read the goal's lines. One with a checkbox is taken out of the outline, so that it does not become a story."""
    texts: dict[str, list[tuple[int, str]]] = {"done_when": [], "remaining": [], "measure": [], "target": []}
    for line, key, text in _labelled_lines(outline):
        texts[key].append((line, text))
    found = {
        key: {line: command["command"].strip() for line, text in lines if (command := _COMMAND.fullmatch(text))}
        for key, lines in texts.items()
    }
    targets = {line: text.strip("*_`. ") for line, text in texts["target"]}
    readable = {line: text for line, text in targets.items() if parse_target(text)}
    if readable and texts["measure"] and not found["measure"]:
        line = texts["measure"][0][0] + 1
        raise BadInput(f"{name}, line {line}: put the command of `Measure` in backticks, with nothing after it.")
    found["target"] = (readable or targets) if found["measure"] else {}
    values: dict[str, str | None] = {}
    for key, by_line in found.items():
        distinct = list(dict.fromkeys(by_line.values()))
        if distinct[1:] and key != "done_when":
            raise BadInput(f"{name} has more than one `{key.capitalize()}` line. Keep one.")
        values[key] = " && ".join(f"({each})" if distinct[1:] else each for each in distinct)
        for line in (box.line for each in by_line for box in outline.boxes(range(each, each + 1))):
            outline.left_out_lines.add(outline.items.pop(line).line)
    return goal_of(values, name)


def _labelled_lines(outline: Outline) -> Iterator[tuple[int, str, str]]:
    """Yield each label's line, its key and its text. An issue form puts the text under the label, perhaps fenced."""
    fences = {fence.lines.start - 1: fence.lines for fence in outline.fences}
    for line, match in _labels(outline):
        key, rest = re.sub(r"done.*", "done_when", match["name"].lower()), match["rest"]
        if not rest and (below := next((n for n in (line + 1, line + 2) if any(outline.lines[n : n + 1])), None)):
            is_one_command = len(fences.get(below, ())) == 1
            rest = f"```{outline.lines[below + 1].removeprefix('$ ')} ```" if is_one_command else outline.lines[below]
        yield line, key, (rest or "").replace("\xa0", " ").strip()


def _labels(outline: Outline) -> Iterator[tuple[int, re.Match[str]]]:
    """A label at the end of a list's item is about that item, and not about the whole."""
    for line, text in enumerate(outline.lines):
        if line in outline.literal or outline.is_hidden(line):
            continue
        matches = [_LINE.fullmatch(part) for part in _NEXT_LABEL.split(text)]
        if matches[0] or line not in outline.items:
            yield from ((line, match) for match in matches if match)
