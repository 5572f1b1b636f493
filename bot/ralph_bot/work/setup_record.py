"""Remembers what the last `setup` in a work tree read, so that a local run can skip the next one."""

import re
from pathlib import PurePosixPath

from ralph_bot.confinement.git_folder import STORE
from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.git.submodules import submodules_of
from ralph_bot.model import digest
from ralph_bot.work.context import WorkContext

# Package managers and version managers read these besides the `dependency_files`.
_TOOL_SETTINGS = (
    *(".npmrc", ".yarnrc*", ".pnpmfile.cjs", "patches/", "uv.toml", "poetry.toml", "pip.conf", ".gitmodules"),
    *(".nvmrc", ".*-version", ".tool-versions", "mise.toml", "rust-toolchain*"),
    *("Makefile", "makefile", "GNUmakefile", "*.mk", "justfile", "Taskfile.y*ml"),
)
_TOOL_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX")
_CHANGE_OF_FOLDER = re.compile(r"(?:\bcd|--prefix|--dir|--directory|--cwd|-C)[ =]+\S+")


class SetupRecord:
    """What `setup` made in the work tree needs no record, because the baseline keeps it."""

    def __init__(self, ctx: WorkContext, reads_every_file: bool = False) -> None:
        self._ctx, self._file, self._reads_every_file = ctx, ctx.workspace.setup_record, reads_every_file

    def is_current(self) -> bool:
        # A confined `setup` also installs into the store.
        has_store = not self._ctx.config.confine or (self._ctx.workspace.git_dir / STORE).exists()
        return has_store and self._file.exists() and self._file.read_text() == self._inputs()

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def remember(self) -> None:
        write_atomically(self._file, self._inputs().encode())

    def _inputs(self) -> str:
        """Return a digest of the command, and of the tracked files and the variables that it is known to read."""
        config, variables = self._ctx.config, self._ctx.environment.for_gates
        command = config.setup or ""
        words = set(re.findall(r"[^\s;&|<>()'\"=${}]+", _CHANGE_OF_FOLDER.sub(" ", command)))
        named = sorted({f"/{PurePosixPath(word)}" if "/" in word else word for word in words} - {".", "/."})
        patterns = ["*"] if self._reads_every_file else [*config.dependency_files, *_TOOL_SETTINGS, *named]
        git, options = self._ctx.workspace.git, (f"--exclude={pattern}" for pattern in patterns)
        entries = git.paths("ls-files", "--stage", "--cached", "--ignored", *options)
        files = [entry for entry in entries if entry.partition("\t")[2] not in self._ctx.bookkeeping]
        names = sorted({*_TOOL_VARIABLES, *config.gate_secrets, *config.pass_env, *re.findall(r"\$\{?(\w+)", command)})
        return digest(
            command, config.confine, submodules_of(git), *files, *(f"{name}={variables.get(name)}" for name in names)
        )
