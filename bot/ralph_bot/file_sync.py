"""Changes files on disk: makes one folder match another by copying what differs, and writes a file atomically."""

import filecmp
import os
import shutil
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

# Each file, link and folder by its relative path. A folder comes before its contents.
Listing = dict[str, os.stat_result]


def scan(base: Path, roots: Iterable[str], skip: Callable[[str], bool] = lambda path: False) -> Listing:
    """List the roots and all below them, apart from the folders that `skip` accepts and what cannot be read."""
    found: Listing = {}
    prefix, is_reachable = str(base), _reachable_in(base)
    waiting = [path for root in roots if is_reachable(os.path.dirname(path := root.rstrip("/")))]
    while waiting:
        path = waiting.pop()
        try:
            status = os.lstat(full := f"{prefix}/{path}")
            if not stat.S_ISDIR(status.st_mode):
                found[path] = status
            elif not skip(path):
                found[path] = status
                waiting += [f"{path}/{name}" for name in os.listdir(full)]
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
    return found


def _reachable_in(base: Path) -> Callable[[str], bool]:
    """Return a test of whether the way to a folder is free of files and links. An agent's link could lead anywhere."""

    @cache
    def is_reachable(folder: str) -> bool:
        path = f"{base}/{folder}"
        is_in_the_way = os.path.islink(path) or os.path.isfile(path)
        return not folder or (not is_in_the_way and is_reachable(os.path.dirname(folder)))

    return is_reachable


def with_parents(base: Path, roots: Iterable[str], listing: Listing) -> Listing:
    parents = {str(parent) for root in roots if root.rstrip("/") in listing for parent in PurePosixPath(root).parents}
    return {path: os.stat(base / path) for path in sorted(parents - {"."})} | listing


def differing(source: Path, wanted: Listing, target: Path, found: Listing, since: int) -> list[str]:
    """Return the paths in `found` that are not as wanted. A file touched after `since` is compared by its content."""
    filecmp.clear_cache()

    def is_same(path: str, one: os.stat_result, other: os.stat_result) -> bool:
        if stat.S_ISDIR(one.st_mode):
            return stat.S_ISDIR(other.st_mode)
        if (one.st_mode, one.st_size, one.st_mtime_ns) != (other.st_mode, other.st_size, other.st_mtime_ns):
            return False
        is_settled = max(one.st_ctime_ns, other.st_ctime_ns) < since or not stat.S_ISREG(one.st_mode)
        return is_settled or filecmp.cmp(source / path, target / path, shallow=False)

    return [path for path, status in found.items() if path not in wanted or not is_same(path, wanted[path], status)]


def sync(source: Path, wanted: Listing, target: Path, found: Listing, since: int = 0) -> list[str]:
    """Replace `found` with `wanted`, and return the paths that differed. What `found` does not list is left alone."""
    changed = dict.fromkeys(differing(source, wanted, target, found, since))
    for path in changed:
        remove(target / path)
    is_reachable = _reachable_in(target)
    for path, status in wanted.items():
        if path in found and path not in changed:
            continue
        old, new = f"{source}/{path}", f"{target}/{path}"
        if not is_reachable(os.path.dirname(path)) or os.path.lexists(new):
            continue
        changed[path] = None
        if stat.S_ISDIR(status.st_mode):
            os.makedirs(new)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            with suppress(FileNotFoundError, PermissionError):
                shutil.copy2(old, new, follow_symlinks=stat.S_ISREG(status.st_mode))
    return list(changed)


def remove(path: Path) -> None:
    """Remove a file or a folder, as far as this user may. A container's output can belong to root."""
    if path.is_symlink() or not path.is_dir():
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            path.unlink()
        return
    # Some package managers, such as Go's, make their folders read-only.
    with suppress(PermissionError):
        path.chmod(stat.S_IRWXU)
        for child in path.iterdir():
            remove(child)
    with suppress(OSError):
        path.rmdir()


def write_atomically(path: Path, data: bytes) -> None:
    """A crash leaves either the old content or the new."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    draft.write_bytes(data)
    draft.replace(path)
