"""Photographs the app's pages on the head and on its base, and keeps the pairs that differ."""

import json
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ralph_bot.attempt.confinement.executor import PYTHON
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.execution.process import shell
from ralph_bot.attempt.preview import browser, png
from ralph_bot.attempt.setup import switch_to
from ralph_bot.file_sync import remove
from ralph_bot.loop.model.result import PICTURES_FOLDER, Pictures
from ralph_bot.loop.preview import touches_pages
from ralph_bot.text.sanitize.escape import one_line, plain


class _NotChecked(Exception):
    pass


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
        for page, names in pictures.pairs:
            for side, name in zip(("before", "after"), names, strict=True):
                (path := Path(folder, name)).write_bytes(files[name])
                attached[f"Ralph's picture of the page {page} {side} the change"] = path
        pictures = pictures.replace(folder=str(shutil.copytree(folder, kept))) if files else pictures
        yield replace(ctx, downloads=replace(ctx.downloads, files=attached)), pictures


def _compare(ctx: WorkContext, pages: list[str]) -> tuple[Pictures, dict[str, bytes]]:
    head, base = ctx.ticket.start, ctx.ticket.merge_base or ctx.ticket.start
    changed = {change.path for change in ctx.workspace.objects.changes(base, head)}
    if not touches_pages(ctx.config, changed - {*ctx.bookkeeping, str(ctx.task.plan.source_file)}):
        return Pictures(), {}
    try:
        after = _photograph(ctx, pages, head, "after")
        before = _photograph(ctx, pages, base, "before")
    except _NotChecked as cause:
        return Pictures(not_checked=[str(cause)]), {}
    finally:
        switch_to(ctx, head, forces_setup=ctx.workspace.set_up_for != head)
    differing, same, causes = {}, 0, []
    for page, (was, old), (now, new) in zip(pages, before, after, strict=True):
        if not (was + now).isdecimal():
            side, problem = ("before", was) if now.isdecimal() else ("after", now)
            causes.append(f"{page}, {side} the change: {problem}.")
        elif min(int(was), int(now)) >= 400:
            causes.append(f"{page} answers with status {was} before the change and {now} after it.")
        elif old == new and not png.why_refused(new):
            same += 1
        else:
            differing[page] = old, new
    return png.accepted(differing, same, causes)


def _photograph(ctx: WorkContext, pages: list[str], commit: str, side: str) -> list[tuple[str, bytes]]:
    """Return each page's HTTP status, or else what went wrong, and its picture."""
    preview = ctx.config.preview
    assert preview
    # `setup` may be what builds the pages.
    if failure := switch_to(ctx, commit, forces_setup=ctx.workspace.set_up_for != commit):
        raise _NotChecked(f"{side.title()} the change: {failure.message}")
    ctx.display.phase(f"Pictures, {side} the change: {preview.cmd}")
    # An error page may list the app's variables.
    env = dict.fromkeys(ctx.config.gate_secrets, "")
    timeout = preview.timeout + len(pages) * (browser.PAGE_SECONDS + browser.IDLE_SECONDS)
    with tempfile.TemporaryDirectory(prefix="ralph-", ignore_cleanup_errors=True) as name:
        script = shutil.copy(browser.__file__, folder := Path(name).resolve())
        request = json.dumps([shell(preview.cmd), preview.url, preview.timeout, pages])
        ran = ctx.run(shlex.join([PYTHON, "-I", "-S", str(script), request]), timeout, env=env, writable=(folder,))
        outcomes = re.findall(r"(?m)^Page \d+: (.+)", ran.output)
        if not ran.passed or len(outcomes) != len(pages):
            cause = f"It took more than {timeout:g} seconds." if ran.timed_out else one_line(plain(ran.output), 450)
            raise _NotChecked(f"{side.title()} the change: {cause}")
        # `setup` has the secrets, and may have built one into a page. Ralph could not find it in the picture.
        leaks = [ctx.environment.secrets.found_in(_read(folder / f"{n}.txt")) for n in range(len(pages))]
        return [
            (f"it holds the secret {min(leaks[n])}" if leaks[n] else outcome, _read(folder / f"{n}.png"))
            for n, outcome in enumerate(outcomes)
        ]


def _read(file: Path) -> bytes:
    """The app could write to the folder too, so a link there is not followed."""
    if file.is_symlink() or not file.is_file():
        return b""
    with file.open("rb") as opened:
        return opened.read(png.MAX_BYTES + 1)
