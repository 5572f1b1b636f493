"""Finds all that a story has changed, and reads a change's files as they are before and after it."""

from collections.abc import Iterable

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.models import Proposal, StoryChange
from ralph_bot.git.objects import ABSENT, Changed, Objects
from ralph_bot.project.path_kinds import is_source
from ralph_bot.project.syntax_trees import attributes_before, parse
from ralph_bot.project.test_suites import read_suite

MAX_FILE_BYTES = 1_000_000


def contents(objects: Objects, files: Iterable[Changed]) -> list[tuple[Changed, bytes, bytes]]:
    """Return each file, and its bytes before and after. They are empty where it does not exist."""
    files = list(files)
    blobs = objects.read(blob for file in files for blob in (file.old_blob, file.new_blob)) if files else []
    return [(file, old or b"", new or b"") for file, old, new in zip(files, blobs[::2], blobs[1::2], strict=True)]


def read_sources(ctx: WorkContext, files: Iterable[Changed]) -> dict[Changed, tuple[str, str]]:
    """Return the old and the new text of each file that is not too large. Invalid bytes are replaced."""
    return {
        file: (old.decode("utf-8-sig", "replace"), new.decode("utf-8-sig", "replace"))
        for file, old, new in contents(ctx.workspace.objects, files)
        if max(len(old), len(new)) <= MAX_FILE_BYTES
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


_TEST_MODULE = {
    "kind": "mod_item",
    "follows": {
        "kind": "attribute_item",
        "regex": r"^#\[cfg\(test\)\]$",
        "stopBy": {"not": {"kind": "attribute_item"}},
    },
    "inside": {"kind": "source_file"},
}


def split_sources(ctx: WorkContext, files: list[Changed]) -> dict[Changed, tuple[tuple[str, str], tuple[str, str]]]:
    """Return the old and the new (code, tests) of each edited Rust file whose test modules differ."""
    edited = [file for file in files if file.path.endswith(".rs") and ABSENT not in (file.old_mode, file.new_mode)]
    parts = {file: (split(old), split(new)) for file, (old, new) in read_sources(ctx, edited).items()}
    return {file: (old, new) for file, (old, new) in parts.items() if old[1] != new[1]}


def split(source: str) -> tuple[str, str]:
    """Return the code, and the test modules with their attributes. Together they compile as the source did."""
    code, tests, position = "", "", 0
    for module in parse(source, "rust").find_all(**_TEST_MODULE):  # type: ignore[call-overload]
        *_, first = module, *attributes_before(module)
        start, end = first.range().start.index, module.range().end.index
        code, tests, position = code + source[position:start], f"{tests}\n{source[start:end]}\n", end
    return f"{(code + source[position:]).rstrip()}\n", tests
