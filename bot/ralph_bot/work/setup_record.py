"""Remembers what the last `setup` in a work tree read and made, so that a local run can skip the next one."""

import hashlib
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pydantic import ConfigDict, ValidationError

from ralph_bot.confinement.git_folder import STORE
from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.git.objects import SUBMODULE
from ralph_bot.model import Model, digest
from ralph_bot.publish.policy import compiled
from ralph_bot.work.context import WorkContext
from ralph_bot.workspace.build_outputs import is_cache
from ralph_bot.workspace.excludes import with_folders

# Package managers and version managers read these besides the `dependency_files`.
_TOOL_SETTINGS = (
    *(".npmrc", ".yarnrc*", ".pnpmfile.cjs", "patches/", "uv.toml", "poetry.toml", "pip.conf", ".gitmodules"),
    *(".nvmrc", ".*-version", ".tool-versions", "mise.toml", "rust-toolchain*"),
    *("Makefile", "makefile", "GNUmakefile", "*.mk", "justfile", "Taskfile.y*ml"),
)
_TOOL_VARIABLES = ("PATH", "VIRTUAL_ENV", "CONDA_PREFIX")
_DEPENDENCY_FOLDERS = ("node_modules", ".venv", "venv", "vendor")
# Test runners write to these inside node_modules.
_SCRATCH_FOLDERS = (".vite", ".vite-temp", ".tmp")
_CHANGE_OF_FOLDER = re.compile(r"(?:\bcd|--prefix|--dir|--directory|--cwd|-C)[ =]+\S+")


class _Run(Model):
    """A run of `setup` that passed."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    inputs: str
    # Every untracked path afterwards. A `setup` that finds its work done writes nothing, and still needs it.
    present: list[bytes]
    # Those that it wrote to or that hold dependencies, and a digest of their files.
    made: list[bytes]
    contents: str


class SetupRecord:
    def __init__(self, ctx: WorkContext, reads_every_file: bool = False) -> None:
        self._ctx, self._root, self._reads_every_file = ctx, ctx.workspace.path, reads_every_file
        # A confined `setup` also installs into the store, so deleting that folder must delete the record too.
        self._file = ctx.workspace.git_dir / (STORE if ctx.config.confine else "ralph") / "setup.json"

    def is_current(self) -> bool:
        """Return whether the last `setup` passed with the same inputs, and what it made is as it left it."""
        last = self._load()
        return (
            last is not None
            and last.inputs == self._inputs()
            and all(os.path.lexists(self._root / os.fsdecode(path)) for path in last.present)
            and last.contents == self._contents(map(os.fsdecode, last.made))
        )

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def remember(self, began: int) -> None:
        """Record a `setup` that has just passed. `began` is its start, by the file system's clock."""
        present = self._ctx.workspace.untracked.ignored()
        made = [
            path
            for path in present
            if PurePosixPath(path).name in _DEPENDENCY_FOLDERS
            or any(status.st_ctime_ns >= began for _, status in _walk(self._root / path))
        ]
        run = _Run(
            inputs=self._inputs(),
            present=list(map(os.fsencode, present)),
            made=list(map(os.fsencode, made)),
            contents=self._contents(made),
        )
        write_atomically(self._file, run.model_dump_json().encode())

    def _load(self) -> _Run | None:
        with suppress(FileNotFoundError, ValidationError):
            return _Run.model_validate_json(self._file.read_bytes())
        return None

    def _inputs(self) -> str:
        """Return a digest of the command, and of the tracked files and the variables that it is known to read."""
        config, variables = self._ctx.config, self._ctx.environment.for_gates
        command = config.setup or ""
        words = set(re.findall(r"[^\s;&|<>()'\"=${}]+", _CHANGE_OF_FOLDER.sub(" ", command)))
        named = {f"{PurePosixPath(word)}{end}" for word in words for end in ("", "/")} - {"./"}
        patterns = compiled(*config.dependency_files), compiled(*_TOOL_SETTINGS)

        def is_input(entry: str) -> bool:
            path = entry.partition("\t")[2]
            return (
                self._reads_every_file
                or entry.startswith(SUBMODULE)
                or any(spec.match_file(path) for spec in patterns)
                or not named.isdisjoint(with_folders(path))
                or PurePosixPath(path).name in words
            ) and path not in self._ctx.bookkeeping

        files = filter(is_input, self._ctx.workspace.git.paths("ls-files", "--stage"))
        names = sorted({*_TOOL_VARIABLES, *config.gate_secrets, *re.findall(r"\$\{?(\w+)", command)})
        return digest(command, config.confine, self._root, *files, *(f"{name}={variables.get(name)}" for name in names))

    def _contents(self, paths: Iterable[str]) -> str:
        found = hashlib.sha256()
        for path in paths:
            for file, status in _walk(self._root / path):
                # A folder's size and time change whenever a tool writes a cache into it.
                facts = "" if stat.S_ISDIR(status.st_mode) else f"{status.st_size} {status.st_mtime_ns}"
                found.update(os.fsencode(f"{file}\0{facts}\0"))
        return found.hexdigest()


def _walk(path: Path | str) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and all below it, without caches and without following links."""
    with suppress(OSError):
        yield os.fspath(path), (status := os.lstat(path))
        for name in sorted(os.listdir(path)) if stat.S_ISDIR(status.st_mode) else ():
            if not is_cache(name) and name not in _SCRATCH_FOLDERS:
                yield from _walk(os.path.join(path, name))
