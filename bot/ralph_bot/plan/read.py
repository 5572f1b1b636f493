"""The single task point that turns text into a plan."""

import json
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ralph_bot.decoding import unix_lines
from ralph_bot.errors import BadInput
from ralph_bot.plan.goal import read_goal
from ralph_bot.plan.limits import MAX_STORIES, check_size
from ralph_bot.plan.markdown import plan_of, tasks_in
from ralph_bot.plan.outline import Fence, Outline, outline_of
from ralph_bot.plan.selection import ListedTask
from ralph_bot.plan.story import Plan
from ralph_bot.plan.structured import plan_from
from ralph_bot.plan.syntax import Syntax, has_an_object_a_line, parse


@dataclass(frozen=True)
class FoundPlan:
    """A plan, and the lines of the text that hold its stories."""

    plan: Plan
    # All that the text lists, in its order. Some may be left out of the plan.
    tasks: Sequence[ListedTask]
    syntax: Syntax
    lines: range


_SUFFIXES = {
    "json": Syntax.JSON,
    "jsonl": Syntax.JSON_LINES,
    "ndjson": Syntax.JSON_LINES,
    "yaml": Syntax.YAML,
    "yml": Syntax.YAML,
}
_DATA_LANGUAGES = ("", "text", "jsonc", "json5", *_SUFFIXES)
_LIST = r"(?:user[_ -]?stories|stories|features|tasks|acceptance[_-]?criteria)"
_JSON_START = re.compile(r'\s*(?:\{\s*(?:["“\'}/]|\w+:)|\[\s*[{\]"])')
_JSON_PLAN = re.compile(rf'\A\s*\[|{_LIST}["”\']?\s*:\s*\[', re.IGNORECASE)
_YAML_PLAN = re.compile(
    rf"^{_LIST}: *(?:\[ *[{{\]]|\n(?: *(?:#.*)?\n){{0,20}} *- +(?:\{{|[a-z_]+:\s))"
    r"|\A\s*- (?:id|title|name|story|category):\s",
    re.IGNORECASE | re.MULTILINE,
)
# Keys that an API's answer or a playbook quoted in a bug report would not have.
_PLAN_KEYS = re.compile(
    r"""\b(?:user_?stories|acceptance(?:_?criteria)?|passes|tested|backpressure|verifycommand)["”']? ?:""",
    re.IGNORECASE,
)
_INTRODUCTION = re.compile(r"\b(?:plan|prd|stories|fix_plan)\b", re.IGNORECASE)


def read_plan(text: str, name: str) -> Plan | None:
    """Return the text's stories and its measured goal, or None for prose that has neither. Raises BadInput."""
    found = find_plan(text, name)
    return found.plan if found else None


def read_goal_only(text: str, name: str) -> Plan | None:
    """Return the goal of a text whose lists are no stories, as a plan that has none. Raises BadInput."""
    goal = read_goal(outline_of(unix_lines(text), name), name)
    return Plan(user_stories=[], context=text.strip(), measured_goal=goal) if goal else None


def find_plan(text: str, name: str) -> FoundPlan | None:
    data = check_size(text.encode(errors="replace"), name)
    text = unicodedata.normalize("NFC", unix_lines(data.decode()))
    lines = text.split("\n")
    if not text.strip():
        raise BadInput(f"{name} is empty. Describe the work in it, or list its stories.")
    everything = range(len(lines))
    if syntax := _SUFFIXES.get(name.rpartition(".")[2].lower()):
        written = [number for number, line in enumerate(lines) if line.strip()]
        # The file may have been saved from a chat together with its code fence.
        is_fenced = len(written) > 2 and all(lines[written[end]].startswith("```") for end in (0, -1))
        return _structured(lines, range(written[0] + 1, written[-1]) if is_fenced else everything, syntax, name)
    if has_an_object_a_line(text):
        return _structured(lines, everything, Syntax.JSON_LINES, name)
    if _JSON_START.match(text) and text.rstrip().endswith(("]", "}")) and _JSON_PLAN.search(text):
        return _structured(lines, everything, Syntax.JSON, name)
    _refuse_early(lines, name)
    outline = outline_of(text, name)
    goal = read_goal(outline, name)
    tasks, found = tasks_in(outline, name), None
    if not any(task.heading_line is not None for task in tasks):
        found = _fenced(outline, lines, name) or (None if tasks else _unfenced(outline, lines, name))
    if not found and (tasks or goal):
        plan = plan_of(outline, tasks, name) if tasks else Plan(user_stories=[], context=outline.text(everything))
        found = FoundPlan(plan, tasks, Syntax.MARKDOWN, everything)
    if found:
        found.plan.measured_goal = found.plan.measured_goal or goal
    return found


