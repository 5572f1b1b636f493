"""The pool, the alarms, and when a loop is looked at again."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.model.stories import CheckWait
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.server.task_runner import next_wake_up
from ralph_bot.server.tasks import Pool, RepoTask, Timers
from tests.rig.server import wait_for

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def test_an_event_during_a_task_causes_one_more_and_a_hanging_repository_holds_up_no_other():
    begun, release = [], threading.Event()
    pool = Pool(lambda task: (begun.append(task), task.repo == "a/stuck" and release.wait()), workers=2)
    pool.start()
    stuck, behind, free = RepoTask("a/stuck", 1), RepoTask("a/stuck", 2), RepoTask("a/free", 1)
    pool.submit(stuck)
    wait_for(lambda: begun)

    admissions = [pool.submit(task) for task in (stuck, stuck, behind, stuck, free)]
    wait_for(lambda: free in begun)

    assert admissions == ["queued", "coalesced", "queued", "coalesced", "queued"]
    assert begun == [stuck, free]
    release.set()
    assert pool.close(timeout=60) == 0
    assert begun == [stuck, free, stuck, behind]


def test_repositories_take_turns_and_wake_ups_go_before_sweeps():
    done = []
    pool = Pool(done.append, workers=1)
    for task in (RepoTask("a/c"), RepoTask("a/a", 1), RepoTask("a/a", 2), RepoTask("a/b", 1)):
        pool.submit(task)

    pool.start()
    wait_for(lambda: not pool.unfinished)

    assert done == [RepoTask("a/a", 1), RepoTask("a/b", 1), RepoTask("a/a", 2), RepoTask("a/c")]


def test_the_pool_is_bounded_for_each_repository_and_in_all_and_takes_nothing_once_closed():
    pool = Pool(print, workers=1, capacity=3, per_repo=2)

    admissions = [pool.submit(RepoTask(repo, n)) for repo in ("a/a", "a/b") for n in (1, 2, 3)]

    assert admissions == ["queued", "queued", "refused", "queued", "refused", "refused"]
    assert pool.close(timeout=0) == 3
    assert pool.submit(RepoTask("a/c", 1)) == "refused"


def test_the_earlier_alarm_rings_and_only_once():
    now = [0]
    timers, task = Timers(lambda: now[0]), RepoTask("a/a", 1)
    for seconds in (60, 5, 30):
        timers.set(task, seconds)

    rung = []
    for now[0] in (4, 5, 100):
        rung.append(timers.take_due())

    assert rung == [[], [task], []]


def watching(seconds, **more):
    return {
        "status": Status.AWAITING_CHECKS,
        "check_wait": CheckWait(head="a", since=NOW - timedelta(seconds=seconds), **more),
    }


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        (watching(0), 2),
        (watching(60), 30),
        (watching(3000), 120),
        (watching(3000, green_since=NOW), 2),
        ({"halt": Halt(reason=Reason.RATE_LIMIT, until=NOW + timedelta(hours=1))}, 3601),
        ({"halt": Halt(reason=Reason.PAUSED)}, None),
        ({"tickets": {"1": Ticket.model_construct(dispatched_at=NOW)}}, 121),
        ({"tickets": {"1": Ticket.model_construct(dispatched_at=NOW - timedelta(minutes=5))}}, None),
        ({"status": Status.READY}, None),
    ],
)
def test_a_loop_is_woken_when_time_alone_can_move_it(fields, seconds):
    assert next_wake_up(State.model_construct(**fields), NOW) == seconds
