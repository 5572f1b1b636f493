"""`ralph status` for one loop, as text and as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from ralph_bot.loop.model.state import Origin, State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.text import goal
from ralph_bot.text.messages import evidence
from ralph_bot.text.messages.runs import blocked_hosts
from ralph_bot.text.messages.triage import triage
from ralph_bot.text.messages.view import Row, story_rows
from ralph_bot.text.sanitize.escape import one_line, plain
from ralph_bot.text.terminal import messages

_MARKS = {"passed": "x", "claimed": "?", "blocked": "!", "skipped": "-"}


@dataclass(frozen=True)
class LoopStatus:
    title: str
    status: str
    state: State
    # What the reader can do next.
    advice: str
    # The JSON fields that differ between a local loop and one on GitHub.
    place: dict[str, Any]
    waiting_notes: int = 0
    # On GitHub, the run of each open ticket.
    run_urls: Mapping[str, str] = field(default_factory=dict)

    @property
    def unread_notes(self) -> int:
        return self.waiting_notes + sum(note.is_unread for note in self.state.inbox.notes)

    def document(self, verbose: bool) -> dict[str, Any]:
        state, stories = self.state, [self._story_document(row) for row in story_rows(self.state)]
        is_priced = any(run.usage.cost_usd is not None for run in state.ledger)
        return {
            **self.place,
            **triage(state).document,
            "status": self.status,
            "halt": state.halt and state.halt.model_dump(mode="json", exclude={"cause", "issue", "pause_version"}),
            "current": state.ticket and {"step": state.ticket.step.name, "story": state.ticket.story},
            "steps": [self._step_document(ticket) for ticket in state.tickets.values()],
            "passed": len(state.stories_that_are("passed")),
            "total": len(stories),
            "goal": state.goal and goal.document(state.goal),
            "iterations": state.iterations,
            "cost_usd": state.cost_usd if is_priced else None,
            "calls_with_unknown_cost": sum(run.agent_ran and run.usage.cost_usd is None for run in state.ledger),
            "tokens": state.tokens or None,
            "unread_notes": self.unread_notes,
            "stories": stories,
        } | ({"ledger": [run.model_dump(mode="json") for run in state.ledger]} if verbose else {})

    def _step_document(self, ticket: Ticket) -> dict[str, Any]:
        run = {"started_at": ticket.dispatched_at.isoformat(), "url": self.run_urls.get(ticket.id)}
        return {"step": ticket.step.name, "story": ticket.story} | (run if self.run_urls else {})

    def _story_document(self, row: Row) -> dict[str, Any]:
        story, record, asked = row.story, row.record, self.state.questions.get(row.story.id)
        proof: dict[str, Any] = {"verdict": None, "detail": "", "commands": [], "tests": []}
        return story.model_dump(include={"id", "title", "passes", "notes"}, by_alias=False) | {
            "standing": row.standing,
            **record.model_dump(include={"attempts", "commit", "not_checked"}),
            "proof": record.proof.model_dump(mode="json", include=set(proof)) if record.proof else proof,
            "question": asked and asked.text,
            "warnings": [evidence.warning_text(warning) for warning in self.state.warnings_about(story.id)],
        }

    def text(self, verbose: bool, with_stories: bool = True) -> str:
        state, now = self.state, datetime.now(UTC)
        running = state.tickets.values() if self.status != "interrupted" else ()
        seconds = sum(max(0, (now - ticket.dispatched_at).total_seconds()) for ticket in running)
        lines = [f"{self.title}: {self.status.replace('_', ' ')}", messages.totals(state, seconds)]
        lines += messages.goal_lines(state)
        if state.head and state.origin is not Origin.LOCAL and not state.is_review_only:
            lines.append(f"Pull request: {triage(state).text}")
        for ticket in state.tickets.values():
            lines.append(f"Step: {messages.step(state, ticket)}")
            if url := self.run_urls.get(ticket.id):
                lines.append(f"      Started {ticket.dispatched_at.astimezone():%Y-%m-%d %H:%M}: {url}")
        if state.blocked_by:
            lines.append(f"Waiting for {', '.join(state.blocked_by)}")
        if self.unread_notes:
            lines.append(f"Unread notes: {self.unread_notes}")
        if hosts := blocked_hosts(state):
            lines.append(f"Hosts that were blocked: {', '.join(hosts)}. `allowed_hosts` can allow them.")
        if state.plan and with_stories:
            lines += ["", *(line for row in story_rows(state) for line in self._story_lines(row, verbose))]
            lines += [*(f"Warning: {evidence.warning_text(warning)}" for warning in state.warnings_about(None)), ""]
        if verbose and state.ledger:
            for run in state.ledger:
                gates = f" Gates: {messages.gates(run.gates)}." if run.gates else ""
                lines.append(f"{run.at.astimezone():%Y-%m-%d %H:%M} {messages.outcome(run)}{gates}")
                lines += [f"      Time: {messages.timing(run.timing)}"] if run.timing else []
            lines.append("")
        if state.halt:
            lines.append(messages.cause(state.halt))
            lines += messages.indented(state.halt.detail, messages.MAX_DETAIL_LINES) if verbose else []
        return plain("\n".join([*lines, self.advice]).strip())

    def _story_lines(self, row: Row, verbose: bool) -> list[str]:
        state, story = self.state, row.story
        details = evidence.story_lines(state, story.id)
        if (asked := state.questions.get(story.id)) and messages.open_questions(state):
            details.insert(0, f"Question: {asked.text}")
        if verbose:
            details += [f"- {one_line(criterion)}" for criterion in story.acceptance_criteria]
            details += [f"Notes: {one_line(story.notes, 500)}"] if story.notes else []
        heading = f"[{_MARKS.get(row.standing, ' ')}] {messages.story_title(state, row)}"
        return [heading, *(f"      {one_line(line, 1100)}" for line in details)]


def status_on_github(state: State, repo: str, url: str, urls: Mapping[str, str]) -> LoopStatus:
    link, title = f"{url}/issues/{state.issue}", state.issue_text.title
    place = {"repo": repo, "issue": state.issue, "title": title, "branch": state.target.branch, "url": link}
    needs_person = state.status in (Status.NEEDS_HELP, Status.AWAITING_APPROVAL)
    advice = f"The status comment says what to do: {link}" if needs_person else link
    return LoopStatus(f"#{state.issue} {one_line(title)}", state.status.value, state, advice, place, run_urls=urls)
