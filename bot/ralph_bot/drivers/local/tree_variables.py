"""Adapts the user's environment variables to a tree of Ralph's clone."""

import os
from collections.abc import Mapping
from pathlib import Path

from ralph_bot.attempt.workspace.copied_files import CopiedFiles

_PATHS = ("PATH", "PYTHONPATH", "NODE_PATH", "PWD", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT")


def variables_for_tree(environ: Mapping[str, str], checkout: Path, tree: Path, copied: CopiedFiles) -> dict[str, str]:
    """Point the active Python environment and the search paths at the tree.

    Otherwise the gates would test the checkout's code, and `setup` would install the tree into the user's environment.
    """

    def moved(value: str) -> str:
        entries = value.split(os.pathsep)
        return os.pathsep.join(
            str(copied.in_tree(Path(each), tree)) if os.path.isabs(each) else each for each in entries
        )

    variables = {name: moved(value) if name in _PATHS else value for name, value in environ.items()}
    import_path = os.pathsep.join(
        filter(None, [str(Path(__file__).with_name("python_path")), variables.get("PYTHONPATH")])
    )
    # mise obeys only files in folders that it was told to trust, and Ralph runs this tree's commands in any case.
    trusted = [str(tree.parent), *filter(None, [environ.get("MISE_TRUSTED_CONFIG_PATHS")])]
    variables["MISE_TRUSTED_CONFIG_PATHS"] = os.pathsep.join(trusted)
    return variables | {"PYTHONPATH": import_path, "RALPH_CHECKOUT": str(checkout), "RALPH_TREE": str(tree)}
