"""Plans as issue templates, Task Master, beads, Kiro and Spec Kit write them."""

import json

import pytest
import yaml

from ralph_bot.errors import BadInput
from ralph_bot.plan.read import read_plan
from ralph_bot.plan.story import Plan, Story
from ralph_bot.plan.validate import plan_errors, unbuilt_warnings
from ralph_bot.plan.write_back import write_back
from tests.unit.plan.samples import case


def titles(text, name="plan.md"):
    return [story.title for story in read_plan(text, name).user_stories]


def dependencies(plan):
    assert plan_errors(plan) == []
    return {story.id: story.depends_on for story in plan.user_stories}


def finished(text, name):
    plan = read_plan(text, name)
    for story in plan.user_stories:
        story.passes = True
    return write_back(text.encode(), name, plan).decode()


def tasks(*entries):
    return json.dumps({"tasks": [{"id": n, "title": f"Task {n}", **entry} for n, entry in enumerate(entries, 1)]})


def bead(name, kind="task", status="open", **edges):
    listed = [{"issue_id": name, "depends_on_id": to, "type": edge.replace("_", "-")} for edge, to in edges.items()]
    entry = {"id": name, "title": f"Do {name}", "status": status, "issue_type": kind}
    return json.dumps(entry | ({"dependencies": listed} if listed else {})) + "\n"


@pytest.mark.parametrize("name", ["The issue", "report.md"])
@pytest.mark.parametrize(
    "text",
    [
        case("01"),
        case("01").replace("[x]", "[ ]"),
        "## Describe the bug\nIt is empty.\n## Seen on\n- [x] The phone that I had before this one\n- [ ] A tablet\n",
        "It is empty.\n\nWhich shed is it in?\n- [ ] North\n- [x] South\n",
        "It is empty.\n\nOperating system:\n- [ ] Windows 11\n- [ ] macOS\n\n**Priority**\n- [x] High\n- [ ] Low\n",
        "## 1. What went wrong\nIt is empty.\n## 2. Browser\n- [ ] Firefox\n- [x] Safari\n",
    ],
)
def test_a_templates_choices_are_not_stories(text, name):
    assert read_plan(text, name) is None


def test_a_filled_in_template_is_known_in_any_language():
    text = "**Qué pasó**\nNo hay lista.\n\n**Navegador**\n- [ ] Firefox\n- [x] Safari\n"
    assert read_plan(text, "The issue") is None


def test_tasks_beside_choices_are_built():
    plan = read_plan(f"{case('01')}\n**To fix it**\n- [ ] Keep the month\n", "The issue")
    assert ([story.title for story in plan.user_stories], unbuilt_warnings(plan)) == (["Keep the month"], [])
    assert "[x] Safari" in plan.context
    assert titles("Go mobile.\n## Platforms\n- [ ] iOS\n## Server\n- [ ] Add a feed\n") == ["iOS", "Add a feed"]
    assert titles("Nearly there.\n\nWhat is left?\n- [ ] Login page\n") == ["Login page"]


@pytest.mark.parametrize(
    "mark",
    [
        *({"status": word} for word in ("skipped", "Canceled", "Won't fix", "not_planned", "on-hold")),
        {"passes": False, "status": "cancelled"},
        {"passes": "skipped"},
        {"optional": True},
    ],
)
def test_a_dropped_task_is_left_out_and_keeps_its_status(mark):
    text = tasks(mark, {"status": "pending"})
    plan = read_plan(text, "tasks.json")
    assert [story.id for story in plan.user_stories] == ["2"]
    assert "left out: 1 (" in unbuilt_warnings(plan)[0]
    assert finished(text, "tasks.json") == text.replace("pending", "done")


def test_markdown_can_drop_a_task():
    text = "## US-1: Fax\nStatus: cancelled\n- [ ] x\n## US-2: Save\nDepends on: US-1\n- [ ] y\n- [ ] ~~Twice~~\n"
    plan = read_plan(text, "a.md")
    assert (dependencies(plan), plan.user_stories[0].acceptance_criteria, plan.context) == ({"US-2": []}, ["y"], "")
    assert plan.left_out == ['US-1 "Fax" (cancelled)', '"Twice" (struck out)']
    assert finished(text, "a.md") == text.replace("[ ] y", "[x] y")
    text = "## Deferred\n- [ ] Sell\n## Now\n- [ ] Save\n- [x] ~~List~~\n"
    assert (titles(text), finished(text, "a.md")) == (["Save", "~~List~~"], text.replace("[ ] Save", "[x] Save"))


def test_what_depends_on_a_deferred_task_is_left_out_but_nothing_waits_for_a_cancelled_one():
    entries = {"status": "deferred"}, {"status": "cancelled"}, *({"dependencies": [n]} for n in (1, 3, 2))
    plan = read_plan(tasks(*entries), "tasks.json")
    assert dependencies(plan) == {"5": []}
    assert plan.left_out == ["1 (deferred)", "2 (cancelled)", "3 (depends on 1)", "4 (depends on 3)"]


