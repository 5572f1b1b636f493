"""A goal's lines, as people type them."""

import json

import pytest

from ralph_bot.errors import BadInput
from ralph_bot.plan.figures import last_figure
from ralph_bot.plan.goal import Goal, parse_target
from ralph_bot.plan.read import read_plan


def goal_in(text, name="The issue"):
    plan = read_plan(text, name)
    return plan and plan.measured_goal


@pytest.mark.parametrize(
    "text",
    [
        "Done when: `make x`",
        "**Done when:** `make x`",
        "**Done when**: `make x`.",
        "- done when: `make x`",
        "* __DONE WHEN:__ ``make x``",
        "1. Done when : `make x` passes",
        "- [ ] Done when: `make x`",
        "Done\xa0when：\xa0`make\xa0x`\r\n",
        "### Done when\n\n`make x`",
        "**Done when:**\n```sh\n$ make x\n```",
    ],
)
def test_each_way_to_type_a_line_gives_the_same_goal_and_no_story(text):
    plan = read_plan(f"Fix it.\n\n{text}", "The issue")
    assert (plan.measured_goal, plan.user_stories) == (Goal(done_when="make x"), [])


@pytest.mark.parametrize(
    "text",
    [
        "Done when: the docs are updated",
        "Done when: `parse()` returns a list",
        "Target: Python 3.12",
        "Remaining: two files",
        "```\nRemaining: `ls`\n```",
        "> Remaining: `ls`",
        "<!--\nRemaining: `ls`\n-->",
        "**Done when:**\n- `make x` passes\n- the docs are updated",
    ],
)
def test_prose_and_quotations_are_no_goal(text):
    assert read_plan(f"Fix it.\n\n{text}", "The issue") is None


def test_a_goal_stands_beside_stories():
    plan = read_plan("- [ ] Add a\n- [ ] Add b\nDone when: `x`\nDone when: `y; z`\n- Remaining: `ls`", "The issue")
    assert [story.title for story in plan.user_stories] == ["Add a", "Add b"]
    assert plan.measured_goal == Goal(done_when="(x) && (y; z)", remaining="ls")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Measure: `x`", "needs a `Target`"),
        ("Measure: `x`\nTarget: 2x faster", "cannot read the target `2x faster`"),
        ("Measure: `x`\nTarget: 90", "at least 90"),
        ("Measure: make bench\nTarget: at most 3", "line 1: put the command of `Measure` in backticks"),
        ("Measure: `x`\nTarget: at most 3\nRemaining: `y`", "Keep one"),
        ("Remaining: `x`\nRemaining: `y`", "more than one `Remaining`"),
        (f"Remaining: `{'x' * 5000}`", "Put it in a script"),
    ],
)
def test_an_unclear_goal_is_refused_with_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        read_plan(text, "The issue")


def test_keys_in_json_and_yaml_give_the_same_goal_and_survive_conversion():
    wanted = Goal(measure="make bench", target="2x lower", done_when="make x")
    document = {"measure": "make bench", "Target": "2x lower", "done_when": "`make x`"}
    assert goal_in(json.dumps(document), "prd.json") == wanted
    plan = read_plan("measure: make bench\ntarget: 2x lower\ndoneWhen: make x\nstories:\n- title: Add a", "prd.yaml")
    assert plan.measured_goal == goal_in(plan.as_json(), "prd.json") == wanted


def test_an_authors_own_keys_stay_theirs():
    plan = read_plan(json.dumps({"goal": "Ship", "target": "web", "remaining": 3, "stories": ["Add a"]}), "prd.json")
    assert (plan.measured_goal, plan.model_extra) == (None, {"goal": "Ship", "target": "web", "remaining": 3})


@pytest.mark.parametrize(
    ("text", "met", "missed"),
    [
        ("at least 90", 90, 89.9),
        ("**≥ 90%**", 90, 89),
        ("At most 0.", 0, 1),
        ("under 1,500 ms", 1499, 1500),
        ("2x lower", 50, 51),
        ("1.5× higher", 150, 149),
        ("25% lower", 75, 76),
    ],
)
def test_targets(text, met, missed):
    assert [parse_target(text).is_met(now, start=100) for now in (met, missed)] == [True, False]


@pytest.mark.parametrize(
    ("line", "seconds"),
    [
        ("TOTAL  120  12  90%", 90),
        ("took 1,234.5", 1234.5),
        ("87,5 %", 87.5),
        ("0,125", 0.125),
        ("delta: -1.5e-3 for p95 in utf-8", -0.0015),
        ("500 loops, best of 5: 900 usec per loop", 0.0009),
        ("done in 12ms.", 0.012),
    ],
)
def test_the_last_number_of_a_line(line, seconds):
    assert last_figure(line).in_unit("s") == pytest.approx(seconds)
