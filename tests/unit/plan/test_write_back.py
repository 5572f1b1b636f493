"""Progress goes back into the author's file, and nothing else changes."""

import difflib
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_bot.decoding import decode
from ralph_bot.errors import BadInput
from ralph_bot.plan.read import read_plan
from ralph_bot.plan.story import Plan, Story
from ralph_bot.plan.validate import plan_errors, plan_warnings
from ralph_bot.plan.write_back import write_back
from tests.unit.plan import samples
from tests.unit.plan.samples import SHAPES


def changed_lines(text, name, plan):
    written = write_back(text.encode(), name, plan).decode()
    return [line for line in difflib.ndiff(text.splitlines(), written.splitlines()) if line[0] in "+-"]


@pytest.mark.parametrize(
    ("name", "index", "notes", "lines"),
    [
        ("prd.md", 1, "n", ["- - [ ] A lent tool cannot be lent again", "+ - [x] A lent tool cannot be lent again"]),
        (
            "fix_plan.md",
            1,
            "",
            ["- - [ ] Stop the crash", "+ - [x] Stop the crash", "-   - [ ] Add a test", "+   - [x] Add a test"],
        ),
        ("numbered.md", 2, "", ["- ### 3. Final validation", "+ ### 3. Final validation (done)"]),
        (
            "fenced.md",
            1,
            "Mind é",
            ['-       "passes": false,', '+       "passes": true,', '-       "notes": ""', '+       "notes": "Mind é"'],
        ),
        ("tested.json", 1, "", ['-         "tested": false,', '+         "tested": true,']),
        ("tasks.json", 0, "", ["-       ]", "+       ],", '+       "passes": true']),
        ("menu.yaml", 1, "a: b", ["-     status: doing", "+     status: completed", '+     notes: "a: b"']),
        ("menu.yaml", 2, "", ["+     status: completed"]),
    ],
)
def test_only_the_storys_own_lines_change(name, index, notes, lines):
    text = SHAPES[name][0]
    plan = read_plan(text, name)
    plan.user_stories[index].passes, plan.user_stories[index].notes = True, notes
    assert sorted(changed_lines(text, name, plan)) == sorted(lines)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-be", "\r\n"), ("", "cp1252", "\r")],
)
def test_every_flag_can_be_flipped_and_the_file_is_saved_as_it_was(name, mark, encoding, newline):
    def saved(text):
        return (mark + text.replace("\n", newline)).encode(encoding)

    text, done = SHAPES[name]
    plan = read_plan(text, name)
    assert write_back(saved(text), name, plan) == saved(text)
    for story in plan.user_stories:
        story.passes = not story.passes
    plain = write_back(text.encode(), name, plan).decode()
    assert read_plan(plain, name).user_stories == plan.user_stories
    assert [story.passes for story in plan.user_stories] == [not flag for flag in done]
    assert write_back(saved(text), name, plan) == saved(plain)


def test_notes_that_the_encoding_cannot_hold_are_escaped():
    plan = read_plan(samples.PRD_JSON, "prd.json")
    plan.user_stories[1].notes = "日本 🙂"
    written = write_back(samples.PRD_JSON.encode("cp1252"), "prd.json", plan)
    assert read_plan(written.decode("cp1252"), "prd.json") == plan


def test_parts_count_for_their_parent_once_all_pass_and_review_stories_are_left_out():
    plan = read_plan(samples.PRD_JSON, "prd.json")
    parts = [Story(id="US-002.1", title="Half", passes=True), Story(id="US-002.2", title="Other half")]
    plan.user_stories[1:] = [*parts, Story(id="R-1", title="Found", passes=True)]
    assert changed_lines(samples.PRD_JSON, "prd.json", plan) == []
    parts[1].passes = True
    assert changed_lines(samples.PRD_JSON, "prd.json", plan) == ['-       "passes": false,', '+       "passes": true,']


def test_a_line_added_above_does_not_move_the_tick():
    plan = read_plan("- [ ] One\n- [ ] Two\n", "plan.md")
    plan.user_stories[0].passes = True
    assert write_back(b"- [ ] New\n- [ ] One\n- [ ] Two\n", "plan.md", plan) == b"- [ ] New\n- [x] One\n- [ ] Two\n"


def test_a_checklist_under_a_line_of_prose_is_still_a_plan_when_it_is_finished():
    text = b"# Chores\n\nOldest first.\n\n- [ ] One\n"
    plan = read_plan(text.decode(), "chores.md")
    plan.user_stories[0].passes = True
    assert read_plan(write_back(text, "chores.md", plan).decode(), "chores.md") == plan


def test_prose_is_left_alone():
    assert write_back(b"Make it fast.", "PROMPT.md", read_plan("- [x] A", "a.md")) == b"Make it fast."