def _refuse_early(lines: list[str], name: str) -> None:
    """Refuse a text with far too many stories from its first part, without parsing all of it."""
    for openers in (("#",), ("- [", "* [", "+ [")):
        starts = [number for number, line in enumerate(lines) if line.startswith(openers)]
        if len(starts) > 4 * MAX_STORIES:
            tasks_in(outline_of("\n".join(lines[: starts[2 * MAX_STORIES]]), name), name)


def _structured(lines: list[str], part: range, syntax: Syntax, name: str) -> FoundPlan:
    # Blank lines stand for the text above, so that an error names the line that the author sees.
    text = "\n" * part.start + "\n".join(lines[part.start : part.stop])
    # An export may have been saved under the other suffix.
    if syntax is Syntax.JSON and has_an_object_a_line(text):
        syntax = Syntax.JSON_LINES
    elif syntax is Syntax.JSON_LINES and text.lstrip().startswith("["):
        syntax = Syntax.JSON
    return FoundPlan(*plan_from(parse(text, syntax, name), name), syntax, part)


def _with_surroundings(found: FoundPlan, outline: Outline, margin: int) -> FoundPlan:
    above, below = range(found.lines.start - margin), range(found.lines.stop + margin, len(outline.lines))
    parts = (outline.text(above), found.plan.context, outline.text(below))
    found.plan.context = "\n\n".join(part.strip() for part in parts if part.strip())
    return found


def _fenced(outline: Outline, lines: list[str], name: str) -> FoundPlan | None:
    plans = list(islice(filter(None, (_in_fence(fence, outline, lines, name) for fence in outline.fences)), 2))
    if len(plans) > 1:
        first, second = (each.lines.start for each in plans)
        raise BadInput(f"{name} holds two plans, in the code blocks at lines {first} and {second}. Keep one.")
    return _with_surroundings(plans[0], outline, 1) if plans else None


def _in_fence(fence: Fence, outline: Outline, lines: list[str], name: str) -> FoundPlan | None:
    part = fence.lines
    content = "\n".join(lines[part.start : part.stop])
    lead = " ".join(lines[max(0, part.start - 3) : part.start - 1])
    is_meant = bool(_INTRODUCTION.search(lead)) or (len(outline.fences) == 1 and _stands_alone(outline, part, 1))
    if fence.language in ("md", "markdown"):
        inner = outline_of(content, name)
        tasks = tasks_in(inner, name) if is_meant else []
        return FoundPlan(plan_of(inner, tasks, name), tasks, Syntax.MARKDOWN, part) if tasks else None
    if fence.language not in _DATA_LANGUAGES or not (is_meant or _PLAN_KEYS.search(content)):
        return None
    if has_an_object_a_line(content):
        return _structured(lines, part, Syntax.JSON_LINES, name)
    if _JSON_START.match(content):
        return _structured(lines, part, Syntax.JSON, name) if _JSON_PLAN.search(content) else None
    is_yaml = _YAML_PLAN.search(content) or (is_meant and re.search(rf"(?im)^{_LIST}: *\n *- [^\[]", content))
    return _structured(lines, part, Syntax.YAML, name) if is_yaml else None


def _stands_alone(outline: Outline, part: range, margin: int) -> bool:
    around = (*range(part.start - margin), *range(part.stop + margin, len(outline.lines)))
    return all(not outline.lines[line] or line in outline.headings for line in around)


def _unfenced(outline: Outline, lines: list[str], name: str) -> FoundPlan | None:
    """Find JSON or YAML that was pasted with no code fence, perhaps under a title."""
    for first, line in enumerate(lines):
        is_json = line.startswith("{") or bool(re.match(r"\[\s*(?:\{|$)", line))
        if first in outline.literal or not (is_json or re.match(r"(?:- )?[a-z]\w*:(?: |$)", line)):
            continue
        rest = "\n".join(lines[first:])
        part = range(first, first + _json_lines(rest) if is_json else len(lines))
        content = "\n".join(lines[part.start : part.stop])
        is_meant = _PLAN_KEYS.search(content) or _stands_alone(outline, part, 0)
        has_fence = any(fence.lines.start in part for fence in outline.fences)
        if not is_meant or has_fence or not (_JSON_PLAN if is_json else _YAML_PLAN).search(content):
            return None
        return _with_surroundings(_structured(lines, part, Syntax.JSON if is_json else Syntax.YAML, name), outline, 0)
    return None


def _json_lines(text: str) -> int:
    try:
        end = json.JSONDecoder().raw_decode(text)[1]
    except (ValueError, RecursionError):
        end = len(text)
    return text.count("\n", 0, end) + 1
