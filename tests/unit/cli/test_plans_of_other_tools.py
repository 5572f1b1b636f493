"""`ralph plan` and `ralph run` on the files in tests/unit/plan/cases."""

import json

import pytest

from tests.rig.laptop import Laptop, prd
from tests.unit.plan.samples import case

pytestmark = pytest.mark.slow


def read(laptop, name, text):
    """Commit the plan, and return what `ralph plan` makes of it and says."""
    laptop.commit({name: text})
    converted = laptop.home / "converted.json"
    output = laptop.expect(0, "plan", name, "-o", str(converted), "--force")
    return json.loads(converted.read_text()), output


def column(plan, *keys):
    return [tuple(story.get(key) for key in keys) for story in plan["userStories"]]


def built(agent):
    return [call.removeprefix("story ") for call in agent.calls if call.startswith("story ")]


def test_a_bug_report_with_choices_needs_the_planner(laptop):
    laptop.write({"report.md": case("01")})
    assert "lists no stories" in laptop.expect(3, "plan", "report.md")


@pytest.mark.parametrize("word", ["wontfix", "skipped"])
def test_dropped_tasks_are_not_built(laptop, agent, word):
    text = case("02").replace("wontfix", word)
    laptop.commit({"tasks.json": text})

    output = laptop.expect(0, "run", "tasks.json")

    assert built(agent) == ["5"]
    assert f"left out: 2 (cancelled), 3 (deferred), 4 ({word})." in output
    assert laptop.read("tasks.json") == text.replace("pending", "done")


def test_optional_tasks_are_not_built(laptop, agent):
    text = case("07")
    plan, _ = read(laptop, "tasks.md", text)
    assert column(plan, "id", "passes") == [("1", False), ("2", True), ("4", False)]

    output = laptop.expect(0, "run", "tasks.md")

    assert built(agent) == ["1", "4"]
    assert "left out: 1.2 (optional), 2.2 (optional), 3 (optional)." in output
    assert not any(word in prompt for prompt in agent.prompts[:2] for word in ("Fuzz", "10,000", "Animate"))
    assert all("do not ask for them: 1.2 (optional), 2.2" in prompt for prompt in agent.prompts)
    assert laptop.read("tasks.md") == text.replace("[ ] ", "[x] ")


def test_headings_that_are_not_stories_and_bullets_that_are_not_tasks(laptop):
    plan, _ = read(laptop, "sections.md", case("08a"))
    assert column(plan, "id", "title") == [("2", "Storage"), ("3", "Search")]
    assert "Packets get lost" in plan["context"] and "inventory sheet" in plan["context"]

    plan, output = read(laptop, "terms.md", case("08b"))
    categories = ["Storage", "Storage", "UTF-8 names", "ISO-8601 dates", "Search"]
    assert column(plan, "id", "category") == [(f"US-00{n}", name) for n, name in enumerate(categories, 1)]
    assert "will not be built" not in output

    plan, output = read(laptop, "legend.md", case("12"))
    assert column(plan, "title") == [("Save a packet",), ("Delete a packet",)]
    assert "will not be built" not in output
    _, output = read(laptop, "legend.md", case("12") + "\n## Tasks\n- Print labels\n")
    assert '(1, the first "Print labels") will not be built' in output


def test_task_master(laptop, agent):
    name, text = ".taskmaster/tasks/tasks.json", case("09a")
    plan, _ = read(laptop, name, text)
    assert column(plan, "id", "passes", "dependsOn") == [("1", True, []), ("2", False, ["1"]), ("3", False, ["2"])]

    output = laptop.expect(0, "run", name)

    assert built(agent) == ["2", "3"] and "will not be built" not in output
    assert laptop.read(name) == text.replace("pending", "done")


def test_beads(laptop, agent):
    name, text = ".beads/issues.jsonl", case("09b")
    plan, _ = read(laptop, name, text)
    assert column(plan, "id", "passes", "dependsOn") == [
        ("seed-a1.1", True, []),
        ("seed-a1.2", False, ["seed-a1.3"]),
        ("seed-a1.3", False, ["seed-a1.1"]),
    ]

    laptop.expect(0, "run", name)

    assert built(agent) == ["seed-a1.3", "seed-a1.2"]
    assert laptop.read(name) == text.replace('"open","priority":2', '"closed","priority":2')


def test_stories_are_built_after_their_dependencies_and_only_a_cycle_is_refused(laptop, agent):
    text = case("14")
    plan, output = read(laptop, "prd.json", text)
    assert column(plan, "id") == [("US-001",), ("US-002",), ("US-003",)]
    assert output.startswith("[ ] US-002 Record a seed packet\n[ ] US-003 Search by plant\n[ ] US-001 Print labels\n")

    laptop.expect(0, "run")

    assert built(agent) == ["US-002", "US-003", "US-001"]
    assert laptop.read("prd.json") == text.replace('"]}', '"], "passes": true}')
    laptop.write({"prd.json": text.replace("[],", '["US-001"],')})
    assert "circular dependency" in laptop.expect(2, "run")


def test_spec_kit(laptop, agent):
    plan, _ = read(laptop, "tasks.md", case("17"))
    assert column(plan, "id", "dependsOn") == [("T001", None), ("T002", ["T003"]), ("T003", None)]

    laptop.expect(0, "run", "tasks.md")

    assert built(agent) == ["T001", "T003", "T002"]
    assert laptop.read("tasks.md") == case("17").replace("[ ]", "[x]")


@pytest.mark.parametrize("has_root_plan", [True, False])
def test_a_run_in_a_package_builds_that_packages_plan(laptop, agent, zygote, has_root_plan):
    laptop.commit({"packages/web/prd.json": prd("Web story", branch=None)})
    if has_root_plan:
        laptop.commit({"prd.json": prd("Root story", "Another", branch=None)})
        # An unfinished loop in the root does not come first either.
        laptop.expect(1, "run", "--max-iterations", "1")
    web = Laptop(laptop.home, agent, zygote, "project/packages/web")

    assert "prd.json: valid, 1 story, 0 done." in web.expect(0, "validate")
    assert "Plan packages/web/prd.json" in web.expect(0, "run")

    assert laptop.git("log", "-1", "--format=%s").endswith("Web story")
    assert (web.ticks, web.status()["plan"]) == ([True], "packages/web/prd.json")
