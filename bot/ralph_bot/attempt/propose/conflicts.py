"""Resolves the merge conflicts that need no agent: entries added to a changelog, and lock files."""

import re
from pathlib import PurePosixPath

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.propose.changelog import is_changelog, merge_entries
from ralph_bot.git.command import listing_of
from ralph_bot.git.objects import printable

# Each command makes the lock file agree with the manifest, and keeps the versions that are locked where it can.
LOCK_COMMANDS = {
    "package-lock.json": "npm install --package-lock-only --ignore-scripts --no-audit --no-fund",
    "npm-shrinkwrap.json": "npm install --package-lock-only --ignore-scripts --no-audit --no-fund",
    "pnpm-lock.yaml": "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
    "yarn.lock": 'case "$(yarn --version)" in 1.*) yarn install --ignore-scripts;; '
    "*) YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install --mode=update-lockfile;; esac",
    "bun.lock": "bun install --lockfile-only --ignore-scripts",
    "uv.lock": "uv lock",
    "poetry.lock": 'case "$(poetry --version)" in *"version 1."*) poetry lock --no-update;; *) poetry lock;; esac',
    "pdm.lock": "pdm lock --update-reuse",
    "Cargo.lock": "cargo update --workspace",
    "go.sum": "go mod tidy",
    "Gemfile.lock": "bundle lock",
    "composer.lock": "composer update --minimal-changes --no-install --no-scripts",
    "mix.lock": "mix deps.get",
}
# The files that those commands read. One with conflict markers makes a tool fail, or lock the wrong things.
_MANIFESTS = re.compile(
    r"package\.json|pnpm-workspace\.yaml|(pyproject|Cargo|uv)\.toml|go\.(mod|work)|Gemfile|.*\.gemspec"
    r"|composer\.json|mix\.exs"
)
# Poetry, PDM and Composer record a checksum of the manifest, which every merge of the manifest changes.
_MANIFEST_CHECKSUM = re.compile(rb'"?content[-_]hash\b')
_REGULAR_FILES = ("100644", "100755")


def resolve_without_agent(ctx: WorkContext, conflicts: list[str]) -> list[str]:
    """Resolve what can be resolved in the work tree and the index, and return the paths that still conflict."""
    left = [path for path in conflicts if not (is_changelog(path) and _keep_both(ctx, path))]
    return [path for path in left if not (_can_be_regenerated(path, left) and _regenerate(ctx, path, left))]


def _can_be_regenerated(path: str, unmerged: list[str]) -> bool:
    lock, names = PurePosixPath(path).name, [PurePosixPath(other).name for other in unmerged]
    # `go mod tidy` also reads the imports of every source file.
    is_unreadable = any(_MANIFESTS.fullmatch(name) or (lock == "go.sum" and name.endswith(".go")) for name in names)
    return lock in LOCK_COMMANDS and not is_unreadable


def _versions(ctx: WorkContext, path: str) -> tuple[bytes, bytes, bytes] | None:
    """Return the ancestor's, the branch's and the base's version, if both sides have a regular file there."""
    stages = ctx.workspace.unmerged()[path]
    if not {"2", "3"} <= stages.keys() or any(mode not in _REGULAR_FILES for mode, _ in stages.values()):
        return None
    texts = dict(zip(stages, ctx.workspace.objects.read(blob for _, blob in stages.values()), strict=True))
    return texts.get("1") or b"", texts["2"] or b"", texts["3"] or b""


def _keep_both(ctx: WorkContext, path: str) -> bool:
    git, versions = ctx.workspace.git, _versions(ctx, path)
    if versions is None or (merged := merge_entries(git, *versions)) is None:
        return False
    (ctx.workspace.path / path).write_bytes(merged)
    git("update-index", "--add", "--", path)
    ctx.display.phase(f"Kept both sides' entries in {printable(path)}")
    return True


def _regenerate(ctx: WorkContext, path: str, unmerged: list[str]) -> bool:
    """Start from the base's lock file, and let the tool add what the branch's manifest asks for."""
    workspace, lock = ctx.workspace, PurePosixPath(path)
    if (versions := _versions(ctx, path)) is None or not _changes_a_manifest(ctx, lock.parent):
        return False
    file, (ancestor, on_branch, on_base) = workspace.path / path, versions
    with_markers = file.read_bytes()
    file.write_bytes(on_base)
    ctx.display.phase(f"Regenerating {printable(path)}")
    ran = ctx.run(LOCK_COMMANDS[lock.name], ctx.config.setup_timeout, str(lock.parent))
    workspace.remove_new_files()
    if edited := [name for name in workspace.git.paths("diff", "--name-only") if name not in unmerged]:
        workspace.git("checkout-index", "--force", "-z", "--stdin", stdin=listing_of(edited))
    regenerated = file.read_bytes() if ran.passed and file.is_file() else on_base
    # If the tool adds nothing, or omits a line that the branch added, the branch's change would be lost.
    if regenerated == on_base or _entries(on_branch) - _entries(ancestor) - _entries(regenerated):
        file.write_bytes(with_markers)
        return False
    workspace.git("update-index", "--add", "--", path)
    return True


def _entries(lock_file: bytes) -> set[bytes]:
    """Return the lines without their indentation and final comma, which depend on their neighbours."""
    return {line.strip(b" \t,") for line in lock_file.splitlines() if not _MANIFEST_CHECKSUM.match(line.lstrip())}


def _changes_a_manifest(ctx: WorkContext, folder: PurePosixPath) -> bool:
    """A version that was raised in the lock file alone, as Dependabot often does, cannot be regenerated."""
    changes = ctx.workspace.objects.changes(ctx.ticket.merge_base or ctx.ticket.start, ctx.ticket.start)
    paths = (PurePosixPath(change.path) for change in changes)
    return any(_MANIFESTS.fullmatch(path.name) and path.is_relative_to(folder) for path in paths)
