"""Writes the `work` job's summary. It has the transcript and the change only if transcripts are kept."""

from collections.abc import Callable
from contextlib import suppress

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.transcript import record
from ralph_bot.git.command import GitError
from ralph_bot.loop.model.result import Result
from ralph_bot.text.sanitize.escape import plain
from ralph_bot.text.terminal.timeline import NOT_KEPT, TRANSCRIPT_FILE, job_summary


def with_summary(ctx: WorkContext, summary_file: str, attempt: Callable[[WorkContext], Result]) -> Result:
    """Run the attempt, and write the summary however it ends."""
    result, file = None, ctx.out / TRANSCRIPT_FILE
    try:
        result = record(ctx, file, attempt) if ctx.keeps_transcript else attempt(ctx)
        return result
    finally:
        with suppress(OSError, GitError), open(summary_file, "a", encoding="utf-8") as summary:
            transcript, diff = NOT_KEPT, ""
            if ctx.keeps_transcript:
                transcript = file.read_text(encoding="utf-8", errors="replace")
                diff = ctx.workspace.objects.diff(ctx.ticket.start, result.tree) if result and result.tree else ""
            summary.write(job_summary(ctx.ticket.key, transcript, result, ctx.environment.secrets.redact(plain(diff))))
