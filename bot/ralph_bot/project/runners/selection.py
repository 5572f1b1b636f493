"""Rewrites a test command so that it runs whole test files, whatever it selected before."""

import posixpath
import shlex
from collections.abc import Sequence

from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.runners.commands import Invocation, ParsedCommand
from ralph_bot.project.shell import Word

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


def selecting(command: ParsedCommand, files: Sequence[str]) -> tuple[str, list[str]] | None:
    """Return a command that runs at least some of the files, and those files. Return None if there is none."""
    for call in reversed(command.invocations):
        inside = {posixpath.relpath(path, call.folder): path for path in files}
        inside = {name: path for name, path in inside.items() if not name.startswith("../") and _runs(call, name)}
        if inside:
            # A test file that is its own program runs alone.
            inside = dict(list(inside.items())[:1]) if call.runner == "file" else inside
            # Only the set-up that leads to the runner is kept, such as `cd` or a build, and no other check.
            edits = [(call.end, len(command.text), ""), *_edits(call, list(inside))]
            edits += [(other.start, other.end, "true") for other in command.invocations if other.end <= call.start]
            is_nested = command.text[: call.start].count("(") > command.text[: call.start].count(")")
            return command.edited(edits[1:] if is_nested else edits), list(inside.values())
    return None


def _runs(call: Invocation, name: str) -> bool:
    if call.runner == "file":
        return posixpath.splitext(name)[1] == posixpath.splitext(call.program.text)[1]
    return call.runner == "other" or name.endswith(_EXTENSIONS[call.runner])


def _edits(call: Invocation, names: list[str]) -> list[tuple[int, int, str]]:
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
        return text != "discover" and all(word.text != "discover" for word in call.arguments)
    if call.runner == "go":
        return text.startswith(".")
    if call.runner in ("maven", "gradle"):
        return False
    path = text.partition("::")[0]
    return is_test(path) or is_test(f"{path}/") or (call.runner in ("jest", "vitest") and text != "run")
