"""The lines around an attempt's transcript, in `ralph logs` and in a job's summary."""

from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.result import Result
from ralph_bot.text.messages import numbers
from ralph_bot.text.sanitize.escape import fenced, one_line, plain
from ralph_bot.text.terminal import messages

TRANSCRIPT_FILE = "transcript.txt"
NOT_KEPT = "The agent's messages and commands are not shown. `keep_transcripts = true` shows them."
# GitHub refuses a step's summary above 1 MiB, and a character can take four bytes.
_MAX_BLOCK = 120_000


def totals(run: Iteration | Result, gates: str) -> list[str]:
    usage = [run.usage]
    cost = f"{numbers.cost(usage)}, tokens {numbers.tokens(usage)}" if run.agent_ran else "none, because no agent ran"
    lines = [f"Gates: {gates}" if gates else "", f"Cost: {cost}", f"Time: {messages.clock(run.usage.seconds)}"]
    return [one_line(plain(line), 1000) for line in lines if line]


def job_summary(title: str, transcript: str, result: Result | None, diff: str) -> str:
    """Everything is in code blocks, so no text is read as Markdown. There is no result if the job was cut short."""
    ending = ["Result: The run ended early."]
    if result:
        outcome = result.failure.message if result.failure else result.report.outcome
        ending = [*totals(result, messages.gates((result.head_check or result).gates)), f"Result: {one_line(outcome)}"]
    parts = [_block("\n".join([one_line(title), transcript.rstrip("\n"), *ending]))]
    if diff:
        parts += ["<details><summary>The change</summary>", _block(diff, "diff"), "</details>"]
    return "\n\n".join(parts) + "\n"


def _block(text: str, language: str = "") -> str:
    if len(text) > _MAX_BLOCK:
        half = _MAX_BLOCK // 2
        text = f"{text[:half]}\n[… `ralph logs` shows the part that is left out …]\n{text[-half:]}"
    return fenced(plain(text), language)
