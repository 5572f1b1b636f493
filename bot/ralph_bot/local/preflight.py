"""Checks a checkout before a loop starts or continues, and switches to the loop's branch."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from ralph_bot.decoding import decode_leniently
from ralph_bot.errors import BadInput
from ralph_bot.local.archive import archive_previous
from ralph_bot.local.locks import branch_lock, check_git_locks
from ralph_bot.local.plan_file import PlanFile, apply_plan_edit, read_plan_file
from ralph_bot.local.plan_paths import Layout
from ralph_bot.local.plan_selection import layout_to_run
from ralph_bot.local.plan_writer import PlanWriter
from ralph_bot.local.settings import Flags, Settings, read_settings
from ralph_bot.loop.rules.new_loop import begin_locally
from ralph_bot.loop.updates import with_progress
from ralph_bot.publish.local_commit import commit_uncommitted
from ralph_bot.store.local_file import Record, Records, Trees
from ralph_bot.work.propose.agent import PROMPTS_FOLDER
from ralph_bot.workspace.checkout import Checkout
from ralph_bot.workspace.stash import Stash
from ralph_bot.workspace.story_trees import StoryTrees

MAX_FILES_NAMED = 20
_HIDDEN = " (git hides its edit: see `git update-index --no-assume-unchanged` and `--no-skip-worktree`)"


@dataclass(frozen=True)
class PreparedLoop:
    """A loop, and its settings as they were before any agent ran."""

    checkout: Checkout
    settings: Settings
    layout: Layout
    file: PlanFile
    writer: PlanWriter
    record: Record
    plan_was_edited: bool
    guidance: str
    overrides: dict[str, bytes]


@contextlib.contextmanager
def open_loop(
    checkout: Checkout, flags: Flags, check_agent: Callable[[Settings], None], say: Callable[[str], None]
) -> Iterator[PreparedLoop]:
    """Prepare the loop and lock its branch. Nothing is changed until every check has passed."""
    settings, layout, file = _read(checkout, flags)
    _ = checkout.identity
    current, tips = checkout.branch(), checkout.tips()
    branch, head = _choose_branch(checkout, settings, file, current, tips)
    uncommitted = _uncommitted_settings(checkout, layout)
    _check_plan_is_there(checkout, layout, branch, head, uncommitted, current)
    check_agent(settings)
    _folder_for_trees(checkout, settings)
    with branch_lock(checkout, branch):
        records, is_new = Records(checkout.folder), branch not in tips
        if branch != current:
            checkout.switch(branch, create=is_new)
            say(f"{'Created' if is_new else 'Checked out'} the branch {branch}.")
            if not is_new:
                titles = file.titles
                settings, layout, file = _read(checkout, flags)
                check_agent(settings)
                if file.titles != titles:
                    say(f"The branch's own {layout.plan} counts, and it lists other stories than that on {current}.")
        record = None if is_new else records.load(branch, layout.plan)
        if is_new and (folder := archive_previous(checkout, layout, current)):
            say(f"The plan names a new branch, so the last plan and its progress were moved to {folder}.")
        if branch != current:
            uncommitted = _uncommitted_settings(checkout, layout)
        prepared = _load(checkout, settings, layout, record, branch, head, uncommitted)
        prepared.record.tips, prepared.record.stashes = tips | {branch: head}, Stash(checkout).entries()
        trees = _folder_for_trees(checkout, settings)
        prepared.record.trees = Trees(folder=trees, checkout_at=prepared.record.start) if trees else None
        yield prepared


def _folder_for_trees(checkout: Checkout, settings: Settings) -> str | None:
    return str(StoryTrees.folder_for(checkout)) if settings.config.parallel_stories > 1 else None


def preview_loop(checkout: Checkout, flags: Flags) -> PreparedLoop:
    """Return the loop as `open_loop` would find it, without making a branch or touching a file."""
    settings, layout, file = _read(checkout, flags)
    current, tips = checkout.branch(), checkout.tips()
    branch, head = _choose_branch(checkout, settings, file, current, tips)
    check_git_locks(checkout, branch)
    record = Records(checkout.folder).load(branch, layout.plan) if branch in tips else None
    uncommitted = [path for path in checkout.uncommitted() if layout.may_be_uncommitted(path)]
    _check_plan_is_there(checkout, layout, branch, head, uncommitted, current)
    return _load(checkout, settings, layout, record, branch, head, uncommitted)


def _read(checkout: Checkout, flags: Flags) -> tuple[Settings, Layout, PlanFile]:
    settings = read_settings(checkout.root, flags)
    layout = layout_to_run(checkout, settings, flags.plan)
    try:
        return settings, layout, read_plan_file((checkout.root / layout.plan).read_bytes(), layout)
    except OSError as error:
        raise BadInput(f"{layout.plan} cannot be read ({error.strerror}). Check its permissions.") from error


def _choose_branch(
    checkout: Checkout, settings: Settings, file: PlanFile, current: str | None, tips: dict[str, str]
) -> tuple[str, str]:
    """Return the branch to work on, and the commit that it is at or will be made at."""
    if operation := checkout.unfinished_operation():
        raise BadInput(f"A git {operation} is under way. Finish or abort it, then run again.")
    if (here := tips.get(current or "") or checkout.head()) is None:
        raise BadInput('The repository has no commit yet. Make one: `git commit --allow-empty -m "Start"`.')
    wanted = file.branch if settings.creates_branch or file.branch in tips else None
    branch = wanted or current
    if branch is None or (current is None and branch in tips and not checkout.is_on_a_branch(here)):
        raise BadInput("HEAD is on no branch, so work here could be lost. Run `git switch -c NAME` first.")
    return branch, tips.get(branch, here)


def _check_plan_is_there(
    checkout: Checkout, layout: Layout, branch: str, head: str, uncommitted: list[str], current: str | None
) -> None:
    if branch == current or layout.plan in uncommitted or checkout.modes(head, [layout.plan]):
        return
    if not checkout.git.ignored([layout.plan]):
        raise BadInput(
            f"The branch {branch} exists and has no {layout.plan}. "
            "Merge the plan into it, or give the plan another `branchName`."
        )


def _uncommitted_settings(checkout: Checkout, layout: Layout) -> list[str]:
    """Return the uncommitted plan and settings. Raises BadInput if anything else is uncommitted."""
    uncommitted = checkout.uncommitted()
    work = [path for path in uncommitted if not layout.may_be_uncommitted(path)]
    if work:
        products = {path for record in Records(checkout.folder).newest_first() for path in record.products}
        work = [path for path in work if not (uncommitted[path] and path in products)]
    work += [f"{path}{_HIDDEN}" for path in checkout.hidden_edits()]
    if work:
        lines = [f"  {path}" for path in work[:MAX_FILES_NAMED]]
        lines += [f"  and {len(work) - MAX_FILES_NAMED} more"] if len(work) > MAX_FILES_NAMED else []
        raise BadInput(
            "\n".join(["These files hold uncommitted work, which an agent could overwrite:", *lines])
            + "\nCommit, stash or ignore them, then run again. They have not been touched."
        )
    return [path for path in uncommitted if layout.may_be_uncommitted(path)]


def _load(
    checkout: Checkout,
    settings: Settings,
    layout: Layout,
    record: Record | None,
    branch: str,
    head: str,
    uncommitted: list[str],
) -> PreparedLoop:
    root = checkout.root
    prompts = [path for path in sorted((root / PROMPTS_FOLDER).rglob("*")) if path.is_file()]
    overrides = {path.relative_to(root).as_posix(): path.read_bytes() for path in prompts}
    ignored = set(checkout.git.ignored({*layout.files, *overrides, *uncommitted}))
    start = commit_uncommitted(checkout, head, {*uncommitted, *(path for path in ignored if (root / path).is_file())})
    writer = PlanWriter(checkout, layout, head, start, ignored)
    file = read_plan_file(writer.plan, layout)
    writer.follow(file)
    if record is None:
        state = begin_locally(file.issue_text, branch, datetime.now(UTC))
        record = Record(
            branch=branch, plan_file=layout.plan, state=state, plan_text=file.text, base=head, head=head, start=start
        )
    edited = apply_plan_edit(record, file, layout)
    record.head, record.start, record.trees = head, start, None
    record.guarded = list(dict.fromkeys([*layout.files, *writer.uncommitted]))
    record.base = record.base if record.state.head else head
    log = decode_leniently(writer.progress).strip()
    record.state = with_progress(record.state, (f"{log}\n\n" if log else "") + record.unwritten)
    guidance = decode_leniently((root / layout.guidance).read_bytes()).strip() if layout.guidance else ""
    return PreparedLoop(checkout, settings, layout, file, writer, record, edited, guidance, overrides)
