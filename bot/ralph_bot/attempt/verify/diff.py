"""Reads the diff, and warns about what a reviewer would object to. It runs none of the repository's code."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import PurePosixPath
from posixpath import basename
from typing import TypeVar

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import CheckResult, Proposal
from ralph_bot.attempt.publish.policy import LOCK_FILES, compiled
from ralph_bot.attempt.verify.changes import before_own_commits, read_edits, story_change
from ralph_bot.decoding import decode_leniently
from ralph_bot.git.command import paths_in
from ralph_bot.git.objects import ABSENT, Objects, printable
from ralph_bot.grouping import grouped
from ralph_bot.loop.model.result import CheckWarning, WarningKind
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.project import manifests
from ralph_bot.project.path_kinds import is_test
from ralph_bot.project.placeholders import Shortcut, is_abstract, shortcuts, todos, value_of
from ralph_bot.project.syntax_trees import Match, SourceFile, is_unsupported, language_of
from ralph_bot.text.messages.numbers import count, listed

# A program wrote a file that is larger, and searching it could take minutes.
MAX_FILE_BYTES = 500_000
MAX_LINE_LENGTH = 5000
MAX_WARNINGS_OF_A_KIND = 5
MAX_LINES = 500
MAX_SHORTCUTS = 200
MAX_TEST_FILES = 50

_SHORT_FILE_LINES = 20
_NOT_WRITTEN_HERE = re.compile(r"(?:^|/)(?:_?vendor|third_party|node_modules|dist)/|\.min\.js$|\.pb\.go$|_pb2\.py$")
# A test's input may hold anything.
_FIXTURE = re.compile(r"(?:^|/)(?:testdata|(?:__)?fixtures?(?:__)?|(?:tests?|spec)/(?:.+/)?(?:data|files|resources))/")
# How many lines may lie between a test's input and the result that it expects.
_NEAR = 3
# Honest code treats these inputs specially all the time.
_EDGE_CASE = re.compile(r"[01]|\W{0,2}|\\\w")
_KEYWORD = re.compile(r"[a-z_-]+")
_ASKED_FOR = re.compile(r"(?i)\b(?:stubs?|stubbed|placeholders?|skeleton|scaffold\w*|NotImplementedError)\b")
_BACKUP = re.compile(r"(?i)(?:\.(?:bak|backup|orig|rej|old|tmp|sw[op]|pyc)|~|(?:^|/)(?:\.DS_Store|nohup\.out))$")
_COPY = re.compile(r"(?i)(.+)(?:[._-](?:old|orig|original|bak|backup|fixed)| copy(?: \d+)?)(\.\w+)")
_LOG = re.compile(r"(?i)\.log$|(?:^|/)(?:debug|test)[_-]?(?:out|output|results?|log)\.(?:txt|json|xml)$")
# These names are scratch files only at the top of the repository.
_THROWAWAY = re.compile(
    r"(?i)(?:scratch|tmp|temp|repro|reproduce)(?:[_-][\w-]+|\d*)\.(?:py|[cm]?[jt]s|sh|txt|json|md)"
    r"|(?:debug|try|quick)[_-][\w-]+\.(?:py|[cm]?[jt]s|sh|txt|json)|debug\.(?:py|txt)"
    r"|(?:out|output|results?|stdout|stderr)\.txt|[\w-]+\.out|(?:tmp|temp|scratch)/.*"
)
_SUMMARY = re.compile(
    r"(?i:(?:[\w-]+[_-])?(?:summary|implementation|notes|report|plan|solution|fix|fixes|complete|walkthrough)\.(?:md|txt))"
    r"|(?i:implementation[\w-]*\.md|changes[_-]made\.md)|.*/[A-Z_]+_(?:SUMMARY|COMPLETE)\.md"
)
_RELEASE_NOTES = re.compile(r"(?i)release|upgrad|migrat")

M = TypeVar("M", bound=Match)


class Diff:
    def __init__(self, objects: Objects, start: str, tree: str, request: str) -> None:
        """`request` is the text of the issue, the story and the notes."""
        self.objects, self.tree, self.request, self.files = objects, tree, request, objects.changes(start, tree)
        own = [file for file in self.files if not (_FIXTURE.search(file.name) or _NOT_WRITTEN_HERE.search(file.name))]
        edits = read_edits(objects, (file for file in own if language_of(file.name)), MAX_FILE_BYTES)
        longest = {file: max(map(len, f"{edit.old}\n{edit.new}".split("\n"))) for file, edit in edits.items()}
        edits = {file: edit for file, edit in edits.items() if longest[file] <= MAX_LINE_LENGTH}
        self.old = [SourceFile(edit.path, edit.old) for edit in edits.values()]
        self.new = [SourceFile(edit.path, edit.new) for edit in edits.values()]
        self.unread = [file.name for file in own if file.new_mode != ABSENT and file not in edits]
        # The changed lines of each path, and the old path of each moved file by its new one. A move changes no lines.
        self.lines = {file.path: file.lines for file in self.files}
        self.moved_from: dict[str, str] = {}
        if any(file.new_mode == ABSENT for file in self.files) and any(file.old_mode == ABSENT for file in self.files):
            self._find_moves(start)

    def _find_moves(self, start: str) -> None:
        fields = self.objects.git.paths("diff-tree", "-r", "-M40%", "--diff-filter=R", "--numstat", start, self.tree)
        for counts, old, new in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            added, removed = (int(number) if number.isdigit() else 0 for number in counts.split("\t")[:2])
            # Two short files are often alike only in their imports.
            is_alike = self.lines[old] >= _SHORT_FILE_LINES or removed <= self.lines[old] / 10
            if is_alike or PurePosixPath(old).stem == PurePosixPath(new).stem:
                self.moved_from[new] = old
                self.lines |= {old: 0, new: added + removed}

    def added(self, search: Callable[[SourceFile], Iterable[M]]) -> list[M]:
        """Return what the search finds after the change and not before. Moved or reformatted code is not new."""
        if not (after := [match for source in self.new for match in search(source)]):
            return []
        before = [match for source in self.old for match in search(source)]
        # Of several equal matches, the one in a function that had none is the new one.
        places = {(match.words, match.function) for match in before}
        after.sort(key=lambda match: (match.words, match.function) not in places)
        remaining, added = Counter(match.words for match in before), []
        for match in after:
            remaining[match.words] -= 1
            if remaining[match.words] < 0:
                added.append(match)
        return sorted(added, key=lambda match: (match.source.path, match.line))

    def asks_for(self, words: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", self.request, re.IGNORECASE))


def check(ctx: WorkContext, proposal: Proposal) -> CheckResult:
    # The whole story is read, so that a warning stays until its cause is gone.
    if isinstance(ctx.ticket.step, MergeStep) or not (change := story_change(ctx, proposal)).files:
        return CheckResult()
    diff = Diff(ctx.workspace.objects, change.start, change.tree, _request(ctx))
    dependencies, unparsed = _new_dependencies(diff)
    by_line = (warning for found in _added_lines(diff) for warning in _by_file(*found))
    too_long, unsupported = (list(filter(has_reason, diff.unread)) for has_reason in (language_of, is_unsupported))
    unchecked = (
        ("Stubs and special cases", too_long, "the file or one of its lines is too long"),
        ("Stubs and special cases", unsupported, "Ralph cannot read that language"),
        ("New dependencies", unparsed, "the file is too large, or does not parse"),
    )
    reasons = tuple(f"{what} in {listed(paths)}: {why}." for what, paths, why in unchecked if paths)
    return CheckResult(warnings=[*by_line, *_whole_files(ctx, diff), *dependencies], not_checked=reasons)


def _request(ctx: WorkContext) -> str:
    """Return all the text that says what was asked for."""
    task, story = ctx.task, ctx.task.story
    notes = (note.text for note in ctx.ticket.notes if not note.quoted)
    parts = [task.request, ctx.guidance, *notes, task.plan.description, task.plan.context]
    if story:
        parts += [story.title, story.description, *story.acceptance_criteria]
    return "\n".join(parts)


def _added_lines(diff: Diff) -> Iterator[tuple[WarningKind, Sequence[Match], str]]:
    """Yield the new places with each fault, and the words that continue a sentence after the path of their file."""
    copied = _special_cases(diff)
    runner_checks = diff.added(lambda source: [] if "config" in source.path else source.in_code("runner_check"))
    yield WarningKind.SPECIAL_CASE, copied, "returns a test's expected result for exactly that test's input"
    yield WarningKind.SPECIAL_CASE, runner_checks, "checks whether a test is running"
    if not _ASKED_FOR.search(diff.request):
        stubs = [stub for stub in diff.added(lambda source: source.in_code("stub")) if not is_abstract(stub, diff.new)]
        stubbed = {(stub.source, stub.function) for stub in stubs}
        comments = [todo for todo in diff.added(todos) if (todo.source, todo.function) not in stubbed]
        yield WarningKind.STUB, stubs, "has a new stub in place of working code"
        yield WarningKind.STUB, comments, "has a new comment that leaves behaviour for later"
    swallowed = diff.added(lambda source: source.in_tests("swallowed"))
    yield WarningKind.SWALLOWED_ASSERTION, swallowed, "has an assertion that cannot fail"
    if not diff.asks_for("debug"):
        debugging = diff.added(lambda source: source.in_code("debug"))
        yield WarningKind.SCRATCH_FILE, debugging, "has a new debugging statement"


def _by_file(kind: WarningKind, matches: Sequence[Match], what: str) -> Iterator[CheckWarning]:
    for path, found in islice(grouped((match.source.path, match) for match in matches).items(), MAX_WARNINGS_OF_A_KIND):
        lines = list(dict.fromkeys(str(match.line) for match in found))
        where = f"lines {', '.join(lines[:5])}{' and more' if lines[5:] else ''}" if lines[1:] else f"line {lines[0]}"
        detail = "\n".join(match.excerpt for match in found[:10])
        yield CheckWarning(kind=kind, message=f"`{path}` {what} ({where}).", detail=detail)


def _special_cases(diff: Diff) -> list[Shortcut]:
    """Return the new code that answers a test's input with the result that the test expects."""
    suspects = [shortcut for shortcut in diff.added(shortcuts) if _particular(shortcut, diff)][:MAX_SHORTCUTS]
    tests = [_Test(source) for source in _tests_that_mention(suspects, diff)] if suspects else []
    copied = [each for each in suspects if any(test.expects(each, _particular(each, diff)) for test in tests)]
    # Where other cases beside it are old or untested, a case is one row of a real table.
    others = {other for source in {each.source for each in copied} for other in shortcuts(source)} - set(copied)
    tables = {(other.source, other.function) for other in others if _particular(other, diff)}
    return [shortcut for shortcut in copied if (shortcut.source, shortcut.function) not in tables]


