"""Finds all that a story has changed, and which of its tests are new."""

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Proposal, StoryChange
from ralph_bot.attempt.verify.file_texts import read_sources
from ralph_bot.attempt.verify.weakening.languages import read_suite
from ralph_bot.project.path_kinds import is_source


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
    paths = paths | {change.path for change in proposal.change.files}
    paths -= {*ctx.bookkeeping, ctx.task.plan.source_file}
    files = [change for change in objects.changes(next(iter(parents.values())), tree) if change.path in paths]
    return StoryChange(objects.without(tree, files), tree, tuple(files))


def written_tests(ctx: WorkContext, change: StoryChange) -> dict[str, bool]:
    """Return the name of each test that the story added or edited, and whether it is new."""
    old_tests, new_tests = [], []
    for file, (old, new) in read_sources(ctx, (file for file in change.files if is_source(file.name))).items():
        old_tests += read_suite(file.name, old).tests
        new_tests += read_suite(file.name, new).tests
    unchanged, old_names = {(test.name, test.words) for test in old_tests}, {test.name for test in old_tests}
    return {test.name: test.name not in old_names for test in new_tests if (test.name, test.words) not in unchanged}
