"""What Ralph reads from a goal's commands."""

import pytest

from ralph_bot.loop.model.goal import GoalProgress
from ralph_bot.plan.goal import Goal


def measured(bench, **lines):
    bench.state.goal = GoalProgress(lines=Goal(**lines))
    return bench.attempt(step="measure").reading


def attempted(bench, *agent, **lines):
    reading = measured(bench, **lines)
    bench.state.goal.latest, bench.state.goal.commit = reading, bench.start
    return bench.attempt(*agent, step="gain", ticket={"story": "S-1"})


@pytest.fixture
def bench(bench):
    bench.commit({"a.txt": "old\nold\n", "b c.txt": "old\n", "value": "10\n"})
    return bench


@pytest.mark.parametrize(
    ("command", "count"),
    [
        ("grep -n old *.txt", 3),
        ("echo notice >&2; grep -l old *.txt", 2),
        ("grep -l absent *.txt", 0),
        ("ls *.txt | head -1 | xargs grep absent", 0),
        ("(echo notice >&2; echo fine) | grep error", 0),
        ("printf 'x\\n\\ny'; exit 2", 2),
        ("yes | head -2", 2),
        ("no-such-checker | grep error", None),
        ("no-such-checker 2>&1 | grep error", None),
        ("ls | (cat > /dev/null; echo Traceback >&2; exit 1)", None),
        ("grep old *.txt | wc -l", None),
        ("(echo Traceback >&2; exit 1) | grep error", None),
        ("(echo Traceback >&2; exit 1) | sort", None),
        ("grep old missing.txt", None),
        ("grep absent a.txt || true", 0),
        ("no-such-checker | grep error || true", None),
        ("python -m no_such_checker | grep error || true", None),
        ("kill -9 $BASHPID", None),
    ],
)
def test_remaining_counts_lines_and_a_broken_command_is_never_zero(bench, command, count):
    reading = measured(bench, remaining=command)
    assert (reading.value, bool(reading.error)) == (count, count is None)


@pytest.mark.parametrize(
    ("command", "value"),
    [
        ("echo 3 runs; printf '\\033[32mmean 1.5\\033[0m\\ndone\\n'", 1.5),
        ("grep -c absent a.txt", 0),
        ("(echo a; exit 1) | wc -l", 1),
        ("no-such-checker | wc -l", None),
        ("no-such-checker 2>&1 | grep -c error", None),
        ("echo 'Error in line 3'; exit 1", None),
        ("echo nothing", None),
    ],
)
def test_measure_takes_the_last_number_and_a_broken_command_is_never_zero(bench, command, value):
    reading = measured(bench, measure=command, target="at most 0")
    assert (reading.value, bool(reading.error)) == (value, value is None)


def test_lines_about_one_file_are_one_item(bench):
    items = measured(bench, remaining="grep -n old ./*.txt; echo 'web/x.ts(3,1): error'; echo other").items
    assert [(item.name, item.is_file, item.count) for item in items] == [
        *(("a.txt", True, 2), ("b c.txt", True, 1), ("web/x.ts", True, 1), ("other", False, 1))
    ]


def test_a_slower_change_is_refused_with_both_figures(bench):
    result = attempted(bench, "echo 12 > value", measure="tr -d x < value", target="2x lower")
    assert result.failure.message == "No gain: Ralph measured 12, against 10 without the change."


def test_a_timer_that_changes_its_unit_is_compared_in_the_first(bench):
    bench.commit({"value": "1.2 msec\n"})
    reading = attempted(bench, "echo 300 usec > value", measure="tr -d x < value", target="2x lower").reading
    assert (reading.is_gain, reading.start, round(reading.value, 6), reading.unit) == (True, 1.2, 0.3, "msec")


def test_a_noisy_figure_is_measured_on_both_trees_in_turn(bench):
    command = 'tr -d x < value | tee -a "$OUTSIDE/runs" | sed "s/$/.$(wc -l < "$OUTSIDE/runs")/"'
    (bench.outside / "runs").touch()
    reading = attempted(bench, "echo 4 > value", measure=command, target="2x lower").reading
    assert reading.is_gain and reading.is_noisy
    assert (bench.outside / "runs").read_text().split() == ["10"] * 5 + ["10", "4"] * 5


def test_a_checker_that_stops_early_is_no_gain(bench):
    command = "if [ -e broken ]; then echo 'syntax error'; exit 2; fi; grep old *.txt; exit 1"
    assert "exit status 2" in attempted(bench, "touch broken", remaining=command).failure.message


def test_a_checker_may_go_on_failing_for_what_the_filter_leaves_out(bench):
    assert attempted(bench, "rm a.txt", remaining="(ls; exit 2) | grep a.txt").reading.value == 0


def test_a_gain_must_not_break_done_when(bench):
    result = attempted(bench, "rm a.txt", remaining="grep -l old *.txt", done_when="ls | grep -q a.tx")
    assert "passes without the change, and fails with it" in result.failure.message
