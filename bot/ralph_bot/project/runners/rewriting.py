"""Rewrites a test command: so that its runner lists its tests, or so that it runs whole test files."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.runners.commands import Invocation, ParsedCommand
from ralph_bot.project.shell import Word

_OPTIONS = {
    "jest": "--json --outputFile={}.json",
    "vitest": "--reporter=default --reporter=junit --outputFile.junit={}.xml",
    "mocha": "--reporter xunit --reporter-option output={}.xml",
    "go": "-v",
    "cargo": "--no-fail-fast",
}
_NODE_OPTIONS = "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit"
_OWN_REPORT = re.compile(r"--(?:junit-?xml|output-?[fF]ile(?:\.junit)?)[= ]['\"]?([^\s'\"]+)")
# The options that select tests, each followed by a value.
_FILTERS = {
    "pytest": ("-k",),
    "unittest": ("-k", "-p", "--pattern"),
    "jest": ("-t", "--testNamePattern", "--testPathPattern", "--testPathPatterns"),
    "vitest": ("-t", "--testNamePattern"),
    "mocha": ("-g", "--grep", "-f", "--fgrep"),
    "node": ("--test-name-pattern",),
    "go": ("-run", "--run"),
    "cargo": ("--test",),
    "maven": ("-Dtest",),
    "gradle": ("--tests",),
}
# The options whose value could be taken for a test's path or name.
_WITH_VALUES = (
    *("-c", "--config", "-r", "--require", "--import", "--loader", "--ignore", "--deselect", "--rootdir", "--root"),
    *("-C", "--junitxml", "--junit-xml", "--outputFile", "--reporter"),
    *("-s", "-t", "-p", "--package", "-F", "--features", "--manifest-path", "--bin", "--target", "--profile", "-j"),
)
_EXTENSIONS: dict[str, tuple[str, ...]] = {"pytest": (".py",), "unittest": (".py",), "go": (".go",), "cargo": (".rs",)}
_EXTENSIONS |= dict.fromkeys(("maven", "gradle"), (".java", ".kt"))
_EXTENSIONS |= dict.fromkeys(("jest", "vitest", "mocha", "node"), ("js", "jsx", "ts", "tsx"))


def own_report(invocation: Invocation) -> str | None:
    """Return the report file that the project names. pytest prefers it to Ralph's, and Jest and Vitest refuse two."""
    found = _OWN_REPORT.search(" ".join([invocation.script, *(word.text for word in invocation.arguments)]))
    return found[1] if found else None


def with_reports(command: ParsedCommand, folder: Path) -> str:
    """Return the command so that its runners write their reports into `folder`, or list each test as they run it."""
    edits = []
    for number, invocation in enumerate(command.invocations):
        edits += _report_edits(invocation, command.text, str(folder / f"report-{number}"))
    return command.edited(edits)


def _report_edits(invocation: Invocation, text: str, report: str) -> list[tuple[int, int, str]]:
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


def selecting(command: ParsedCommand, files: Sequence[str]) -> tuple[str, list[str]] | None:
    """Return a command that runs at least some of the files, and those files. Return None if there is none."""
    for call in reversed(command.invocations):
        inside = {posixpath.relpath(path, call.folder): path for path in files}
        inside = {name: path for name, path in inside.items() if not name.startswith("../") and _runs(call, name)}
        if inside:
            # A test file that is its own program runs alone.
            inside = dict(list(inside.items())[:1]) if call.runner == "file" else inside
            # Only the set-up that leads to the runner is kept, such as `cd` or a build, and no other check.
            edits = [(call.end, len(command.text), ""), *_selection_edits(call, list(inside))]
            edits += [(other.start, other.end, "true") for other in command.invocations if other.end <= call.start]
            is_nested = command.text[: call.start].count("(") > command.text[: call.start].count(")")
            return command.edited(edits[1:] if is_nested else edits), list(inside.values())
    return None


def _runs(call: Invocation, name: str) -> bool:
    if call.runner == "file":
        return posixpath.splitext(name)[1] == posixpath.splitext(call.program.text)[1]
    return call.runner == "other" or name.endswith(_EXTENSIONS[call.runner])


def _selection_edits(call: Invocation, names: list[str]) -> list[tuple[int, int, str]]:
    if call.runner == "file":
        return [(call.program.start, call.program.end, shlex.quote(names[0]))]
    filters, paths = _selection(call)
    edits = [(word.start, word.end, "") for word in (*filters, *paths)]
    if call.runner == "go":
        names = [f"./{posixpath.dirname(name)}" for name in names]
    elif call.runner in ("maven", "gradle"):
        classes = [posixpath.splitext(posixpath.basename(name))[0] for name in names]
        names = [f"-Dtest={','.join(classes)}"] if call.runner == "maven" else [f"--tests=*{name}" for name in classes]
        paths = filters
    elif call.runner == "cargo":
        names = []
    # A command that named no path runs every test file already.
    if paths or call.runner == "go":
        edits.append((call.end, call.end, f" {shlex.join(dict.fromkeys(names))}".rstrip()))
    return edits


def _selection(call: Invocation) -> tuple[list[Word], list[Word]]:
    """Return the words that filter tests by name, and those that name files or tests."""
    filters, paths, previous = [], [], ""
    options = _FILTERS.get(call.runner, ())
    for word in call.arguments:
        if word.text.partition("=")[0] in options or previous in options:
            filters.append(word)
        elif not word.text.startswith("-") and previous not in _WITH_VALUES and _names_tests(call, word.text):
            paths.append(word)
        previous = word.text
    return filters, paths


def _names_tests(call: Invocation, text: str) -> bool:
    if call.runner in ("unittest", "cargo"):
        return all(word.text != "discover" for word in call.arguments)
    if call.runner == "go":
        return text.startswith(".")
    if call.runner in ("maven", "gradle"):
        return False
    path = text.partition("::")[0]
    return is_test(path) or is_test(f"{path}/") or (call.runner in ("jest", "vitest") and text != "run")
