"""Every shape of plan, as people save and type it."""

import json
import re
import unicodedata

import pytest

from ralph_bot.decoding import decode
from ralph_bot.errors import BadInput
from ralph_bot.plan.file_references import named_plans, named_specs
from ralph_bot.plan.read import read_plan
from ralph_bot.plan.validate import plan_errors, plan_warnings
from ralph_bot.plan.write_back import write_back
from tests.unit.plan import samples
from tests.unit.plan.samples import SHAPES

SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be without a mark": lambda text: text.encode("utf-16-be"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text).encode(),
}
TYPINGS = {
    "stars": lambda text: re.sub(r"(?m)^( *)- ", r"\1* ", text),
    "pluses": lambda text: re.sub(r"(?m)^( *)- ", r"\1+ ", text),
    "dots": lambda text: re.sub(r"(?m)^( *)- ", r"\1• ", text),
    "capital X": lambda text: text.replace("[x]", "[X]"),
    "capital labels": lambda text: text.replace("Acceptance Criteria", "ACCEPTANCE CRITERIA"),
    "no-break spaces": lambda text: text.replace("- [ ] ", "-\xa0[\xa0]\xa0"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "terminal colours": lambda text: re.sub(r"(?m)^[#-].*", "\x1b[32m\\g<0>\x1b[0m", text),
}


def stories(text, name="The issue"):
    return read_plan(text, name).user_stories


@pytest.mark.parametrize("name", SHAPES)
def test_each_shape_gives_its_stories_however_it_is_saved(name):
    text, done = SHAPES[name]
    plan = read_plan(text, name)
    assert [story.passes for story in plan.user_stories] == done
    assert plan_errors(plan) == []
    for how, save in SAVINGS.items():
        assert read_plan(decode(save(text), name), name) == plan, how
    assert read_plan(plan.as_json(), "prd.json") == plan


@pytest.mark.parametrize("typing", TYPINGS)
@pytest.mark.parametrize("text", [samples.PRD, samples.NUMBERED, samples.FEATURES, samples.FIX_PLAN])
def test_other_ways_of_typing_give_the_same_stories(text, typing):
    assert stories(TYPINGS[typing](text)) == stories(text)


def test_a_prd_keeps_the_text_around_its_stories_and_its_boxes_are_criteria():
    plan = read_plan(samples.PRD, "prd.md")
    first, second = plan.user_stories
    assert (plan.project, first.id, first.title) == ("Lending library", "US-001", "Record a tool")
    assert first.description == "As a keeper, I want a café's worth of tools listed."
    assert second.acceptance_criteria == ["A loan has a due date", "A lent tool cannot be lent again"]
    assert all(kept in plan.context for kept in ("Members borrow", "FR-1", "## Non-Goals\n\n- No fines"))
    assert "due date" not in plan.context


def test_a_checklist_goes_by_its_priority_headings_and_a_box_owns_what_is_under_it():
    plan = read_plan(samples.FIX_PLAN, "fix_plan.md")
    assert [story.title for story in plan.in_order() if not story.passes] == [
        "Stop the crash when saving",
        "Restore `--quiet`",
        "Réparer l'export",
    ]
    crash = plan.user_stories[1]
    assert (crash.acceptance_criteria, crash.description) == (["Add a test"], "- it began in March")


def test_a_box_keeps_the_heading_and_the_bullet_that_it_stands_under():
    plan = read_plan("## Tasks\n- API\n  - [ ] Test\n- [ ] Ship\n## Web\n- Forms\n  - [ ] Test\n", "a.md")
    assert [s.model_extra for s in plan.user_stories] == [{"category": "API"}, {}, {"category": "Web / Forms"}]
    assert len(plan_warnings(plan, 9)) == 1


def test_a_mark_within_a_title_does_not_make_its_story_done():
    text = "## US-1: Show ✅ beside it\n## US-2: Draw [ ] and [x] boxes\n## US-3: ✅ Sell\n## US-4: Buy ✅ Done\n"
    plan = read_plan(text, "a.md")
    assert [story.passes for story in plan.user_stories] == [False, False, True, True]
    plan.user_stories[1].passes = True
    assert write_back(text.encode(), "a.md", plan).decode() == text.replace("boxes", "boxes (done)")


def test_a_criterion_is_more_than_its_id():
    plan = plan_of({"id": "A", "acceptance": [{"id": "AC1", "then": "it rings"}]}, {"dependsOn": [{"id": "A"}]})
    first, second = plan.user_stories
    assert (first.acceptance_criteria, second.depends_on) == (["id: AC1; then: it rings"], ["A"])


def test_success_criteria_bind_the_whole_plan():
    plan = read_plan(samples.FEATURES, "plan.md")
    assert [story.title for story in plan.user_stories] == ["Basket", "Checkout"]
    assert "An order takes under a minute" in plan.context
    assert plan_warnings(plan, 20) == []


def test_labels_may_be_plain_lines_or_sub_headings_in_any_language():
    assert [(s.id, s.description, s.acceptance_criteria) for s in stories(samples.PLAIN_LABELS)] == [
        ("7.1", "Riders pick a line.", ["Only that line shows", "The choice is kept"]),
        ("7.2", "Riders see delays.", ["Delays are in minutes"]),
    ]
    assert [(s.title, s.acceptance_criteria) for s in stories(samples.FRENCH)] == [
        ("Créer le menu", ["Il liste les crêpes"]),
        ("Afficher les prix", ["Les prix sont en €"]),
    ]


def test_a_markdown_story_has_fields():
    first, second = stories(
        "### MBTA-001: A\nPriority: low\nDepends on: none\nStatus: done\n"
        "### MBTA-002: B\n- **Priority:** high\n- **Depends on:** MBTA-001\n\n**Verify:** `make b`\n\n"
        "Acceptance criteria:\n- Status: 200\n- Has\n  - parts\n\n**Notes:** be brief\n"
    )
    assert (first.priority, first.depends_on, first.passes) == (2, [], True)
    assert (second.priority, second.depends_on, second.verify) == (1, ["MBTA-001"], "make b")
    assert second.acceptance_criteria == ["Status: 200", "Has\n  - parts"]
    assert second.description == "**Notes:** be brief"


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("## US-1: A\n## US-2: B\n", ["A", "B"]),
        ("**US-1: A**\n- [ ] x\n\n**US-2: B**\n- [ ] y\n", ["A", "B"]),
        ("## EPIC-1: E\n### US-1: A\n- [ ] x\n### BUG-7: B\nIt crashes.\n", ["A", "B"]),
        ("### US-1: A\n#### 1. Step\n- [ ] x\n#### 2. Step\n- [ ] y\n", ["A"]),
        ("## Login\nAcceptance criteria:\n- x\n## Logout\nAcceptance criteria:\n- y\n", ["Login", "Logout"]),
        ("## Phase 1: Base\n- [ ] A\n- [ ] B\n## Phase 2: More\n- [ ] C\n", ["A", "B", "C"]),
        ("## 1. High priority\n- [ ] A\n- [ ] B\n## 2. Low priority\n- [ ] C\n", ["A", "B", "C"]),
        ("## Feature: A\n- [ ] x\n## Backlog\n- [ ] B\n", ["A", "B"]),
        ("## API\n### 1. A\n- [ ] x\n## Web\n### 1. B\n- [ ] y\n", ["A", "B"]),
        ("## 任务 1：登录\n- [ ] x\n## 任务 2：退出\n- [ ] y\n", ["登录", "退出"]),
        ("- Back end\n  - [ ] A\n  - [~] B\n1. [ ] C\n-[ ] D\n- [] E\n- [x](https://example.com)\n", list("ABCDE")),
        ("US-1: A\nAcceptance criteria\n• x\nUS-2: B\nAcceptance criteria\n• y\n", ["A", "B"]),
        ("###US-1: A\nFR-1: said here\n- [ ] x\n###US-2: B\n- [ ] y\n", ["A", "B"]),
        ("### Back end\n- [ ] A\n### Front end\n- [ ] B\n### Notes\nBe brief.\n", ["A", "B"]),
        ("## US-1: A\n- [ ] x\n## Feature: B\n- [ ] y\n## Feature: C\n- [ ] z\n", list("ABC")),
        ("## Back end\n- [ ] A\n## UTF-8 support\n- [ ] B\n- [ ] C\n", list("ABC")),
        ("## Step 1: A\n- [ ] x\n## Step 2: B\nDo it.\n## Later\n- [ ] y\n", list("AB")),
        ("- [ ] A\n<details>\n<summary>More</summary>\n- [ ] B\n</details>\n\n<br>\n- [ ] C\n", list("ABC")),
        ("- [ ] A\n\n<pre>\n<br>\n- [ ] x\n</pre>\n<!--\n<p>\n- [ ] y\n<br> -->\n- [ ] B\n", list("AB")),
        ("- [ ] A\n-\u3000[ ] B\n・[ ] C\n- [ｘ] D\n- ［Ｘ］ E\n", list("ABCDE")),
        ("- [х] A\n- [?] B\n- [!] C\n- ［ ］ D\n- [1] A source\n", list("ABCD")),
        ("tasks:\n- [ ] A\n- [ ] B\n", ["A", "B"]),
        ("- [ ] Fix: the thing\n- [ ] US-7: B\n", ["Fix: the thing", "B"]),
        ("Please:\n- [ ] A\n\nAcceptance criteria:\n- [ ] It is fast\n", ["A"]),
        ('{"USER_STORIES": [{"Title": "A", "PASSES": "No"}]}', ["A"]),
        ('{"acceptance_criteria": [{"description": "A"}]}', ["A"]),
        ('{"features": ["fast"], "tasks": [{"name": "A"}], "acceptance_criteria": ["x"]}', ["A"]),
    ],
)
def test_what_a_story_is(text, titles):
    plan = read_plan(text, "The issue")
    assert [story.title for story in plan.user_stories] == titles
    assert plan_errors(plan) == []


