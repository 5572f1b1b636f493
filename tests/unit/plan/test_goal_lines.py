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
        "Keep the names. Done when: `make x` returns 0<br>",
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


def test_one_line_may_hold_the_whole_goal_unless_it_is_a_story():
    wanted = Goal(measure="x", target="at least 90", done_when="y")
    assert goal_in("Test it. Measure: `x`, Target: at least 90. Done when: `y`") == wanted
    assert goal_in("- [ ] Measure: `x` with Target: at least 90. Done when: `y`") == wanted
    assert goal_in("- [ ] Add a. Done when: `y`") is None


def test_a_goal_stands_beside_stories():
    plan = read_plan("- [ ] Add a\n- [ ] Add b\nDone when: `x`\nDone when: `y; z`\n- Remaining: `ls`", "The issue")
    assert [story.title for story in plan.user_stories] == ["Add a", "Add b"]
    assert plan.measured_goal == Goal(done_when="(x) && (y; z)", remaining="ls")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Measure: `x`", "needs a `Target`"),
        ("Measure: `x`\nTarget: 2x faster", "cannot read the target `2x faster`"),
        ("Measure: `x`\nTarget: at least 20% faster", "cannot read the target"),
        ("Measure: `x`\nTarget: at most 0.5x", "cannot read the target"),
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
        ("at least 5k", 5000, 4999),
        ("At least 2X Lower", 50, 51),
        ("at least 20% lower", 80, 81),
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
        ("real 1m2.500s", 62.5),
        ("1.5 min", 90),
    ],
)
def test_the_last_number_of_a_line(line, seconds):
    assert last_figure(line).in_unit("s") == pytest.approx(seconds)


@pytest.mark.parametrize(("smaller", "larger"), [("900 kB", "1.2 MB"), ("900K", "1.2M"), ("1000 KiB", "1 MiB")])
def test_sizes_are_compared_in_one_unit(smaller, larger):
    first = last_figure(smaller)
    assert 1 < last_figure(larger).in_unit(first.unit) / first.value < 1.4
