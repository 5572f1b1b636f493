"""Fills in the repository's pull request template, with an agent's answer if there is one."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt

from ralph_bot.decoding import unix_lines
from ralph_bot.text.messages.triage import triage
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.sanitize.escape import defuse_closing, escape_markdown, shortened

_DESCRIPTION = re.compile(r"(?i)descri|summary|what|change|overview|why|motivation")
_TESTING = re.compile(r"(?i)test|verif")
_ISSUE = re.compile(r"(?i)issue|ticket|related")
_TICKED = re.compile(r"(?<=[-*+.)])(\s++)\[[xX]\]")
# A box's first line, and its text with the lines that continue it.
_BOX = re.compile(r"(?m)^(?=(.*)).*?\[ \](.*(?:\n[ \t]*+(?![-*+#<>]|\d+[.)]).+)*)")
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->")
_MAX_LINES = 400
_SOURCE = "<sub>An agent filled in this template. Ralph ticks only what it has verified.</sub>"
# A box that has any other word, such as "Windows" or "documentation", claims more than Ralph has seen.
_PLAIN_WORDS = frozenset(
    re.findall(
        r"\w+",
        "i have ve added add written wrote included includes test tests suite unit new existing all and or that the "
        "this these my a are is for with to pass passes passing passed run ran locally change changes cover covering "
        "prove fix effective feature works functionality if where as applicable appropriate needed necessary you your "
        "by covered covers code they it has been still green successfully running ensure ensured made make sure",
    )
)
# What does not change which checks a command runs: how its program is started, and how much it prints.
_INCIDENTAL = re.compile(
    r"^(?:(?:uv|poetry|pdm|pipenv) run |bundle exec |npx )?(?:\S*/)?(?:python[\d.]* -m )?"
    r"|(?<=npm) run(?= test$)| (?:-q+|-v+|-x|--quiet|--verbose|--silent)(?!\S)"
)
# The start of a gate's name or of its command.
_RUNS_TESTS = re.compile(
    r"pytest|unittest|jest|vitest|mocha|rspec|phpunit|(?:unit.)?tests?(?![a-z ])"
    r"|(?:make|just|p?npm|yarn|bun|deno|go|cargo|mvnw?|gradlew?|dotnet|mix|rake|swift) (?:run )?test"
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
    claims = dict(_BOX.findall("\n".join(template)))
    for line in unix_lines(answer).strip().split("\n")[:_MAX_LINES]:
        found = own.get(_unticked(line).strip())
        if found in claims and _TICKED.search(line) and _is_verified(view, claims[found]):
            verified.add(found)
        lines.append(escape_markdown(_COMMENT.sub("", line)) if found is None else found)
    # A box can also begin on the line after its bullet.
    lines = _unticked("\n".join(lines)).split("\n")
    return [*(line.replace("[ ]", "[x]", 1) if line in verified else line for line in lines), "", _SOURCE]


def _is_verified(view: LoopView, claim: str) -> bool:
    """Return whether a box says only that tests were added, or that tests or a gate's command pass, and they do."""
    named, claim = re.findall(r"`([^`]+)`", claim), re.sub(r"`[^`]+`", "", _COMMENT.sub("", claim)).lower()
    passed, tests_pass = _passing_commands(view)
    if not (_PLAIN_WORDS.issuperset(re.findall(r"\w+", claim)) and passed.issuperset(map(_essential, named))):
        return False
    if re.search(r"add|writ|wrote|includ|cover|prove|works", claim):
        return "test" in claim and bool(passed) and triage(view.state).verdict == "proven"
    # A box that says only "Tests" names a kind of change.
    return bool(named or (tests_pass and "test" in claim and re.search(r"pass|\br[au]n|green", claim)))


def _passing_commands(view: LoopView) -> tuple[set[str], bool]:
    """Return the gates' commands that have passed on the head, and whether all that run tests have."""
    state, tests = view.state, view.state.head_tests
    if tests is None or tests.failure:
        return set(), False
    proposed = state.plan.proposed.gates if state.plan and state.plan.proposed else {}
    scripts = {name: gate.cmd for name, gate in view.config.quality_gates.items()} or proposed
    # With `||`, a gate can pass although one of its commands fails.
    scripts = {name: cmd for name, cmd in scripts.items() if "||" not in cmd}
    commands = {name: set(map(_essential, (cmd, *cmd.split("&&")))) for name, cmd in scripts.items()}
    results = [gate for run in state.current_runs if run.commit == tests.commit for gate in run.gates]
    passed = {gate.name for gate in results if gate.verdict == "passed" and not gate.ran_no_tests} & commands.keys()
    testing = {name for name in commands if any(map(_RUNS_TESTS.match, (name.lower(), *commands[name])))}
    return {command for name in passed for command in commands[name]}, bool(testing) and testing <= passed


def _essential(command: str) -> str:
    return _INCIDENTAL.sub("", " ".join(command.split()))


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
