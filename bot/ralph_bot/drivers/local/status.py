"""`ralph status`: a loop in this work tree, or those of a repository on GitHub."""

import tempfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import clone_folder
from ralph_bot.drivers.local.delivery import waiting_note
from ralph_bot.drivers.local.locks import is_running
from ralph_bot.drivers.local.notes import Inbox
from ralph_bot.drivers.local.plan_file import apply_plan_edit, plan_bytes, read_plan_file
from ralph_bot.drivers.local.plan_paths import Layout, layout_in_use
from ralph_bot.drivers.local.records import Records
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.git.command import GitError, Remote
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.stories import StoryRecord
from ralph_bot.loop.rules.new_loop import begin_locally
from ralph_bot.loop.updates import with_plan
from ralph_bot.store.git_ref import archive_ref
from ralph_bot.store.mirror import Mirror
from ralph_bot.text.messages import evidence
from ralph_bot.text.messages.confinement import blocked_hosts
from ralph_bot.text.sanitize.escape import one_line, plain
from ralph_bot.text.terminal import messages

_MARKS = {"passed": "x", "claimed": "?", "blocked": "!", "skipped": "-"}


@dataclass(frozen=True)
class Report:
    title: str
    status: str
    state: State
    # What the reader can do next.
    advice: str
    # The JSON fields that differ between a local loop and one on GitHub.
    place: dict[str, Any] = field(default_factory=dict)
    waiting_notes: int = 0

    @property
    def unread_notes(self) -> int:
        return self.waiting_notes + sum(note.is_unread for note in self.state.inbox.notes)

    def document(self, verbose: bool) -> dict[str, Any]:
        state, stories = self.state, []
        for story in state.plan.in_order() if state.plan else []:
            seen = state.stories.get(story.id) or StoryRecord()
            entry = {"id": story.id, "title": story.title, "passes": story.passes, "standing": state.standing(story)}
            entry |= {"attempts": seen.attempts, "commit": seen.commit, "notes": story.notes, "proof": _proof(seen)}
            entry["question"] = asked.text if (asked := state.questions.get(story.id)) else None
            warnings = [evidence.warning_text(warning) for warning in state.warnings_about(story.id)]
            stories.append(entry | {"warnings": warnings, "not_checked": seen.not_checked})
        is_priced = any(run.usage.cost_usd is not None for run in state.ledger)
        return {
            **self.place,
            "status": self.status,
            "halt": state.halt and state.halt.model_dump(mode="json", exclude={"cause", "issue", "pause_version"}),
            "current": state.ticket and {"step": state.ticket.step.name, "story": state.ticket.story},
            "steps": [{"step": ticket.step.name, "story": ticket.story} for ticket in state.tickets.values()],
            "passed": len(state.stories_that_are("passed")),
            "total": len(stories),
            "iterations": state.iterations,
            "cost_usd": state.cost_usd if is_priced else None,
            "calls_with_unknown_cost": sum(run.agent_ran and run.usage.cost_usd is None for run in state.ledger),
            "tokens": state.tokens or None,
            "unread_notes": self.unread_notes,
            "stories": stories,
        } | ({"ledger": [run.model_dump(mode="json") for run in state.ledger]} if verbose else {})

    def text(self, verbose: bool, with_stories: bool = True) -> str:
        state = self.state
        lines = [f"{self.title}: {self.status.replace('_', ' ')}", messages.totals(state)]
        lines += [f"Step: {messages.step(state, ticket)}" for ticket in state.tickets.values()]
        if state.blocked_by:
            lines.append(f"Waiting for {', '.join(state.blocked_by)}")
        if self.unread_notes:
            lines.append(f"Unread notes: {self.unread_notes}")
        if hosts := blocked_hosts(state):
            lines.append(f"Hosts that were blocked: {', '.join(hosts)}. `allowed_hosts` can allow them.")
        if state.plan and with_stories:
            lines.append("")
            for story in state.plan.in_order():
                seen, standing = state.stories.get(story.id) or StoryRecord(), state.standing(story)
                comment = (seen.commit or "")[:7] if standing in ("passed", "open") else standing
                comment = messages.waits_for(state, story) or comment
                title = one_line(story.title, 100) + (f" ({comment})" if comment else "")
                lines.append(f"[{_MARKS.get(standing, ' ')}] {story.id} {title}")
                if (asked := state.questions.get(story.id)) and messages.open_questions(state):
                    lines.append(f"      Question: {one_line(asked.text, 1100)}")
                lines += [f"      {one_line(line, 1100)}" for line in evidence.story_lines(state, story.id)]
                if verbose:
                    lines += [f"      - {one_line(criterion)}" for criterion in story.acceptance_criteria]
                    lines += [f"      Notes: {one_line(story.notes, 500)}"] if story.notes else []
            lines += [f"Warning: {evidence.warning_text(warning)}" for warning in state.warnings_about(None)]
            lines.append("")
        if verbose and state.ledger:
            for run in state.ledger:
                gates = f" Gates: {messages.gates(run.gates)}." if run.gates else ""
                lines.append(f"{run.at.astimezone():%Y-%m-%d %H:%M} {messages.outcome(run)}{gates}")
                lines += [f"      Time: {messages.timing(run.timing)}"] if run.timing else []
            lines.append("")
        if state.halt:
            lines += [messages.cause(state.halt), *(messages.detail(state.halt.detail) if verbose else ())]
        return plain("\n".join([*lines, self.advice]).strip())


