"""Stores a loop's state as the files of a commit."""

import json
import secrets
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime

from pydantic import AwareDatetime, Field

from ralph_bot.config import Config
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.git.objects import Objects
from ralph_bot.loop import limits
from ralph_bot.loop.model.base_update import BaseUpdate
from ralph_bot.loop.model.epic import ChildOf, Epic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.waits import Period, wait_period
from ralph_bot.model import Model
from ralph_bot.store.formats import load_state, migrated_summary, reporting_damage

# With refs/ralph/issue-N, git would expand the branch's short name, ralph/issue-N, to the state ref.
STATE_REFS = "refs/ralph/state/issue-"
ARCHIVE_REFS = "refs/ralph/archive/issue-"
PICTURE_REFS = "refs/ralph/pictures/issue-"
_FILES = ("state.json", "prd.json", "progress.txt")


@dataclass(frozen=True)
class Stored:
    commit: str
    state: State
    patches: Mapping[str, bytes] = field(default_factory=dict)


class Wait(Model):
    """Says that there is nothing to do before `until`, as long as all these checks on the head are unfinished."""

    head: str
    checks: list[str]
    until: AwareDatetime


class Summary(Model):
    """The last line of a state commit's message. It lets Ralph list all loops without fetching any files."""

    status: Status
    live: bool
    # Whether GitHub is known to show this state. Until then the sweep finishes what a dead `steer` left undone.
    acted: bool
    since: AwareDatetime
    blocked: bool = False
    # The issues that a queued loop waits for, and those of them that only a text names.
    blocked_by: list[str] = Field(default_factory=list)
    named_blockers: list[str] = Field(default_factory=list)
    epic: Epic | None = None
    child_of: ChildOf | None = None
    # The reason of the halt. It is text, so that a newer release's reasons can be read.
    halt: str | None = None
    wakes_at: AwareDatetime | None = None
    # Format 1 has no such time, so the commit's own is used.
    written_at: AwareDatetime | None = None
    branch: str | None = None
    is_pull: bool = False
    tickets: list[str]
    # When the oldest of them was opened.
    ticket_since: AwareDatetime | None = None
    calls: list[AwareDatetime] = Field(default_factory=list)
    open_calls: int = 0
    spent: dict[date, float] = Field(default_factory=dict)
    reserved_usd: float = 0
    # The loop is halted until the repository's pause has another version than this.
    pause_version: str | None = None
    wait: Wait | None = None
    wait_period: Period | None = None
    # A loop that needs a person has none, so that no other loop waits for it.
    base_update: BaseUpdate | None = None
    # Two racing processes must never build the same commit, or both pushes would succeed.
    nonce: str = Field(default_factory=lambda: secrets.token_hex(8))


def state_ref(issue: int) -> str:
    return f"{STATE_REFS}{issue}"


def archive_ref(issue: int) -> str:
    return f"{ARCHIVE_REFS}{issue}"


def pictures_ref(state: State) -> str:
    """Each of the loop's pull requests has its own, so that a follow-up leaves a merged one's pictures in place."""
    return f"{PICTURE_REFS}{state.issue}/{len(state.merged_pulls) + 1}"


def read_state(objects: Objects, commit: str) -> Stored:
    document, plan, progress = objects.read(f"{commit}:{name}" for name in _FILES)
    source = f"The state in {commit[:12]}"
    with reporting_damage(source, "Move its ref back to the commit before, or delete the ref to start again."):
        fields = json.loads(document or b"")
        fields |= {"plan": json.loads(plan) if plan else None, "progress": (progress or b"").decode()}
        state = load_state(fields, source)
    names = sorted(state.patches)
    patches = objects.read(f"{commit}:{name}.patch" for name in names) if names else []
    return Stored(commit, state, {name: data or b"" for name, data in zip(names, patches, strict=True)})


def write_state(
    objects: Objects, state: State, patches: Mapping[str, bytes], parent: str | None, subject: str, summary: Summary
) -> str:
    """A new commit of saved work becomes a further parent. That keeps it, and a shallow fetch does not download it."""
    earlier = read_state(objects, parent).state.saved_commits if parent and state.saved_commits else set()
    parents = [*filter(None, [parent]), *sorted(state.saved_commits - earlier)]
    contents = (
        state.model_dump_json(indent=1, exclude={"plan", "progress"}).encode(),
        state.plan.model_dump_json(indent=2, by_alias=True).encode() if state.plan else b"",
        state.progress.encode(),
    )
    files = dict(zip(_FILES, contents, strict=True)) | {f"{name}.patch": patches[name] for name in state.patches}
    entries = [(name, "100644", content) for name, content in files.items() if content]
    return objects.commit_edits(None, entries, parents, f"{subject}\n\n{summary.model_dump_json()}\n", ACTIONS_BOT)


def summary_of(state: State, now: datetime, acted: bool = False, config: Config | None = None) -> Summary:
    """Without a `config`, no job waits for the loop."""
    blocked_by = state.blocked_by if state.status is Status.QUEUED else []
    return Summary(
        status=state.status,
        live=state.is_live or not acted,
        since=state.started_at,
        blocked=state.is_blocked,
        blocked_by=blocked_by,
        named_blockers=[name for name in blocked_by if name in state.named_blockers],
        epic=state.epic,
        child_of=state.active_child_of,
        halt=state.halt.reason.value if state.halt else None,
        acted=acted,
        wakes_at=state.halt.until if state.halt and not state.tickets else None,
        branch=state.target.branch,
        is_pull=state.is_pull,
        tickets=list(state.tickets),
        ticket_since=min((ticket.issued_at for ticket in state.tickets.values()), default=None),
        written_at=now,
        calls=limits.recent_calls(state, now),
        open_calls=limits.open_calls(state),
        spent=limits.spent_this_month(state, now),
        reserved_usd=limits.reserved_usd(state),
        pause_version=state.halt.pause_version if state.halt else None,
        wait=_wait(state),
        wait_period=config and wait_period(state, config),
        base_update=_base_update(state),
    )


def _base_update(state: State) -> BaseUpdate | None:
    needs_person = (state.halt and not state.halt.until) or state.status in (Status.MERGED, Status.AWAITING_APPROVAL)
    return None if needs_person else state.base_update


def _wait(state: State) -> Wait | None:
    check_wait = state.check_wait if state.status is Status.AWAITING_CHECKS and not state.outbox.notices else None
    if check_wait and check_wait.pending and check_wait.until:
        return Wait(head=check_wait.head, checks=check_wait.pending, until=check_wait.until)
    return None


def read_summary(message: str) -> Summary | None:
    try:
        return Summary.model_validate(migrated_summary(json.loads(message.strip().rpartition("\n")[2])))
    except (ValueError, TypeError, RecursionError):
        return None
