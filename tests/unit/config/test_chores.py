"""A chore's keys and schedule."""

import json
from datetime import datetime

import pytest

from ralph_bot.config.chores import trigger_times
from ralph_bot.config.load import parse_config
from ralph_bot.errors import BadInput
from ralph_bot.plan.goal import Goal, read_goal
from ralph_bot.plan.outline import outline_of
from ralph_bot.store.chores import ChoreRecord
from ralph_bot.text.messages.markers import marked
from ralph_bot.text.sanitize.hidden import visible

WEDNESDAY = datetime.fromisoformat("2027-03-10T12:00Z")


def chore(schedule="daily", more='text = "Tidy up."'):
    return parse_config(f'[chores.a]\nschedule = "{schedule}"\n{more}'.encode(), "config.toml").config.chores["a"]


@pytest.mark.parametrize(
    ("schedule", "next_time", "is_due_when_new"),
    [
        ("daily", "03-11 06:17", True),
        (" Weekly ", "03-15 06:17", True),
        ("@monthly", "04-01 06:17", True),
        ("30  5 * * fri", "03-12 05:30", False),
        ("0\u00a09 * * 3", "03-17 09:00", True),
        ("0 0 L * *", "03-31 00:00", False),
    ],
)
def test_when_a_chore_is_due(schedule, next_time, is_due_when_new):
    found = chore(schedule)
    assert f"{found.next_after(WEDNESDAY):%m-%d %H:%M}" == next_time
    assert ChoreRecord(handled_at=found.counts_from(WEDNESDAY)).is_due(found, WEDNESDAY) is is_due_when_new
    assert not ChoreRecord(handled_at=WEDNESDAY).is_due(found, WEDNESDAY)


@pytest.mark.parametrize(
    ("schedule", "more", "message"),
    [
        ("every Monday", 'text = "x"', 'Use "daily", "weekly", "monthly", or the five fields'),
        ("0 0 0 * * *", 'text = "x"', "the five fields"),
        ("61 * * * *", 'text = "x"', "`chores.a.schedule` is '61 * * * *'. Bad minute."),
        ("* * */20 * 1L", 'text = "x"', "That day never comes."),
        ("daily", "", "`chores.a.text` is missing."),
        ("daily", 'text = " "', "`chores.a.text` is ' '."),
        ("daily", 'text = "x"\nmeasure = "wc"', "`chores.a` is not valid. The chore: `Measure` needs a `Target`."),
        ("daily", 'text = "Measure: `wc`\\nTarget: good"', "cannot read the target `good`"),
        ("daily", 'text = "x"\ntarget = "at most 3"', "`target` needs a `measure`."),
        ("daily", 'text = "Remaining: `a`"\nremaining = "b"', "more than one `Remaining` line"),
        ("daily", 'text = "x"\ndone_when = "a\\nb"', "Keep it to one line."),
        ("daily", 'text = "x"\ntitel = "y"', "Did you mean `title`?"),
        ("daily", 'text = "x"\nmax_cost_usd = 3', "Move `max_cost_usd` to the top"),
    ],
)
def test_a_bad_chore_is_refused_with_its_key(schedule, more, message):
    with pytest.raises(BadInput) as refusal:
        chore(schedule, more)
    assert message in str(refusal.value)


@pytest.mark.parametrize("text", ["Tidy up.", "```\nnever closed", "### US-001: Tidy\n\n- [ ] It is tidy"])
@pytest.mark.parametrize("command", ["make", "grep -c '<!-- a -->' `ls  *.md`", "echo '![x](y)' # *_."])
def test_the_keys_of_a_goal_reach_the_loop_unchanged(text, command):
    keys = {"text": text, "doneWhen": command, "measure": command, "target": "at most 2.5"}
    body = chore(more="\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())).body

    goal = read_goal(outline_of(visible(marked("chore-1", body)), "The issue"), "The issue")

    assert goal == Goal(done_when=command, measure=command, target="at most 2.5")


def test_the_trigger_fires_every_day_at_each_time_and_once_more():
    chores = [chore("weekly"), chore("monthly"), chore("0 0 L * *")]
    assert (trigger_times(chores), trigger_times([])) == (["0 0 * * *", "17 6 * * *", "43 14 * * *"], [])
