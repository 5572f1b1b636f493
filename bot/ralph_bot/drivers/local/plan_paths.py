"""Finds a project's plan, its progress file and its PROMPT.md."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.config.load import CONFIG_FILES
from ralph_bot.decoding import unix_lines
from ralph_bot.drivers.local.notes import NoteFiles
from ralph_bot.drivers.local.records import Record, Records
from ralph_bot.drivers.local.settings import Flags, LocalSettings, inside, read_settings
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.status import Status
from ralph_bot.model import digest

PROMPT = "PROMPT.md"
_PLANS = ("prd.json", ".plans/prd.json", "IMPLEMENTATION_PLAN.md", "fix_plan.md", "@fix_plan.md")
# These are the plan only if there is no other, since one often lies beside the plan that was made from it.
_FALLBACKS = (PROMPT, "PRD.md", "prd.md")
_FOLDERS = (".", "ralph", ".ralph", "scripts/ralph")
_PROGRESS = ("progress.txt", "PROGRESS.md")
_PRDS = "tasks/prd-*.md"
_HOLDS_NO_PACKAGE = re.compile(r"(?:^|/)(?:\.?ralph|\.plans|archive/\d{4}-\d\d-\d\d-[^/]+)$")


class NoPlan(BadInput):
    """No plan was named, and none is in the usual places."""


# Matches the files that `ralph prd`, `ralph skills install` and `ralph init` write.
_COMPANION = re.compile(
    r"tasks/prd-[^/]*\.md|(\.?ralph/)?specs/.*\.md|\.ralph/prompts/.*"
    r"|\.(claude|agents)/skills/ralph-[^/]+/SKILL\.md|\.github/workflows/ralph(-relay|-sweep)?\.yml"
)


@dataclass(frozen=True)
class Layout:
    """Paths relative to the work tree."""

    plan: str
    progress: str
    guidance: str | None
    config: str | None
    # The text of `--task`. Its plan and progress are only names: the loop's record holds both.
    task: str = ""

    @classmethod
    def of_task(cls, text: str, settings: LocalSettings) -> "Layout":
        # The name must be the same for the text as the record stores it.
        text = unix_lines(text.encode(errors="replace").decode()).strip()
        return cls(name := f"task-{digest(text)[:8]}", f"{name}-progress", None, settings.file, text)

    @property
    def is_bare_prompt(self) -> bool:
        return PurePosixPath(self.plan).name.lower() == PROMPT.lower()

    @property
    def archive(self) -> str:
        return (_home(self.plan) / "archive").as_posix()

    @property
    def files(self) -> tuple[str, ...]:
        own = () if self.task else (self.plan, self.progress)
        return tuple(filter(None, (*own, self.guidance, self.config)))

    def is_committed_by_ralph(self, path: str) -> bool:
        if self.task:
            return False
        if archived := re.fullmatch(rf"{re.escape(self.archive)}/\d{{4}}-\d\d-\d\d-[^/]+/([^/]+)", path):
            own = (PurePosixPath(file).name for file in (self.plan, self.progress))
            return archived[1] in (*_PLANS, *_PROGRESS, PROMPT, *own) or archived[1].startswith("prd-")
        return path == self.progress or (path == self.plan and not self.is_bare_prompt)

    def may_be_uncommitted(self, path: str) -> bool:
        """Return whether the path is a plan or a setting, and not part of someone's work."""
        usual = (*_under(_FOLDERS, (*_PLANS, *_FALLBACKS, *_PROGRESS)), *CONFIG_FILES)
        return path in (*self.files, *usual) or self.is_committed_by_ralph(path) or bool(_COMPANION.fullmatch(path))


def find_layout(root: Path, settings: LocalSettings, named: Path | None, start: Path | None = None) -> Layout:
    """Return the paths for the named plan, or for the one that a search from the folder `start` finds."""
    plan = _named(root, named) if named else _search(root, settings, _package_with_plan(root, start or root))
    near = (_home(plan).as_posix(), ".")
    progress = settings.progress_file or _first(root, _under(near, _PROGRESS)) or _under(near, _PROGRESS)[0]
    if (root / progress).is_dir() or (root / progress).is_symlink():
        raise BadInput(f"Ralph keeps its progress in {progress}, which is not a file in the repository. Move it away.")
    guidance = _first(root, _under((*near, *_FOLDERS), (PROMPT,)))
    layout = Layout(plan, progress, guidance, settings.file)
    return replace(layout, guidance=None) if layout.is_bare_prompt else layout


