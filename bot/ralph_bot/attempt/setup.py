"""The `setup` and `fix` commands, and the record of what `setup` read, with which a local run skips the next one."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ralph_bot.attempt.capture import secrets_added
from ralph_bot.attempt.confinement.git_folder import STORE
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.publish.policy import compiled, matching, protected_among
from ralph_bot.attempt.task import Task
from ralph_bot.attempt.trial_run import Tried
from ralph_bot.config import Config, Gate
from ralph_bot.file_sync import write_atomically
from ralph_bot.git.objects import SUBMODULE, Changed
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.model import digest
from ralph_bot.project.shell import all_commands_in

_COPIES = re.compile(
    r"\bpip[\d.]* (?:.* )?install\b.*(?<! -[erc])(?<!--editable) \.(?:[/\[ ]|$)"
    r"|--no-editable|setup\.py install|\b(?:run|yarn|pnpm) build\b"
)
# Package managers and version managers read these besides the `dependency_files`.
_TOOL_SETTINGS = (
    *(".npmrc", ".yarnrc*", ".pnpmfile.cjs", "patches/", "uv.toml", "poetry.toml", "pip.conf", ".gitmodules"),
    *(".pre-commit-config.yaml", "*-wrapper.properties"),
    *(".nvmrc", ".*-version", ".tool-versions", "mise.toml", "rust-toolchain*"),
    *("Makefile", "makefile", "GNUmakefile", "*.mk", "justfile", "Taskfile.y*ml"),
)
_TOOL_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX")
_CHANGE_OF_FOLDER = re.compile(r"(?:\bcd|--prefix|--dir|--directory|--cwd|-C)[ =]+\S+")


def with_plans_commands(config: Config, task: Task) -> Config:
    """Use the planner's gates if the repository has none, and add the plan's `verifyCommand` as one more gate."""
    gates, setup, proposed = config.quality_gates, config.setup, task.plan.proposed
    # They apply from the story that creates the project.
    if proposed and not gates and (task.project_exists or task.ticket.story == proposed.from_story):
        gates, setup = {name: Gate(cmd=cmd) for name, cmd in proposed.gates.items() if cmd}, setup or proposed.setup
    binding = [(gate.cmd, gate.working_dir) for gate in gates.values() if gate.blocking and not gate.paths]
    if (command := task.plan.verify_command) and (command, ".") not in binding:
        gates = {**gates, "verifyCommand": Gate(cmd=command)}
    return config.model_copy(update={"quality_gates": gates, "setup": setup})


def copies_the_code(setup: str) -> bool:
    """Return whether `setup` installs or builds the project itself, so that tests may run a copy of it."""
    return any(_COPIES.search(" ".join(word.text for word in one.written)) for one in all_commands_in(setup))


def outdates_setup(config: Config, changes: Sequence[Changed]) -> bool:
    return bool(matching(config.dependency_files, changes) or (changes and copies_the_code(config.setup or "")))


def skips_setup(ctx: WorkContext) -> bool:
    """Return whether the work tree still has the result of a `setup` with the same inputs, and say so."""
    if not SetupRecord(ctx).is_current():
        return False
    ctx.display.phase("Setup is skipped, because its inputs have not changed")
    return True


def run_setup(ctx: WorkContext, fault: Fault) -> Failure | None:
    """Run `setup`. Its new files are not part of the change, except lock files after a dependency change."""
    config, workspace = ctx.config, ctx.workspace
    failure, record, tree = None, SetupRecord(ctx), workspace.tree
    record.forget()
    if config.setup:
        ctx.display.phase("Setup")
        failure = Tried(None, ctx.run(config.setup, config.setup_timeout, role=Role.SETUP)).failure(config, fault)
    was_set_up = ctx.task.project_exists and not ctx.broken_setup
    if failure and failure.blocked_hosts and was_set_up and record.has_same_inputs(workspace.set_up_for, tree):
        # It downloads every time, which only the first phase can. What that has installed is still right.
        workspace.baseline.restore()
        workspace.restore(tree)
        failure = None
    lock_files = compiled(*config.dependency_files).match_files
    kept = () if fault is Fault.SETUP else lock_files(workspace.new_files())
    workspace.keep_untracked(but=list(map(str, kept)))
    if config.setup and config.gate_secrets and fault is not Fault.SETUP:
        _undo_written_secrets(ctx, tree)
    workspace.set_up_for = tree
    if config.setup and workspace.is_kept and not failure:
        record.remember()
    return failure


def _undo_written_secrets(ctx: WorkContext, before: str) -> None:
    """A token that `setup` adds to a tracked file, such as .npmrc, would have the agent's whole change discarded."""
    objects, after = ctx.workspace.objects, ctx.workspace.snapshot()
    changes = objects.changes(before, after)
    # Without its lock file the change would be incomplete.
    lock_files = matching(ctx.config.dependency_files, changes)
    if leaks := [change for change, _ in secrets_added(ctx, changes) if change not in lock_files]:
        ctx.workspace.restore(objects.without(after, leaks))


