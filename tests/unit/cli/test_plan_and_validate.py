"""`ralph plan` and `ralph validate`."""

import json
import os
import re
import subprocess

import pytest

from ralph_bot.cli import main
from tests.rig.agent import plans, says
from tests.unit.plan import samples


@pytest.fixture
def ralph(tmp_path, monkeypatch, capsys):
    """Runs in an empty project, and gives the status, the output and the errors."""
    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    for name in os.environ.keys() - {"PATH"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RALPH_CONFINE", "false")

    def run(*arguments, files=None):
        for name, text in (files or {}).items():
            (project / name).parent.mkdir(exist_ok=True, parents=True)
            (project / name).write_text(text, encoding="utf-8")
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        return ended.value.code, *capsys.readouterr()

    return run


def git(*arguments):
    return subprocess.check_output(
        ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments], text=True
    )


def test_plan_converts_with_no_model_and_replaces_no_file_unasked(ralph):
    code, out, _ = ralph("plan", "prd.md", "--json", files={"prd.md": samples.PRD})
    assert code == 0
    assert json.loads(out)["userStories"][1] == {
        "id": "US-002",
        "title": "Lend a tool",
        "description": "As a member, I want to borrow one.",
        "acceptanceCriteria": ["A loan has a due date", "A lent tool cannot be lent again"],
        "priority": 2,
        "passes": False,
        "notes": "",
    }
    listing = "[x] US-001 Record a tool\n[ ] US-002 Lend a tool\n2 stories, 1 done. Wrote prd.json.\n"
    assert ralph("plan", "prd.md", "-o", "prd.json") == (0, listing, "")
    code, _, errors = ralph("plan", "other.md", "-o", "prd.json", files={"other.md": samples.FEATURES})
    assert code == 2 and "--force" in errors
    assert ralph("plan", "prd.json", "--json")[1] == out
    assert ralph("plan", "other.md", "-o", "prd.json", "--force")[0] == 0
    assert "Basket" in ralph("plan", "prd.json")[1]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["empty.json"], 2, "has no stories"),
        (["twins.md"], 2, "US-1 is used 2 times"),
        (["missing.md"], 2, "cannot be read"),
        (["."], 2, "cannot be read"),
        (["idea.md"], 3, "--agent"),
        (["idea.md", "--agent", "nobody"], 2, "nobody"),
    ],
)
def test_plan_exit_codes(ralph, arguments, code, message):
    files = {"empty.json": "[]", "twins.md": "## US-1: A\n## US-1: B\n", "idea.md": "Make it fast."}
    status, out, errors = ralph("plan", *arguments, "--json", files=files)
    assert (status, out) == (code, "") and message in errors


def test_the_planner_reads_the_repository_is_retried_and_changes_nothing(ralph, agent, monkeypatch):
    monkeypatch.setenv("RALPH_AGENT_COMMAND", agent.command)
    ralph("validate", files={"code.txt": "Committed", ".ralph/prompts/plan.extra.md": "Think of cats."})
    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "-m", "Start")
    agent.once("plan", says(userStories=[{"id": "A", "title": "No criteria"}]))
    agent.once("plan", "grep -q Committed code.txt || exit 1", "rm code.txt; git branch scribble", plans("Only"))

    code, out, _ = ralph("plan", "idea.md", "--json", "--agent", "auto", files={"idea.md": "Make it fast."})

    assert (code, [story["title"] for story in json.loads(out)["userStories"]]) == (0, ["Only"])
    assert all(part in agent.prompts[1] for part in ("Make it fast.", "Think of cats.", "A needs a title and"))
    assert git("status", "--porcelain") == "?? idea.md\n"
    assert "scribble" not in git("branch")


@pytest.mark.parametrize("text", ["Make it fast.", "- [ ] One\n"])
def test_the_planner_escalates_its_model_and_gives_up_after_three_attempts(ralph, agent, monkeypatch, text):
    monkeypatch.setenv("RALPH_AGENT_COMMAND", agent.command)
    agent.always("plan", "echo No plan today.")
    files = {"idea.md": text, ".ralph/config.toml": 'model = "usual"\nescalation = ["small", "large"]'}

    code, out, errors = ralph("plan", "idea.md", "--agent", "auto", files=files)

    models = [re.search(r"RALPH_STEP_MODEL=(.*)", env)[1] for env in agent.environments]
    assert (code, out, models) == (1, "", ["small", "large", "large"])
    assert "The planner gave no plan" in errors and "no JSON object" in errors


def test_outside_a_repository_the_planner_adds_criteria_or_asks(ralph, agent, monkeypatch):
    monkeypatch.setenv("RALPH_AGENT_COMMAND", agent.command)
    agent.once("plan", says(outcome="question", question="Which one?"))
    agent.once("plan", says(userStories=[{"id": "US-001", "title": "Reworded", "acceptanceCriteria": ["It is"]}]))
    code, _, errors = ralph("plan", "a.md", "--agent", "auto", files={"a.md": "- [ ] One\n- [ ] Two\n"})
    assert code == 1 and "The planner asks: Which one?" in errors
    stories = json.loads(ralph("plan", "a.md", "--agent", "auto", "--json")[1])["userStories"]
    assert [(story["title"], story["acceptanceCriteria"]) for story in stories] == [("One", ["It is"]), ("Two", [])]


def test_validate_finds_both_files_and_warns_without_failing(ralph):
    config = '{"max_iterations": 1, "quality_gates": {"test": "make"}, "files": {"orchestrator_log": "a.log"}}'
    code, out, _ = ralph("validate", files={"ralph.json": config, "prd.json": samples.TASKS})
    assert code == 0
    assert "ralph.json: valid." in out and "prd.json: valid, 2 stories, 0 done." in out
    assert "warning: 2 stories are open, but the cap is 1" in out and "`files.orchestrator_log`" in out


def test_validate_reports_the_errors_of_both(ralph):
    files = {".ralph/config.toml": 'agent = "clod"', "a.json": '[{"title": "A", "dependsOn": ["Z"]}]'}
    code, _, errors = ralph("validate", "a.json", files=files)
    assert code == 2
    assert "no agent called `clod`" in errors and "a.json: US-001 depends on Z" in errors
