"""A temporary, bare and shallow copy of the repository for `steer`. No code is ever checked out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from ralph_bot.errors import RalphError
from ralph_bot.git.command import Remote
from ralph_bot.git.objects import Objects
from ralph_bot.loop.model.state import BRANCH_PREFIX, default_branch_name, issue_named_by
from ralph_bot.loop.model.status import Status
from ralph_bot.store.formats import UnreadableState
from ralph_bot.store.git_ref import STATE_REFS, Stored, Summary, read_state, read_summary, state_ref, summary_of

_TEMPORARY = re.compile(r"(?i)cannot lock ref|due to timeout|internal server error|fatal error in commit_refs")
# A branch named `ralph` leaves no room for `ralph/issue-N`.
_NAME_TAKEN = re.compile(r"exists; cannot create|directory file conflict")
_DENIED = re.compile(r"error: 403|Permission to .* denied|Write access to repository not granted")


class PushUncertain(RalphError):
    """Another push came first, or the response was lost. Reading the refs again shows which."""


class PushRefused(RalphError):
    """GitHub will refuse this push however often it is tried."""


class PushDenied(RalphError):
    """The token may not push at all."""


@dataclass(frozen=True)
class RefIndex:
    """Ralph's refs at one moment."""

    refs: dict[str, str] = field(default_factory=dict)
    messages: dict[str, str] = field(default_factory=dict)
    loops: dict[int, Summary] = field(default_factory=dict)

    def state_commit(self, issue: int) -> str | None:
        return self.refs.get(state_ref(issue))

    def branch(self, issue: int) -> str:
        return (self.loops[issue].branch if issue in self.loops else None) or default_branch_name(issue)

    def branch_head(self, issue: int) -> str | None:
        return self.refs.get(f"refs/heads/{self.branch(issue)}")

    def issue_of(self, branch: str) -> int | None:
        return next((issue for issue in self.loops if self.branch(issue) == branch), issue_named_by(branch))

    def queue(self, blocked: bool) -> list[tuple[datetime, int]]:
        """Return the start time and issue of each queued loop, in order. Blocked loops form a separate queue."""
        queued = {issue: loop for issue, loop in self.loops.items() if loop.status is Status.QUEUED}
        return sorted((loop.since, issue) for issue, loop in queued.items() if loop.blocked == blocked)


class Mirror:
    def __init__(self, folder: Path, remote: Remote) -> None:
        self.remote = remote
        self.objects = Objects.bare(folder / "objects.git")
        self._folder = folder
        self._fetched: set[str] = set()
        # The target branches to fetch, as prefixes of their names.
        self._branches: tuple[str, ...] = (BRANCH_PREFIX,)

    @cached_property
    def _tips(self) -> Objects:
        """Return a separate repository, because a filtered fetch makes later commands fetch on demand."""
        return Objects.bare(self._folder / "tips.git")

    def ref_index(self) -> RefIndex:
        # Patterns, because a fetch fails if it names a branch that does not exist.
        wanted = [f"+{ref}*:{ref}*" for ref in (STATE_REFS, *(f"refs/heads/{name}" for name in self._branches))]
        # HEAD is included because a shallow fetch that matches no ref at all fails with no message.
        self._tips.fetch(self.remote, "HEAD", *wanted, options=("--depth=1", "--filter=tree:0", "--prune"))
        ref_index = RefIndex()
        listing = self._tips.git("for-each-ref", "--format=%(refname) %(objectname) %(contents)%00")
        for entry in listing.split("\0")[:-1]:
            ref, commit, message = entry.lstrip().split(" ", 2)
            ref_index.refs[ref], ref_index.messages[commit] = commit, message
            if (number := ref.removeprefix(STATE_REFS)).isdigit():
                ref_index.loops[int(number)] = read_summary(message) or self._summary_from_files(commit)
        names = {name for name in map(ref_index.branch, ref_index.loops) if not name.startswith(self._branches)}
        if valid := [name for name in names if not self._tips.git.attempt("check-ref-format", f"heads/{name}").code]:
            self._branches += tuple(valid)
            return self.ref_index()
        return ref_index

    def _summary_from_files(self, commit: str) -> Summary:
        """If the state cannot be read either, the loop counts as live, so that the sweep reports it on its issue."""
        self.fetch(commit)
        try:
            state = read_state(self.objects, commit).state
            times = [*(run.at for run in state.ledger), *(ticket.issued_at for ticket in state.tickets.values())]
            return summary_of(state, max(times, default=state.started_at))
        except (UnreadableState, TypeError, ValueError):
            return Summary(status=Status.NEEDS_HELP, live=True, acted=False, since=datetime.now(UTC), tickets=[])

    def fetch(self, *commits: str) -> None:
        if missing := sorted(set(commits) - self._fetched):
            self.objects.fetch(self.remote, *missing)
            self._fetched.update(missing)

    def stored(self, ref_index: RefIndex, issue: int) -> Stored | None:
        if (commit := ref_index.state_commit(issue)) is None:
            return None
        self.fetch(commit)
        return read_state(self.objects, commit)

    def latest(self, issue: int) -> Stored | None:
        """Read one loop's state without listing the others."""
        ref = state_ref(issue)
        if not self.objects.fetch(self.remote, f"+{ref}:{ref}"):
            return None
        return read_state(self.objects, self.objects.git("rev-parse", ref))

    def swap(self, moves: Mapping[str, tuple[str | None, str | None]], remote: Remote | None = None) -> None:
        """Move each ref from its expected commit to its new one (None: absent), all or nothing."""
        git, remote = self.objects.git, remote or self.remote
        leases = [f"--force-with-lease={ref}:{expected or ''}" for ref, (expected, _) in moves.items()]
        specs = [f"{new or ''}:{ref}" for ref, (_, new) in moves.items()]
        output = git.attempt("push", "--atomic", "--porcelain", *leases, remote.url, *specs, env=remote.env)
        if output.code == 0:
            self._fetched.update(new for _, new in moves.values() if new)
            return
        verdicts = [line.split("\t")[-1] for line in output.text.splitlines() if line.startswith("!")]
        from_remote = re.findall(r"(?m)^remote: *(.*?)\s*$", output.errors)
        message = "\n".join(dict.fromkeys(line for line in (*from_remote, *verdicts) if line)) or output.errors
        if not verdicts and _DENIED.search(output.errors):
            fix = "Grant `contents: write` to the steer job, or to the App or token."
            raise PushDenied(f"GitHub does not let Ralph push. {fix} {message}")
        refused = any("remote rejected" in verdict for verdict in verdicts)
        if refused and (_NAME_TAKEN.search(message) or not _TEMPORARY.search(message)) and self._unmoved(moves):
            raise PushRefused(message)
        raise PushUncertain(message)

    def _unmoved(self, moves: Mapping[str, tuple[str | None, str | None]]) -> bool:
        """Return whether the refs are still where they were expected, which shows that no race was lost."""
        refs = self.ref_index().refs
        return all(refs.get(ref) == expected for ref, (expected, _) in moves.items())
