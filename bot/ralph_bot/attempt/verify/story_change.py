"""Finds all that a story has changed, and which of its tests are new."""

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Proposal, StoryChange
from ralph_bot.attempt.verify.file_texts import read_sources
from ralph_bot.attempt.verify.weakening.languages import read_suite
from ralph_bot.loop.model.result import Outcome
from ralph_bot.loop.model.steps import BuildStep, WarningsStep
from ralph_bot.project.path_kinds import is_source


def story_change(ctx: WorkContext, proposal: Proposal) -> StoryChange:
    """Return the proposal's change together with the story's earlier commits. Other people's files are left out."""
    objects, tree = ctx.workspace.objects, proposal.change.tree or proposal.start
    if files_there := proposal.on_the_branch:
        before = objects.without(tree, files_there)
        return StoryChange(before, tree, tuple(objects.changes(before, tree)))
    parents = {commit: parent for commit in _earlier_commits(ctx) if (parent := objects.resolve(f"{commit}^"))}
    if not parents:
        return StoryChange(proposal.start, tree, proposal.change.files)
    paths = {change.path for commit, parent in parents.items() for change in objects.changes(parent, commit)}
    paths = paths | {change.path for change in proposal.change.files}
    paths -= {*ctx.bookkeeping, ctx.state.plan.source_file if ctx.state.plan else None}
    files = [change for change in objects.changes(next(iter(parents.values())), tree) if change.path in paths]
    return StoryChange(objects.without(tree, files), tree, tuple(files))


def _earlier_commits(ctx: WorkContext) -> list[str]:
    """Return the story's commits since it last passed, oldest first. A fix of its warnings includes that one."""
    if not isinstance(ctx.ticket.step, BuildStep | WarningsStep):
        return []
    runs = [run for run in ctx.state.current_runs if run.commit and run.story == ctx.ticket.story]
    commits: list[str] = []
    for run in reversed(runs):
        if (run.outcome is not Outcome.MORE or run.fixes_warnings) and (
            commits or isinstance(ctx.ticket.step, BuildStep)
        ):
            break
        commits.insert(0, str(run.commit))
    return commits


def written_tests(ctx: WorkContext, change: StoryChange) -> dict[str, bool]:
    """Return the name of each test that the story added or edited, and whether it is new."""
    old_tests, new_tests = [], []
    for file, (old, new) in read_sources(ctx, (file for file in change.files if is_source(file.name))).items():
        old_tests += read_suite(file.name, old).tests
        new_tests += read_suite(file.name, new).tests
    unchanged, old_names = set(old_tests), {test.name for test in old_tests}
    return {test.name: test.name not in old_names for test in new_tests if test not in unchanged}