def _proof(record: StoryRecord) -> dict[str, Any]:
    if (proof := record.proof) is None:
        return {"verdict": None, "detail": "", "commands": [], "tests": []}
    return {"verdict": proof.verdict, "detail": proof.detail, "commands": proof.commands, "tests": proof.tests}


def local_report(folder: Path, named: Path | None = None) -> Report:
    checkout = Checkout(folder)
    running = is_running(checkout)
    records = Records(checkout)
    if record := records.running():
        state, plan = record.state, record.plan_file
        status = "running" if running else "interrupted"
    else:
        layout = layout_in_use(checkout, named)
        state, plan = _stored_state(checkout, layout), layout.plan
        status, record = _stored_status(state), records.load(state.target.base, plan)
    if running:
        advice = "The run continues automatically." if state.halt and state.halt.until else ""
    elif state.halt:
        advice = messages.advice(state.halt)
    else:
        advice = {"complete": "", "not_started": "`ralph run` starts it."}.get(status, "`ralph run` continues.")
    if messages.open_questions(state):
        advice = f'Answer with `ralph note "{next(iter(state.questions))}: ..."`. {advice}'
    if record and record.waiting:
        advice = "\n".join([*waiting_note(record), advice])
    place = {"plan": plan, "branch": state.target.base, "running": running, "clone": str(clone_folder(checkout))}
    place["waiting_branch"] = record.waiting.branch if record and record.waiting else None
    waiting = len(Inbox(checkout.folder).comments())
    return Report(f"{plan} on {state.target.base}", status, state, advice, place, waiting)


def _stored_state(checkout: Checkout, layout: Layout) -> State:
    """Return the state as the next run would find it, with a person's edits to the plan."""
    records, current = Records(checkout), checkout.branch() or "HEAD"
    file = read_plan_file(plan_bytes(checkout.root, layout), layout)
    record = records.load(current, layout.plan)
    if record and record.state.plan and file.branch not in (None, current, record.state.plan.branch_name):
        record = None
    if record is None and file.branch in checkout.tips() and (elsewhere := records.load(file.branch, layout.plan)):
        return elsewhere.state
    is_new = record is None or apply_plan_edit(record, file, layout)
    state = record.state if record else begin_locally(file.issue_text, file.branch or current, datetime.now(UTC))
    return with_plan(state, file.plan) if is_new and file.plan else state


def _stored_status(state: State) -> str:
    # Each run has its own allowance of iterations, so one that has used it up needs no help.
    if state.halt and state.halt.reason is not Reason.MAX_ITERATIONS:
        return state.status.value
    if state.plan and not state.stories_that_are("open", "claimed", "blocked"):
        return "complete" if state.status is Status.READY or state.head is None else "open"
    return "open" if state.ledger else "not_started"


def remote_reports(repo: str, url: str, remote: Remote, issue: int | None) -> list[Report]:
    """Read the loops from the state refs, which uses no API quota."""
    with tempfile.TemporaryDirectory(prefix="ralph-") as scratch:
        mirror = Mirror(Path(scratch), remote)
        try:
            ref_index = mirror.ref_index()
        except GitError as error:
            raise RalphError(f"{repo} cannot be read. Check its name and your token's access.\n{error}") from error
        if issue is None:
            mirror.fetch(*filter(None, map(ref_index.state_commit, ref_index.loops)))
            states = [stored.state for n in sorted(ref_index.loops) if (stored := mirror.stored(ref_index, n))]
        elif stored := mirror.stored(ref_index, issue) or mirror.stored_at(archive_ref(issue)):
            states = [stored.state]
        else:
            raise BadInput(f"Ralph has no loop for {repo}#{issue}. Label the issue `ralph` to start one.")
    reports = []
    for state in states:
        link = f"{url}/issues/{state.issue}"
        place = {"repo": repo, "issue": state.issue, "title": state.issue_text.title}
        place |= {"branch": state.target.branch, "url": link}
        needs_person = state.status in (Status.NEEDS_HELP, Status.AWAITING_APPROVAL)
        advice = f"The status comment says what to do: {link}" if needs_person else link
        title = f"#{state.issue} {one_line(state.issue_text.title)}"
        reports.append(Report(title, state.status.value, state, advice, place))
    return reports