def switch_to(ctx: WorkContext, tree: str, without_builds: bool = False, forces_setup: bool = False) -> Failure | None:
    """Give the work tree another tree's files and dependencies, and nothing that a command wrote for the last one."""
    workspace = ctx.workspace
    workspace.restore(tree)
    is_outdated = outdates_setup(ctx.config, workspace.objects.changes(workspace.set_up_for, tree))
    if not (ctx.config.setup and (forces_setup or (is_outdated and ctx.task.project_exists))):
        workspace.clear_outputs(without_builds)
        return None
    # What is missing while `setup` runs would leave the baseline for good.
    workspace.clear_outputs()
    failure = run_setup(ctx, Fault.SETUP)
    workspace.restore(tree)
    return failure


def run_fix(ctx: WorkContext, command: str, before: str) -> None:
    """Run `fix` and ignore its exit status, because formatters often exit non-zero after doing their work."""
    workspace = ctx.workspace
    ctx.display.phase("Fix")
    ctx.run(command, ctx.config.setup_timeout)
    workspace.remove_new_files()
    # One that formats the whole repository also rewrites workflows, and that is no fault of the agent's.
    after = workspace.snapshot()
    if protected := protected_among(workspace.objects.changes(before, after), ctx.config):
        workspace.restore(workspace.objects.without(after, protected))


class SetupRecord:
    """What `setup` made in the work tree needs no record, because the baseline keeps it."""

    def __init__(self, ctx: WorkContext) -> None:
        self._ctx, self._file = ctx, ctx.workspace.setup_record
        self._reads_every_file = copies_the_code(ctx.config.setup or "")
        # The inputs on the trusted commit, for which the caches were filled.
        self._warm_file = self._file.with_name("trusted-inputs")

    def is_current(self) -> bool:
        return self._is_kept(self._file) and self._file.read_text() == self._inputs(self._reads_every_file)

    def is_warm(self, trusted: str) -> bool:
        """Return whether `setup` has nothing more to download for the trusted commit."""
        if not (self._ctx.config.confine and self._ctx.config.setup):
            return True
        return self._is_kept(self._warm_file) and self._warm_file.read_text() == self._inputs(False, trusted)

    def has_same_inputs(self, one: str, other: str) -> bool:
        return self._inputs(self._reads_every_file, one) == self._inputs(self._reads_every_file, other)

    def forget(self, also_caches: bool = False) -> None:
        for file in (self._file, self._warm_file) if also_caches else (self._file,):
            file.unlink(missing_ok=True)

    def remember(self, warm_for: str | None = None) -> None:
        write_atomically(self._file, self._inputs(self._reads_every_file).encode())
        if warm_for and self._ctx.config.confine:
            write_atomically(self._warm_file, self._inputs(False, warm_for).encode())

    def _is_kept(self, file: Path) -> bool:
        # A confined `setup` also installs into the store.
        has_store = not self._ctx.config.confine or (self._ctx.workspace.git_dir / STORE).exists()
        return self._ctx.workspace.is_kept and has_store and file.exists()

    def _inputs(self, reads_every_file: bool, commit: str | None = None) -> str:
        """Return a digest of the command, and of the variables and the commit's or the index's files that it reads."""
        config, variables = self._ctx.config, self._ctx.environment.for_gates
        command = config.setup or ""
        words = set(re.findall(r"[^\s;&|<>()'\"=${}]+", _CHANGE_OF_FOLDER.sub(" ", command)))
        named = sorted({f"/{PurePosixPath(word)}" if "/" in word else word for word in words} - {".", "/."})
        patterns = ["*"] if reads_every_file else [*config.dependency_files, *_TOOL_SETTINGS, *named]
        git, options = self._ctx.workspace.git, (f"--exclude={pattern}" for pattern in patterns)
        with tempfile.TemporaryDirectory(prefix="ralph-") as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"} if commit else {}
            if commit:
                git("read-tree", commit, env=env)
            entries = git.paths("ls-files", "--stage", "--cached", "--ignored", *options, env=env)
            if (git.path / ".gitmodules").exists():
                entries += [entry for entry in git.paths("ls-files", "--stage", env=env) if entry.startswith(SUBMODULE)]
        files = [entry for entry in entries if entry.partition("\t")[2] not in self._ctx.bookkeeping]
        names = sorted({*_TOOL_VARIABLES, *config.gate_secrets, *config.pass_env, *re.findall(r"\$\{?(\w+)", command)})
        return digest(command, config.confine, *files, *(f"{name}={variables.get(name)}" for name in names))
