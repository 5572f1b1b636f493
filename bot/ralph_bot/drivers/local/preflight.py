"""Checks a checkout before a loop starts or continues, and switches to the loop's branch."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from ralph_bot.attempt.agents.registry import check_present
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import clone_folder, make_clone_folder
from ralph_bot.attempt.workspace.copied_files import CopiedFiles
from ralph_bot.config import Config
from ralph_bot.drivers.local.archive import archive_previous
from ralph_bot.drivers.local.driver import Loop
from ralph_bot.drivers.local.locks import branch_lock, check_git_locks
from ralph_bot.drivers.local.notes import NoteFiles
from ralph_bot.drivers.local.plan_file import PlanFile, plan_bytes, read_plan_file
from ralph_bot.drivers.local.plan_paths import layout_to_run
from ralph_bot.drivers.local.records import Record, Records
from ralph_bot.drivers.local.screen import Screen
from ralph_bot.drivers.local.settings import Flags, LocalSettings, read_settings
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.rules.new_loop import begin_locally

_PROGRAM_BY_PATH = re.compile(r"([\w.+-]*/[\w./+-]+)(?: [^;&|()\n]*)?")


@contextlib.contextmanager
def open_loop(checkout: Checkout, flags: Flags, screen: Screen) -> Iterator[Loop]:
    """Prepare the loop and lock its branch. Nothing is changed until every check has passed."""
    settings, file = _read(checkout, flags)
    _ = checkout.identity
    current, tips = checkout.branch(), checkout.tips()
    branch, head = _choose_branch(checkout, settings, file, current, tips)
    check_agent(checkout, settings.config)
    make_clone_folder(checkout)
    with branch_lock(checkout, branch):
        check_git_locks(checkout, branch)
        records, is_new = Records(checkout), branch not in tips
        record = records.load(branch, file.layout.plan)
        if is_new and record and record.waiting and record.waiting.branch in tips:
            # The branch was deleted during a run, whose work is not paid for again.
            head, is_new = record.delivered, False
        if branch != current:
            checkout.switch(branch, create_at=None if branch in tips else head)
            screen.say(f"{'Checked out' if branch in tips else 'Created'} the branch {branch}.")
        if branch != current and not is_new:
            titles = file.titles
            settings, file = _read(checkout, flags)
            check_agent(checkout, settings.config)
            if file.titles != titles:
                name = file.layout.plan
                screen.say(f"The branch's own {name} counts, and it lists other stories than that on {current}.")
        if is_new and (folder := archive_previous(checkout, file.layout, current)):
            screen.say(f"The plan names a new branch, so the last plan and its progress were moved to {folder}.")
        record = None if is_new else records.load(branch, file.layout.plan)
        yield Loop(checkout, settings, file, record_at(checkout, branch, head, file, record), screen)


def preview_loop(checkout: Checkout, flags: Flags, screen: Screen) -> Loop:
    """Return the loop as `open_loop` would find it, without making a branch or touching a file."""
    settings, file = _read(checkout, flags)
    current, tips = checkout.branch(), checkout.tips()
    branch, head = _choose_branch(checkout, settings, file, current, tips)
    check_git_locks(checkout, branch)
    record = Records(checkout).load(branch, file.layout.plan) if branch in tips else None
    if record and branch != current and (data := checkout.objects.file(head, file.layout.plan)):
        file = read_plan_file(data, file.layout)
    return Loop(checkout, settings, file, record_at(checkout, branch, head, file, record), screen)


def _read(checkout: Checkout, flags: Flags) -> tuple[LocalSettings, PlanFile]:
    settings = read_settings(checkout.root, flags)
    layout = layout_to_run(checkout, settings, flags)
    return settings, read_plan_file(plan_bytes(checkout.root, layout), layout)


def _choose_branch(
    checkout: Checkout, settings: LocalSettings, file: PlanFile, current: str | None, tips: dict[str, str]
) -> tuple[str, str]:
    """Return the branch to work on, and the commit that it is at or will be made at."""
    if operation := checkout.unfinished_operation():
        raise BadInput(f"A git {operation} is under way. Finish or abort it, then run again.")
    if (here := tips.get(current or "") or checkout.objects.resolve("HEAD")) is None:
        raise BadInput('The repository has no commit yet. Make one: `git commit --allow-empty -m "Start"`.')
    wanted = file.branch if settings.creates_branch or file.branch in tips else None
    branch = wanted or current
    if branch is None or (current is None and branch in tips and not checkout.is_on_a_branch(here)):
        raise BadInput("HEAD is on no branch, so work here could be lost. Run `git switch -c NAME` first.")
    head, plan = tips.get(branch, here), file.layout.plan
    needs_file = branch != current and not file.layout.task
    if not needs_file or checkout.modes(head, [plan]) or checkout.uncommitted(plan) or checkout.git.ignored([plan]):
        return branch, head
    advice = "Merge the plan into it, or give the plan another `branchName`."
    raise BadInput(f"The branch {branch} exists and has no {plan}. {advice}")


def check_agent(checkout: Checkout, config: Config) -> None:
    root = checkout.root
    check_present(config, os.environ)
    Environment(os.environ, config).executor.check(clone_folder(checkout))
    program = _PROGRAM_BY_PATH.fullmatch((config.agent_command or "").strip())
    # `setup` may be what installs it.
    if not program or config.setup:
        return
    if not os.access(root / (path := os.path.normpath(program[1])), os.X_OK):
        raise BadInput(f"`{program[1]}` is not an executable file, seen from {root}. Correct `agent_command`.")
    is_there = os.path.isabs(path) or (not path.startswith("../") and checkout.objects.resolve(f"HEAD:{path}"))
    if not (is_there or CopiedFiles(checkout, config.copy_files, os.environ).has(path)):
        advice = "Commit it, name it in `copy_files`, or give its full path in `agent_command`."
        raise BadInput(f"`{program[1]}` is not committed, so Ralph's clone lacks it. {advice}")


def record_at(checkout: Checkout, branch: str, head: str, file: PlanFile, record: Record | None) -> Record:
    """Return the stored record, moved to the branch's tip unless work waits, or else a new one."""
    # A finished task that is given again after other commits is new work.
    was_done = record and record.is_task and record.state.status is Status.READY and not record.waiting
    if record is None or (was_done and record.head != head and not NoteFiles(checkout.folder).has_notes()):
        state = begin_locally(file.issue_text, branch, datetime.now(UTC))
        fields = {"branch": branch, "plan_file": file.layout.plan, "state": state, "plan_text": file.text}
        fields |= dict.fromkeys(("base", "head", "delivered", "start"), head)
        return Record.model_validate(fields | {"is_task": bool(file.layout.task)})
    if record.head in (record.delivered, head):
        record.head = record.delivered = head
    record.base = record.base if record.state.head and checkout.objects.has(record.base) else head
    return record