def test_a_long_list_of_what_is_left_out_fits_a_comment():
    (warning,) = unbuilt_warnings(read_plan(tasks(*[{"status": "cancelled"}] * 100, {}), "tasks.json"))
    assert len(warning) < 300 and "13 (cancelled) and 87 more" in warning


def test_optional_boxes_reach_no_part_of_the_plan():
    plan = read_plan(case("07") + "  - [ ] 4.1 Match\n    - [ ]* Fuzz it\n  - [x]* 4.2 Time it\n", "tasks.md")
    assert plan.left_out == ["1.2 (optional)", "2.2 (optional)", "3 (optional)", '"Fuzz it" (optional)']
    shown = plan.model_dump_json(exclude={"left_out"})
    assert not any(word in shown for word in ("Fuzz", "Time", "Animate", "Requirements: 1.2"))
    assert titles("- [ ] *Really* save\n- [ ] **Bold**\n- [ ]\\* Escaped\n") == ["*Really* save", "**Bold**"]


@pytest.mark.parametrize(
    ("section", "is_story", "left_out"),
    [
        ("Motivation\nWe need the packets back.", False, []),
        ("The shed\nIt is at the end of the garden.", False, ["2 (asks for no work)"]),
        ("References\nAdd a page of links.", True, []),
        ("Labels\nLaminate the labels.", True, []),
        ("Export\nThe list must be offered as CSV.", True, []),
        ("Update the README", True, []),
        ("Etiketten\nJede Tüte bekommt ein Etikett.", True, []),
    ],
)
def test_a_numbered_section_with_no_boxes_is_a_story_if_it_asks_for_work(section, is_story, left_out):
    text = f"## 1. Storage\n- [ ] Save a packet\n\n## 2. {section}\n"
    plan = read_plan(text, "a.md")
    assert (len(plan.user_stories), plan.left_out, section in plan.context) == (1 + is_story, left_out, not is_story)
    assert titles(finished(text, "a.md")) == titles(text)


@pytest.mark.parametrize(
    ("headings", "ids"),
    [
        (["ISO-8601 dates", "ISO-639 codes"], ["US-001", "US-002"]),
        (["Storage", "Vue-3 port", "Node-20 support"], ["US-001", "US-002", "US-003"]),
        (["404 page", "500 page", "Search"], ["US-001", "US-002", "US-003"]),
        (["SEED-1 Save", "SEED-2 List", "Later"], ["SEED-1", "SEED-2"]),
        (["API-1: Save", "WEB-2: List", "Later"], ["API-1", "WEB-2"]),
    ],
)
def test_a_term_in_a_heading_is_not_an_id(headings, ids):
    plan = read_plan("".join(f"## {heading}\n- [ ] Add it\n" for heading in headings), "a.md")
    assert [story.id for story in plan.user_stories] == ids


def test_task_master_keeps_details_and_names_the_other_tags():
    document = {"next": json.loads(tasks({})), "old": json.loads(tasks({"status": "done"})), **json.loads(case("09a"))}
    document["master"]["tasks"][1]["subtasks"].append({"id": 3, "title": "Fax them", "status": "cancelled"})
    for name, text in {"tasks.json": json.dumps(document), "tasks.yaml": yaml.safe_dump(document)}.items():
        plan = read_plan(text, name)
        search = plan.story("2")
        assert search.acceptance_criteria == ["'pea' finds 'Sweet pea'."]
        assert search.model_extra["details"] == "Ignore letter case."
        assert plan.left_out == ["2.3 (cancelled)", "next (another tag)"]
        assert "Fax" not in plan.as_json() and "Task 1" not in plan.as_json()
        assert finished(text, name) == text.replace("pending", "done")


def test_a_reopened_task_gets_a_status_that_its_tool_accepts():
    for name, text, word in (("a.json", case("09a"), "pending"), ("a.jsonl", case("09b"), "open")):
        done = finished(text, name)
        plan = read_plan(done, name)
        plan.user_stories[0].passes = False
        assert write_back(done.encode(), name, plan).decode().count(f'"{word}"') == done.count(f'"{word}"') + 1


def test_an_epic_stands_for_its_tasks_in_a_dependency():
    text = bead("base", "epic", blocks="a") + bead("a", parent_child="base") + bead("b", parent_child="base")
    text += bead("top", "epic", blocks="base") + bead("top.1") + bead("c", blocks="top", discovered_from="a")
    text += bead("later", "epic", "deferred") + bead("d", parent_child="later") + bead("idea", "epic")
    plan = read_plan(text, "issues.jsonl")
    assert dependencies(plan) == {"a": [], "b": [], "top.1": ["a", "b"], "c": ["top.1", "a", "b"]}
    assert plan.left_out == ["later (deferred)", "d (deferred)", "idea (an epic with no tasks)"]
    assert "Do base" in plan.context


