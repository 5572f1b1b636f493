"""`ralph status`: where the loop in this work tree stands."""

from datetime import UTC, datetime
from pathlib import Path

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.clone import clone_folder
from ralph_bot.drivers.local.delivery import waiting_note
from ralph_bot.drivers.local.locks import is_running
from ralph_bot.drivers.local.notes import NoteFiles
from ralph_bot.drivers.local.plan_file import apply_plan_edit, plan_bytes, read_plan_file
from ralph_bot.drivers.local.plan_paths import Layout, NoPlan, layout_in_use
from ralph_bot.drivers.local.records import Records
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.rules.new_loop import begin_locally
from ralph_bot.loop.updates import with_plan
from ralph_bot.text.messages.comments import explain
from ralph_bot.text.terminal import messages
from ralph_bot.text.terminal.status import LoopStatus


def local_status(folder: Path, named: Path | None) -> LoopStatus:
    checkout = Checkout(folder)
    running, records = is_running(checkout.folder), Records(checkout)
    if record := records.running():
        state, plan = record.state, record.plan_file
        status = "running" if running else "interrupted"
    else:
        try:
            layout = layout_in_use(checkout, named)
        except NoPlan as error:
            raise NoPlan(f"{error}\nFor a loop on GitHub, give --issue N, or --repo OWNER/NAME for all.") from error
        state, plan = _stored_state(checkout, layout), layout.plan
        status, record = _stored_status(state), records.load(state.target.base, plan)
    if running:
        advice = "The run continues automatically." if state.halt and state.halt.until else ""
    elif state.halt:
        advice = explain(state.halt)[1]
    else:
        advice = {"complete": "", "not_started": "`ralph run` starts it."}.get(status, "`ralph run` continues.")
    if messages.open_questions(state):
        advice = f'Answer with `ralph note "{next(iter(state.questions))}: ..."`. {advice}'
    if record and record.waiting:
        advice = "\n".join([*waiting_note(record), advice])
    place = {"plan": plan, "branch": state.target.base, "running": running, "clone": str(clone_folder(checkout))}
    place["waiting_branch"] = record.waiting.branch if record and record.waiting else None
    name, waiting = record.name if record else plan, len(NoteFiles(checkout.folder).comments())
    return LoopStatus(f"{name} on {state.target.base}", status, state, advice, place, waiting)


def _stored_state(checkout: Checkout, layout: Layout) -> State:
    """Return the state as the next run would find it, with a person's edits to the plan."""
    records, current = Records(checkout), checkout.branch() or "HEAD"
    file = read_plan_file(plan_bytes(checkout.root, layout), layout)
    record = records.load(current, layout.plan)
    if record and record.state.plan and file.branch not in (None, current, record.state.plan.branch_name):
        record = None
    if record is None and file.branch in checkout.tips() and (elsewhere := records.load(file.branch, layout.plan)):
        return elsewhere.state
    is_new = record is None or apply_plan_edit(record, file)
    state = record.state if record else begin_locally(file.issue_text, file.branch or current, datetime.now(UTC))
    return with_plan(state, file.plan) if is_new and file.plan else state


def _stored_status(state: State) -> str:
    # Each run has its own allowance of iterations, so one that has used it up needs no help.
    if state.halt and state.halt.reason is not Reason.MAX_ITERATIONS:
        return state.status.value
    if state.plan and not state.stories_that_are("open", "claimed", "blocked"):
        return "complete" if state.status is Status.READY or state.head is None else "open"
    return "open" if state.ledger else "not_started"
