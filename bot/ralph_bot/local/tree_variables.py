"""Adapts the user's environment variables to a story's work tree."""

import os
from collections.abc import Mapping
from pathlib import Path


def variables_for_tree(environ: Mapping[str, str], checkout: Path, tree: Path) -> dict[str, str]:
    """Point the checkout's active Python environment and import path at the tree.

    Otherwise the gates would test the checkout's code, and `setup` would install the tree into the user's environment.
    """

    def moved(entry: str, if_under: Path = checkout) -> str:
        path = Path(entry).parent.resolve() / Path(entry).name
        is_moved = os.path.isabs(entry) and path.is_relative_to(if_under) and path.is_relative_to(checkout)
        return str(tree / path.relative_to(checkout)) if is_moved else entry

    def with_moved(name: str, if_under: Path) -> dict[str, str]:
        entries = environ[name].split(os.pathsep) if name in environ else []
        return {name: os.pathsep.join(moved(entry, if_under) for entry in entries)} if entries else {}

    variables = {**environ, **with_moved("PYTHONPATH", checkout), **with_moved("PWD", checkout)}
    if active := environ.get("VIRTUAL_ENV"):
        variables |= {"VIRTUAL_ENV": moved(active), **with_moved("PATH", Path(active).resolve())}
    return variables