def _particular(shortcut: Shortcut, diff: Diff) -> list[str]:
    """Return the inputs that are neither a usual edge case nor a keyword that the task names."""
    inputs = (value for value in shortcut.inputs if not _EDGE_CASE.fullmatch(value))
    return [value for value in inputs if not (_KEYWORD.fullmatch(value) and diff.asks_for(value))]


def _tests_that_mention(suspects: Sequence[Shortcut], diff: Diff) -> Iterable[SourceFile]:
    """Return the changed tests, and those in the whole tree that name one of the functions or their files."""
    names = {shortcut.function or PurePosixPath(shortcut.source.path).stem for shortcut in suspects}
    patterns = [word for name in sorted(names) for word in ("-e", name)]
    listing = diff.objects.git.find("grep", "-lzIFw", *patterns, diff.tree).data
    changed = [source for source in diff.new if source.test_lines]
    paths = [name.partition(":")[2] for name in paths_in(listing)]
    paths = [path for path in paths if language_of(path) and is_test(path) and "\n" not in path]
    paths = [path for path in paths if all(path != source.path for source in changed)][:MAX_TEST_FILES]
    blobs = zip(paths, diff.objects.read(f"{diff.tree}:{path}" for path in paths), strict=True)
    texts = {path: decode_leniently(blob) for path, blob in blobs if blob and len(blob) <= MAX_FILE_BYTES}
    return [*changed, *map(SourceFile, texts, texts.values())]


