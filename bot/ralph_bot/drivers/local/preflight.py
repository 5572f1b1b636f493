"""Checks a checkout before a loop starts or continues, and switches to the loop's branch."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from ralph_bot.attempt.propose.agent import PROMPTS_FOLDER
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import make_clone_folder
from ralph_bot.decoding import decode_leniently
from ralph_bot.drivers.local.archive import archive_previous
from ralph_bot.drivers.local.bookkeeping import Bookkeeping
from ralph_bot.drivers.local.delivery import Delivery
from ralph_bot.drivers.local.locks import branch_lock, check_git_locks
from ralph_bot.drivers.local.plan_file import LivePlan, PlanFile, apply_plan_edit, plan_bytes, read_plan_file
from ralph_bot.drivers.local.plan_paths import Layout, layout_to_run
from ralph_bot.drivers.local.records import Record, Records
from ralph_bot.drivers.local.settings import Flags, Settings, read_settings
from ralph_bot.errors import BadInput
from ralph_bot.loop.rules.new_loop import begin_locally
from ralph_bot.loop.updates import with_progress

Say = Callable[[str], None]
_Found = tuple[Settings, Layout, PlanFile]


@dataclass(frozen=True)
class PreparedLoop:
    """A loop, and its settings as they were before any agent ran."""

    checkout: Checkout
    settings: Settings
    layout: Layout
    record: Record
    plan: LivePlan
    files: Bookkeeping
    delivery: Delivery
    # The person's uncommitted work, which the run neither sees nor touches.
    uncommitted: list[str]
    plan_was_edited: bool
    guidance: str
    overrides: dict[str, bytes]


@contextlib.contextmanager
def open_loop(
    checkout: Checkout, flags: Flags, check_agent: Callable[[Settings], None], say: Say
) -> Iterator[PreparedLoop]:
    """Prepare the loop and lock its branch. Nothing is changed until every check has passed."""
    settings, layout, file = _read(checkout, flags)
    _ = checkout.identity
    current, tips = checkout.branch(), checkout.tips()
    branch, head = _choose_branch(checkout, settings, file, current, tips)
    _check_plan_is_there(checkout, layout, branch, head, current)
    check_agent(settings)
    make_clone_folder(checkout)
    with branch_lock(checkout, branch):
        check_git_locks(checkout, branch)
        records, is_new = Records(checkout), branch not in tips
        record = records.load(branch, layout.plan)
        if is_new and record and record.waiting and record.waiting.branch in tips:
            # The branch was deleted during a run, whose work is not paid for again.
            checkout.switch(branch, create_at=(head := record.delivered))
            is_new = False
        elif branch != current:
            checkout.switch(branch, create_at=head if is_new else None)
        if branch != current:
            say(f"{'Checked out' if branch in tips else 'Created'} the branch {branch}.")
        if branch != current and not is_new:
            titles = file.titles
            settings, layout, file = _read(checkout, flags)
            check_agent(settings)
            if file.titles != titles:
                say(f"The branch's own {layout.plan} counts, and it lists other stories than that on {current}.")
        if is_new and (folder := archive_previous(checkout, layout, current)):
            say(f"The plan names a new branch, so the last plan and its progress were moved to {folder}.")
        record = (None if is_new else records.load(branch, layout.plan)) or _new_record(file, branch, head)
        yield _load(checkout, (settings, layout, file), record, head, say)


def preview_loop(checkout: Checkout, flags: Flags, say: Say) -> PreparedLoop:
    """Return the loop as `open_loop` would find it, without making a branch or touching a file."""
    settings, layout, file = _read(checkout, flags)
    current, tips = checkout.branch(), checkout.tips()
    branch, head = _choose_branch(checkout, settings, file, current, tips)
    check_git_locks(checkout, branch)
    record = Records(checkout).load(branch, layout.plan) if branch in tips else None
    _check_plan_is_there(checkout, layout, branch, head, current)
    if record and branch != current and (data := checkout.objects.file(head, layout.plan)):
        file = read_plan_file(data, layout)
    return _load(checkout, (settings, layout, file), record or _new_record(file, branch, head), head, say)


def _read(checkout: Checkout, flags: Flags) -> _Found:
    settings = read_settings(checkout.root, flags)
    layout = layout_to_run(checkout, settings, flags.plan)
    return settings, layout, read_plan_file(plan_bytes(checkout.root, layout), layout)


def _choose_branch(
    checkout: Checkout, settings: Settings, file: PlanFile, current: str | None, tips: dict[str, str]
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
    return branch, tips.get(branch, here)


def _check_plan_is_there(checkout: Checkout, layout: Layout, branch: str, head: str, current: str | None) -> None:
    if branch == current or checkout.modes(head, [layout.plan]) or checkout.uncommitted(layout.plan):
        return
    if not checkout.git.ignored([layout.plan]):
        raise BadInput(
            f"The branch {branch} exists and has no {layout.plan}. "
            "Merge the plan into it, or give the plan another `branchName`."
        )


def _new_record(file: PlanFile, branch: str, head: str) -> Record:
    state, commits = begin_locally(file.issue_text, branch, datetime.now(UTC)), ("base", "head", "delivered", "start")
    fields = {"branch": branch, "plan_file": file.name, "state": state, "plan_text": file.text}
    return Record.model_validate(fields | dict.fromkeys(commits, head))


def _load(checkout: Checkout, found: _Found, record: Record, head: str, say: Say) -> PreparedLoop:
    settings, layout, file = found
    root = checkout.root
    prompts = [path for path in sorted((root / PROMPTS_FOLDER).rglob("*")) if path.is_file()]
    overrides = {path.relative_to(root).as_posix(): path.read_bytes() for path in prompts}
    edited = apply_plan_edit(record, file, layout)
    if record.head in (record.delivered, head):
        record.head = record.delivered = head
    record.base = record.base if record.state.head and checkout.objects.has(record.base) else head
    uncommitted = checkout.uncommitted()
    work = [path for path in uncommitted if not layout.may_be_uncommitted(path)]
    plan = LivePlan(checkout, layout, record, file, say)
    files = Bookkeeping(checkout, layout, record, plan, uncommitted.keys() - work)
    record.state = with_progress(record.state, files.progress)
    guidance = decode_leniently((root / layout.guidance).read_bytes()).strip() if layout.guidance else ""
    delivery = Delivery(checkout, record, plan, files, say)
    return PreparedLoop(checkout, settings, layout, record, plan, files, delivery, work, edited, guidance, overrides)
