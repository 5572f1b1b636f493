"""Gives the checks the files that a fresh checkout would have, and explains a failure that this causes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.environment import BASE_SHA
from ralph_bot.attempt.proposal import Proposal
from ralph_bot.attempt.publish.policy import matching
from ralph_bot.attempt.workspace.file_kinds import is_cache, is_installed
from ralph_bot.git.objects import printable
from ralph_bot.reading import read_up_to

_MAX_NAMED = 10
_MAX_ENV_FILE_BYTES = 100_000
_AGENT_INSTALLED = "A fresh install: there is no `setup`, so the gates used the packages that the agent installed."


def discard_uncommitted_edits(ctx: WorkContext, proposal: Proposal) -> tuple[str, tuple[str, ...]]:
    """Undo all that the commit will not hold. Return a hint in case a check fails, and what was not checked."""
    workspace, baseline, tree = ctx.workspace, ctx.workspace.baseline, proposal.change.tree or proposal.start
    workspace.write_again(tree, proposal.change.files)
    roots = baseline.roots()
    if not ctx.config.setup:
        # Nothing else could install the dependencies that the tree lacks, or that the loop has added.
        changes = workspace.objects.changes(ctx.environment.for_gates.get(BASE_SHA, proposal.start), tree)
        baseline.accept_installed_packages(
            roots, only_in_new_folders=not matching(ctx.config.dependency_files, changes)
        )
    changed = {path for path in baseline.restore(roots) if not is_cache(path)}
    # A new folder stands for its files.
    undone = sorted(path for path in changed if changed.isdisjoint(map(str, PurePosixPath(path).parents)))
    edited = [path for path in undone if is_installed(workspace.path, path) or baseline.has(path)]
    new = [*proposal.change.left_out, *(path for path in undone if path not in edited)]
    hints = {
        "The gates ran without your edits to these installed or copied files, which are never committed": edited,
        "The gates ran without these new files, which are ignored or hold credentials": new,
    }
    hint = "".join(
        f"{text}: {', '.join(map(printable, paths[:_MAX_NAMED]))}\n" for text, paths in hints.items() if paths
    )
    return hint, (_AGENT_INSTALLED,) if baseline.agents_packages.exists() else ()


def missing_files(ctx: WorkContext, output: str) -> list[str]:
    """Return the person's ignored files that the work tree lacks, and that a failed command's output names."""
    return [
        printable(path)
        for path, original in ctx.left_behind.items()
        if not (ctx.workspace.path / path).exists()
        and any(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", output) for name in _names_of(path, original))
    ]


def _names_of(path: str, original: Path) -> Iterator[str]:
    """Yield what an error about the file would say: its name, its module's, or that of a variable that it sets."""
    if path.endswith("/"):
        with suppress(OSError):
            yield from (f"{original.name}/{child.name}" for child in original.iterdir())
        return
    yield original.name
    if original.suffix in (".py", ".so", ".js", ".ts"):
        module = original.name.partition(".")[0]
        yield from (f"{start}{module}'" for start in ("'", "./", f"{original.parent.name}."))
    if re.match(r"\.env\b|.*\.env$", original.name):
        with suppress(OSError):
            text = read_up_to(original, _MAX_ENV_FILE_BYTES).decode("utf-8-sig", errors="replace")
            yield from re.findall(r"(?m)^\s*(?:export +)?([A-Z][A-Z0-9]*_\w+) *=", text)
