"""Finds a ticket's runs and opens their result. It comes from the agent's job, so nothing in it is trusted."""

import tempfile
import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from ralph_bot.attempt.preview import png
from ralph_bot.attempt.publish.policy import parents_of
from ralph_bot.drivers.steer.session import Session
from ralph_bot.git.command import GitError
from ralph_bot.github.actions import CANCELLED_EARLIER, Artifact, TicketRun, ending_of
from ralph_bot.loop.model import result as files
from ralph_bot.loop.model.facts import Run
from ralph_bot.loop.model.result import MAX_BUNDLE_BYTES, MAX_RESULT_BYTES, Failure, Fault, Received, Result
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.model import validation_errors

_DETECTED_BY_STEER = (Fault.SUPERSEDED, Fault.OUT_OF_TURN, Fault.LOST, Fault.CANNOT_UPLOAD)


class _Unusable(Exception):
    pass


@dataclass
class Collected:
    runs: dict[str, tuple[Run, ...]] = field(default_factory=dict)
    # The result of the oldest ticket that has one. Its tree is in the mirror.
    received: Received | None = None
    # Whether a later ticket has an artifact too. It is downloaded only when its turn has come.
    has_more: bool = False


def collect(session: Session, tickets: Collection[Ticket], now: datetime) -> Collected:
    """Runs are read before artifacts, so a run that is seen to have ended has uploaded all that it ever will."""
    collected, listed = Collected(), session.actions.runs_by_ticket(tickets)
    for ticket in tickets:
        runs = runs_of(session, found := listed[ticket.id])
        for ticket_run, run in zip(found, runs, strict=True):
            if artifact := session.actions.result_of(ticket_run, ticket):
                collected.has_more = collected.received is not None
                collected.received = collected.received or _receive(session, ticket, ticket_run, run, artifact, now)
                # The rules must not count this run as lost before its result is published.
                runs = (Run(run.url, started=True, ended=False),)
                break
        if runs and all(run.ended for run in runs):
            runs = tuple(ending_of(session.client, ticket_run, is_over=True) for ticket_run in found)
        collected.runs[ticket.id] = runs
    return collected


def _receive(
    session: Session, ticket: Ticket, ticket_run: TicketRun, run: Run, artifact: Artifact, now: datetime
) -> Received | None:
    result, is_checkpoint = _open(session, ticket, artifact)
    may_be_cancelled = ticket_run.is_cancelled or not ticket_run.has_ended
    ending = ending_of(session.client, ticket_run, run.ended) if may_be_cancelled else run
    # A checkpoint waits for the end of its job, which shows whether a person cancelled it.
    if is_checkpoint and not ending.ended:
        return None
    cancelled = ending.cancelled or result.failure == CANCELLED_EARLIER
    return Received(result=result, at=now, run_url=run.url, cancelled=cancelled)


def runs_of(session: Session, found: list[TicketRun]) -> tuple[Run, ...]:
    # If this process is part of the ticket's own run, that run's `work` job is over.
    own = session.address.run_id
    return tuple(Run(run.url, run.has_started, run.has_ended or run.id == own, id=run.id) for run in found)


def _open(session: Session, ticket: Ticket, artifact: Artifact) -> tuple[Result, bool]:
    """Return the result, and whether it is only a checkpoint."""
    try:
        # A job that is killed as it writes its result leaves the checkpoint too.
        if artifact.size > 2 * (MAX_BUNDLE_BYTES + MAX_RESULT_BYTES):
            raise _Unusable("it is too large")
        with tempfile.TemporaryDirectory(dir=session.folder) as folder:
            session.actions.download(artifact, path := Path(folder, "result.zip"))
            with zipfile.ZipFile(path) as archive:
                if files.CHECKPOINT_FILE in archive.namelist() and files.RESULT_FILE not in archive.namelist():
                    return _unpack(session, ticket, archive, files.CHECKPOINT_FILE, files.CHECKPOINT_BUNDLE_FILE), True
                return _unpack(session, ticket, archive, files.RESULT_FILE, files.BUNDLE_FILE), False
    except (_Unusable, ValidationError, zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError) as error:
        cause = validation_errors(error)[0] if isinstance(error, ValidationError) else error
        failure = Failure(fault=Fault.INVALID, message=f"The run's result cannot be used: {cause}.")
        return Result(ticket=ticket.id, agent_ran=ticket.may_use_agent, failure=failure), False


def _unpack(session: Session, ticket: Ticket, archive: zipfile.ZipFile, document: str, bundle: str) -> Result:
    result = Result.model_validate_json(_extract(archive, document, MAX_RESULT_BYTES).read_bytes())
    if result.ticket != ticket.id:
        raise _Unusable("it is for another ticket")
    if result.failure and result.failure.fault in _DETECTED_BY_STEER:
        raise _Unusable("it reports a fault that only `steer` can detect")
    # No result may escape `max_iterations` by saying that its change needed no agent.
    is_replay = ticket.saved_work is not None and ticket.saved_work.finished is not None
    if result.tree and not isinstance(ticket.step, MergeStep) and not is_replay:
        result = result.replace(agent_ran=True)
    if result.pictures:
        result = result.replace(pictures=_commit_pictures(session, archive, result.pictures))
    if result.tree is None or ticket.step.is_read_only:
        return result.replace(tree=None)
    parents = parents_of(ticket)
    session.mirror.fetch(*parents, *([ticket.merge_base] if len(parents) > 1 and ticket.merge_base else []))
    try:
        bundled = session.mirror.objects.read_bundle(_extract(archive, bundle, MAX_BUNDLE_BYTES), files.BUNDLE_REF)
    except GitError as error:
        raise _Unusable(f"git refuses its bundle ({error})") from error
    if bundled != (result.tree, parents):
        raise _Unusable("its commit does not start from the ticket's, or is not the tree that the gates saw")
    return result


def _commit_pictures(session: Session, archive: zipfile.ZipFile, claimed: files.Pictures) -> files.Pictures:
    def read(name: str) -> bytes:
        with suppress(KeyError), archive.open(f"{files.PICTURES_FOLDER}/{name}") as file:
            return file.read(png.MAX_BYTES + 1)
        return b""

    pairs = {page: list(map(read, names)) for page, names in claimed.pairs}
    pictures, contents = png.accepted(pairs, claimed.same, claimed.not_checked)
    entries, commit = [(name, "100644", data) for name, data in contents.items()], session.mirror.objects.commit_edits
    return pictures.replace(commit=commit(None, entries, [], "Pictures\n", None)) if entries else pictures


def _extract(archive: zipfile.ZipFile, name: str, limit: int) -> Path:
    """Extract the file into the archive's own folder."""
    if name not in archive.namelist():
        raise _Unusable(f"{name} is missing")
    # The zipfile module reads no more than the size that an entry declares.
    if archive.getinfo(name).file_size > limit:
        raise _Unusable(f"{name} is too large")
    return Path(archive.extract(name, Path(str(archive.filename)).parent))