@pytest.mark.parametrize(
    "text",
    [
        "Please add dark mode.",
        "Add dark mode.\n\n## Acceptance criteria\n- [ ] It is dark\n- [ ] It is kept\n",
        "Add dark mode.\n\n**Acceptance Criteria**\n- [ ] It is dark\n",
        "## Feature: dark mode\n\nIt is too bright.\n\n### Acceptance criteria\n- [ ] It is dark\n",
        "### Checks\n\n- [x] I have searched the issues\n\n### What happened?\n\nA crash\n\n### Logs\n\n_No response_",
        "### Que se passe-t-il ?\n\nUn plantage\n\n### Système\n\n- [x] Linux\n- [ ] Windows\n",
        "It crashes. Tried:\n- [x] Restarting\n- [x] Reinstalling\n",
        "## UTF-8 is mangled\nIt is.\n## SHA-256 differs\nToo.\n",
        "## 1. Open the app\nIt opens.\n## 2. Click\nIt crashes.\n",
        'The API answers:\n```json\n[{"id": 1, "title": "Milk", "completed": true}]\n```\nwhich is wrong.',
        "My playbook fails:\n```yaml\ntasks:\n  - name: Install\n    apt: git\n```\n",
        '{"error": "no such key"}\n\nI get this on login.',
        "The log says:\n\nORA-00942: no such table\nORA-06512: at line 1\n",
        "[Bug] It crashes [sometimes]",
        "This renders badly:\n```markdown\n- [ ] A box\n```\n",
    ],
)
def test_prose_goes_to_the_planner(text):
    assert read_plan(text, "The issue") is None


