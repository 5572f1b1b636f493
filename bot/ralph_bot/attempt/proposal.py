"""The frozen values that the stages of an attempt pass to each other, and the Result that they become."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto

from pydantic import Field, InstanceOf

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.test_run import TestRun
from ralph_bot.git.objects import Changed
from ralph_bot.loop.model.goal import Reading
from ralph_bot.loop.model.report import Outcome, Report, ReviewVerdict
from ralph_bot.loop.model.result import (
    MAX_CONFLICTS,
    MAX_LEFT_OUT,
    MAX_WARNINGS,
    Conflict,
    Evidence,
    Failure,
    Fault,
    OfferedFile,
    Result,
    Usage,
    Weakening,
)
from ralph_bot.loop.model.steps import FirstStep
from ralph_bot.model import FrozenModel
from ralph_bot.plan.story import Plan
from ralph_bot.project.runners.reports import CaseResult

_UNVERIFIED = Failure(fault=Fault.UNVERIFIED, message="The run ended after the agent, before the checks had finished.")


@dataclass(frozen=True)
class Change:
    """The files of a work tree as a git tree. `tree` is None if there is nothing to commit or to save."""

    tree: str | None = None
    files: tuple[Changed, ...] = ()
    # Why the change cannot be committed.
    failure: Failure | None = None
    # New credential files, which are not in the tree.
    left_out: tuple[str, ...] = ()
    # Edits to protected files, which are not in the tree either.
    offered: tuple[OfferedFile, ...] = ()


@dataclass(frozen=True)
class StoryChange:
    """All that a story has changed, in its earlier commits too: `files` is the difference from `start` to `tree`."""

    start: str
    tree: str
    files: tuple[Changed, ...]


class Conditions(Enum):
    """What a story's commands need besides the sources and the dependencies."""

    SOURCES = auto()
    # `setup` and the gates run first, for what they build.
    BUILD = auto()
    # So do they, and the builds stay that were there before the attempt.
    OLDER_BUILDS = auto()


@dataclass(frozen=True)
class StoryTests:
    """How a finished story's commands ran on its change, and what the later checks may still spend on more runs."""

    change: StoryChange
    # Only the commands that ran tests.
    runs: tuple[TestRun, ...] = ()
    # The tests that any of the commands skipped.
    skipped: tuple[CaseResult, ...] = ()
    conditions: Conditions = Conditions.SOURCES
    runs_left: int = 0
    # By `time.monotonic`.
    deadline: float = 0


class CheckResult(Evidence, FrozenModel):
    """What one or more checks found. A check that rewrites files, as a formatter does, returns the new `change`."""

    failure: Failure | None = None
    weakenings: list[Weakening] = Field(default_factory=list)
    reading: Reading | None = None
    # The proof's runs, for the checks that follow it.
    tests: InstanceOf[StoryTests] | None = None
    change: InstanceOf[Change] | None = None

    def then(self, later: "CheckResult") -> "CheckResult":
        """Add a later check's findings. Lists are joined, and any other value of its own replaces the earlier one."""
        joined = {name: getattr(self, name) + found for name, found in later if isinstance(found, list)}
        return self.replace(**{name: found for name, found in later if found} | joined)


@dataclass(frozen=True)
class Proposal:
    """What a step produced from the commit `start`, and what the checks have found about it so far."""

    start: str
    change: Change = Change()
    report: Report = field(default_factory=Report)
    usage: Usage = field(default_factory=Usage)
    agent_ran: bool = False
    patch_did_not_apply: bool = False
    failure: Failure | None = None
    plan: Plan | None = None
    verdict: ReviewVerdict | None = None
    not_shown: tuple[str, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    # Finished work that changes nothing now, because another commit has made the same change.
    on_the_branch: tuple[Changed, ...] = ()
    checked: CheckResult = field(default_factory=CheckResult)

    @property
    def is_finished(self) -> bool:
        return not self.failure and self.report.outcome in (Outcome.DONE, Outcome.MORE)


def result_of(ctx: WorkContext, proposal: Proposal) -> Result:
    change, found, failure = proposal.change, proposal.checked, proposal.failure
    unresolved = proposal.conflicts if failure and failure.fault is Fault.CONFLICT else ()
    return Result(
        ticket=ctx.ticket.id,
        agent_ran=proposal.agent_ran,
        patch_did_not_apply=proposal.patch_did_not_apply,
        report=proposal.report,
        usage=proposal.usage,
        plan=proposal.plan,
        verdict=proposal.verdict,
        not_shown=list(proposal.not_shown),
        tree=change.tree,
        failure=failure,
        gates=found.gates,
        proof=found.proof,
        reading=found.reading,
        weakenings=found.weakenings,
        warnings=sorted(found.warnings, key=lambda warning: warning.kind.rank)[:MAX_WARNINGS],
        not_checked=found.not_checked[:MAX_WARNINGS],
        not_downloaded=ctx.downloads.failed,
        left_out=list(change.left_out[:MAX_LEFT_OUT]),
        offered=list(change.offered),
        conflicts=[conflict.path for conflict in unresolved[:MAX_CONFLICTS]],
        open_conflicts=list(proposal.conflicts),
    )


def needs_checks(ctx: WorkContext, proposal: Proposal) -> bool:
    step = ctx.ticket.step
    is_only_an_answer = step.is_read_only or (isinstance(step, FirstStep) and not proposal.change.tree)
    return proposal.is_finished and not is_only_an_answer


def checkpoint(ctx: WorkContext, proposal: Proposal) -> None:
    """Save the proposal. One that still needs the checks is saved as a failure, so it can never be committed."""
    failure = _UNVERIFIED if needs_checks(ctx, proposal) else proposal.failure
    ctx.checkpoint(result_of(ctx, replace(proposal, failure=failure)))
