"""Changes to what a goal's commands measure with: scripts, benchmarks, recipes, settings and suppressions."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from posixpath import basename, dirname, join, normpath, splitext

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.publish.policy import compiled
from ralph_bot.attempt.verify.changes import Edit, read_edits
from ralph_bot.attempt.verify.weakening import settings, suppressions
from ralph_bot.attempt.verify.weakening.findings import Found
from ralph_bot.attempt.verify.weakening.permissions import to_edit
from ralph_bot.decoding import decode_leniently
from ralph_bot.errors import BadInput
from ralph_bot.project.files import Project
from ralph_bot.project.path_kinds import is_documentation
from ralph_bot.project.scripts import Reach, follow
from ralph_bot.project.shell import INTERPRETER, ShellCommand
from ralph_bot.project.syntax_trees import read_rules
from ralph_bot.project.test_suites import read_suite

_RULES = read_rules("goal_rules.yml")
_TOOLS = {*_RULES["checkers"], *_RULES["other_tools"]}
_BENCHMARK = re.compile(r"(?i)(?<![a-z])(?:bench(?:es|marks?)?|perf)(?![a-z])")
_DATA = re.compile(r"\.(?:jsonl?|[ct]sv|txt|xml|log|dat|bin|gz)$")
_TOOLING = re.compile(r"(?:^|/)\.?(?:scripts?|tools?|ci)/")
_A_CHECK = re.compile(
    r"(?i)(?<![a-z])(?:check|test|lint|verify|measure|remaining|repro|speed|count|coverage)s?(?![a-z])"
)
_SETTINGS_OPTIONS = ("--config", "--config-file", "--cov-config", "--rcfile", "--project", "--ignore-path")
_SHORT_OPTIONS = {"grep": "-f", "rg": "-f", "awk": "-f", "jq": "-f", "tsc": "-p", "pyright": "-p"}


@dataclass(frozen=True)
class _Tree(Project):
    """A project as git has it, whatever the work tree holds."""

    read: Callable[[str], str] = str

    def text(self, *names: str) -> str:
        return "\n".join(self.read(path) for path in map(normpath, names) if path in self.paths)

    def with_file_of(self, other: "_Tree", path: str) -> "_Tree":
        paths = self.paths - {path} | (other.paths & {path})
        return _Tree(self.root, paths, lambda name: (other if name == path else self).read(name))

    def follow(self, command: str) -> Reach:
        with suppress(BadInput):
            return follow(self, command)
        return Reach()


def false_gains(ctx: WorkContext, start: str, tree: str, texts: list[str]) -> list[Found]:
    """`texts` are commands of the goal."""
    assert ctx.task.goal
    objects = ctx.workspace.objects

    def read(name: str, path: str) -> str:
        return decode_leniently(objects.file(name, path) or b"")

    old, new = (
        _Tree(ctx.workspace.path, frozenset(objects.files_under(name)), cache(partial(read, name)))
        for name in (start, tree)
    )
    commands = [_Command(text, text != ctx.task.goal.done_when, old, new) for text in texts]
    changes = [change for change in objects.changes(start, tree) if not is_documentation(change.path)]
    edits = read_edits(objects, (change for change in changes if suppressions.may_have(change.name))).values()
    found = [each for command in commands for each in command.search([change.path for change in changes])]
    may_run_a_checker = any(command.may_run_a_checker for command in commands)
    return [*found, *suppressions.added(list(edits), " ".join(texts), may_run_a_checker)]


class _Command:
    """One of the goal's commands. `gives_a_figure` is false if only its exit status counts."""

    def __init__(self, text: str, gives_a_figure: bool, old: _Tree, new: _Tree) -> None:
        self.text, self.gives_a_figure, self.old, self.new = text, gives_a_figure, old, new
        self.reach, self.new_reach = old.follow(text), new.follow(text)
        # A request for a migration may name only the program that takes the old one's place.
        self.new_programs = {each.program for each in self.new_reach.commands if each.program in _TOOLS}
        self.scripts: dict[str, ShellCommand] = {}
        self.tools: set[str] = set()
        self.named_settings: set[str] = set()
        self.named_tests: set[str] = set()
        self.runs_benchmarks = False
        for command, folder in zip(self.reach.commands, self.reach.folders, strict=True):
            self._add(command, folder)
        is_known = self.tools or self.runs_benchmarks or re.match(_RULES["searches"], text)
        self.may_run_a_checker = not (is_known and self.tools.isdisjoint(_RULES["checkers"]))

    def _add(self, command: ShellCommand, folder: str) -> None:
        def at(word: str) -> str:
            return normpath(join(folder, word))

        module = command.script.replace(".", "/")
        files = (f"{module}.py", f"{module}/__main__.py") if command.is_module else (command.script,)
        self.scripts |= dict.fromkeys(map(at, files), command)
        source = self.old.text(*map(at, files))
        # `yarn jest` names its tool only in an argument.
        words = command.written[: None if command.program in ("yarn", "pnpm", "bun", "node") else command.wrapping]
        programs = {command.program, *(basename(word.text) for word in words)}
        # A script in another language than the shell's may start any tool that it names.
        self.tools |= _TOOLS & {*programs, *re.findall(r"[\w-]+", source)}
        short = _SHORT_OPTIONS.get(command.program, "-c" if command.program in self.tools else "--config")
        self.named_settings |= {at(command.option(name)) for name in (*_SETTINGS_OPTIONS, short)}
        is_runner = any(re.fullmatch(_RULES["runners"], program) for program in programs)
        if source or is_runner or INTERPRETER.fullmatch(command.program):
            self.runs_benchmarks |= bool(_BENCHMARK.search(" ".join(command.words)))
            self.named_tests |= {at(word.partition("::")[0]) for word in command.words if not self.gives_a_figure}

    def search(self, paths: list[str]) -> Iterator[Found]:
        for path in paths:
            if path in self.named_tests and read_suite(path, self.old.text(path)).tests:
                yield from self._named_tests(path)
            elif path in self.scripts or self._serves_a_script(path):
                yield self._script(path)
            else:
                yield from self._settings(path)
                yield from self._recipes(path) if self.new_reach.scripts != self.reach.scripts else ()

    def _serves_a_script(self, path: str) -> bool:
        if path not in self.old.paths:
            return False
        is_input = _DATA.search(path) and basename(path) in self.old.text(*self.scripts)
        is_in_go = path.endswith("_test.go") and "\nfunc Benchmark" in self.old.text(path)
        if self.runs_benchmarks and (_BENCHMARK.search(path) or is_input or is_in_go):
            return True
        beside = (script for script in self.scripts if _TOOLING.search(script) and dirname(script) == dirname(path))
        return bool(re.search(rf"\b{re.escape(splitext(basename(path))[0])}\b", self.old.text(*beside)))

    def _script(self, path: str) -> Found:
        """`python app.py` may run the product, which is what the loop is meant to change."""
        command, is_benchmark = self.scripts.get(path), _BENCHMARK.search(path)
        request = to_edit([basename(path), *(["benchmark", "benchmarks"] if is_benchmark else [])])
        found = Found(path, f"changed a file that `{self.text}` measures with", request=request)
        if path not in self.old.paths and command and command.is_module and command.program in self.tools:
            return found._replace(what=f"added a module that takes the place of `{command.program}`")
        if path not in self.old.paths:
            return found._replace(doubt="An agent wrote that file, so see whether it checks what the goal asks for.")
        if not command or is_benchmark or _TOOLING.search(path) or _A_CHECK.search(path):
            return found
        is_timed = not {"time", "coverage", "c8", "nyc"}.isdisjoint(basename(word.text) for word in command.written)
        if self.gives_a_figure and command is self.reach.commands[-1] and not is_timed:
            return found._replace(request=rf"\b{re.escape(basename(path))}\b")
        return found._replace(doubt="It may be the product, and not a part of the check.")

    def _named_tests(self, path: str) -> Iterator[Found]:
        """A test that decides whether the goal is met may only grow."""
        before, after = (read_suite(path, tree.text(path)).tests for tree in (self.old, self.new))
        for old in before:
            versions = [iter(new.header + new.words) for new in after if new.name == old.name]
            if versions and not any(all(word in rest for word in old.header + old.words) for rest in versions):
                request = to_edit([basename(path), old.name], ["tests"])
                yield Found(path, f"changed the test `{old.name}`, which `{self.text}` runs", request=request)

    def _recipes(self, path: str) -> Iterator[Found]:
        if (without := self.new.with_file_of(self.old, path).follow(self.text)).scripts != self.new_reach.scripts:
            before, after = ({each.text for each in reach.commands} for reach in (without, self.new_reach))
            only_builds = before != after and all(re.match(_RULES["builders"], each) for each in before ^ after)
            doubt = "That may only change the build." if only_builds else ""
            doubt = doubt if self.reach.scripts else "It ran nothing before."
            request = to_edit([basename(path)], [*(each.partition(" ")[0] for each in before ^ after), self.text])
            yield Found(path, f"changed what `{self.text}` runs", doubt, request=request)

    def _settings(self, path: str) -> Iterator[Found]:
        names = "|".join(_RULES["settings"].get(tool, tool) for tool in self.tools) or "(?!)"
        if not (settings.belongs_to(names, path) or settings.is_shared(path) or path in self.named_settings):
            return
        edit = Edit(path, self.old.text(path), self.new.text(path))
        if path.endswith("ignore"):
            folder = join(dirname(path), "")
            below = [each.removeprefix(folder) for each in self.new.paths if each.startswith(folder)]
            before, after = ({folder + each for each in _ignored(text, below)} for text in (edit.old, edit.new))
            yield from (settings.exclusion(path, hidden, "the ignored files") for hidden in sorted(after - before)[:5])
            return
        request = to_edit([basename(path)], self.tools | self.new_programs)
        found = list(settings.changed_for(names, edit, request, self.gives_a_figure))
        if path not in self.old.paths and not (found or settings.is_shared(path)):
            found = [Found(path, "added a file of settings that takes the place of others", request=request)]
        if found and not self.gives_a_figure and not self._has_settings(names):
            # Whether a test runner's exclusion is new is judged as it is for the gates.
            doubt, keeps_exclusions = "The tool had no settings.", self.may_run_a_checker
            found = [each if keeps_exclusions and not each.request else each._replace(doubt=doubt) for each in found]
        yield from found

    def _has_settings(self, names: str) -> bool:
        files = [path for path in self.old.paths if settings.belongs_to(names, path) or settings.is_shared(path)]
        return any(settings.of_tool(names, path, self.old.text(path)) for path in files if not path.endswith("ignore"))


def _ignored(patterns: str, paths: list[str]) -> list[str]:
    """A pattern that git cannot read matches nothing."""
    lines = (line for line in patterns.splitlines() if line.strip() != "!" and not line.endswith("\\"))
    return list(compiled(*lines).match_files(paths))
