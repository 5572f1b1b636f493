"""The branch that a loop works on, and how it is named."""

import re

from pydantic import Field

from ralph_bot.model import Model

BRANCH_PREFIX = "ralph/issue-"


def default_branch_name(issue: int, pull: int = 1) -> str:
    """Return the branch of the loop's first pull request, or of a follow-up's."""
    return f"{BRANCH_PREFIX}{issue}" + (f"-{pull}" if pull > 1 else "")


def issue_named_by(branch: str) -> int | None:
    found = re.fullmatch(rf"{BRANCH_PREFIX}([1-9][0-9]{{0,8}})(?:-[0-9]+)?", branch)
    return int(found[1]) if found else None


class Target(Model):
    """The branch that receives the work, and the branch that its pull request goes to."""

    branch: str
    base: str
    # The base that a writer chose for this loop, in place of the configured one.
    chosen_base: str | None = None
    # None until the loop's first commit.
    head: str | None = None
    # Pull requests up to this number were closed before the loop started or restarted.
    pull_floor: int = 0
    # The commit of a fork's pull request that a writer vouched for. Ralph's own branch starts there.
    fork_commit: str | None = None
    # The last head that a person pushed.
    pushed_head: str | None = None
    # The head with which a person removed work of Ralph's, until an agent builds on it or the loop is ready.
    removal_head: str | None = None
    # The files that people have deleted on the branch. Only a request brings one back.
    deleted_paths: list[str] = Field(default_factory=list)


class MergedPull(Model):
    """An earlier pull request of the loop, which has since been asked for a follow-up."""

    number: int
    branch: str
    # The length of the ledger when it was merged.
    ledger_length: int
    summary: str = ""
