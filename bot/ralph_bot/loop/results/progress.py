"""Records the progress and learnings that an iteration leaves for later ones."""

from ralph_bot.loop.model.result import Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import MeasureStep, MergeStep
from ralph_bot.loop.model.ticket import Ticket

MAX_LEARNINGS = 50
MAX_FILES_NAMED = 20
INSTRUCTION_FILES = ("agents.md", "claude.md")


def remember(state: State, ticket: Ticket, received: Received) -> None:
    report = received.result.report
    state.progress += "" if isinstance(ticket.step, MeasureStep) else progress_entry(ticket, received)
    if received.result.agent_ran:
        is_added = bool(received.commit) and "AGENTS.md" in received.files
        state.has_agents_md = received.result.has_agents_md or is_added
    learnt = [line for learning in report.learnings[:10] if (line := _one_line(learning))]
    # A repeated learning moves to the end, so it is the last to be dropped.
    state.learnings = [*(old for old in state.learnings if old not in learnt), *dict.fromkeys(learnt)][-MAX_LEARNINGS:]
    if received.commit and not isinstance(ticket.step, MergeStep):
        state.assumptions = list(dict.fromkeys([*state.assumptions, *report.assumptions[:10]]))
        updated = any(path.rpartition("/")[2].lower() in INSTRUCTION_FILES for path in received.files)
        # Asking also resets the count. Otherwise an agent with nothing to add would be asked every time.
        settled = updated or ticket.ask_for_learnings
        state.changes_since_agents_md = 0 if settled else state.changes_since_agents_md + 1


def progress_entry(ticket: Ticket, received: Received) -> str:
    report, failure, files = received.result.report, received.result.failure, received.files
    more = f" and {len(files) - MAX_FILES_NAMED} more" if len(files) > MAX_FILES_NAMED else ""
    is_saved = failure is not None and failure.is_only_deferred
    outcome = "saved" if is_saved else "failed" if failure else report.outcome
    facts = [
        ("Done" if received.commit else "Summary", report.summary),
        *(("Decided", decision) for decision in report.decisions[:10]),
        ("Answered", report.answer),
        ("Waiting" if is_saved else "Blocked by", failure.message if failure else report.question),
        ("Files" if received.commit else "Files, not committed", ", ".join(files[:MAX_FILES_NAMED]) + more),
        ("Next", report.notes),
    ]
    lines = [f"## {received.at:%Y-%m-%d %H:%M} {ticket.key}: {outcome}"]
    lines += [f"- {label}: {_one_line(text)}" for label, text in facts if text]
    return "\n".join(lines) + "\n\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())[:1000]
