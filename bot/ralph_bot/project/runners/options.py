"""Adds the options that make a test runner list its tests, with no package added to the project."""

import re
import shlex
from pathlib import Path

from ralph_bot.project.runners.commands import Invocation, ParsedCommand

_OPTIONS = {
    "jest": "--json --outputFile={}.json",
    "vitest": "--reporter=default --reporter=junit --outputFile.junit={}.xml",
    "mocha": "--reporter xunit --reporter-option output={}.xml",
    "go": "-v",
    "cargo": "--no-fail-fast",
}
_NODE_OPTIONS = "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit"
_OWN_REPORT = re.compile(r"--(?:junit-?xml|output-?[fF]ile(?:\.junit)?)[= ]['\"]?([^\s'\"]+)")


def own_report(invocation: Invocation) -> str | None:
    """Return the report file that the project names. pytest prefers it to Ralph's, and Jest and Vitest refuse two."""
    found = _OWN_REPORT.search(" ".join([invocation.script, *(word.text for word in invocation.arguments)]))
    return found[1] if found else None


def with_reports(command: ParsedCommand, folder: Path) -> str:
    """Return the command so that its runners write their reports into `folder`, or list each test as they run it."""
    edits = []
    for number, invocation in enumerate(command.invocations):
        edits += _edits(invocation, command.text, str(folder / f"report-{number}"))
    return command.edited(edits)


def _edits(invocation: Invocation, text: str, report: str) -> list[tuple[int, int, str]]:
    runner, arguments, program = invocation.runner, invocation.arguments, invocation.program
    if runner == "node" or (runner == "file" and program.text.endswith(("js", "ts"))):
        if "--test-reporter" in text + invocation.script:
            return []
        options = shlex.quote(f' {_NODE_OPTIONS} --test-reporter-destination="{report}.xml"')
        return [(invocation.start, invocation.start, f'NODE_OPTIONS="${{NODE_OPTIONS:-}}"{options} ')]
    if runner == "unittest" and not invocation.script:
        after = arguments[0] if arguments and arguments[0].text == "discover" else program
        return [(after.end, after.end, " -v"), *((word.start, word.end, "") for word in arguments if word.text == "-q")]
    if runner not in _OPTIONS or _OPTIONS[runner] in (word.text for word in arguments) or own_report(invocation):
        return []
    options = _OPTIONS[runner].format(shlex.quote(report))
    if invocation.script:
        return [(invocation.end, invocation.end, f"{' --' if invocation.lacks_separator else ''} {options}")]
    # Go takes `-C FOLDER` only as the first option.
    after = arguments[1] if runner == "go" and len(arguments) > 1 and arguments[0].text == "-C" else program
    return [(after.end, after.end, f" {options}")]
