"""Chooses and copies the untracked files that a tree gets from the checkout: its dependencies, and `copy_files`."""

import os
import re
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from ralph_bot.attempt.confinement.mounts import clear_path
from ralph_bot.attempt.workspace.baseline import OUTSIDE_ENVIRONMENT
from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.attempt.workspace.file_kinds import ALWAYS_IGNORED, is_bytecode, is_cache, is_dependency_folder
from ralph_bot.file_sync import Listing, remove, scan, sync
from ralph_bot.git.submodules import untracked
from ralph_bot.model import digest

# The files in which installers write a folder's full path: scripts, and the records of an editable install.
_HOLDS_A_PATH = re.compile(r"/(?:\.?bin/[^/]+|site-packages/(?:[^/]+\.(?:pth|egg-link|py)|[^/]+/direct_url\.json))$")
_MAX_SCRIPT_BYTES = 1_000_000
# An editable install writes these beside the sources.
_OF_AN_EDITABLE_INSTALL = re.compile(r"(?:\.egg-info/|/_version\.py|\.(?:cpython-[\w-]+|abi3)\.so)$")
_NEVER_MISSED = re.compile(r"(?:^|/)(?:\.idea|\.vscode|\.DS_Store|\.[tn]ox)(?:/|$)|(?:\.sw[a-p]|~|\.pyc)$")
SEARCH_PATHS = {"PATH", "PYTHONPATH", "NODE_PATH", "PWD", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"}
_SITECUSTOMIZE = Path(__file__).with_name("python_path")


class CopiedFiles:
    def __init__(self, checkout: Checkout, patterns: Sequence[str], environ: Mapping[str, str]) -> None:
        git, self._root, self._environ = checkout.git, checkout.root, environ
        listed = untracked(git, "--ignored", "--directory", "--exclude-standard", *ALWAYS_IGNORED)
        wanted = [
            path for path in listed if is_dependency_folder(self._root, path) or _OF_AN_EDITABLE_INSTALL.search(path)
        ]
        wanted += map(str, GitIgnoreSpec.from_lines(patterns).match_files(untracked(git))) if patterns else ()
        # The source of each path in a tree.
        self.sources = {path.rstrip("/"): self._root / path for path in wanted}
        if (active := Path(environ.get("VIRTUAL_ENV", ""))).is_absolute() and (active / "pyvenv.cfg").exists():
            real = active.parent.resolve() / active.name
            inside = real.is_relative_to(self._root) and real != self._root
            self.sources[real.relative_to(self._root).as_posix() if inside else OUTSIDE_ENVIRONMENT] = active
        self.sources = {path: source for path, source in self.sources.items() if not self._is_below_another(path)}
        # Git also names a folder that is not ignored itself but holds only ignored files.
        parents = {f"{parent}/" for path in (*listed, *self.sources) for parent in Path(path).parents}
        absent = (path for path in listed if path not in parents and not self.has(path.rstrip("/")))
        # The ignored paths that stay behind. A folder's ends in a slash.
        self.left_behind = [path for path in absent if not (is_cache(path) or _NEVER_MISSED.search(path))]

    def has(self, path: str) -> bool:
        return path in self.sources or self._is_below_another(path)

    def _is_below_another(self, path: str) -> bool:
        return any(str(parent) in self.sources for parent in Path(path).parents)

    def variables_in(self, tree: Path) -> dict[str, str]:
        """Return the person's variables, with the active Python environment and the search paths in the tree.

        Otherwise the gates would test the checkout's code, and `setup` would install into the person's environment.
        """
        variables = {**self._environ, "RALPH_CHECKOUT": str(self._root), "RALPH_TREE": str(tree)}
        for name in variables.keys() & SEARCH_PATHS:
            entries = variables[name].split(os.pathsep)
            moved = (str(self._in_tree(Path(each), tree)) if os.path.isabs(each) else each for each in entries)
            variables[name] = os.pathsep.join(moved)
        # mise obeys only files in folders that it was told to trust, and Ralph runs this tree's commands in any case.
        for name, folder in (("PYTHONPATH", _SITECUSTOMIZE), ("MISE_TRUSTED_CONFIG_PATHS", tree.parent)):
            variables[name] = os.pathsep.join(filter(None, [str(folder), variables.get(name)]))
        return variables

    def _in_tree(self, path: Path, tree: Path) -> Path:
        """Return the tree's counterpart of a path in the checkout or the active environment, or else the path."""
        if (outside := self.sources.get(OUTSIDE_ENVIRONMENT)) and path.is_relative_to(outside):
            return Path(os.path.normpath(tree / OUTSIDE_ENVIRONMENT / path.relative_to(outside)))
        for real in (path, path.parent.resolve() / path.name, path.resolve()):
            if real.is_relative_to(self._root):
                relative = real.relative_to(self._root)
                return path if f"{relative}/".startswith(tuple(self.left_behind)) else tree / relative
        return path

    def copy_to(self, folder: Path, tree: Path, known: dict[str, str]) -> dict[str, str]:
        """Update the copies in `folder`, which stands for `tree`. Return a digest of each source, as in `known`."""
        for path in known.keys() - self.sources.keys():
            clear_path(folder, Path(path), is_folder=None)
        digests = {}
        for path, source in self.sources.items():
            real = source.resolve()
            listing = scan(real.parent, [real.name], is_bytecode)
            files = [name for name in sorted(listing) if not (stat.S_ISDIR(listing[name].st_mode) or is_cache(name))]
            digests[path] = digest(*((name, listing[name].st_size, listing[name].st_mtime_ns) for name in files))
            if digests[path] != known.get(path):
                clear_path(folder, Path(path), is_folder=None)
                remove(draft := folder.parent / "draft")
                draft.mkdir(parents=True)
                sync(real.parent, listing, draft, {})
                moved = os.path.normpath(tree / path)
                moves = {str(self._root): str(tree), str(source): moved, str(real): moved}
                _relocate(real.parent, listing, draft, moves)
                (target := folder / path).parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError):
                    (draft / real.name).rename(target)
        return digests


def _relocate(source: Path, listing: Listing, copy: Path, moves: dict[str, str]) -> None:
    """Point the copy's scripts, editable installs and links at the tree, or they would run the checkout's code."""
    olds = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(moves, key=len, reverse=True)))})(?![\w.-])")
    for path, status in listing.items():
        if stat.S_ISLNK(status.st_mode) and (file := copy / path).is_symlink():
            target = os.path.normpath((source / path).parent / (link := os.readlink(file)))
            # A relative link out of the checkout would lead nowhere from the tree. An environment's Python stays.
            moved = olds.sub(lambda found: moves[found[0]], target, count=1) if olds.match(target) else target
            if (os.path.isabs(link) or moved == target) and moved != link and not file.name.startswith("python"):
                file.unlink()
                file.symlink_to(moved)
        elif stat.S_ISREG(status.st_mode) and status.st_size < _MAX_SCRIPT_BYTES and _HOLDS_A_PATH.search(path):
            with suppress(FileNotFoundError):
                text = os.fsdecode((file := copy / path).read_bytes())
                if "\0" not in text and (moved := olds.sub(lambda found: moves[found[0]], text)) != text:
                    file.unlink()
                    file.write_bytes(os.fsencode(moved))
                    file.chmod(status.st_mode)