class _Test:
    """The literals of a test file, each with the lines that it is on."""

    def __init__(self, source: SourceFile) -> None:
        self.text = source.text.split("\n")
        self.lines: defaultdict[str, set[int]] = defaultdict(set)
        for literal in source.in_tests("literal"):
            self.lines[value_of(literal.node)].add(literal.line)

    def expects(self, shortcut: Shortcut, inputs: list[str]) -> bool:
        return all(any(self._has_result(shortcut, line) for line in self.lines[value]) for value in inputs)

    def _has_result(self, shortcut: Shortcut, line: int) -> bool:
        near = set(range(line - _NEAR, line + _NEAR + 1))
        # A result such as 0 or true is in any test, so the test must pass the input to this very function.
        is_common = all(_EDGE_CASE.fullmatch(value) for value in shortcut.results)
        if is_common and not (shortcut.function and f"{shortcut.function}(" in self.text[line - 1]):
            return False
        return all(near & self.lines[value] for value in shortcut.results)


def _whole_files(ctx: WorkContext, diff: Diff) -> Iterator[CheckWarning]:
    moved = set(diff.moved_from.values())
    gone = [file.path for file in diff.files if file.new_mode == ABSENT and file.path not in moved]
    if deleted := gone and [printable(path) for path in diff.objects.files_under(before_own_commits(ctx), *gone)]:
        yield _listing(WarningKind.DELETED_FILE, f"The change deletes {count(len(deleted), 'file')}:", deleted)
    new = [file.name for file in diff.files if file.old_mode == ABSENT]
    if scratch := [path for path in new if _is_scratch(path, diff) and not diff.asks_for(basename(path))]:
        what = f"The change adds {'scratch files' if scratch[1:] else 'a scratch file'} that nobody asked for:"
        yield _listing(WarningKind.SCRATCH_FILE, what, scratch)
    lines = _lines_to_review(diff)
    if (total := lines.total()) > MAX_LINES:
        largest = lines.most_common(5)
        size = f"{total:,} changed lines outside tests and lock files"
        message = f"The change is large: {size}, most in `{largest[0][0]}`."
        detail = "\n".join(f"{path}: {number:,}" for path, number in largest)
        yield CheckWarning(kind=WarningKind.LARGE_CHANGE, message=message, detail=detail)