def test_dialects_become_one_and_the_authors_keys_are_kept():
    first, second, third = stories(samples.YAML, "menu.yaml")
    assert (first.id, first.title, first.acceptance_criteria) == ("2.1", "No", ["It lists crêpes"])
    assert (second.id, second.verify, second.priority < first.priority) == ("2.10", "make prices", True)
    assert (third.depends_on, third.acceptance_criteria) == (["2.10"], ["A tip is optional", "Status: 200"])
    flow = stories(samples.TESTED, "prd.json")[1]
    assert (flow.id, flow.title, flow.acceptance_criteria) == ("US-002", "Flow 2", ["Run", "Look"])
    assert flow.model_extra == {"command": "lend"}
    assert read_plan(samples.TASKS, "prd.json").verify_command == "make test && make types"
    (only,) = stories('[{"id": 2.10, "title": "A", "status": "✅ Done.", "validate": ["a; b", "c"]}]')
    assert (only.id, only.passes, only.verify) == ("2.10", True, "(a; b) && c")


def test_a_document_cannot_name_the_file_to_write_or_make_the_loop_endless():
    plan = read_plan('{"sourceFile": "a", "source_file": "b", "openEnded": true, "stories": ["A"]}', "The issue")
    assert (plan.source_file, plan.open_ended, plan.model_extra) == (None, False, {})


