"""Limits and pauses that cover every loop of a repository."""

from collections import Counter
from datetime import timedelta

import pytest
from inline_snapshot import snapshot

from ralph_bot.store.git_ref import STATE_REFS, read_summary, state_ref
from tests.rig.github import ONE_STORY
from tests.rig.paid_agent import BAD_KEY, NO_CREDIT

pytestmark = pytest.mark.usefixtures("without_review", "polling")


def count_tickets_after_each_push(github):
    counts = []

    def count(exchange):
        if exchange.path.endswith("/git-receive-pack"):
            with github.repo.push_lock:
                listing = github.repo.storage.git("for-each-ref", "--format=%(contents)%00", f"{STATE_REFS}*")
            counts.append(sum(len(read_summary(message).tickets) for message in listing.split("\0")[:-1]))

    github.site.after.append(count)
    return counts


def start_a_new_day(github):
    now = github.site.now()
    github.site.advance((now.replace(hour=0, minute=0, second=1) + timedelta(days=1) - now).total_seconds())


def statuses(issues):
    return Counter(issue.status for issue in issues)


def start_issues_at_once(github, paid, count, affordable):
    """A call costs $2, and the daily cap pays for `affordable` of them and a half."""
    start_a_new_day(github)
    cap = 2 * affordable + 1
    github.configure(f"max_parallel = 2\nmax_cost_usd_per_day = {cap}\nmax_cost_usd_per_call = 3")
    tickets = count_tickets_after_each_push(github)
    issues = [github.open_issue(ONE_STORY) for _ in range(count)]

    github.run_at_once(jobs=count)
    assert cap - 2 <= sum(paid.charges) <= cap
    assert statuses(issues) == {"ready": affordable, "paused: cost_per_day": count - affordable}
    paused = next(issue for issue in issues if issue.state.halt)
    assert (
        f"continues automatically after {github.site.now() + timedelta(days=1):%F} 00:00 UTC" in paused.status_comment
    )

    start_a_new_day(github)
    github.runner.tick()
    github.run_at_once(jobs=count)
    assert (statuses(issues), max(tickets)) == ({"ready": count}, 2)
    assert sum(issue.state.cost_usd for issue in issues) == sum(paid.charges)


@pytest.mark.comments(*["ready"] * 5)
def test_five_issues_at_once_keep_to_the_slots_and_to_the_daily_cap(github, paid):
    start_issues_at_once(github, paid, count=5, affordable=3)


@pytest.mark.comments(*["ready"] * 2)
def test_racing_loops_keep_to_the_calls_per_hour(github, agent):
    github.configure("max_parallel = 6\nmax_calls_per_hour = 2")
    issues = [github.open_issue(ONE_STORY) for _ in range(6)]
    github.run_at_once(jobs=6)
    assert (statuses(issues), len(agent.calls)) == ({"ready": 2, "paused: calls_per_hour": 4}, 2)


@pytest.mark.comments("ready", "ready")
def test_a_loop_waits_for_money_that_another_has_reserved_and_starts_without_a_sweep(github, paid):
    github.configure("max_cost_usd_per_month = 10")
    issues = [github.open_issue(ONE_STORY) for _ in range(2)]
    github.run_next(), github.run_next()
    assert "have reserved what is left" in issues[1].status_comment

    github.run_until_idle(sweeps=0)
    assert statuses(issues) == {"ready": 2}


@pytest.mark.comments(*["ready"] * 3)
def test_pause_all_and_resume_all_work_from_any_issue(github, agent):
    github.configure("max_parallel = 1")
    issues, elsewhere = [github.open_issue() for _ in range(3)], github.open_issue(labels=())
    github.run_until(iterations=1)

    elsewhere.comment("/ralph pause all", by="mallory")
    issues[2].comment("/ralph pause all")
    # The second story's run is already queued, and starts after the command.
    github.runner.execute(github.repo.runs[-1])
    github.run_until_idle()
    assert (statuses(issues), len(agent.calls), github.runner.tick()) == ({"paused: paused_all": 3}, 1, False)
    assert issues[2].hear() == snapshot(
        "All of this repository's loops are paused. Runs that have already started will finish, and no other starts. "
        "Comment `/ralph resume all` on any issue to continue."
    )

    issues[0].comment("/ralph resume")
    github.run_until_idle()
    assert "Comment `/ralph resume all`" in issues[0].hear() and len(agent.calls) == 1

    elsewhere.comment("/ralph resume all")
    github.run_until_idle(sweeps=0)
    assert (statuses(issues), elsewhere.hear()) == (
        {"ready": 3},
        snapshot(
            "This repository's loops continue. One that was paused or stopped on its own issue still needs "
            "`/ralph resume` there."
        ),
    )


@pytest.mark.parametrize(("refusal", "resumed_from", "command"), [(BAD_KEY, 0, "resume"), (NO_CREDIT, 3, "resume all")])
@pytest.mark.comments("answer", *["ready"] * 4)
def test_a_refused_key_pauses_every_loop_with_one_message(github, paid, refusal, resumed_from, command):
    github.configure("max_parallel = 2")
    paid.refuses(refusal)
    issues = [github.open_issue(ONE_STORY) for _ in range(4)]
    for _ in issues:
        github.run_next()

    github.run_at_once(jobs=2)
    assert statuses(issues) == {"needs_help: agent_unusable": 1, "paused: key_refused": 3}
    (message,) = filter(None, (issue.hear() for issue in issues))
    assert "ANTHROPIC_API_KEY" in message.replace("\\", "") and "other loops are paused" in message
    assert len(paid.charges) <= 2

    paid.refuses("")
    issues[resumed_from].comment(f"/ralph {command}")
    github.run_until_idle(sweeps=0)
    assert statuses(issues) == {"ready": 4}


@pytest.mark.comments("ready")
def test_spending_outlasts_a_deleted_state_ref(github, paid):
    start_a_new_day(github)
    github.configure("max_cost_usd_per_day = 10")
    paid.costs(10)
    first = github.open_issue(ONE_STORY)
    github.run_until_idle()
    github.repo.storage.git("update-ref", "-d", state_ref(first.number))

    second = github.open_issue(ONE_STORY)
    github.run_until_idle(sweeps=0)

    assert (second.status, paid.charges) == ("paused: cost_per_day", [10])
