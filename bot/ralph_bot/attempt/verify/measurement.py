"""Runs the goal's commands: on the head, and on a change, which must improve on the commit that it was made from."""

import re
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from itertools import takewhile
from statistics import median

from ralph_bot.attempt.context import CommandResult, WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.setup import switch_to
from ralph_bot.attempt.verify.changes import read_edits
from ralph_bot.attempt.verify.noise import RUNS, is_gain
from ralph_bot.attempt.verify.trials import as_gate
from ralph_bot.grouping import grouped
from ralph_bot.loop.model.goal import MAX_ITEMS, MAX_LINES_OF_AN_ITEM, Item, Reading, meets_target
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.loop.model.steps import GainStep
from ralph_bot.plan.figures import last_figure
from ralph_bot.plan.goal import Goal
from ralph_bot.project.syntax_trees import SourceFile, language_of
from ralph_bot.text.goal import figure_text
from ralph_bot.text.sanitize.escape import plain

MAX_LINES = 1_000_000
# How often the first figure must repeat before it counts as exact.
_FIRST_RUNS = 3
_CANNOT_RUN = (126, 127)
# `grep` exits so when it finds nothing, and `xargs grep` too.
_FOUND_NOTHING = (1, 123)
# Exits with the highest status of the last pipeline, so that a filter does not hide a checker that is missing. SIGPIPE
# is no failure. Nor is it one if only a filter finds nothing, whatever notices the checker prints.
_PIPELINE = """set -o pipefail
finish() {
  highest=$(($1 == 141 ? 0 : $1)); (($1)) || exit 0; shift
  [[ $RALPH_FILTERS && "$* " =~ ^(0 )+1\\ (0 )*$ ]] && exit 0
  for each; do ((each > highest && each != 141)) && highest=$each; done; exit $highest
}
eval "$RALPH_COMMAND"'
finish $? "${PIPESTATUS[@]}"'"""
_ERRORS = "On standard error:"
# Holds standard error back until the end, so that none of it is counted.
_LISTING = f"""exec 3>&1; errors=$(exec 2>&1 >&3 3>&-; eval "$RALPH_PIPELINE"); status=$?
[ -z "$errors" ] || printf '\\n%s\\n%s\\n' "{_ERRORS}" "$errors"; exit $status"""
# `|| true` hides the status of a command that never ran.
_NEVER_RAN = re.compile(
    r"^\w+: .*: (?:command not found|No such file or directory)$|: No module named \S+$", re.MULTILINE
)
_FILTER = re.compile(r"\|\s*(?:[ef]?grep|rg)\s")
_PATH = re.compile(r"[^\s:(\"',]*[\w\]]\.[A-Za-z]\w{0,9}(?![\w/])")


class _Broken(Exception):
    def __init__(self, label: str, how: str, ran: CommandResult) -> None:
        self.message, self.ran = f"The command of `{label}` {'timed out' if ran.timed_out else how}.", ran


