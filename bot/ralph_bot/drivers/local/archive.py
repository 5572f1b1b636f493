"""Moves a plan and its progress to a dated folder."""

import re
from collections.abc import Mapping
from datetime import date
from itertools import count
from pathlib import Path

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.drivers.local.locks import work_tree_lock
from ralph_bot.drivers.local.plan_file import plan_bytes
from ralph_bot.drivers.local.plan_paths import Layout, layout_in_use
from ralph_bot.drivers.local.records import Records
from ralph_bot.drivers.local.recovery import recover
from ralph_bot.errors import BadInput
from ralph_bot.file_sync import write_atomically


def archive(checkout: Checkout, name: str) -> str:
    """Archive the plan and its progress. A PROMPT.md is copied, because the next loop uses it too."""
    if not _slug(name):
        raise BadInput(f"{name!r} cannot name a folder. Use letters or digits, as in `ralph archive login-page`.")
    with work_tree_lock(checkout):
        recover(checkout)
        root, layout, records = checkout.root, layout_in_use(checkout, with_tasks=False), Records(checkout)
        files = {layout.plan: plan_bytes(root, layout)}
        files |= {layout.progress: (root / layout.progress).read_bytes()} if (root / layout.progress).is_file() else {}
        folder = _write_archive(root, layout, name, files)
        for path in files.keys() - ({layout.plan} if layout.is_bare_prompt else set()):
            (root / path).unlink()
        if record := records.load(checkout.branch() or "", layout.plan):
            records.forget(record)
    return folder


def archive_previous(checkout: Checkout, layout: Layout, left: str | None) -> str | None:
    """Archive the plan that Ralph worked on in the branch `left`, when a plan with a new branch replaces it."""
    root, records = checkout.root, Records(checkout)
    previous = next((record for record in records.newest_first() if record.plan_file == layout.plan), None)
    plan = previous.state.plan if previous else None
    if not (previous and plan and plan.branch_name) or previous.branch == checkout.branch():
        return None
    progress = root / layout.progress
    # Elsewhere the old loop's files are still on its own branch, unless they were merged or git ignores them.
    if previous.branch != left and not progress.is_file():
        return None
    files = {layout.plan: previous.plan_text.encode()}
    if progress.is_file():
        files[layout.progress] = progress.read_bytes()
    folder = _write_archive(root, layout, plan.branch_name.removeprefix("ralph/"), files)
    progress.unlink(missing_ok=True)
    return folder


def _write_archive(root: Path, layout: Layout, name: str, files: Mapping[str, bytes]) -> str:
    first = f"{layout.archive}/{date.today().isoformat()}-{_slug(name) or 'plan'}"
    names = (first if number == 1 else f"{first}-{number}" for number in count(1))
    folder = next(name for name in names if not (root / name).exists())
    for path, data in files.items():
        write_atomically(root / folder / Path(path).name, data)
    return folder


def _slug(name: str) -> str:
    return re.sub(r"[^\w.]+", "-", name).strip("-.")[:80]
