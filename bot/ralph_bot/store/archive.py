"""Moves the states of finished loops out of the refs that every `steer` lists, and back if one is needed again."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from ralph_bot.store.formats import UnreadableState
from ralph_bot.store.git_ref import archive_ref, read_state, state_ref
from ralph_bot.store.mirror import Mirror, Moves
from ralph_bot.store.ref_index import RefIndex

# This is longer than any month, so an archived loop has no part in `max_cost_usd_per_month`.
ARCHIVE_AFTER = timedelta(days=35)
MAX_AT_ONCE = 100


def archive_finished(mirror: Mirror, ref_index: RefIndex, labelled: Collection[int], now: datetime) -> list[int]:
    """Archive the merged or stopped loops whose issue is closed or has lost its label. Return their issues."""
    finished = {
        issue: commit
        for issue, loop in ref_index.loops.items()
        if loop.status.is_over and not loop.live and issue not in labelled
        if loop.written_at and loop.written_at < now - ARCHIVE_AFTER and (commit := ref_index.state_commit(issue))
    }
    finished = dict(list(finished.items())[:MAX_AT_ONCE])
    mirror.fetch(*finished.values())
    record, issues = ref_index.record.model_copy(deep=True), []
    moves: Moves = {}
    for issue, commit in finished.items():
        with suppress(UnreadableState):
            record.archived.add(read_state(mirror.objects, commit).state)
            moves |= {state_ref(issue): (commit, None), archive_ref(issue): (None, commit)}
            issues.append(issue)
    if moves:
        mirror.swap(moves | mirror.record_move(ref_index, record, "archive finished loops"))
    return issues


def restore(mirror: Mirror, ref_index: RefIndex, issue: int) -> bool:
    """Move the issue's archived state back, and return whether it had one."""
    if (stored := mirror.stored_at(archive_ref(issue))) is None:
        return False
    record = ref_index.record.model_copy(deep=True)
    record.archived.add(stored.state, sign=-1)
    moves: Moves = {state_ref(issue): (None, stored.commit), archive_ref(issue): (stored.commit, None)}
    mirror.swap(moves | mirror.record_move(ref_index, record, f"restore #{issue}"))
    return True
