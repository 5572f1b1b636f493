"""Photographs the app's pages on the head and on its base, and keeps the pairs that differ."""

import json
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ralph_bot.attempt.confinement.executor import PYTHON
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.execution.process import shell
from ralph_bot.attempt.preview import browser, png
from ralph_bot.attempt.setup import switch_to
from ralph_bot.file_sync import remove
from ralph_bot.loop.model.result import MAX_PICTURED_PAGES, PICTURES_FOLDER, Pictures
from ralph_bot.loop.preview import touches_pages
from ralph_bot.text.sanitize.escape import one_line, plain


class _NotChecked(Exception):
    pass


@dataclass(frozen=True)
class _Shot:
    data: bytes = b""
    status: int = 0
    problem: str = ""


@contextmanager
def photographed(ctx: WorkContext, pages: list[str]) -> Iterator[tuple[WorkContext, Pictures | None]]:
    """Yield the outcome, and a context in which the agent gets the pictures as attachments."""
    if not (pages and ctx.config.preview):
        yield ctx, None
        return
    remove(kept := ctx.out / PICTURES_FOLDER)
    pictures, files = _compare(ctx, pages)
    with tempfile.TemporaryDirectory(prefix="ralph-pictures-", ignore_cleanup_errors=True) as folder:
        attached = dict(ctx.downloads.files)
        for (page, side, name), data in zip(pictures.files, files, strict=True):
            (path := Path(folder, name)).write_bytes(data)
            attached[f"Ralph's picture of the page {page} {side} the change"] = path
        if files:
            pictures = pictures.replace(folder=str(shutil.copytree(folder, kept)))
        yield replace(ctx, downloads=replace(ctx.downloads, files=attached)), pictures


def _compare(ctx: WorkContext, pages: list[str]) -> tuple[Pictures, list[bytes]]:
    head, base = ctx.ticket.start, ctx.ticket.merge_base or ctx.ticket.start
    changed = {change.path for change in ctx.workspace.objects.changes(base, head)}
    if not touches_pages(ctx.config, changed - {*ctx.bookkeeping, str(ctx.task.plan.source_file)}):
        return Pictures(), []
    try:
        after = _photograph(ctx, pages, head, "after")
        before = _photograph(ctx, pages, base, "before")
    except _NotChecked as cause:
        return Pictures(not_checked=[str(cause)]), []
    finally:
        switch_to(ctx, head, forces_setup=ctx.workspace.set_up_for != head)
    differing, files, same, not_checked = list[str](), [], 0, []
    for page, old, new in zip(pages, before, after, strict=True):
        if problem := new.problem or old.problem:
            not_checked.append(f"{page}, {'after' if new.problem else 'before'} the change: {problem}.")
        elif min(old.status, new.status) >= 400:
            not_checked.append(f"{page} answers with status {old.status} before the change and {new.status} after it.")
        elif old.data == new.data:
            same += 1
        elif len(differing) == MAX_PICTURED_PAGES:
            not_checked.append(f"{page} differs too, but only {MAX_PICTURED_PAGES} pages are shown.")
        else:
            differing.append(page)
            files += [old.data, new.data]
    return Pictures(pages=differing, same=same, not_checked=not_checked), files


def _photograph(ctx: WorkContext, pages: list[str], commit: str, side: str) -> list[_Shot]:
    preview = ctx.config.preview
    assert preview
    # `setup` may be what builds the pages.
    if failure := switch_to(ctx, commit, forces_setup=ctx.workspace.set_up_for != commit):
        raise _NotChecked(f"{side.title()} the change: {failure.message}")
    ctx.display.phase(f"Pictures, {side} the change: {preview.cmd}")
    # Ralph cannot find a secret in a picture, and an error page may list the app's variables.
    env = dict.fromkeys(ctx.config.gate_secrets, "")
    timeout = preview.timeout + len(pages) * (browser.PAGE_SECONDS + browser.IDLE_SECONDS)
    with tempfile.TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True) as name:
        script = shutil.copy(browser.__file__, folder := Path(name).resolve())
        request = json.dumps([shell(preview.cmd), preview.url, preview.timeout, pages])
        ran = ctx.run(shlex.join([PYTHON, "-I", "-S", str(script), request]), timeout, env=env, writable=(folder,))
        outcomes = re.findall(r"(?m)^Page \d+: (.*)", ran.output)
        if not ran.passed or len(outcomes) != len(pages):
            cause = f"It took more than {timeout:g} seconds." if ran.timed_out else one_line(plain(ran.output), 450)
            raise _NotChecked(f"{side.title()} the change: {cause}")
        return [_read(folder / f"{number}.png", outcome) for number, outcome in enumerate(outcomes)]


def _read(file: Path, outcome: str) -> _Shot:
    """The app could write to the folder too, so a link there is not followed."""
    if not outcome.isdecimal() or file.is_symlink() or not file.is_file():
        return _Shot(problem="its picture is missing" if outcome.isdecimal() else outcome)
    with file.open("rb") as opened:
        refusal = png.why_refused(data := opened.read(png.MAX_BYTES + 1))
    return _Shot(data, int(outcome), refusal and f"its picture {refusal}")