LAUGHS = "a0: &a0 [ha]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12)) + "tasks: [*a11]"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("prd.json", "[]\n", "has no stories"),
        ("prd.json", '{"userStories": []}', "has no stories"),
        ("The issue", '{"userStories": []}', "has no stories"),
        ("prd.json", '{"items": [1]}', "The keys that it has: `items`"),
        ("prd.md", "## US-1: A\n```\ncode\n\n## US-2: B\n", "line 2: a code block or comment is never closed"),
        ("prd.md", "- [x] A\n\n<!-- later\n- [ ] B\n", "line 3: a code block or comment is never closed"),
        ("prd.md", " \n", "is empty"),
        ("prd.json", '[\n  {"title": "A"},\n]', "line 2, column 17: a trailing comma"),
        ("The issue", 'Do it.\n\n```json\n{"userStories": [\n{"title": "A",}]}\n```', "line 5, column 14"),
        ("prd.json", "[{“title”: 1}]", "straight quotes"),
        ("prd.json", '{"tasks": ["A"], "tasks": ["B"]}', '"tasks" twice'),
        ("prd.json", '{"tasks": [{"name": "A"}], "stories": [{"name": "B"}]}', "both `stories` and `tasks`"),
        ("prd.json", '[{"title": "A"}, {"id": 2}]', "story 2 has no title"),
        ("prd.json", '[{"title": "A"}, null]', "story 2 is null"),
        ("prd.json", '[{"title": "A", "passes": "mostly"}]', "`passes` set to `mostly`"),
        ("prd.json", '[{"title": "A", "priority": "soon"}]', "priority `soon`"),
        ("prd.yaml", "tasks:\n  - title: A\n    title: B\n", "line 3: the key `title` appears twice"),
        ("prd.yaml", "tasks:\n\t- title: A\n", "line 2, column 1.*not tabs"),
        ("prd.yaml", "- A\n---\n- B\n", "2 YAML documents"),
        ("prd.yaml", "tasks: &a [*a]", "names nothing above it"),
        ("The issue", "```\n" + samples.PRD_JSON + "\n```\n```\n" + samples.PRD_JSON + "\n```", "two plans"),
        ("prd.md", "x" * (2 * 1024 * 1024 + 1), "larger than 2 MB"),
        ("prd.md", "- [ ] A\n" * 2001, "more than 2,000 stories"),
        ("prd.json", json.dumps(["A"] * 2001), "more than 2,000 stories"),
        ("prd.md", "- [ ] A\n" * 200_000, "more than 2,000 stories"),
        ("prd.json", "[" * 51 + "]" * 51, "50 levels"),
        ("prd.json", "[" * 100_000, "50 levels"),
        ("prd.yaml", "[" * 100_000, "50 levels"),
        ("prd.md", "".join("  " * n + "- [ ] A\n" for n in range(51)), "50 levels"),
        ("prd.md", ">" * 10_000 + " A", "50 levels"),
        ("prd.yaml", LAUGHS, "aliases expand"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_is_refused_with_its_cause(name, text, message):
    with pytest.raises(BadInput, match=message):
        read_plan(text, name)


def test_the_limits_themselves_are_allowed():
    assert len(stories("- [ ] A\n" * 2000)) == 2000
    assert len(stories("".join("  " * n + "- [ ] A\n" for n in range(50)))) == 1
    shared = stories("base: &b {acceptance: x}\ntasks:\n- {<<: *b, title: A}\n- {<<: *b, title: B}", "prd.yaml")
    assert [story.acceptance_criteria for story in shared] == [["x"], ["x"]]


def plan_of(*entries):
    return read_plan(json.dumps([{"title": "T", "acceptance": "x", **entry} for entry in entries]), "prd.json")


@pytest.mark.parametrize(
    ("entries", "error"),
    [
        ([{"id": "A"}, {"id": "A"}], "The id A is used 2 times"),
        ([{"id": "A", "dependsOn": ["Z"]}], "A depends on Z, which is not in the plan"),
        ([{"id": "A", "dependsOn": ["A"]}], "circular dependency: A → A"),
        ([{"id": "A", "dependsOn": ["B"]}, {"id": "B", "dependsOn": ["A"]}], "circular dependency: A → B → A"),
    ],
)
def test_errors(entries, error):
    (only,) = plan_errors(plan_of(*entries))
    assert error in only


@pytest.mark.parametrize(
    ("entries", "order"),
    [
        ([{"id": "A", "dependsOn": ["B"]}, {"id": "B"}, {"id": "C"}], "BAC"),
        ([{"id": "A", "priority": 2}, {"id": "B", "priority": 1, "dependsOn": "A"}], "AB"),
        ([{"id": "A", "dependsOn": ["C"]}, {"id": "B"}, {"id": "C", "passes": True}], "ABC"),
        ([{"id": "A", "dependsOn": ["Gone"], "passes": True}, {"id": "B"}], "AB"),
    ],
)
def test_a_story_comes_after_the_open_stories_that_it_depends_on(entries, order):
    plan = plan_of(*entries)
    assert ("".join(story.id for story in plan.in_order()), plan_errors(plan)) == (order, [])


@pytest.mark.parametrize(
    ("plan", "warning"),
    [
        (plan_of({"acceptance": "Login Works Correctly"}), 'vague criterion: "Login Works Correctly"'),
        (plan_of({"acceptance": []}, {"acceptance": [], "passes": True}), "US-001 has no acceptance criteria"),
        (plan_of({"acceptance": list("abcdefghijklm")}), "too large for one iteration (13 criteria"),
        (plan_of({}, {}, {}), "3 stories are open, but the cap is 2"),
        (read_plan("## US-1: A\n- [ ] x\n## Later\n- [ ] Stray\n", "a.md"), 'the first "Stray"'),
        (read_plan("## Tasks\n- [x] A\n- No box\n## Done\n- Old\n", "a.md"), '(1, the first "No box"'),
        (read_plan("- [x] A\n\nAlso:\n\n    - [ ] Deep\n```\n- [ ] x\n```\n", "a.md"), '(1, the first "- [ ] Deep"'),
        (read_plan("- [x] A\n- **[ ] Bold**\n- ⬜ Sign\n\n| [ ] | Cell |\n### [ ] Head\n", "a.md"), "(4, the first"),
        (plan_of({"passes": True, "subtasks": [{"title": "S", "status": "pending"}]}), '"subtasks: S"'),
        (read_plan('{"stories": [{"title": "A", "passes": true}], "tasks": ["B"]}', "a.json"), '"tasks: B"'),
    ],
)
def test_warnings(plan, warning):
    (only,) = plan_warnings(plan, 2)
    assert warning in only


@pytest.mark.parametrize(
    ("body", "paths"),
    [
        ("Plan: docs/plan.md", ["docs/plan.md"]),
        ("Context.\n\n**Plan:** `./prd.json`", ["prd.json"]),
        ("Please implement the plan in `tasks/prd-login.md`.", ["tasks/prd-login.md"]),
        ("The plan is in [here](docs/a.yaml), thanks", ["docs/a.yaml"]),
        ("Plan: https://example.com/acme/app/blob/main/docs/my%20plan.md", ["docs/my plan.md"]),
        ("fix_plan.md", ["fix_plan.md"]),
        ("Plan: .beads/issues.jsonl", [".beads/issues.jsonl"]),
        ("Plan: https://example.com/other/app/blob/main/plan.md", []),
        ("Plan: ../plan.md", []),
        ("It crashes when prd.json has a BOM.", []),
        ("```\nPlan: prd.json\n```", []),
    ],
)
def test_naming_a_plan_file(body, paths):
    assert [named.path for named in named_plans("Title", body, "acme/app")] == paths


def test_naming_specifications():
    assert named_specs("See specs/a.md, `docs/design.md` and inspector.md.", "a/b") == ["specs/a.md", "docs/design.md"]
