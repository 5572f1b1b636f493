"""`ralph prd` and `ralph skills install`."""

import io
import re

import pytest
import yaml
from markdown_it import MarkdownIt

from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.cli import main
from ralph_bot.plan.read import read_plan
from ralph_bot.plan.validate import plan_errors
from tests.rig.agent import says
from tests.rig.laptop import UNCONFINED

QUESTIONS = says(
    questions=[
        {"question": "Which format?", "options": ["CSV", "JSON"], "assumption": "CSV."},
        {"question": "Who may export?", "assumption": "Only owners."},
        {"question": "How far back?", "assumption": "One year."},
    ],
    assumptions=["The data fits in memory."],
)


def draft(**changes):
    stories = [
        {"id": "US-001", "title": "Add a button", "criteria": ["It says Export"], "feature": "Page", "risk": "low"},
        {"id": "US-002", "title": "List rows", "criteria": ["Rows are sorted"], "feature": "../File", "risk": "low"},
        {
            "id": "US-003",
            "title": "Stream the file",
            "description": "In pieces.\n### US-009: Not a story",
            "criteria": ["A million rows take under 100 MB"],
            "depends_on": ["US-002"],
            "feature": "../File",
            "risk": "high",
        },
    ]
    features = [{"name": name, "purpose": "To export.", "behaviour": ["It exports."]} for name in ("Page", "../File")]
    fields = {"title": "Export für all", "overview": "Export data.", "assumptions": ["Only owners export."]}
    return says(**{**fields, "stories": stories, "features": features, **changes})


@pytest.fixture
def ralph(bench, agent, monkeypatch, capsys):
    bench.commit({"README.md": "Ours"})
    monkeypatch.chdir(bench.path)
    monkeypatch.setattr("os.environ", {**bench.env, **UNCONFINED, "RALPH_AGENT_COMMAND": agent.command})

    def run(*arguments, typed=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as stopped:
            main(arguments)
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def test_an_interview_ends_in_a_prd_that_ralph_can_run(ralph, bench, agent):
    agent.once("prd", "grep Ours README.md && echo scribble > README.md &&", QUESTIONS)
    agent.once("prd", draft())

    code, output = ralph("prd", "Export data", typed="?\nb\nAny member\n\n")

    assert code == 0, output
    assert "- Who may export? Only owners.\n- How far back? One year.\n- The data fits in memory." in output
    for answer in ("Answer: JSON", "Answer: Any member", "Left to you. One year."):
        assert answer in agent.prompts[1]
    assert bench.sh("git status --short -uall") == "?? tasks/prd-export-fur-all.md"
    plan = read_plan((bench.path / "tasks/prd-export-fur-all.md").read_text(), "prd.md")
    assert [story.acceptance_criteria for story in plan.user_stories][:2] == [["It says Export"], ["Rows are sorted"]]
    assert plan.story("US-003").depends_on == ["US-002"]
    assert "Only owners export." in plan.context


def test_specs_and_a_risk_first_plan_replace_no_file(ralph, bench, agent):
    bench.commit({"specs/page.md": "Mine"})
    agent.always("prd", draft())

    assert ralph("prd", "Export data", "--specs", "--assume")[0] == 0

    assert "Ask nothing" in agent.prompts[0]
    assert bench.sh("ls specs; cat specs/page.md").split() == ["file.md", "page-2.md", "page.md", "Mine"]
    assert "- Rows are sorted" in (bench.path / "specs/file.md").read_text()
    plan = read_plan((bench.path / "IMPLEMENTATION_PLAN.md").read_text(), "plan.md")
    assert [story.id for story in plan.in_order()] == ["US-002", "US-003", "US-001"]
    assert "specs/page-2.md" in plan.story("US-001").description

    code, output = ralph("prd", "Export data", "--specs")
    assert (code, len(agent.calls)) == (2, 1)
    assert "IMPLEMENTATION_PLAN.md exists" in output


def test_an_invalid_answer_is_retried_with_its_errors_and_the_users_answers_are_not_lost(ralph, bench, agent):
    agent.once("prd", QUESTIONS)
    agent.once("prd", draft(stories=[{"id": "US-001", "title": "Vague", "criteria": []}]))
    agent.always("prd", QUESTIONS)

    code, output = ralph("prd", "Export data", typed="Parquet\n")

    assert code == 1
    assert "stories.0.criteria" in agent.prompts[2]
    assert "Which format? Parquet" in output
    assert not (bench.path / "tasks").exists()


def test_the_skills_are_valid_by_the_specification_and_their_examples_by_ralph(ralph, bench):
    assert ralph("skills", "install", "--agent", "claude")[0] == 0
    files = sorted(bench.path.glob(".*/skills/*/SKILL.md"))
    assert [file.parent.name for file in files] == ["ralph-convert", "ralph-prd", "ralph-run"]
    examples = []
    for file in files:
        start, front, body = file.read_text().split("---\n", 2)
        fields = yaml.safe_load(front)
        assert start == ""
        assert fields.keys() <= {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
        assert fields["name"] == file.parent.name
        assert re.fullmatch(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*", fields["name"])
        assert 0 < len(fields["description"]) <= 1024 and len(fields["compatibility"]) <= 500
        examples += [read_plan(token.content, "x") for token in MarkdownIt().parse(body) if token.type == "fence"]
        for name, rest in re.findall(r"`ralph (\w+)([^`]*)`", body):
            code, usage = ralph(name, "--help")
            assert code == 0 and all(flag in usage for flag in re.findall(r"--[\w-]+", rest)), (name, rest)
    assert [(plan_errors(plan), plan.user_stories[0].verify) for plan in examples] == [
        ([], "pytest tests/test_export.py")
    ] * 2


def test_installing_skills_again_keeps_the_users_edits(ralph, bench):
    assert ralph("skills", "install")[1].count("Wrote") == 6
    assert ralph("skills", "install")[1].count("Up to date") == 6
    (edited := bench.path / ".agents/skills/ralph-run/SKILL.md").write_text("Mine")
    code, output = ralph("skills", "install")
    assert (code, edited.read_text()) == (2, "Mine")
    assert "--force" in output
    assert ralph("skills", "install", "--force")[1].count("Wrote") == 1


def test_skills_install_globally_for_every_agent_that_ralph_knows(ralph, bench):
    assert {ralph("skills", "install", "--global", "--agent", name)[0] for name in AGENTS} == {0}
    assert (bench.outside / ".claude/skills/ralph-prd/SKILL.md").exists()
    assert bench.sh("git status --short") == ""
    code, output = ralph("skills", "install", "--agent", "clod")
    assert code == 2 and "claude, codex" in output