def _named(root: Path, path: Path) -> str:
    if not path.is_file():
        raise BadInput(f"There is no plan file at {path}. Check the path, or leave it out so that Ralph searches.")
    if (found := inside(root, path)) is None:
        raise BadInput(f"{path} lies outside the repository, and progress is committed with it. Copy it into {root}.")
    return found


def _package_with_plan(root: Path, start: Path) -> str | None:
    """Return the nearest folder that has a plan of its own, from `start` up to but not including the root."""
    for folder in (start, *start.parents):
        if (package := inside(root, folder)) is None or package == ".":
            break
        has_plan = _first(root, _under(_under([package], _FOLDERS), (*_PLANS, *_FALLBACKS))) or any(folder.glob(_PRDS))
        # The search from the folder above covers ralph/, and an archived plan is finished.
        if has_plan and not _HOLDS_NO_PACKAGE.search(package):
            return package
    return None


def _search(root: Path, settings: LocalSettings, package: str | None) -> str:
    if package:
        folders, configured = _under([package], _FOLDERS), None
    else:
        folders, configured = [*filter(None, [settings.plans_folder]), *_FOLDERS], settings.plan_file
    if found := _first(root, [*filter(None, [configured]), *_under(folders, _PLANS)]):
        return found
    prds = sorted(path.relative_to(root).as_posix() for path in (root / (package or "")).glob(_PRDS) if path.is_file())
    if len(prds) == 1:
        return _named(root, root / prds[0])
    if prds:
        raise BadInput(f"There are several plans: {', '.join(prds)}. Name one, as in `ralph run {prds[0]}`.")
    if found := _first(root, _under(folders, _FALLBACKS)):
        return found
    raise NoPlan(
        f"There is no plan in {root}. Ralph looks for prd.json, .plans/prd.json, IMPLEMENTATION_PLAN.md, fix_plan.md, "
        f"{PROMPT} and PRD.md (also under ralph/ and .ralph/), and {_PRDS}. "
        'Name a file, as in `ralph run PLAN`, give `--task "what to do"`, or write a plan with `ralph prd "your idea"`.'
    )


def _home(plan: str) -> PurePosixPath:
    """Return the folder for a plan's progress and archive. tasks/ is only for PRDs."""
    folder = PurePosixPath(plan).parent
    return folder.parent if folder.name == "tasks" else folder


def _under(folders: Sequence[str], names: Sequence[str]) -> list[str]:
    return [PurePosixPath(folder, name).as_posix() for folder in folders for name in names]


def _first(root: Path, paths: list[str]) -> str | None:
    """Return the first of the paths that is a file. A link is resolved to its target."""
    return next((found for path in paths if (root / path).is_file() and (found := inside(root, root / path))), None)


def layout_to_run(checkout: Checkout, settings: LocalSettings, flags: Flags) -> Layout:
    """Continue an unfinished loop, unless a person has since written the plan that the search finds."""
    if flags.task:
        return Layout.of_task(flags.task, settings)
    root, last = checkout.root, None if flags.plan else _last_loop(checkout)
    has_notes = NoteFiles(checkout.folder).has_notes()
    if last is None or (last.state.status is Status.READY and not (last.waiting or has_notes)):
        return find_layout(root, settings, flags.plan, checkout.started_in)
    unfinished = _layout_of(last, root, settings)
    try:
        found = find_layout(root, settings, None, checkout.started_in)
    except BadInput:
        return unfinished
    return unfinished if any(checkout.is_as_in(commit, found.plan) for commit in (last.start, last.head)) else found


def layout_in_use(checkout: Checkout, named: Path | None = None, with_tasks: bool = True) -> Layout:
    """Return the paths of the last run on this branch, or else those that `ralph run` would find."""
    root, last = checkout.root, None if named else _last_loop(checkout, with_tasks)
    settings = read_settings(root, Flags())
    return _layout_of(last, root, settings) if last else find_layout(root, settings, named, checkout.started_in)


def _layout_of(record: Record, root: Path, settings: LocalSettings) -> Layout:
    if record.is_task:
        return Layout.of_task(record.plan_text, settings)
    return find_layout(root, settings, root / record.plan_file)


def _last_loop(checkout: Checkout, with_tasks: bool = True) -> Record | None:
    """Return the last loop on this branch. In a package that has a plan, no other package's plan counts."""
    root, branch = checkout.root, checkout.branch()
    package = root / (_package_with_plan(root, checkout.started_in) or "")
    for record in (record for record in Records(checkout).newest_first() if record.branch == branch):
        file = root / record.plan_file
        if with_tasks if record.is_task else file.is_relative_to(package) and file.is_file():
            return record
    return None
