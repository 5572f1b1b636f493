"""A loop's state as the files of a commit."""

import json
import secrets
from dataclasses import dataclass
from datetime import datetime

from pydantic import ValidationError

from ralph_bot.errors import RalphError
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.git.objects import Objects
from ralph_bot.loop.limits import recent_calls
from ralph_bot.loop.model.state import FORMAT, State
from ralph_bot.loop.model.status import Status
from ralph_bot.model import Model, validation_errors

# Not refs/ralph/issue-N: git would take the branch's short name, ralph/issue-N, to mean that.
STATE_REFS = "refs/ralph/state/issue-"
_FILES = ("state.json", "prd.json", "progress.txt", "attempt.patch")


class UnreadableState(RalphError):
    pass


@dataclass(frozen=True)
class Stored:
    commit: str
    state: State
    patch: bytes = b""


class Wait(Model):
    """Nothing is to be done before `until` while all these checks on the head are unfinished."""

    head: str
    checks: list[str]
    until: datetime


class Summary(Model):
    """The last line of a state commit's message, so that all loops can be surveyed without fetching any files."""

    status: Status
    live: bool
    # Whether GitHub is known to show this state. Until then the sweep finishes what a dead `steer` left undone.
    acted: bool
    since: datetime
    blocked: bool
    wakes_at: datetime | None
    ticket: str | None
    ticket_since: datetime | None
    calls: list[datetime]
    wait: Wait | None = None
    # Two racers must never build the same commit, or both would win the swap.
    nonce: str


def state_ref(issue: int) -> str:
    return f"{STATE_REFS}{issue}"


def read_state(objects: Objects, commit: str) -> Stored:
    document, plan, progress, patch = objects.read(f"{commit}:{name}" for name in _FILES)
    try:
        fields = json.loads(document or b"")
        if fields["format"] > FORMAT:
            raise UnreadableState(
                f"The state in {commit[:12]} has format {fields['format']}, and this release of Ralph knows only "
                f"{FORMAT}. Nothing was changed. Upgrade Ralph and run `ralph init` again."
            )
        fields |= {"plan": json.loads(plan) if plan else None, "progress": (progress or b"").decode()}
        return Stored(commit, State.model_validate(fields), patch or b"")
    except (ValueError, KeyError, TypeError) as error:
        cause = validation_errors(error)[0] if isinstance(error, ValidationError) else repr(error)
        raise UnreadableState(
            f"The state in {commit[:12]} is damaged ({cause}). Nothing was changed. "
            "Move its ref back to the commit before, or delete the ref to start afresh."
        ) from error


def write_state(
    objects: Objects, state: State, patch: bytes, parent: str | None, subject: str, now: datetime, acted: bool = False
) -> str:
    contents = (
        state.model_dump_json(indent=1, exclude={"plan", "progress"}).encode(),
        state.plan.model_dump_json(indent=2, by_alias=True).encode() if state.plan else b"",
        state.progress.encode(),
        patch if state.last_attempt and state.last_attempt.has_patch else b"",
    )
    summary = Summary(
        status=state.status,
        live=state.is_live or not acted,
        since=state.started_at,
        blocked=bool(state.blocked_by),
        acted=acted,
        wakes_at=state.halt.until if state.halt and not state.ticket else None,
        ticket=state.ticket.id if state.ticket else None,
        ticket_since=state.ticket.issued_at if state.ticket else None,
        calls=recent_calls(state, now),
        wait=_wait(state),
        nonce=secrets.token_hex(8),
    )
    files = {name: content for name, content in zip(_FILES, contents, strict=True) if content}
    return objects.commit_files(files, parent, f"{subject}\n\n{summary.model_dump_json()}\n", ACTIONS_BOT)


def _wait(state: State) -> Wait | None:
    watch = state.watch if state.status is Status.AWAITING_CHECKS and not state.notices else None
    if watch and watch.pending and watch.until:
        return Wait(head=watch.head, checks=watch.pending, until=watch.until)
    return None


def read_summary(message: str) -> Summary | None:
    try:
        return Summary.model_validate_json(message.strip().rpartition("\n")[2])
    except ValidationError:
        return None
