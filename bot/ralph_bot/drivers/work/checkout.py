"""Prepares the work job's repository: the ticket's commits, enough of their history, and no credentials."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from ralph_bot.attempt.publish.policy import parents_of
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.git.command import Remote
from ralph_bot.github.repository import Repository
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.loop.model.target import issue_named_by
from ralph_bot.loop.model.ticket import Ticket, is_commit

# Enough for the agent to learn from `git log`.
HISTORY_DEPTH = 50
_CREDENTIAL_KEY = re.compile(r"http\..*extraheader|includeif\..*|credential\..*|core\.sshcommand")
_LOGIN_IN_URL = re.compile(r"(https?://)[^/@]+@")


def prepare_checkout(folder: Path, remote: Remote, ticket: Ticket, repository: Repository) -> tuple[Workspace, Ticket]:
    """Return the work tree, and the ticket with its merge base."""
    # Git LFS would download each file that git writes, and fail without the credentials that are removed below.
    os.environ.setdefault("GIT_LFS_SKIP_SMUDGE", "1")
    workspace = Workspace.create(folder)
    _fetch(workspace, remote, ticket)
    if ticket.base and ticket.base != ticket.start and not ticket.merge_base:
        found = _certain_merge_base(workspace, ticket.base, ticket.start)
        ticket = ticket.model_copy(update={"merge_base": found or repository.merge_base(ticket.base, ticket.start)})
        if not found:
            _fetch(workspace, remote, ticket)
    if saved := list(filter(is_commit, ticket.saved_work.changes if ticket.saved_work else ())):
        workspace.objects.fetch(remote, *saved, options=[])
    forget_credentials(workspace)
    return workspace, ticket


def trusted_commit(ticket: Ticket, earlier_heads: Collection[str]) -> str:
    """Return the commit of the base branch that is nearest to the ticket's files. `earlier_heads` are the base's.

    Any other ancestor may be an outsider's commit, which a later one of the same pull request took back.
    """
    if ticket.base is None or issue_named_by(ticket.base_branch):
        return ticket.config_commit
    fork = ticket.merge_base if not isinstance(ticket.step, MergeStep) else None
    return fork if fork and fork in earlier_heads else ticket.base


def _certain_merge_base(workspace: Workspace, base: str, start: str) -> str | None:
    """Return the merge base without an API request, unless a shallow history could give a wrong one.

    That is so if a commit that only one side has is missing its parents.
    """
    shallow = workspace.git_dir / "shallow"
    cut_off = set(shallow.read_text().split()) if shallow.exists() else set()
    if cut_off.intersection(workspace.git("rev-list", f"{base}...{start}").split()):
        return None
    return workspace.objects.merge_base(base, start)


def _fetch(workspace: Workspace, remote: Remote, ticket: Ticket) -> None:
    """Fetch the history back to the merge base, which build tools need to find what a branch affects."""
    objects, shallow, fork = workspace.objects, workspace.git_dir / "shallow", ticket.merge_base or ticket.start
    wanted = sorted({*parents_of(ticket), ticket.config_commit, fork, ticket.base or fork})
    # A depth would shorten a history that the workflow has fetched in full.
    is_complete = not shallow.exists() and objects.resolve("HEAD")
    if not is_complete and not isinstance(ticket.step, MergeStep):
        for depth in (HISTORY_DEPTH, 10 * HISTORY_DEPTH):
            objects.fetch(remote, *wanted, options=[f"--depth={depth}"])
            if objects.merge_base(fork, ticket.start) == fork:
                return
    objects.fetch(remote, *wanted, options=["--unshallow"] if shallow.exists() else [])


def forget_credentials(workspace: Workspace) -> None:
    """Remove the token that actions/checkout leaves in git's configuration by default."""
    entries = [entry.partition("\n") for entry in workspace.git.paths("config", "--local", "--list")]
    # A key with several values is listed once for each.
    removed = {key for key, _, _ in entries if _CREDENTIAL_KEY.fullmatch(key) or _LOGIN_IN_URL.search(key)}
    for key in removed:
        workspace.git("config", "--local", "--unset-all", key)
    for key, _, value in entries:
        if key not in removed and _LOGIN_IN_URL.search(value):
            workspace.git("config", "--local", "--replace-all", key, _LOGIN_IN_URL.sub(r"\1", value))
