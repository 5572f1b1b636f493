"""Reads the state of every loop, archived or not, with one fetch."""

import json
import re

from ralph_bot.loop.model.state import State
from ralph_bot.store.formats import UnreadableState, load_state, reporting_damage
from ralph_bot.store.git_ref import ARCHIVE_REFS, STATE_REFS
from ralph_bot.store.mirror import Mirror
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.store.repo_record import REPO_REF

_REF = re.compile(rf"(?:{ARCHIVE_REFS}|{STATE_REFS})([1-9][0-9]{{0,9}})")


def all_states(mirror: Mirror, ref_index: RefIndex) -> tuple[list[State], dict[int, str]]:
    """Return the states without their plans and progress, and by issue the reason why any other cannot be read."""
    # A shallow fetch fails if it matches no ref. A repository with an archived loop has a record.
    if not (ref_index.loops or REPO_REF in ref_index.refs):
        return [], {}
    wanted = [f"+{prefix}*:{prefix}*" for prefix in (REPO_REF, ARCHIVE_REFS, STATE_REFS)]
    mirror.objects.fetch(mirror.remote, *wanted, options=("--depth=1", "--prune"))
    # The refs are sorted, so if an issue is caught in both places, its archived state is the one left out.
    refs = mirror.objects.refs("refs/ralph/")
    commits = {int(found[1]): commit for ref, commit in refs.items() if (found := _REF.fullmatch(ref))}
    states, unreadable = [], {}
    documents = mirror.objects.read(f"{commit}:state.json" for commit in commits.values())
    for issue, document in zip(commits, documents, strict=True):
        try:
            with reporting_damage("Its state", "Move its ref back to the commit before, or delete the ref."):
                states.append(load_state(json.loads(document or b""), "Its state"))
        except UnreadableState as error:
            unreadable[issue] = str(error)
    return states, unreadable
