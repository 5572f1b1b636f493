"""Remembers what the last `setup` in a work tree read, so that a local run can skip the next one."""

import re
import tempfile
from pathlib import Path, PurePosixPath

from ralph_bot.attempt.confinement.git_folder import STORE
from ralph_bot.attempt.context import WorkContext
from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.git.objects import SUBMODULE
from ralph_bot.model import digest

# Package managers and version managers read these besides the `dependency_files`.
_TOOL_SETTINGS = (
    *(".npmrc", ".yarnrc*", ".pnpmfile.cjs", "patches/", "uv.toml", "poetry.toml", "pip.conf", ".gitmodules"),
    *(".pre-commit-config.yaml", "*-wrapper.properties"),
    *(".nvmrc", ".*-version", ".tool-versions", "mise.toml", "rust-toolchain*"),
    *("Makefile", "makefile", "GNUmakefile", "*.mk", "justfile", "Taskfile.y*ml"),
)
_TOOL_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX")
_CHANGE_OF_FOLDER = re.compile(r"(?:\bcd|--prefix|--dir|--directory|--cwd|-C)[ =]+\S+")


class SetupRecord:
    """What `setup` made in the work tree needs no record, because the baseline keeps it."""

    def __init__(self, ctx: WorkContext, reads_every_file: bool = False) -> None:
        self._ctx, self._file, self._reads_every_file = ctx, ctx.workspace.setup_record, reads_every_file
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
