"""Checks that a merge leaves no conflict markers."""

import re

from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.work.context import WorkContext
from ralph_bot.work.models import Evidence, Proposal

_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)


def check(ctx: WorkContext, proposal: Proposal) -> Evidence:
    paths = proposal.conflicts
    contents = ctx.workspace.objects.read(f"{proposal.change.tree}:{path}" for path in paths) if paths else []
    if names := ", ".join(path for path, data in zip(paths, contents, strict=True) if _MARKER.search(data or b"")):
        return Evidence(Failure(fault=Fault.CONFLICT, message=f"Conflict markers remain in {names}."))
    return Evidence()