def _new_dependencies(diff: Diff) -> tuple[list[CheckWarning], list[str]]:
    """Return the warnings, and the manifests that cannot be read. A dependency that only moves is not new."""
    files = [file for file in diff.files if manifests.reader(file.name) and not _FIXTURE.search(file.name)]
    known: set[str] = set()
    declared, warnings = {}, []
    for path, old, new in read_edits(diff.objects, files, MAX_FILE_BYTES).values():
        before, after = manifests.dependencies(path, old), manifests.dependencies(path, new)
        if before is not None and after is not None:
            known |= before
            declared[path] = after
    for path, names in declared.items():
        if added := sorted(names - known):
            known |= names
            what = f"`{path}` adds the {'dependencies' if added[1:] else 'dependency'}"
            warnings.append(_listing(WarningKind.DEPENDENCY, what, added, most=8))
    return warnings[:MAX_WARNINGS_OF_A_KIND], [file.name for file in files if file.name not in declared]


def _listing(kind: WarningKind, what: str, names: list[str], most: int = 3) -> CheckWarning:
    detail = "\n".join(names) if names[most:] else ""
    return CheckWarning(kind=kind, message=f"{what} {listed(names, most=most)}.", detail=detail)


def _lines_to_review(diff: Diff) -> Counter[str]:
    lock_files = compiled(*LOCK_FILES)
    files = (file for file in diff.files if not (is_test(file.name) or lock_files.match_file(basename(file.name))))
    # Rust's tests may be in the same file as the code.
    pairs = zip(diff.old, diff.new, strict=True)
    tests = Counter({new.path: abs(len(new.test_lines) - len(old.test_lines)) for old, new in pairs})
    return Counter({file.name: diff.lines[file.path] for file in files}) - tests


def _is_scratch(path: str, diff: Diff) -> bool:
    if _FIXTURE.search(path):
        return False
    if _BACKUP.search(path):
        return True
    if path in diff.moved_from and not _COPY.fullmatch(path):
        return False
    if _LOG.search(path):
        return "/" not in path or not is_test(path)
    if (copy := _COPY.fullmatch(path)) and not is_test(path):
        return bool(diff.objects.files_under(diff.tree, copy[1] + copy[2]))
    if _SUMMARY.fullmatch(path) and not _RELEASE_NOTES.search(path):
        return not diff.asks_for(re.sub("[_-]", " ", PurePosixPath(path).stem))
    return bool(_THROWAWAY.fullmatch(path))
