"""Moves finished loops' states out of the refs that every `steer` lists, and back. The report reads both kinds."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from ralph_bot.loop.model.state import State
from ralph_bot.store.chores import MEASUREMENTS
from ralph_bot.store.formats import UnreadableState, load_state, reporting_damage
from ralph_bot.store.git_ref import ARCHIVE_REFS, PICTURE_REFS, STATE_REFS, archive_ref, read_state, state_ref
from ralph_bot.store.mirror import Mirror, Moves
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.store.repo_record import REPO_REF

# This is longer than any month, so an archived loop has no part in `max_cost_usd_per_month`.
ARCHIVE_AFTER = timedelta(days=35)
MAX_AT_ONCE = 100
_REF = re.compile(rf"(?:{ARCHIVE_REFS}|{STATE_REFS})([1-9][0-9]{{0,9}})")


def archive_finished(mirror: Mirror, ref_index: RefIndex, labelled: Collection[int], now: datetime) -> list[int]:
    """Archive the merged or stopped loops whose issue is closed or has lost its label. Return their issues.

    An epic's open child is kept, or the epic would take it for one that has yet to start.
    """
    finished = {
        issue: commit
        for issue, loop in ref_index.loops.items()
        if loop.status.is_over and not loop.live and issue not in labelled and not ref_index.vouching_epic(issue)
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
            pictures = f"{PICTURE_REFS}{issue}/"
            moves |= {ref: (old, None) for ref, old in ref_index.refs.items() if ref.startswith(pictures)}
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


def all_states(mirror: Mirror, ref_index: RefIndex) -> tuple[list[State], dict[int, str]]:
    """Return the states without their progress, and by issue the reason why any other cannot be read."""
    # A shallow fetch fails if it matches no ref. A repository with an archived loop has a record.
    if not (ref_index.loops or REPO_REF in ref_index.refs):
        return [], {}
    wanted = [f"+{prefix}*:{prefix}*" for prefix in (REPO_REF, ARCHIVE_REFS, STATE_REFS)]
    mirror.objects.fetch(mirror.remote, *wanted, options=("--depth=1", "--prune"))
    # The refs are sorted, so if an issue is caught in both places, its archived state is the one left out.
    refs = mirror.objects.refs("refs/ralph/")
    commits = {int(found[1]): commit for ref, commit in refs.items() if (found := _REF.fullmatch(ref))}
    commits = {issue: commit for issue, commit in commits.items() if issue not in MEASUREMENTS}
    states, unreadable = [], {}
    documents = mirror.objects.read(f"{commit}:state.json" for commit in commits.values())
    plans = mirror.objects.read(f"{commit}:prd.json" for commit in commits.values())
    for issue, document, plan in zip(commits, documents, plans, strict=True):
        try:
            with reporting_damage("Its state", "Move its ref back to the commit before, or delete the ref."):
                fields = json.loads(document or b"") | {"plan": json.loads(plan) if plan else None}
                states.append(load_state(fields, "Its state"))
        except UnreadableState as error:
            unreadable[issue] = str(error)
    return states, unreadable
