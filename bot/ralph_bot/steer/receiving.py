"""Turns a result's tree into a commit, or into a patch for the next attempt. The laptop does the same."""

from collections.abc import Callable
from datetime import datetime

from ralph_bot.config import Config
from ralph_bot.loop.result import Failure, Fault, Outcome, Received, Result
from ralph_bot.loop.ticket import Step, Ticket
from ralph_bot.repo.objects import Objects
from ralph_bot.repo.vetting import vet

MAX_PATCH_BYTES = 20_000_000


def receive(
    objects: Objects,
    ticket: Ticket,
    result: Result,
    config: Config,
    now: datetime,
    commit: Callable[[str], str] | str,
    run_url: str = "",
) -> tuple[Received, bytes]:
    """`commit` makes the commit from a tree, or says why none can be made just now."""
    received = Received(result=result.model_copy(deep=True), at=now, run_url=run_url)
    result = received.result
    if not result.failure and (red := [gate.name for gate in result.gates if gate.blocking and gate.is_red]):
        result.failure = Failure(fault=Fault.GATE, message=f"The gate {red[0]} failed.")
    if result.tree is None:
        return received, b""
    vetted = vet(objects, ticket, result.tree, config)
    if not vetted.changes and ticket.step is not Step.MERGE:
        return received, b""
    result.failure = result.failure or vetted.failure
    received.files = [change.name for change in vetted.changes]
    if not result.failure and result.report.outcome in (Outcome.DONE, Outcome.MORE):
        if callable(commit):
            received.commit = commit(result.tree)
            return received, b""
        result.failure = Failure(fault=Fault.SUPERSEDED, message=commit)
    if ticket.step is Step.MERGE:
        return received, b""
    patch = objects.patch(
        ticket.start, objects.without(result.tree, vetted.forbidden) if vetted.forbidden else result.tree
    )
    received.has_patch = 0 < len(patch) <= MAX_PATCH_BYTES
    return received, patch if received.has_patch else b""
