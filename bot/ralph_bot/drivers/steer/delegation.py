"""Hands a loop to the repository's own workflow, when the server cannot know that the workflow reads its format.

A repository pins its action, which may be older than the server. Only a state in the current format shows that the
action is new enough. So the server never creates or migrates a state, and `steer` in the workflow does.
"""

from dataclasses import replace

from ralph_bot.drivers.steer.artifacts import runs_of
from ralph_bot.drivers.steer.failure_comment import post_failure
from ralph_bot.drivers.steer.lazy_facts import FactLoader
from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.github.client import NotPermitted
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.loop.model.state import FORMAT
from ralph_bot.loop.rules.decide import settle
from ralph_bot.store.git_ref import Stored


def may_write(session: Session, stored: Stored | None) -> bool:
    return session.in_actions or (stored is not None and stored.format == FORMAT)


def needs_steering(session: Session, snapshot: Snapshot) -> bool:
    """Return whether `steer` would have anything to record or to post, so that no job is started in vain."""
    if snapshot.stored is None:
        return True
    state, summary = snapshot.stored.state, snapshot.ref_index.loops[snapshot.facts.issue]
    listed = session.actions.runs_by_ticket(state.tickets.values())
    runs = {name: runs_of(session, found) for name, found in listed.items()}
    # The workflow would record its own identity, and not the server's.
    facts = replace(snapshot.facts, runs=runs, identity="")
    decided = settle(state, facts, snapshot.config, snapshot.now, FactLoader(session, snapshot)).state
    # An older action has stored no linked material, and reading it is no reason for a job.
    decided.linked = state.linked
    return decided != state or bool(state.outbox.notices) or not (state.is_under_way or summary.acted)


def delegate(session: Session, issue: int, is_new: bool = False) -> None:
    # A queued run will see the current facts. One in progress may have read GitHub already, so it is enough only for a
    # new loop, whose first ticket's `steer` reads GitHub again.
    statuses_that_allow_dispatch = {"completed"} if is_new else {"completed", "in_progress"}
    try:
        is_wanted = session.may_delegate and session.actions.wake_ups(issue) <= statuses_that_allow_dispatch
        # The run that starts a new loop may have written its state, and ended, since the caller read the refs.
        is_wanted = is_wanted and not (is_new and session.mirror.ref_index().state_commit(issue))
        if is_wanted and (repository := RepoSettings(session.client).summary()):
            session.actions.dispatch(repository.default_branch, issue)
            session.log(f"#{issue}: handed to the repository's workflow")
    except NotPermitted as refusal:
        post_failure(session, issue, refusal)
        raise
