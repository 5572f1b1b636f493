"""Tells installed dependencies, caches and builds from the other files that git does not track."""

import os
import re
from pathlib import Path

# Never part of a change, even where the repository forgets to ignore them.
_IGNORED = ("__pycache__/", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", "node_modules/", ".venv/", ".DS_Store")
ALWAYS_IGNORED = tuple(f"--exclude={pattern}" for pattern in _IGNORED)
_COPIED = (
    r"node_modules|bower_components|\.yarn(?:/[^/]+)?|\.pnp\.[^/]+"
    r"|\.?venv|__pypackages__|vendor(?:/bundle|/cache)?|Pods"
)
_INSTALLED = re.compile(rf"(?:^|/)(?:{_COPIED}|\.[tn]ox|[^/]+\.egg-info)(?:/|$)")
_PACKAGE = re.compile(r".*(?:node_modules/(?:@[^/]+/)?[^./][^/]*|site-packages/[^/]+|vendor/[^/]+/[^/]+)")
# `lib` and `bin` count only at the top, because deeper ones are more often a part of something that was downloaded.
_BUILD = re.compile(
    r"(?:^|/)(?:dist|_?build|out|target|obj|\.next|\.nuxt|\.svelte-kit)(?:/|$)|^(?:lib|bin)(?:/|$)|\.tsbuildinfo$"
)


def is_installed(root: Path, path: str) -> bool:
    """Return whether the path holds installed dependencies, which are slow to replace."""
    return bool(_INSTALLED.search(path)) or os.path.exists(f"{root}/{path}/pyvenv.cfg")


def is_dependency_folder(root: Path, path: str) -> bool:
    """Return whether a package manager makes all of this path. `services/vendor/.env` is no such path."""
    return bool(re.search(rf"(?:^|/)(?:{_COPIED})/?$", path)) or os.path.exists(f"{root}/{path}/pyvenv.cfg")


def is_bytecode(path: str) -> bool:
    return path.endswith("__pycache__")


def is_cache(path: str) -> bool:
    """Return whether a tool makes the file again when it needs it, as in `__pycache__` or `.pytest_cache`."""
    return bool(re.search(r"(?i)(?:^|/)(?:__pycache__|\.[^/]*cache[^/]*|\.vite(?:-temp)?|\.tmp)(?:/|$)", path))


def is_build(path: str) -> bool:
    return bool(_BUILD.search(path))


def package_of(path: str) -> str:
    """Return the folder of the installed package that the file belongs to, or else the file itself."""
    return found[0] if (found := _PACKAGE.match(path)) else path
