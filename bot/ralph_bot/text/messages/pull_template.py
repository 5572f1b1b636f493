"""Fills in the repository's pull request template, with an agent's answer if there is one."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt

from ralph_bot.decoding import unix_lines
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.sanitize.escape import defuse_closing, escape_markdown, shortened

_DESCRIPTION = re.compile(r"(?i)descri|summary|what|change|overview|why|motivation")
_TESTING = re.compile(r"(?i)test|verif")
_ISSUE = re.compile(r"(?i)issue|ticket|related")
_TICKED = re.compile(r"(?<=[-*+.)])(\s++)\[[xX]\]")
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->")
_MAX_LINES = 400
_SOURCE = "<sub>An agent filled in this template. Ralph ticks only what it has verified.</sub>"
# A box that has any other word, such as "Windows" or "documentation", claims more than Ralph has seen.
_PLAIN_WORDS = frozenset(
    re.findall(
        r"\w+",
        "i have ve added add written wrote included includes test tests suite unit new existing all and or that the "
        "this these my a are is for with to pass passes passing passed run ran locally change changes cover covering "
        "prove fix effective feature works functionality if where as applicable appropriate needed necessary",
    )
)


def filled_template(view: LoopView, template: str) -> str:
    """Neither the template's examples nor the answer can close an issue."""
    lines = _unticked(unix_lines(template)).split("\n")[:_MAX_LINES]
    answer = view.state.pull_text.template
    return defuse_closing("\n".join(_answered(view, lines, answer) if answer else _under_headings(view, lines))).strip()


def _unticked(text: str) -> str:
    return _TICKED.sub(r"\1[ ]", text)


def _answered(view: LoopView, template: list[str], answer: str) -> list[str]:
    """The template's own lines keep their links and comments. Any other line is the agent's, and is escaped."""
    own, lines, verified = {line.strip(): line for line in template}, [], set()
    for line in unix_lines(answer).strip().split("\n")[:_MAX_LINES]:
        found = own.get(_unticked(line).strip())
        if found and _TICKED.search(line) and _is_verified(view, found.partition("[ ]")[2]):
            verified.add(found)
        lines.append(escape_markdown(_COMMENT.sub("", line)) if found is None else found)
    # A box can also begin on the line after its bullet.
    lines = _unticked("\n".join(lines)).split("\n")
    return [*(line.replace("[ ]", "[x]", 1) if line in verified else line for line in lines), "", _SOURCE]


def _is_verified(view: LoopView, claim: str) -> bool:
    """Return whether a box says only that tests were added, or that tests or a gate's command pass, and they do."""
    state, tests = view.state, view.state.head_tests
    runs = [run for run in state.current_runs if run.gates and tests and run.commit == tests.commit]
    passed = {gate.name for run in runs for gate in run.gates if gate.verdict == "passed" and not gate.ran_no_tests}
    commands = {gate.cmd for name, gate in view.config.quality_gates.items() if name in passed}
    named, claim = re.findall(r"`([^`]+)`", claim), re.sub(r"`[^`]+`", "", _COMMENT.sub("", claim)).lower()
    if not (_PLAIN_WORDS.issuperset(re.findall(r"\w+", claim)) and commands.issuperset(named)):
        return False
    records = (state.stories.get(story.id) for story in state.stories_that_are("passed"))
    is_proven = any(record and record.proof and record.proof.verdict == "proven" for record in records)
    if re.search(r"add|writ|wrote|includ|cover|prove|works", claim):
        return is_proven and bool(passed) and "test" in claim
    return bool(named or ("test" in claim and any("test" in text for text in (*passed, *commands))))


def _under_headings(view: LoopView, lines: list[str]) -> list[str]:
    """Put what Ralph knows under the headings that ask for it."""
    tokens = MarkdownIt("commonmark").parse("\n".join(lines))
    title, issue = escape_markdown(shortened(view.state.issue_text.title, 200)), f"#{view.state.issue}"
    tested = "The table above shows what Ralph ran, and the results."
    answers = {_TESTING: tested, _ISSUE: issue, _DESCRIPTION: f"{title} ({issue}). Details are above."}
    for opener, heading in pairwise(tokens):
        asks = next((pattern for pattern in answers if pattern.search(heading.content)), None)
        is_choice = re.search(r"(?i)type|kind|checklist|breaking", heading.content)
        if opener.type == "heading_open" and opener.map and asks and not is_choice:
            lines[opener.map[1] - 1] += f"\n\n{answers.pop(asks)}\n"
    return lines