def test_beads_is_read_as_an_array_and_under_any_name():
    text = case("09b")
    array = f"[{','.join(text.splitlines())}]"
    forms = [(array, "a.json"), (array, "a.jsonl"), (text, "a.json"), (text, "The input"), (f"\n{text}\n", "a.ndjson")]
    assert [read_plan(*form) for form in forms] == [read_plan(text, "a.jsonl")] * len(forms)
    assert finished(bead("a", status="in_progress"), "a.jsonl") == bead("a", status="closed")
    assert read_plan('{"level": "error", "id": 1}\n{"level": "info", "id": 2}\n', "The issue") is None


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", bead("a") + "\n" + bead("b")[:20], "not valid JSON at line 3"),
        ("a.jsonl", bead("a") * 2001, "more than 2,000 stories"),
        ("a.jsonl", "".join(bead(f"e{n}", "epic", parent_child=f"e{n + 1}") for n in range(60)), "50 levels"),
        ("a.json", tasks({"status": "cancelled"}), r"no stories to build. Left out: 1 \(cancelled\)"),
        ("a.json", f'{{"web": {tasks({})}, "api": {tasks({})}}}', "both `web` and `api`"),
        ("a.json", '{"master": {"tasks": []}}', "has no stories"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_refused_with_its_cause(name, text, message):
    with pytest.raises(BadInput, match=message):
        read_plan(text, name)


@pytest.mark.parametrize(
    ("section", "warns"),
    [
        ("## Tasks\n- Print labels", True),
        ("## Tasks\n- High: print the labels", True),
        ("## Phase 2: Labels\n- **Owner:** the keeper\n- Labels: one a packet", True),
        ("## Phase 2: Labels\n- **Owner:** the keeper\n\n**Deliverables:**\n- A sheet of labels", False),
        ("### Phase Dependencies\n- **Setup (Phase 1)**: No dependencies", False),
        ("## Priorities\n- P1: needed for the swap", False),
    ],
)
def test_only_a_bullet_that_may_be_a_task_gets_a_warning(section, warns):
    assert bool(unbuilt_warnings(read_plan(f"{case('12')}\n{section}\n", "a.md"))) is warns


@pytest.mark.parametrize(
    ("line", "title", "needs"),
    [
        ("T001 Print (depends on T002, T004)", "Print", ["T002", "T004"]),
        ("**T001** Print (Blocked by T002–T004) twice", "Print twice", ["T002", "T003", "T004"]),
        ("T001: Print (after T002 and T003)", "Print", ["T002", "T003"]),
        ("T001 Print, depends on T003 for names", "Print, depends on T003 for names", ["T003"]),
        ("T001 Print (depends on T005)", "Print", []),
        ("T001 Print (depends on UTF-8) after 3 tries", "Print (depends on UTF-8) after 3 tries", None),
        ("T001 Print\n  - Depends on: T003", "Print", ["T003"]),
    ],
)
def test_a_tasks_line_holds_its_id_and_its_dependencies(line, title, needs):
    plan = read_plan(f"- [ ] {line}\n- [ ] T002 B\n- [ ] T003 C\n- [ ] T004 D\n- [ ]* T005 E\n", "tasks.md")
    assert (plan.story("T001").title, dependencies(plan)["T001"]) == (title, needs)


def test_ids_in_lines_are_checked():
    assert "T099, which is not in the plan" in plan_errors(read_plan(case("17").replace("T003)", "T099)"), "a.md"))[0]
    nested = read_plan("- [ ] 1. A (depends on 2.1)\n- [ ] 2. B\n  - [ ] 2.1 C\n", "a.md")
    assert dependencies(nested) == {"1": ["2"], "2": None}
    assert list(dependencies(read_plan("- [ ] T001 A\n- [ ] T001 B\n", "a.md"))) == ["T001", "US-002"]
    assert titles("- [ ] 2.0 release\n- [ ] Docs\n- [ ] T9 typing\n") == ["2.0 release", "Docs", "T9 typing"]
    assert titles(f"{case('17')}\n## Order\n### User Story 1: Labels\nIt is first.\n### User Story 2: More\n")[2:] == [
        "[US1] Search by plant"
    ]


def test_a_loop_that_has_whole_lines_as_titles_still_ticks_them():
    lines = ["1. Store seed packets", "2. List the packets", "* 3. Animate the list", "4. Search by plant"]
    stored = [Story(id=f"US-00{n}", title=line, passes=n == 4) for n, line in enumerate(lines, 1)]
    written = write_back(case("07").encode(), "tasks.md", Plan(user_stories=stored))
    assert written.decode() == case("07").replace("[ ] 4.", "[x] 4.")
