"""Writes the `work` job's summary. It has the transcript and the change only if transcripts are kept."""

from collections.abc import Callable
from contextlib import suppress

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.transcript import record
from ralph_bot.git.command import GitError
from ralph_bot.loop.model.result import TRANSCRIPT_FILE, Result
from ralph_bot.text.sanitize.escape import fenced, one_line, plain
from ralph_bot.text.terminal.messages import NOT_KEPT, run_totals

# GitHub refuses a step's summary above 1 MiB, and a character can take four bytes.
_MAX_BLOCK = 120_000


def with_summary(ctx: WorkContext, summary_file: str, attempt: Callable[[WorkContext], Result]) -> Result:
    """Run the attempt, and write the summary however it ends."""
    result, file = None, ctx.out / TRANSCRIPT_FILE
    try:
        result = record(ctx, file, attempt) if ctx.keeps_transcript else attempt(ctx)
        return result
    finally:
        with suppress(OSError, GitError), open(summary_file, "a", encoding="utf-8") as summary:
            transcript = file.read_text(encoding="utf-8", errors="replace") if ctx.keeps_transcript else NOT_KEPT
            summary.write(_block("\n".join([one_line(ctx.ticket.key), transcript.rstrip("\n"), *_ending(result)])))
            if ctx.keeps_transcript and result and result.tree:
                diff = ctx.environment.secrets.redact(plain(ctx.workspace.objects.diff(ctx.ticket.start, result.tree)))
                summary.write(f"<details><summary>The change</summary>\n\n{_block(diff, 'diff')}</details>\n")


def _ending(result: Result | None) -> list[str]:
    if result is None:
        return ["Result: The run ended early."]
    outcome = result.failure.message if result.failure else result.report.outcome
    return [*run_totals(result, (result.head_check or result).gates), f"Result: {one_line(outcome)}"]


def _block(text: str, language: str = "") -> str:
    """Everything is in code blocks, so no text is read as Markdown."""
    if len(text) > _MAX_BLOCK:
        half = _MAX_BLOCK // 2
        text = f"{text[:half]}\n[… `ralph logs` shows the part that is left out …]\n{text[-half:]}"
    return f"{fenced(plain(text), language)}\n\n"
