"""Brings an earlier attempt's saved work, or the base, into the work tree, and describes the conflicts."""

from dataclasses import replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.publish.policy import protected_among
from ralph_bot.attempt.workspace.work_tree import CONFLICT_MARKER
from ralph_bot.git.command import GitError
from ralph_bot.git.objects import printable
from ralph_bot.loop.model.result import Conflict
from ralph_bot.loop.model.ticket import is_commit
from ralph_bot.text.prompts.builder import Material

_PROBLEMS = {
    (True, True): "both sides changed it",
    (True, False): "this branch changed it, and the other side deleted or moved it",
    (False, True): "the other side changed it, and this branch deleted or moved it",
    (False, False): "each side moved it elsewhere",
}


def apply_saved_work(ctx: WorkContext) -> Material:
    """Apply all that merges. `patch_applied` is false if the rest conflicts, or if nothing could be applied."""
    if not (name := ctx.ticket.change):
        return saved_material(ctx, is_applied=False)
    if not is_commit(name):
        return saved_material(ctx, ctx.workspace.apply_patch(ctx.patches[name]))
    try:
        new = describe_conflicts(ctx, ctx.workspace.apply_saved(name), name)
    except GitError as error:
        # An untracked file, such as one that `setup` makes now, can be in the way.
        ctx.show(str(error))
        ctx.workspace.restore(ctx.ticket.start)
        return saved_material(ctx, is_applied=False)
    material, paths = saved_material(ctx, is_applied=not new), {conflict.path for conflict in new}
    earlier = [conflict for conflict in material.conflicts if conflict.path not in paths]
    return replace(material, conflicts=[*earlier, *new], patch_conflicts=bool(new))


def resume_merge(ctx: WorkContext) -> bool:
    """Write what an agent has done to this same merge, if anything. The index keeps listing the conflicts."""
    workspace, ticket, saved = ctx.workspace, ctx.ticket, ctx.ticket.saved_work
    if not (saved and saved.change and ticket.base and (saved.start, saved.base) == (ticket.start, ticket.base)):
        return False
    index = (workspace.git_dir / "index").read_bytes()
    workspace.restore(ticket.start)
    if not apply_saved_work(ctx).patch_applied:
        raise GitError("The saved merge does not apply to the commit that it was made on.")
    # Saved work holds no protected file.
    brought = protected_among(workspace.objects.changes(ticket.merge_base or ticket.start, ticket.base), ctx.config)
    workspace.restore(workspace.objects.edited_tree(workspace.snapshot(), (change.new for change in brought)))
    if not saved.finished:
        (workspace.git_dir / "index").write_bytes(index)
    return True


def saved_material(ctx: WorkContext, is_applied: bool) -> Material:
    def diff(name: str) -> str:
        return (
            ctx.workspace.objects.diff(f"{name}^", name)
            if is_commit(name)
            else ctx.patches[name].decode(errors="replace")
        )

    if (saved := ctx.ticket.saved_work) is None:
        return Material()
    patch, earlier = diff(saved.change) if saved.change else "", [diff(name) for name in saved.earlier]
    return Material(patch=patch, patch_applied=is_applied, earlier_patches=earlier, conflicts=list(saved.conflicts))


def describe_conflicts(ctx: WorkContext, paths: list[str], other: str) -> list[Conflict]:
    """`other` is the commit that is being merged."""
    stages, found = ctx.workspace.unmerged() if paths else {}, []
    for path in paths:
        file, sides = ctx.workspace.path / path, ("2" in stages[path], "3" in stages[path])
        has_markers = (
            all(sides) and file.is_file() and not file.is_symlink() and CONFLICT_MARKER.search(file.read_bytes())
        )
        found.append(Conflict(path=printable(path), other=other, problem="" if has_markers else _PROBLEMS[sides]))
    return found
