"""Loads a state of any released format. Git refs and local records both use this loader."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from ralph_bot.errors import RalphError
from ralph_bot.loop.model.state import FORMAT, State
from ralph_bot.loop.model.target import default_branch_name
from ralph_bot.loop.model.ticket import work_key
from ralph_bot.model import validation_errors

Document = dict[str, Any]
# Format 1 kept a single patch, in the file attempt.patch.
_FORMAT_1_PATCH = "attempt"


class UnreadableState(RalphError):
    pass


def load_state(document: Document, source: str) -> State:
    """Migrate the document to the current format. A newer format is refused."""
    if (found := document["format"]) > FORMAT:
        raise UnreadableState(
            f"{source} has format {found}, and this release of Ralph reads formats up to {FORMAT}. "
            "Nothing was changed. Upgrade Ralph and, for a loop on GitHub, run `ralph init` again."
        )
    for version in range(found, FORMAT):
        document = _MIGRATIONS[version](document) | {"format": version + 1}
    return State.model_validate(document)


@contextmanager
def reporting_damage(source: str, advice: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = validation_errors(error)[0] if isinstance(error, ValidationError) else repr(error)
        raise UnreadableState(f"{source} is damaged ({cause}). Nothing was changed. {advice}") from error


def _from_format_1(state: Document) -> Document:
    def move(**names: str) -> Document:
        return {new: state.pop(old) for new, old in names.items() if old in state}

    ticket, saved = state.pop("ticket", None), state.pop("last_attempt", None)
    if ticket:
        ticket["saved_work"] = ticket.pop("last_attempt", None)
    for work in filter(None, (saved, ticket and ticket["saved_work"])):
        work["patch"] = _FORMAT_1_PATCH if work.pop("has_patch", False) else None
    for note in (*state.get("notes", ()), *(ticket["notes"] if ticket else ())):
        note["position"] = note.pop("spot", None)
    branch = default_branch_name(state["issue"]) if state["issue"] else state["base_branch"]
    planning = move(read_from="plan_read_from", is_authored="plan_is_authored", wanted="wants_plan")
    planning |= move(needs_criteria="plan_needs_criteria", approved="plan_approved", notice="plan_notice")
    moved = move(issue_text="brief", check_wait="watch") | {
        "target": move(base="base_branch", head="head", pull_floor="pull_floor") | {"branch": branch},
        "planning": planning | move(most_stories="planned_stories"),
        "inbox": move(notes="notes", seen="heard", applied="obeyed"),
        "outbox": move(notices="notices", keys="said", ready_after="ready_after", ready_notice="ready_notice"),
        "tickets": {ticket["id"]: ticket} if ticket else {},
        "work": {work_key(saved["step"], saved["story"]): saved} if saved else {},
    }
    return state | moved


def _from_format_2(state: Document) -> Document:
    """A saved patch stays a file. The next attempt applies it, and what that attempt leaves is saved as a commit."""
    tickets, plan = state.get("tickets", {}).values(), state.get("plan") or {}
    for ticket in tickets:
        ticket["step"] = _typed_step(ticket, is_open_ended=plan.get("openEnded") or plan.get("open_ended"))
    for holder in (state.get("inbox", {}), *tickets):
        for note in holder.get("notes", ()):
            note.setdefault("missed_stories", [*filter(None, [note.pop("missed_story", None)])])
    for saved in filter(None, (*state.get("work", {}).values(), *(ticket.get("saved_work") for ticket in tickets))):
        saved["change"], saved["earlier"] = (
            saved.pop("patch", None),
            [*filter(None, [saved.pop("unapplied_patch", None)])],
        )
    state["ready_after"] = state.get("outbox", {}).get("ready_after")
    return _with_readiness(state) | {"origin": _origin(state)}


def _origin(state: Document) -> str:
    if not state.get("is_pull"):
        return "issue" if state["issue"] else "local"
    was_adopted = any(merged["number"] == state["issue"] for merged in state.get("merged_pulls", ()))
    return "adopted" if was_adopted or state["target"].get("is_adopted") else "fork"


def _typed_step(ticket: Document, is_open_ended: bool | None) -> Document:
    """Every ticket had the payloads of all kinds of step. Each kind now takes its own from them."""
    if ticket.get("warnings"):
        # No step fixes warnings any more, and its story has passed. As feedback, its result is still committed.
        return {"kind": "feedback"}
    return ticket | {"kind": ("goal" if is_open_ended else "build") if ticket["step"] == "story" else ticket["step"]}


def _with_readiness(state: Document) -> Document:
    """Format 2 kept no record of the head's tests, and let a review end with no verdict."""
    review, head, wait = state.setdefault("review", {}), state["target"].get("head"), state.get("check_wait") or {}
    if state.get("status") == "ready":
        review["due"] = False
    elif review.get("summary") is None and not (state.get("is_pull") or state["ready_after"]):
        review["due"] = True
    review["built"] = {name: [finding] for name, finding in review.get("built", {}).items()}
    review["was_fixed"] = review.get("rounds", 0) > 1
    review["bugs"] = [finding for finding in review.get("remaining", []) if finding.get("reproduced")]
    gates = [gate for run in state.get("ledger", []) if run.get("commit") == head for gate in run.get("gates", [])]
    passed = ["gates"] if any(gate["verdict"] == "passed" for gate in gates) else []
    passed += ["ci"] if wait.get("head") == head and wait.get("passed") else []
    passed += ["verify"] if review.get("rechecked") == head else []
    return state | ({"tests": {"commit": head, "head": head, "passed": passed}} if head else {})


def migrated_summary(summary: Document) -> Document:
    """Format 1 has no `branch`, and has one ticket's id or null under `ticket`."""
    return {"tickets": [*filter(None, [summary["ticket"]])]} | summary if "ticket" in summary else summary


def migrated_record(record: Document) -> Document:
    """Migrate the fields of a local record that lie around its state."""
    if "patch" in record:
        record["patches"] = {_FORMAT_1_PATCH: record.pop("patch")}
    if "delivered" not in record:
        record["delivered"] = record.get("tips", {}).get(record["branch"], record["head"])
        record["starts"] = (record.get("trees") or {}).get("starts", {})
    return {name: value for name, value in record.items() if name not in ("tips", "stashes", "products", "trees")}


# Each migration takes a document of the format that it is listed under, and returns one of the next format.
_MIGRATIONS: dict[int, Callable[[Document], Document]] = {1: _from_format_1, 2: _from_format_2}