PIECES = st.sampled_from(
    [
        *("\n", "\n\n", "\r\n", "  ", "\t", "- ", "• ", "> ", "1. ", "[ ] ", "[x] ", "- [ ] a\n", "# ", "### ", "**"),
        *("US-1: ", "US-2", "Task 2: ", "7.1 ", "Feature: ", "Acceptance criteria", "Status: done", "Depends on: "),
        *("```", "```json\n", "```md\n", "<!--", "-->", "---", "===", "plan", "✅", "(done)", "\0", "\ud800", "\x85"),
        *("{", "}", "[", "]", ",", ":", ": ", '"', '"tasks"', "tasks:\n", "- title: a\n", "&a ", "*a", "<<", "|", "é"),
    ]
)
KEYS = st.sampled_from(
    [
        *("id", "title", "name", "description", "steps", "acceptance", "priority", "passes", "status", "notes"),
        *("dependsOn", "depends_on", "verify", "tasks", "userStories", "proposed", "gates", "specs", "model_config"),
    ]
)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | PIECES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)


def survives(data, name):
    """Whatever is read can be checked, stored and ticked off."""
    try:
        plan = read_plan(decode(data, name), name)
    except BadInput as error:
        assert str(error).startswith(name)
        return
    if plan is None:
        return
    assert plan.user_stories
    assert all(isinstance(line, str) for line in (*plan_errors(plan), *plan_warnings(plan, 1)))
    assert len(Plan.model_validate_json(plan.as_json()).user_stories) == len(plan.user_stories)
    for story in plan.user_stories:
        story.passes = True
    try:
        written = write_back(data, name, plan)
    except BadInput as error:
        assert "cannot record progress" in str(error)
    else:
        assert all(story.passes for story in read_plan(decode(written, name), name).user_stories)


@settings(max_examples=300)
@given(st.lists(PIECES, max_size=30).map(lambda pieces: "".join(pieces).encode(errors="replace")) | st.binary())
def test_no_text_crashes_a_reader(data):
    for name in ("a.md", "a.json", "a.yaml"):
        survives(data, name)


@settings(max_examples=150)
@given(DATA, st.dictionaries(KEYS, DATA, max_size=3))
def test_no_data_crashes_a_reader(document, story):
    for data in (document, [{"title": "A", **story}], {"stories": ["A"], **story}):
        survives(json.dumps(data).encode(), "a.json")
        survives(yaml.safe_dump(data).encode(), "a.yaml")


WORDS = st.text("ab é日🙂\"'\\:#-[]{}*", min_size=1, max_size=12).map(lambda text: " ".join(f"w{text}w".split()))
STORIES = st.lists(
    st.builds(
        Story,
        id=WORDS,
        title=WORDS,
        description=WORDS,
        acceptance_criteria=st.lists(WORDS, max_size=2),
        priority=st.integers(-5, 500),
        passes=st.booleans(),
        depends_on=st.none() | st.lists(WORDS, max_size=2),
        verify=st.none() | WORDS,
    ),
    min_size=1,
    max_size=4,
    unique_by=lambda story: story.id,
)


@settings(max_examples=60)
@given(STORIES, st.data())
def test_write_then_read_gives_the_same_plan(stories, data):
    plan = Plan(user_stories=stories)
    files = {"a.json": plan.as_json(), "a.yaml": yaml.safe_dump(json.loads(plan.as_json()), allow_unicode=True)}
    assert [read_plan(text, name) for name, text in files.items()] == [plan, plan]
    for story in plan.user_stories:
        story.passes, story.notes = data.draw(st.booleans()), "\n".join(data.draw(st.lists(WORDS, max_size=2)))
    for name, text in files.items():
        assert read_plan(write_back(text.encode(), name, plan).decode(), name) == plan


def test_stories_with_one_title_are_ticked_in_order_after_a_line_is_added_above_them():
    plan = read_plan("- [ ] Add tests\n- [ ] Build B\n- [ ] Add tests\n", "plan.md")
    plan.user_stories[0].passes = True
    written = write_back(b"- [ ] New\n- [ ] Add tests\n- [ ] Build B\n- [ ] Add tests\n", "plan.md", plan)
    assert written == b"- [ ] New\n- [x] Add tests\n- [ ] Build B\n- [ ] Add tests\n"


def test_a_file_with_decomposed_accents_is_ticked_and_keeps_them():
    story = "## Ta\u0302che {} : Menu{}\n**Crite\u0300res d'acceptation :**\n- Il liste les cre\u0302pes\n"
    text = story.format(1, "") + story.format(2, "s")
    plan = read_plan(text, "plan.md")
    plan.user_stories[0].passes = True

    assert write_back(text.encode(), "plan.md", plan).decode() == story.format(1, " (done)") + story.format(2, "s")
