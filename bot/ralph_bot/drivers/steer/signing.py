"""Decides whether a commit must be signed, and has GitHub sign it."""

import re

from ralph_bot.drivers.steer.session import Session
from ralph_bot.github.client import Client, ignoring
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.github.repository import Repository
from ralph_bot.loop.model.state import State

_REFUSAL = re.compile(r"(?i)verified signatures?|must be signed")
_INSTALLATION_TOKEN = "ghs_"


def asks_for_signatures(refusal: Exception) -> bool:
    return bool(_REFUSAL.search(str(refusal)))


def needs_signature(session: Session, state: State, head: str | None) -> bool:
    """Return whether the commit after `head` must be signed. A rule on the base blocks the merge, and not the push."""
    if head and any(iteration.commit == head for iteration in state.ledger):
        # Ralph decided this for its last commit, and following that saves a request.
        session.mirror.fetch(head)
        return session.mirror.objects.is_signed(head)
    with ignoring(403, 404):
        return RepoSettings(session.client).ruleset_requires_signatures(state.target.base)
    return False


def signer(session: Session) -> Client:
    """GitHub signs for an App and for GITHUB_TOKEN. So the job's token stands in for a personal one."""
    return session.push_client if session.push_remote.token.startswith(_INSTALLATION_TOKEN) else session.client


def signed_copy(session: Session, commit: str, tree: str, parents: list[str], message: str) -> str:
    mirror = session.mirror
    # The API makes a commit only from objects that GitHub has, so the unsigned one is first pushed to its own ref.
    mirror.swap({(staging := f"refs/ralph-staging/{commit}"): (None, commit)})
    try:
        signed = Repository(signer(session)).signed_commit(tree, parents, message)
    finally:
        mirror.swap({staging: (commit, None)})
    mirror.objects.fetch(mirror.remote, signed, options=["--depth=2"])
    return signed
