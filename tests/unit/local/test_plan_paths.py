import pytest

from ralph_bot.drivers.local.plan_paths import find_layout
from ralph_bot.drivers.local.settings import Flags, read_settings
from ralph_bot.errors import BadInput


def layout_of(root, files, start="."):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return find_layout(root, read_settings(root, Flags()), None, root / start)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ("prd.json tasks/prd-a.md", ("prd.json", "progress.txt", None)),
        (".plans/prd.json .plans/PROGRESS.md", (".plans/prd.json", ".plans/PROGRESS.md", None)),
        ("IMPLEMENTATION_PLAN.md PROMPT.md", ("IMPLEMENTATION_PLAN.md", "progress.txt", "PROMPT.md")),
        ("ralph/fix_plan.md PROMPT.md PROGRESS.md", ("ralph/fix_plan.md", "PROGRESS.md", "PROMPT.md")),
        ("scripts/ralph/prd.json", ("scripts/ralph/prd.json", "scripts/ralph/progress.txt", None)),
        ("PRD.md", ("PRD.md", "progress.txt", None)),
        ("PRD.md prd.json", ("prd.json", "progress.txt", None)),
        (".ralph/PROMPT.md", (".ralph/PROMPT.md", ".ralph/progress.txt", None)),
        ("tasks/prd-a.md .ralph/PROMPT.md", ("tasks/prd-a.md", "progress.txt", ".ralph/PROMPT.md")),
    ],
)
def test_plan_progress_and_guidance_are_found(tmp_path, files, found):
    layout = layout_of(tmp_path, dict.fromkeys(files.split(), ""))
    assert (layout.plan, layout.progress, layout.guidance) == found


@pytest.mark.parametrize(
    ("files", "start", "plan"),
    [
        ("prd.json web/prd.json web/src/a.js", "web/src", "web/prd.json"),
        ("prd.json web/.ralph/fix_plan.md", "web", "web/.ralph/fix_plan.md"),
        ("prd.json web/tasks/prd-a.md", "web", "web/tasks/prd-a.md"),
        ("prd.json web/PROMPT.md", "web", "web/PROMPT.md"),
        ("prd.json web/prd.json api/a.js", "api", "prd.json"),
        ("prd.json web/prd.json", ".", "prd.json"),
        ("prd.json .ralph/PROMPT.md", ".ralph", "prd.json"),
        ("prd.json archive/2026-01-02-old/prd.json", "archive/2026-01-02-old", "prd.json"),
    ],
)
def test_the_plan_nearest_to_the_current_folder_is_found(tmp_path, files, start, plan):
    assert layout_of(tmp_path, dict.fromkeys(files.split(), ""), start).plan == plan


def test_the_camel_case_configuration_is_honoured(tmp_path):
    toml = 'adapter = "claude"\nplansDir = "work"\nmaxIterations = 7\n'
    layout = layout_of(tmp_path, {".ralph/config.toml": toml, "work/prd.json": "", "prd.json": ""})
    settings = read_settings(tmp_path, Flags())
    assert (layout.plan, settings.config.agent, settings.config.max_iterations) == ("work/prd.json", "claude", 7)
    assert settings.no_effect == ()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tasks/prd-a.md": "", "tasks/prd-b.md": ""}, "several plans"),
        ({"ralph.json": '{"files": {"progress": "../log"}}'}, "inside the repository"),
    ],
)
def test_a_layout_that_cannot_be_used_is_explained(tmp_path, files, message):
    with pytest.raises(BadInput, match=message):
        layout_of(tmp_path, files)
