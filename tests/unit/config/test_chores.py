"""A chore's keys and schedule."""

from datetime import datetime

import pytest

from ralph_bot.config.chores import trigger_times
from ralph_bot.config.load import parse_config
from ralph_bot.errors import BadInput
from ralph_bot.store.chores import ChoreRecord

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
        ("daily", 'text = "x"\ntitel = "y"', "Did you mean `title`?"),
        ("daily", 'text = "x"\nmax_cost_usd = 3', "Move `max_cost_usd` to the top"),
    ],
)
def test_a_bad_chore_is_refused_with_its_key(schedule, more, message):
    with pytest.raises(BadInput) as refusal:
        chore(schedule, more)
    assert message in str(refusal.value)


def test_the_trigger_fires_every_day_at_each_time_and_once_more():
    chores = [chore("weekly"), chore("monthly"), chore("0 0 L * *")]
    assert (trigger_times(chores), trigger_times([])) == (["0 0 * * *", "17 6 * * *", "43 14 * * *"], [])
