"""Finds all that a story has changed, and reads a change's files as they are before and after it."""

from collections.abc import Iterable
from typing import NamedTuple

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import Proposal, StoryChange
from ralph_bot.decoding import decode_leniently
from ralph_bot.git.objects import ABSENT, Changed, Objects
from ralph_bot.project.path_kinds import is_source
from ralph_bot.project.syntax_trees import split_rust
from ralph_bot.project.test_suites import read_suite

MAX_FILE_BYTES = 1_000_000


class Edit(NamedTuple):
    path: str
    # Empty where the file does not exist.
    old: str
    new: str


def read_edits(objects: Objects, files: Iterable[Changed], max_bytes: int = MAX_FILE_BYTES) -> dict[Changed, Edit]:
    """Return the old and the new text of each file that is not too large."""
    files = list(files)
    blobs = objects.read(blob for file in files for blob in (file.old_blob, file.new_blob)) if files else []
    return {
        file: Edit(file.name, decode_leniently(old or b""), decode_leniently(new or b""))
        for file, old, new in zip(files, blobs[::2], blobs[1::2], strict=True)
        if max(len(old or b""), len(new or b"")) <= max_bytes
    }


def story_change(ctx: WorkContext, proposal: Proposal) -> StoryChange:
    """Return the proposal's change together with the story's earlier commits. Other people's files are left out."""
    objects, tree = ctx.workspace.objects, proposal.change.tree or proposal.start
    if files_there := proposal.on_the_branch:
        before = objects.without(tree, files_there)
        return StoryChange(before, tree, tuple(objects.changes(before, tree)))
    parents = {commit: parent for commit in ctx.task.earlier_commits if (parent := objects.resolve(f"{commit}^"))}
    if not parents:
        return StoryChange(proposal.start, tree, proposal.change.files)
    paths = {change.path for commit, parent in parents.items() for change in objects.changes(parent, commit)}
    paths |= {change.path for change in proposal.change.files}
    paths -= {*ctx.bookkeeping, ctx.task.plan.source_file}
    files = [change for change in objects.changes(next(iter(parents.values())), tree) if change.path in paths]
    return StoryChange(objects.without(tree, files), tree, tuple(files))


def before_own_commits(ctx: WorkContext) -> str:
    """Return the commit before Ralph's own at the end of the branch. What a person has pushed or merged is in it."""
    own, head = ctx.task.own_commits, ctx.task.head
    if head not in own:
        return ctx.ticket.start
    history = ctx.workspace.git("rev-list", "--first-parent", f"--max-count={len(own) + 1}", str(head)).split()
    return next((commit for commit in history if commit not in own), ctx.ticket.start)


def written_tests(ctx: WorkContext, change: StoryChange) -> dict[str, bool]:
    """Return the name of each test that the story added or edited, and whether it is new."""
    edits = read_edits(ctx.workspace.objects, (file for file in change.files if is_source(file.name))).values()
    before = {(test.name, test.words) for path, old, _ in edits for test in read_suite(path, old).tests}
    after = {(test.name, test.words) for path, _, new in edits for test in read_suite(path, new).tests}
    old_names = {name for name, _ in before}
    return {name: name not in old_names for name, _ in after - before}


def inline_tests(ctx: WorkContext, files: Iterable[Changed]) -> dict[Changed, tuple[Edit, Edit]]:
    """Return the edit to the code and the edit to the tests, for each Rust file whose test modules were edited."""
    edited = (file for file in files if file.path.endswith(".rs") and ABSENT not in (file.old_mode, file.new_mode))
    found = {}
    for file, (path, old, new) in read_edits(ctx.workspace.objects, edited).items():
        (old_code, old_tests), (new_code, new_tests) = split_rust(path, old), split_rust(path, new)
        if old_tests != new_tests:
            found[file] = Edit(path, old_code, new_code), Edit(path, old_tests, new_tests)
    return found


def variation(ctx: WorkContext, change: StoryChange, undone: Iterable[Changed], texts: dict[Changed, str]) -> str:
    """Return the story's tree, with the changes to some files undone, and with other texts in some."""
    objects = ctx.workspace.objects
    tree = objects.without(change.tree, undone)
    return objects.with_files(tree, {file.path: text.encode() for file, text in texts.items()}) if texts else tree
