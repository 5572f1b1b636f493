"""Separates the tests that Rust keeps in a source file from its code."""

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.verify.file_texts import read_sources
from ralph_bot.git.objects import ABSENT, Changed
from ralph_bot.project.syntax_trees import attributes_before, parse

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
