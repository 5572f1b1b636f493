"""The files that a story expects to change, as each plan format states them."""

import pytest

from ralph_bot.attempt.propose.report import read_planned
from ralph_bot.plan.expected_files import expected_files, overlap
from ralph_bot.plan.read import read_plan
from ralph_bot.plan.story import Plan

HEADING = "### US-001: Lend a tool\n\n{}\n\nAcceptance criteria:\n\n- It is lent\n"
BOTH = ["src/a.py", "b.py"]


@pytest.mark.parametrize(
    ("name", "text", "files"),
    [
        ("prd.json", '[{"title": "Lend", "files": ["./src/a.py", "b.py"]}]', BOTH),
        ("prd.json", '[{"title": "Lend", "expected_files": "src\\\\a.py, b.py (new)"}]', BOTH),
        ("prd.json", '[{"title": "Lend", "files": {"create": ["src/a.py"], "modify": "b.py"}}]', BOTH),
        ("prd.json", '[{"title": "Lend", "files": [{"path": "src/a.py", "why": "x"}, "b.py", 3, null]}]', BOTH),
        ("prd.json", '[{"title": "Lend", "files": {"src/a.py": "the form", "b.py": "its test"}}]', BOTH),
        ("prd.json", '[{"title": "Lend", "files": 7}]', []),
        ("tasks.yaml", "tasks:\n- title: Lend\n  Files:\n  - src/a.py\n  - b.py\n", BOTH),
        ("PRD.md", HEADING.format("**Files:** `src/a.py` and `b.py`"), BOTH),
        ("PRD.md", HEADING.format("**Files**: src/a.py, b.py").replace("\n", "\r\n"), BOTH),
        ("PRD.md", HEADING.format("**Files:**\n\n- Create: `src/a.py`\n- Modify: `b.py:10-20`\n\nMore text."), BOTH),
        ("PRD.md", HEADING.format("#### Files\n\n- src/a.py - the form\n- b.py"), BOTH),
        ("PRD.md", HEADING.format("Files: *.css"), ["*.css"]),
        ("PRD.md", HEADING.format("Files: none"), []),
        ("PRD.md", HEADING.format("Files are kept: `a.py`"), []),
        ("PRD.md", HEADING.format("") + "\nFiles: src/a.py, b.py\n", BOTH),
        ("fix_plan.md", "- [ ] Lend a tool\n  - Depends on: none\n  - Files: src/a.py, b.py\n", BOTH),
    ],
)
def test_each_format_carries_the_files(name, text, files):
    plan = read_plan(text, name)
    assert expected_files(plan.user_stories[0]) == files
    assert expected_files(Plan.model_validate_json(plan.as_json()).user_stories[0]) == files


def test_the_planners_answer_carries_dependencies_and_files():
    (story,) = read_planned(
        '{"userStories": [{"id": "A", "title": "T", "dependsOn": [], "files": ["a"]}]}'
    ).user_stories
    assert (story.depends_on, expected_files(story)) == ([], ["a"])


@pytest.mark.parametrize(
    ("one", "other", "is_shared"),
    [
        ("a.py", "a.py", True),
        ("src", "src/deep/a.py", True),
        ("src", "src2/a.py", False),
        ("src/**/*.py", "src/a.py", True),
        ("*.css", "src/a.py", False),
        ("pages/[id].tsx", "pages/[id].tsx", True),
        ("pages/[id].tsx", "pages/i.tsx", False),
        (".", "a.py", True),
    ],
)
def test_which_files_overlap(one, other, is_shared):
    assert overlap([one], [other]) is overlap([other], [one]) is is_shared
