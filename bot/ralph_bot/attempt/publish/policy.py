"""The policy for what a change may touch. `work` applies it to inform the agent, and `steer` to enforce it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from pathspec import GitIgnoreSpec

from ralph_bot.config import Config
from ralph_bot.git.objects import SUBMODULE, Changed, Objects
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.loop.model.ticket import Ticket

# A package manager writes these, so their length says nothing about the size of the agent's change.
LOCK_FILES = (
    *("*.lock", "*.lockb", "*.lockfile", "*.locked", "*-lock.json", "*-lock.yaml", "*-lock.yml", "*.lock.json"),
    *("*.lock.hcl", "*.lock.yaml", "*.lock.yml", "npm-shrinkwrap.json", "shrinkwrap.yaml"),
    *("pylock.toml", "pylock.*.toml", "go.sum", "go.work.sum", "Package.resolved", "Cartfile.resolved"),
    *("cabal.project.freeze", "Manifest.toml", "Manifest-v*.toml", "manifest.toml", "cpanfile.snapshot"),
    *(".pnp.cjs", ".pnp.data.json", "maven_install.json", "verification-metadata.xml"),
)


@dataclass(frozen=True)
class PolicyResult:
    # The agent's own changes: in a merge, not what came from the base.
    changes: list[Changed]
    failure: Failure | None = None
    # Changes that must not reach the next attempt either.
    forbidden: tuple[Changed, ...] = ()


def parents_of(ticket: Ticket) -> list[str]:
    return [ticket.start, ticket.base] if isinstance(ticket.step, MergeStep) and ticket.base else [ticket.start]


@lru_cache(maxsize=64)
def compiled(*patterns: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(patterns)


def matching(patterns: list[str], changes: Sequence[Changed]) -> list[Changed]:
    spec = compiled(*patterns)
    return [change for change in changes if spec.match_file(change.path)]


def check_policy(objects: Objects, ticket: Ticket, tree: str, config: Config) -> PolicyResult:
    changes = _own_changes(objects, ticket, tree)
    if protected := protected_among(changes, config):
        message = f"The change touches protected paths: {_names(protected)}."
        return PolicyResult(changes, Failure(fault=Fault.PROTECTED, message=message), tuple(protected))
    if links := [change for change in changes if change.new_mode == SUBMODULE]:
        message = f"Ralph cannot add or move a submodule or nested repository: {_names(links)}."
        return PolicyResult(changes, Failure(fault=Fault.UNSUPPORTED, message=message), tuple(links))
    lock_files = compiled(*LOCK_FILES)
    written = [change for change in changes if not lock_files.match_file(change.path.rpartition("/")[2])]
    lines = sum(change.lines for change in written)
    if len(changes) > config.max_changed_files or lines > config.max_changed_lines:
        largest = sorted(written or changes, key=lambda change: -change.lines)
        message = (
            f"The change is too large: {len(changes)} files and {lines} lines, against limits of "
            f"{config.max_changed_files} (max_changed_files) and {config.max_changed_lines} (max_changed_lines)."
        )
        detail = f"Largest: {_names(largest)}"
        return PolicyResult(changes, Failure(fault=Fault.TOO_LARGE, message=message, detail=detail))
    return PolicyResult(changes)


def _own_changes(objects: Objects, ticket: Ticket, tree: str) -> list[Changed]:
    if not isinstance(ticket.step, MergeStep) or not (ticket.base and ticket.merge_base):
        return objects.changes(ticket.start, tree)
    # A path may equal the base's version, or keep the branch's change. Any other difference is the agent's.
    against_base = {change.path for change in objects.changes(ticket.base, tree)}
    on_branch = {change.path for change in objects.changes(ticket.merge_base, ticket.start)}
    on_base = objects.changes(ticket.merge_base, ticket.base)
    moved = objects.changes(ticket.start, tree)
    from_base = {change.path: change.lines for change in on_base}
    own = [
        Changed(c.path, c.old_mode, c.new_mode, c.old_blob, c.new_blob, max(0, c.lines - from_base.get(c.path, 0)))
        for c in moved
        if c.path in against_base
    ]
    kept = on_branch | {change.path for change in moved}
    return own + [change for change in on_base if change.path in against_base and change.path not in kept]


def protected_among(changes: list[Changed], config: Config) -> list[Changed]:
    """Return the changes to protected paths, including a file or link that replaces a protected folder."""
    patterns = [pattern.lower() for pattern in config.protected]
    folders = {pattern[:at] for pattern in patterns for at, char in enumerate(pattern) if char == "/"}
    spec = compiled(*patterns)

    def is_protected(path: str) -> bool:
        return spec.match_file(path) or not folders.isdisjoint((path, f"/{path}", f"**/{path.rpartition('/')[2]}"))

    # On macOS and Windows, a name in another case is the same file.
    return [change for change in changes if is_protected(change.path.lower())]


def _names(changes: list[Changed]) -> str:
    more = f" and {len(changes) - 8} more" if len(changes) > 8 else ""
    return ", ".join(change.name for change in changes[:8]) + more
