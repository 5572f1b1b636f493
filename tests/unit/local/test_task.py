"""The laptop with no plan file and no GitHub: `ralph run --task`, `ralph init --local` and `ralph doctor`."""

import json
import os
import signal

import pytest

from tests.rig.agent import says
from tests.rig.laptop import prd

TASK = "\ufeffAdd a widget\r\n\r\nIt must be round. \r\n"


def builds(name):
    return f"echo x > {name}.txt", says(outcome="done", title=f"Add {name}", summary=f"Made {name}.")


def test_a_task_survives_an_interruption_takes_notes_and_leaves_only_its_change(laptop, agent):
    laptop.write({"prd.json": prd("Another plan")})
    agent.once("plan", "echo x > half.txt", laptop.hang())
    running = laptop.start("run", "--task", TASK)
    laptop.hung()
    assert laptop.status()["status"] == "running"
    os.kill(running.pid, signal.SIGINT)
    assert running.result().code == 130

    laptop.expect(0, "note", "Paint it blue.")
    agent.once("story", *builds("widget"))
    laptop.expect(0, "run")

    assert "It must be round." in agent.prompts[1] and "Paint it blue." in agent.prompts[1]
    assert laptop.git("show", "--format=", "--name-only").split() == ["half.txt", "widget.txt"]
    assert (laptop.branch, laptop.uncommitted, laptop.status()["status"]) == ("main", ["prd.json"], "complete")

    laptop.expect(0, "note", "Make it larger.")
    agent.once("feedback", *builds("larger"))
    laptop.expect(0, "run")
    assert laptop.git("show", "--format=", "--name-only").split() == ["larger.txt"]
    assert "prd.json" not in laptop.expect(0, "archive", "old") and not (laptop.path / "prd.json").exists()


def test_an_unfinished_task_goes_on_beside_an_uncommitted_prd(laptop, agent):
    laptop.configure("review = false")
    laptop.write({"PRD.md": "- [ ] Another plan\n"})
    agent.once("story", *builds("one"))
    agent.once("story", *builds("two"))
    laptop.expect(1, "run", "--once", "--task", "- [ ] Add one\n- [ ] Add two")

    assert "2 of 2 stories pass" in laptop.expect(0, "run")
    assert laptop.git("diff", "--name-only", "HEAD~2", "HEAD").split() == ["one.txt", "two.txt"]


def test_the_review_does_not_take_the_uncommitted_configuration_for_the_change(laptop, agent):
    laptop.write({".ralph/config.toml": laptop.read(".ralph/config.toml") + "\n# Not committed yet.\n"})
    agent.once("plan", *builds("widget"))

    assert 'Task "Add a widget", branch main.' in laptop.expect(0, "run", "--task", TASK)

    assert "widget.txt" in agent.prompts[1] and "Not committed yet" not in agent.prompts[1]
    assert laptop.expect(0, "status").startswith('"Add a widget" on main: complete')


def test_the_first_call_is_listed_with_the_other_attempts_at_its_story(laptop, agent):
    for step in ("plan", "story"):
        agent.once(step, f"echo BROKEN > {step}.txt", says(outcome="done", summary=f"Idea of {step}."))

    said = laptop.expect(1, "run", "--task", TASK, "--max-iterations", "2")

    assert "ralph: US-001: The gate test failed.\n  | 1. Idea of plan.\n  | 2. Idea of story.\n" in said
    assert laptop.expect(0, "logs").startswith("US-001 Add a widget: run 2 of 2")


def test_a_task_may_list_stories_and_remembers_its_progress_between_runs(laptop, agent):
    laptop.configure("review = false")
    laptop.commit({"progress.txt": "Of another plan.\n", ".gitignore": "task-*\n"})
    task = "- [ ] Add one\n- [ ] Add two"
    agent.once("story", *builds("one"))
    agent.once("story", *builds("two"))
    laptop.expect(1, "run", "--once", "--task", task)
    laptop.expect(0, "run", "--task", task)

    assert "Made one." in agent.prompts[1].partition("## Recent progress")[2] and "another plan" not in agent.prompts[1]
    assert laptop.git("diff", "--name-only", "HEAD~2").split() == ["one.txt", "two.txt"]
    assert laptop.git("status", "--porcelain", "--ignored") == ""


def test_a_finished_task_is_done_again_only_after_other_commits(laptop, agent):
    laptop.configure("review = false")
    agent.always("plan", "echo x >> widget.txt", says(outcome="done"))
    for _ in range(2):
        laptop.expect(0, "run", "--task", TASK)
    assert laptop.read("widget.txt") == "x\n"
    laptop.commit({"other.txt": "x\n"})
    laptop.expect(0, "run", "--task", TASK)
    assert laptop.read("widget.txt") == "x\nx\n"


@pytest.mark.parametrize("arguments", [["--task", " \n"], ["README.md", "--task", "Fix it"]])
def test_a_task_needs_words_and_no_file(laptop, arguments):
    assert "either a plan file or a task" in laptop.expect(2, "run", *arguments)


def test_init_writes_only_the_configuration_and_doctor_needs_no_github(laptop):
    laptop.git("rm", "--quiet", "-r", ".ralph")
    laptop.commit({"Makefile": "test:\n\ttrue\n", ".gitignore": "node_modules\n.env\n"})
    assert "nothing up on GitHub" in laptop.expect(2, "init", "--local", "--app")
    said = laptop.expect(0, "init", "--local", "--yes")
    assert laptop.uncommitted == [".ralph/config.toml"] and "ralph run --task" in said and "gh " not in said
    assert 'agent = "auto"' in laptop.read(".ralph/config.toml") and "make test" in laptop.read(".ralph/config.toml")

    laptop.write({"node_modules/a/index.js": "", ".env": ""})
    laptop.configure("copy_files = ['.env']")
    laptop.write({".ralph/config.toml": laptop.read(".ralph/config.toml") + "own = 'cat node_modules/a/index.js .env'"})
    assert "on this machine: test, own." in laptop.expect(0, "doctor")
    assert not any(laptop.clone.iterdir())

    laptop.git("remote", "add", "origin", "http://127.0.0.1:1/acme/app.git")
    laptop.write({".ralph/config.toml": "agent_command = './absent'"})
    checks = json.loads(laptop.expect(1, "doctor", "--json", "--no-gates"))["checks"]
    assert [check["verdict"] for check in checks] == ["unknown", "failed", "unknown"] and "absent" in checks[1]["fix"]
