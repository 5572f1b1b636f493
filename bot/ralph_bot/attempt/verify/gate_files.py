"""Copies the files that a gate names in `keep`, such as screenshots, out of the work tree."""

import io
import os
import re
import zipfile
import zlib
from pathlib import Path

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.publish.policy import compiled
from ralph_bot.config import Gate
from ralph_bot.text.sanitize.secrets import Secrets

MAX_FILES = 100
MAX_BYTES = 50_000_000
# GitHub refuses a whole artifact for one of these in a name, and leaves out hidden files.
_UNFIT = re.compile(r'["\\:<>|*?\x00-\x1f\ud800-\udfff]|(?:^|(?<=/))\.')


def keep_files(ctx: WorkContext, name: str, gate: Gate, since: int) -> list[str]:
    """Copy the files that the gate wrote in this run, and return their paths under `ctx.out`."""
    root = ctx.workspace.path.resolve()
    folder = (root / gate.working_dir).resolve()
    kept: list[str] = []
    room = MAX_BYTES
    for path in _matching(folder, gate.keep) if folder.is_relative_to(root) else []:
        relative, status = path.relative_to(folder).as_posix(), path.stat()
        if status.st_ctime_ns < since:
            continue
        if status.st_size > room or len(kept) == MAX_FILES:
            ctx.show(f"{relative} is not kept: a gate may keep {MAX_FILES} files and {MAX_BYTES // 10**6} MB.")
        elif _holds_a_secret(ctx.environment.secrets, os.fsencode(relative), data := path.read_bytes()):
            ctx.show(f"{relative} is not kept: it holds a secret, or is an archive that cannot be searched for one.")
        else:
            kept.append(_UNFIT.sub("_", f"gates/{name.replace('/', '_')}/{relative}"))
            (ctx.out / kept[-1]).parent.mkdir(parents=True, exist_ok=True)
            (ctx.out / kept[-1]).write_bytes(data)
            room -= len(data)
    return kept


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    """Return the regular files that match, without following links."""
    spec, found = compiled(*(pattern.removeprefix("./") for pattern in patterns)), []
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", "node_modules", ".venv")]
        paths = (Path(parent, name) for name in files)
        found += [path for path in paths if spec.match_file(path.relative_to(folder))]
    return sorted(path for path in found if not path.is_symlink() and path.is_file())


def _holds_a_secret(secrets: Secrets, name: bytes, data: bytes) -> bool:
    if not secrets:
        return False
    if secrets.found_in(name + b"\0" + data):
        return True
    if not data.startswith(b"PK\x03\x04"):
        return False
    # A Playwright trace is a zip file that holds every request's headers.
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            entries = archive.infolist()
            too_large = sum(entry.file_size for entry in entries) > 10 * MAX_BYTES
            return too_large or any(secrets.found_in(archive.read(entry)) for entry in entries)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, RuntimeError):
        return True
