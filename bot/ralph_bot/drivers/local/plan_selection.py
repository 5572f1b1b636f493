"""Chooses the plan when a command is not given one."""

from pathlib import Path

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.drivers.local.plan_paths import Layout, find_layout, package_with_plan
from ralph_bot.drivers.local.records import Record, Records
from ralph_bot.drivers.local.settings import Flags, Settings, read_settings
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.status import Status


def layout_to_run(checkout: Checkout, settings: Settings, named: Path | None) -> Layout:
    """Continue an unfinished loop, unless a person has since written the plan that the search finds."""
    root, last = checkout.root, None if named else _last_loop(checkout)
    if last is None or last.state.status is Status.READY:
        return find_layout(root, settings, named, checkout.started_in)
    unfinished = find_layout(root, settings, root / last.plan_file)
    try:
        found = find_layout(root, settings, None, checkout.started_in)
    except BadInput:
        return unfinished
    return unfinished if any(checkout.is_as_in(commit, found.plan) for commit in (last.start, last.head)) else found


def layout_in_use(checkout: Checkout, named: Path | None = None) -> Layout:
    """Return the paths of the last run on this branch, or else those that `ralph run` would find."""
    root, last = checkout.root, _last_loop(checkout)
    plan = named or (root / last.plan_file if last else None)
    return find_layout(root, read_settings(root, Flags()), plan, checkout.started_in)


def _last_loop(checkout: Checkout) -> Record | None:
    """Return the last loop on this branch. In a package that has a plan, only that package's loops count."""
    branch, package = checkout.branch(), package_with_plan(checkout.root, checkout.started_in)
    records = (r for r in Records(checkout).newest_first() if Path(r.plan_file).is_relative_to(package or ""))
    return next((r for r in records if r.branch == branch and (checkout.root / r.plan_file).is_file()), None)
