"""Finds recent commits whose tests fail before the change and pass after it."""

from collections import Counter
from pathlib import Path

from pydantic import Field

from ralph_bot.attempt.preparation import fingerprint
from ralph_bot.attempt.publish.policy import matching
from ralph_bot.attempt.test_run import TestRun
from ralph_bot.config import Config
from ralph_bot.errors import BadInput
from ralph_bot.evaluation.hidden_tests import HiddenTests, all_pass
from ralph_bot.evaluation.replay import NoResult, Replay
from ralph_bot.evaluation.task_text import TaskTexts, unstated_name
from ralph_bot.file_sync import remove, write_atomically
from ralph_bot.git.objects import SUBMODULE, Changed
from ralph_bot.model import Model, digest
from ralph_bot.project.path_kinds import is_code, is_part_of_a_project, is_test
from ralph_bot.project.runners.reports import Ending
from ralph_bot.store.formats import reporting_damage
from ralph_bot.text.messages.numbers import count
from ralph_bot.text.sanitize.escape import one_line
from ralph_bot.text.terminal.messages import indented

MAX_COMMITS = 500
MAX_FILES = 15
MIN_WORDS = 4
# After this many commits in a row on which `setup` or the gates fail, older ones are not worth trying.
MAX_BROKEN = 5
_BROKEN = "`setup` or a gate fails on the commit itself"


class PastChange(Model):
    commit: str
    text: str = ""
    # The tests that fail before the change and pass after it, if the runner names them.
    tests: set[tuple[str, str]] = Field(default_factory=set)
    # Why it is no task, if it is none, and what shows that.
    dropped: str = ""
    detail: str = ""

    @property
    def title(self) -> str:
        return one_line(self.text.partition("\n")[0], 100)

    def is_solved_in(self, runs: list[TestRun]) -> bool:
        return all_pass(runs) and self.tests <= _tests_that(Ending.PASSED, runs)


def find_tasks(replay: Replay, config: Config, wanted: int, folder: Path) -> list[PastChange]:
    """Return up to `wanted` tasks, the newest first. What is learnt about each commit is kept in `folder`."""
    checkout, texts, folder = replay.checkout, TaskTexts(replay.checkout), folder / digest(fingerprint(config))
    commits = checkout.git("rev-list", "--no-merges", "--min-parents=1", f"-{MAX_COMMITS}", "HEAD", "--").split()
    tasks, dropped, broken = [], Counter[str](), 0
    for commit in commits:
        changes = checkout.objects.changes(f"{commit}^", commit)
        if reason := _unsuitable(changes, config):
            dropped[reason] += 1
            continue
        if not (file := folder / f"{commit}.json").exists():
            found = _examine(replay, config, PastChange(commit=commit, text=texts.of(commit)), changes)
            write_atomically(file, found.model_dump_json(indent=2).encode())
            replay.screen.say(*([f"Dropped {commit[:7]}: {found.dropped}."] if found.dropped else []))
            replay.screen.say(*indented(found.detail, 10))
        with reporting_damage(str(file), "Delete it: Ralph then checks that commit again."):
            found = PastChange.model_validate_json(file.read_bytes())
        if found.dropped:
            dropped[found.dropped] += 1
            broken += found.dropped == _BROKEN
        else:
            tasks.append(found)
            broken = 0
            replay.screen.say(f"Task {len(tasks)} of {wanted}: {commit[:7]} {found.title}")
        if len(tasks) == wanted or broken == MAX_BROKEN:
            break
    if len(tasks) < wanted:
        shortfall = _explain_shortfall(replay, len(tasks), dropped)
        if not tasks:
            # The cause may be this machine, and the person may remove it.
            remove(folder)
            raise BadInput("\n".join(shortfall))
        replay.screen.say(*shortfall)
    return tasks


def _unsuitable(changes: list[Changed], config: Config) -> str:
    paths = [change.path for change in changes if is_part_of_a_project(change.path)]
    if not (any(map(is_test, paths)) and any(map(is_code, paths))):
        return "it does not change both code and test files"
    if len(changes) > MAX_FILES:
        return f"it changes more than {MAX_FILES} files"
    if matching(config.dependency_files, changes) or any(SUBMODULE in (c.old_mode, c.new_mode) for c in changes):
        return "it changes dependencies or a submodule"
    return ""


def _examine(replay: Replay, config: Config, change: PastChange, changes: list[Changed]) -> PastChange:
    checkout, commit = replay.checkout, change.commit

    def drop(reason: str, detail: str = "") -> PastChange:
        return change.model_copy(update={"dropped": reason, "detail": detail})

    if len(change.text.split()) < MIN_WORDS:
        return drop("its text is too short to describe a task")
    if name := unstated_name(checkout, commit, changes, change.text):
        return drop("its tests need a name that its text never gives", name)
    attributes = [path for path in checkout.objects.files_under(commit) if path.endswith(".gitattributes")]
    if any(b"filter=lfs" in (checkout.objects.file(commit, path) or b"") for path in attributes):
        return drop("it has files in Git LFS, which `ralph eval` cannot replay")
    replay.screen.say(f"Checking {commit[:7]} {change.title}")
    try:
        ctx = replay.set_up(commit, config)
    except NoResult as error:
        if error.failure.unreachable:
            raise
        return drop(_BROKEN, error.failure.in_full)
    base, answer, fixed = ctx.workspace.tree, replay.copy_tree(commit), []
    hidden = HiddenTests(ctx, answer)
    for is_repeat in (False, True):
        unstable = "its tests gave another result the second time" if is_repeat else ""
        if all_pass(before := hidden.run_on(base)):
            return drop(unstable or "its tests pass without the change")
        if not all_pass(after := hidden.run_on(answer)):
            return drop(unstable or _BROKEN, "\n".join(run.result.output for run in after if not run.result.passed))
        fixed.append(_tests_that(Ending.FAILED, before) & _tests_that(Ending.PASSED, after))
    return change.model_copy(update={"tests": fixed[0] & fixed[1]})


def _tests_that(ending: Ending, runs: list[TestRun]) -> set[tuple[str, str]]:
    return {test.key for run in runs for test in run.that(ending)}


def _explain_shortfall(replay: Replay, found: int, dropped: Counter[str]) -> list[str]:
    lines = [f"Found {count(found, 'task')}. A task is a commit whose tests fail before its change and pass after it."]
    lines += [f"Dropped {count(number, 'commit')}: {reason}." for reason, number in dropped.most_common()]
    if dropped[_BROKEN]:
        lines.append("`setup` must install all that the gates need: they get no copied dependencies, and no registry.")
    if (replay.checkout.common_dir / "shallow").exists():
        lines.append("This clone is shallow. `git fetch --unshallow` gets its older commits.")
    return lines
