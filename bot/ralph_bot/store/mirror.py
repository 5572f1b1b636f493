"""A temporary, bare and shallow copy of the repository for `steer`. No code is ever checked out."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from ralph_bot.errors import BadInput, RalphError
from ralph_bot.git.command import ACTIONS_BOT, Remote
from ralph_bot.git.objects import Objects
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.target import BRANCH_PREFIX
from ralph_bot.store import git_ref
from ralph_bot.store.formats import UnreadableState
from ralph_bot.store.git_ref import STATE_REFS, Stored, Summary, read_state, read_summary, state_ref, summary_of
from ralph_bot.store.ref_index import RefIndex
from ralph_bot.store.repo_record import REPO_REF, RepoRecord, read_record, write_record

SELF_TEST_REFS = "refs/ralph/self-test/"
# Maps each ref to its expected commit and its new one. None stands for a ref that does not exist.
Moves = dict[str, tuple[str | None, str | None]]
_STATE_REF = re.compile(rf"{STATE_REFS}([1-9][0-9]{{0,9}})")
_LISTING = "%(refname)%00%(objectname)%00%(committername)%00%(committerdate:unix)%00%(contents)%00"
# GitHub sometimes refuses a valid token for a moment, so a push is tried again after each of these pauses.
_PAUSES_AFTER_DENIAL = (0.5, 2)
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


class Mirror:
    def __init__(self, folder: Path, remote: Remote, sleep: Callable[[float], None] = time.sleep) -> None:
        self.remote, self._sleep = remote, sleep
        # State commits that this process could not steer. They hold no slot and no place in the queue.
        self.unusable: set[str | None] = set()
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
        branches = (f"refs/heads/{name}" for name in self._branches)
        prefixes = (REPO_REF, STATE_REFS, git_ref.PICTURE_REFS, SELF_TEST_REFS, *branches)
        wanted = [f"+{ref}*:{ref}*" for ref in prefixes]
        # HEAD is included because a shallow fetch that matches no ref at all fails with no message.
        self._tips.fetch(self.remote, "HEAD", *wanted, options=("--depth=1", "--filter=tree:0", "--prune"))
        ref_index = RefIndex()
        fields = self._tips.git("for-each-ref", f"--format={_LISTING}").split("\0")
        for ref, commit, committer, seconds, message in zip(*[iter(fields)] * 5, strict=False):
            ref_index.refs[ref := ref.lstrip()], ref_index.messages[commit] = commit, message
            if ref == REPO_REF:
                ref_index.record = read_record(message)
            elif found := _STATE_REF.fullmatch(ref):
                loop = ref_index.loops[int(found[1])] = self._summary(commit, committer, message)
                loop.written_at = loop.written_at or datetime.fromtimestamp(int(seconds or 0), UTC)
        names = {name for name in map(ref_index.branch, ref_index.loops) if not name.startswith(self._branches)}
        if valid := [name for name in names if not self._tips.git.attempt("check-ref-format", f"heads/{name}").code]:
            self._branches += tuple(valid)
            return self.ref_index()
        return ref_index

    def _summary(self, commit: str, committer: str, message: str) -> Summary:
        """Return the commit's summary. If a person made the commit, only its files say what the state is."""
        summary = read_summary(message)
        if commit not in self.unusable:
            if summary and committer == ACTIONS_BOT.name:
                return summary
            self.fetch(commit)
            with suppress(UnreadableState, TypeError, ValueError):
                state = read_state(self.objects, commit).state
                times = [*(run.at for run in state.ledger), *(ticket.issued_at for ticket in state.tickets.values())]
                return summary_of(state, max(times, default=state.started_at))
        # It counts as live, so that the sweep reports it on its issue. What it has spent still counts.
        kept = summary.model_dump(include={"branch", "calls", "spent"}) if summary else {}
        return Summary(status=Status.NEEDS_HELP, live=True, acted=False, since=datetime.now(UTC), tickets=[], **kept)

    def fetch(self, *commits: str) -> None:
        if missing := sorted(set(commits) - self._fetched):
            self.objects.fetch(self.remote, *missing)
            self._fetched.update(missing)

    def stored(self, ref_index: RefIndex, issue: int) -> Stored | None:
        if (commit := ref_index.state_commit(issue)) is None:
            return None
        self.fetch(commit)
        return read_state(self.objects, commit)

    def stored_at(self, ref: str) -> Stored | None:
        """Read one state without listing the others."""
        if not self.objects.fetch(self.remote, f"+{ref}:{ref}"):
            return None
        return read_state(self.objects, self.objects.git("rev-parse", ref))

    def loop_of(self, repo: str, issue: int) -> Stored:
        """Read the loop that a person asks for, even if it is archived."""
        if stored := self.stored_at(state_ref(issue)) or self.stored_at(git_ref.archive_ref(issue)):
            return stored
        advice = "For a pull request that Ralph opened, give its issue's number. The label `ralph` starts a loop."
        raise BadInput(f"Ralph has no loop for {repo}#{issue}. {advice}")

    def latest(self, issue: int) -> tuple[Stored | None, RepoRecord]:
        """Read one loop's state and the repository's record, with one fetch."""
        ref = state_ref(issue)
        if not self.objects.fetch(self.remote, f"+{ref}:{ref}", f"+{REPO_REF}*:{REPO_REF}*"):
            return None, RepoRecord()
        record = read_record(self.objects.git("for-each-ref", "--format=%(contents)", REPO_REF))
        return read_state(self.objects, self.objects.git("rev-parse", ref)), record

    def record_move(self, ref_index: RefIndex, record: RepoRecord, subject: str) -> Moves:
        """Return the move that replaces the repository's record, provided that nobody has since `ref_index`."""
        return {REPO_REF: (ref_index.refs.get(REPO_REF), write_record(self.objects, record, subject))}

    def swap(self, moves: Moves, remote: Remote | None = None) -> None:
        """Move each ref from its expected commit to its new one, all or nothing."""
        for pause in _PAUSES_AFTER_DENIAL:
            with suppress(PushDenied):
                return self._push(moves, remote)
            self._sleep(pause)
        return self._push(moves, remote)

    def _push(self, moves: Moves, remote: Remote | None) -> None:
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

    def _unmoved(self, moves: Moves) -> bool:
        """Return whether the refs are still where they were expected, which shows that no race was lost."""
        refs = self.ref_index().refs
        return all(refs.get(ref) == expected for ref, (expected, _) in moves.items())
