"""Makes an editable install of the checkout import the tree's code instead.

Ralph puts this folder on PYTHONPATH, so any Python that the agent or a gate starts runs this file first. It covers
the environments that Ralph cannot copy, such as conda's, and must work in old versions of Python.
"""

import os
import sys
from importlib.machinery import PathFinder

_CHECKOUT, _TREE = os.environ.get("RALPH_CHECKOUT"), os.environ.get("RALPH_TREE")


def _in_tree(path: str) -> str:
    real = os.path.realpath(path) + os.sep
    if not (_CHECKOUT and _TREE and real.startswith(_CHECKOUT + os.sep)) or real.startswith(_TREE + os.sep):
        return path
    # A Python that is installed in the checkout keeps its own library.
    is_library = any(real.startswith(os.path.realpath(prefix) + "/lib/") for prefix in (sys.prefix, sys.base_prefix))
    return path if is_library else _TREE + real[len(_CHECKOUT) : -1]


def _redirect() -> None:
    sys.path[:] = [_in_tree(path) for path in sys.path if path != os.path.dirname(__file__)]
    # For some layouts setuptools installs a finder, which has the folder of each package.
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            mapping = getattr(module, "MAPPING", {})
            mapping.update({package: _in_tree(folder) for package, folder in mapping.items()})
            for folders in getattr(module, "NAMESPACES", {}).values():
                folders[:] = map(_in_tree, folders)
    # This file hides any that the environment has.
    if PathFinder.find_spec("sitecustomize"):
        del sys.modules["sitecustomize"]
        __import__("sitecustomize")


if __name__ == "sitecustomize":
    _redirect()
