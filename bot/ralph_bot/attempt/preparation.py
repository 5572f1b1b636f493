"""What comes before a step: `setup` in its two phases, and the trial run that proves a configuration."""

from dataclasses import dataclass, replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.setup import SetupRecord, skips_setup
from ralph_bot.attempt.trial_run import TrialEnd, Tried, try_gates, try_setup
from ralph_bot.config import Config
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.model import digest
from ralph_bot.project.path_kinds import is_part_of_a_project

_HOW_COMMANDS_RUN = {
    *("setup", "setup_timeout", "quality_gates", "gate_secrets", "pass_env", "copy_files"),
    *("confine", "allowed_hosts", "allowed_ports", "readable_paths", "writable_paths"),
}
_NOT_REPEATABLE = "It passes once on the base, but not when it is run again with only the allowlist and the caches."


@dataclass(frozen=True)
class Prepared:
    # Only a person can remove this failure.
    failure: Failure | None = None
    # `setup` fails because of the code, so an agent can repair it. Its fault is SETUP if that is only assumed.
    broken_setup: Failure | None = None
    is_proven: bool = False


def fingerprint(config: Config) -> str:
    """Return a digest of the keys that decide whether `setup` and the gates can run."""
    return digest(config.model_dump_json(include=_HOW_COMMANDS_RUN))


def prepare(ctx: WorkContext, config: Config) -> Prepared:
    """`config` is the repository's own, without the commands that a plan adds, which an agent may have written."""
    if not ctx.task.project_exists:
        return Prepared()
    own, trusted = replace(ctx, config=config), ctx.trusted_commit
    is_due = ctx.needs_trial and ctx.ticket.may_use_agent and bool(config.setup or config.quality_gates)
    is_new_project = is_due and not _has_code(ctx, trusted or ctx.ticket.start)
    needs_trial, first, obstacle = is_due and not is_new_project, None, None
    if trusted and (needs_trial or not SetupRecord(own).is_warm(trusted)):
        first = _first_phase(own, trusted)
        if needs_trial and (first is None or first.result.passed):
            obstacle = _try_the_gates(own)
            needs_trial = obstacle is not None
        _check_out(ctx, ctx.ticket.start)
    if obstacle and trusted == ctx.ticket.start:
        return Prepared(obstacle)
    prepared = _second_phase(ctx, first, trusted if ctx.config.setup == config.setup else None)
    if is_new_project and (failure := prepared.failure) and not failure.is_about_the_network:
        return Prepared(broken_setup=failure)
    if needs_trial and not prepared.failure:
        # The branch may hold what the base lacks, such as a gate's script.
        prepared = replace(prepared, failure=obstacle if prepared.broken_setup else _try_the_gates(own))
    return replace(prepared, is_proven=is_due and not is_new_project and not prepared.failure)


def _has_code(ctx: WorkContext, commit: str) -> bool:
    """Return whether the commit has more than prose, settings and plans."""
    plans = (*ctx.bookkeeping, ctx.task.plan.source_file)
    paths = ctx.workspace.git.paths("ls-tree", "-r", "--name-only", commit)
    return any(is_part_of_a_project(path) and path not in plans for path in paths)


def _first_phase(ctx: WorkContext, trusted: str) -> Tried | None:
    """Check out the trusted commit, and run `setup` with any public host. Return None if that is not needed."""
    if SetupRecord(ctx).is_warm(trusted):
        _check_out(ctx, trusted)
        if not ctx.config.setup or skips_setup(ctx):
            return None
    if ctx.config.confine and ctx.workspace.forget_earlier_attempts():
        ctx.workspace.begin(trusted)
    _check_out(ctx, trusted)
    return _set_up(ctx, Role.TRUSTED_SETUP)


def _second_phase(ctx: WorkContext, first: Tried | None, trusted: str | None) -> Prepared:
    """Run `setup` on the ticket's commit with the allowlist. If it fails, find out whether the branch is the cause."""
    start = ctx.ticket.start
    if first and trusted == start:
        return Prepared(first.failure(ctx.config))
    if not ctx.config.setup or skips_setup(ctx):
        return Prepared()
    failure = _set_up(ctx, Role.SETUP).failure(ctx.config)
    if not (failure and trusted) or (first and not first.result.passed):
        return Prepared(failure)
    if trusted != start and not failure.is_about_the_network:
        _check_out(ctx, trusted)
        control = _set_up(ctx, Role.SETUP)
        _check_out(ctx, start)
        if control.result.passed:
            message = f"{failure.message} It passes on the base."
            return Prepared(broken_setup=failure.replace(fault=Fault.GATE, message=message))
        failure = failure.replace(message=f"{failure.message} {_NOT_REPEATABLE}") if first else failure
    if not SetupRecord(ctx).has_same_inputs(trusted, start):
        return Prepared(failure)
    if first is None and ctx.config.confine:
        first = _first_phase(ctx, trusted)
        _check_out(ctx, start)
    if first is None or not first.result.passed:
        return Prepared(first.failure(ctx.config) if first else failure)
    ctx.display.phase("The result of `setup` on the base is used, because the branch has not changed its inputs")
    ctx.environment.executor.take_blocked_hosts()
    return Prepared()


def _set_up(ctx: WorkContext, role: Role) -> Tried:
    (record := SetupRecord(ctx)).forget()
    tried = try_setup(ctx, role)
    if tried.ending is TrialEnd.PASSED and ctx.workspace.is_kept:
        record.remember(warm_for=ctx.trusted_commit)
    return tried


def _try_the_gates(ctx: WorkContext) -> Failure | None:
    """Return what keeps the blocking gates from running. A gate that merely fails may be what the loop is to fix."""
    gates = ctx.config.quality_gates
    stuck = [tried for tried in try_gates(ctx, gates) if tried.cannot_run and gates[str(tried.gate)].blocking]
    if not (stuck and (failure := stuck[0].failure(ctx.config, Fault.CANNOT_RUN))):
        return None
    # All the hosts are named at once, so that one line of configuration allows them.
    return failure.needing(host for tried in stuck for host in tried.result.needed_hosts if failure.blocked_hosts)


def _check_out(ctx: WorkContext, commit: str) -> None:
    if ctx.workspace.tree != commit:
        ctx.workspace.begin(commit)
        # One commit may track a file that `setup` has made for the other.
        ctx.workspace.restore(commit)