class _Meter:
    """Runs the goal's commands on trees, and keeps every figure."""

    def __init__(self, ctx: WorkContext, goal: Goal) -> None:
        self.ctx, self.goal, self.last = ctx, goal, ctx.task.reading
        self.values: dict[str, list[float]] = defaultdict(list)
        self.items: dict[str, list[Item]] = {}
        self.outputs: dict[str, str] = {}
        is_first = self.last is None or self.last.value is None
        # What earlier readings have settled. None until there is one.
        self.status = None if is_first or not self.last else self.last.status
        wanted = goal.wanted.figure.unit if goal.wanted and goal.wanted.figure else ""
        self.unit = wanted or (self.last.unit if self.last else "")
        self.needs_base = is_first or bool(goal.wanted and not goal.wanted.figure)
        self.is_noisy = bool(self.last and self.last.is_noisy)

    def sample(self, tree: str) -> float:
        value, ran = self._count(tree) if self.goal.remaining else self._figure(tree)
        if value == 0 and _NEVER_RAN.search(ran.output):
            raise _Broken("Remaining" if self.goal.remaining else "Measure", "names something that is missing", ran)
        self.values[tree].append(value)
        self.is_noisy = self.is_noisy or len(set(self.values[tree])) > 1
        return self.values[tree][-1]

    def reading(self, tree: str) -> Reading:
        """Run `Done when`, and add the figures that the tree has had."""
        reading = Reading(output=self.outputs.get(tree, ""))
        if self.goal.wanted:
            start = self._start(tree)
            found = {"items": self.items.get(tree, []), "unit": self.unit, "status": self.status or 0}
            reading = reading.replace(value=median(self.values[tree]), start=start, is_noisy=self.is_noisy, **found)
        if not self.goal.done_when:
            return reading
        ran, _ = self._run(tree, "Done when", self.goal.done_when, self.goal.done_when)
        return reading.replace(is_done=ran.passed, output=reading.output if ran.passed else ran.output)

    def _start(self, tree: str) -> float:
        """Return the base's figure. A target that depends on it never uses a time from another machine."""
        base = self.ctx.base_commit
        if self.needs_base and not self.values[base]:
            # A story may have added the command.
            with suppress(_Broken):
                self.values[tree] = self.values[tree][-1:]
                while not self.values[base] or (self.is_noisy and len(self.values[base]) < RUNS):
                    self.sample(base)
                    if self.is_noisy:
                        self.sample(tree)
        if self.needs_base and self.values[base]:
            return median(self.values[base])
        return self.last.start if self.last and self.last.start is not None else median(self.values[tree])

    def _run(self, tree: str, label: str, command: str, script: str, **env: str) -> tuple[CommandResult, list[str]]:
        ctx, lines = self.ctx, list[str]()
        if failure := switch_to(ctx, tree):
            raise _Broken(label, "could not be run, because `setup` fails", CommandResult(1, False, 0, failure.detail))
        ctx.display.phase(f"{label}: {command}")

        def keep(line: str) -> None:
            if len(lines) <= MAX_LINES and (line := plain(line).strip()):
                lines.append(line)

        ran = ctx.run(script, as_gate(ctx, command).timeout, env={"RALPH_COMMAND": command, **env}, read_line=keep)
        ctx.workspace.restore(tree)
        if ran.code in _CANNOT_RUN:
            raise _Broken(label, "names a program that is missing or cannot be run", ran)
        if len(lines) > MAX_LINES:
            raise _Broken(label, f"printed more than {MAX_LINES:,} lines", ran)
        return ran, lines

    def _figure(self, tree: str) -> tuple[float, CommandResult]:
        ran, lines = self._run(tree, "Measure", str(self.goal.measure), _PIPELINE)
        # A program that counts faults exits with an error, as in `mypy | wc -l`, and so does `grep -c` for none.
        is_count = len(lines) == 1 and lines[0].isdigit() and not ran.timed_out
        if not (ran.passed or (is_count and self._is_usual(ran.code, lines[0] != "0"))):
            raise _Broken("Measure", f"failed with exit status {ran.code}", ran)
        if (figure := next(filter(None, map(last_figure, reversed(lines))), None)) is None:
            raise _Broken("Measure", "printed no number", ran)
        self.unit, self.outputs[tree] = self.unit or figure.unit, ran.output
        return figure.in_unit(self.unit), ran

    def _count(self, tree: str) -> tuple[float, CommandResult]:
        command = str(self.goal.remaining)
        filters = "yes" if _FILTER.search(command) else ""
        ran, lines = self._run(tree, "Remaining", command, _LISTING, RALPH_PIPELINE=_PIPELINE, RALPH_FILTERS=filters)
        listed = list(takewhile(_ERRORS.__ne__, lines))
        has_only_errors = lines and not listed
        if not ran.passed and (has_only_errors or ran.timed_out or not self._is_usual(ran.code, bool(listed))):
            raise _Broken("Remaining", f"failed with exit status {ran.code}", ran)
        if self.needs_base and len(listed) == 1 and listed[0].isdigit():
            raise _Broken("Remaining", "printed a number. Have it list the things, or use `Measure`", ran)
        # The plan names what is to go, so a search finds that too.
        own = {*self.ctx.bookkeeping, self.ctx.task.plan.source_file}
        by_name = grouped((found, line) for line in listed if (found := self._subject(line))[0] not in own)
        self.items[tree] = [
            Item(name=name, is_file=is_file, count=len(each), lines=each[:MAX_LINES_OF_AN_ITEM] * (each != [name]))
            for (name, is_file), each in list(by_name.items())[:MAX_ITEMS]
        ]
        return sum(map(len, by_name.values())), ran

    def _is_usual(self, status: int, has_findings: bool) -> bool:
        """A checker that stops early, as at a syntax error, reports less, and exits differently than it did."""
        if has_findings and self.status is None:
            self.status = status
        return status in _FOUND_NOTHING or status == self.status

    def _subject(self, line: str) -> tuple[str, bool]:
        """Return the file that the line is about, or else the line, and whether it is a file."""
        root = self.ctx.workspace.path
        text = line.replace(f"{root}/", "").removeprefix("./")
        with suppress(OSError, ValueError):
            if (root / (name := text.partition(":")[0])).is_file():
                return name, True
        return (found[0].removeprefix("./"), True) if (found := _PATH.search(text)) else (line, False)


def measure_head(ctx: WorkContext) -> Reading:
    if ctx.task.goal is None:
        return Reading(error="The goal was removed.")
    meter, tree = _Meter(ctx, ctx.task.goal), ctx.ticket.start
    runs = _FIRST_RUNS if ctx.task.goal.measure and meter.status is None else 1
    try:
        while ctx.task.goal.wanted and len(meter.values[tree]) < (RUNS if meter.is_noisy else runs):
            meter.sample(tree)
        return meter.reading(tree)
    except _Broken as broken:
        return Reading(error=broken.message, output=broken.ran.output)


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    """Fail the work on a goal unless its figure has improved, or `Done when` passes at last."""
    goal, tree = ctx.task.goal, proposal.change.tree
    if not (isinstance(ctx.ticket.step, GainStep) and goal and tree):
        return CheckResult()
    try:
        return _compare(_Meter(ctx, goal), ctx.ticket.start, tree)
    except _Broken as broken:
        failure = Failure(fault=Fault.UNPROVEN, message=broken.message, detail=broken.ran.output)
        return CheckResult(failure=failure.needing(broken.ran.needed_hosts))
    finally:
        switch_to(ctx, tree)


def _compare(meter: _Meter, old: str, new: str) -> CheckResult:
    goal, last = meter.goal, meter.last or Reading()
    if goal.wanted and not meets_target(goal, last):
        if not _has_improved(meter, old, new):
            before, after = (figure_text(median(meter.values[tree]), meter.unit) for tree in (old, new))
            noise = " The runs vary, and the change is not clearly better." if meter.is_noisy else ""
            message = f"No gain: Ralph measured {after}, against {before} without the change.{noise}"
            return CheckResult(failure=Failure(fault=Fault.NO_GAIN, message=message))
        reading = meter.reading(new)
        problem = "passes without the change, and fails with it" if last.is_done and not reading.is_done else ""
    else:
        while goal.wanted and len(meter.values[new]) < (RUNS if meter.is_noisy else 1):
            meter.sample(new)
        reading = meter.reading(new)
        problem = "" if meets_target(goal, reading) else "may pass only while the target is still met, which it is not"
        problem = problem if reading.is_done else "still fails"
    if problem:
        message = f"The command of `Done when` {problem}."
        return CheckResult(failure=Failure(fault=Fault.UNPROVEN, message=message, detail=reading.output))
    return CheckResult(reading=reading.replace(is_gain=True))


def _has_improved(meter: _Meter, old: str, new: str) -> bool:
    assert meter.goal.wanted
    sign = 1 if meter.goal.wanted.is_lower else -1
    known = meter.last.value if meter.last and meter.ctx.task.is_start_measured else None
    if meter.goal.remaining:
        meter.values[old] = [meter.sample(old) if known is None else known]
        count = meter.sample(new)
        # `tsc` then reports nothing else, and exits as usual. Other checkers leave out the rest of that file.
        listed = {item.name: "\n".join(item.lines) for item in meter.items[new]}
        for path in _newly_unparsable(meter.ctx, old, new, listed):
            how = f"lists {path}, where a new syntax error may hide other lines"
            raise _Broken("Remaining", how, CommandResult(1, False, 0, listed[path]))
        return count < meter.values[old][0]
    is_exact = not meter.is_noisy and known is not None
    return is_gain(lambda: sign * meter.sample(old), lambda: sign * meter.sample(new), sign * (known or 0), is_exact)


def _newly_unparsable(ctx: WorkContext, old: str, new: str, listed: Container[str]) -> list[str]:
    """Only a listed file counts, because the parser does not know every valid syntax."""
    files = (file for file in ctx.workspace.objects.changes(old, new) if file.name in listed and language_of(file.name))
    edits = read_edits(ctx.workspace.objects, files).values()
    return [path for path, was, now in edits if SourceFile(path, now).is_broken and not SourceFile(path, was).is_broken]
