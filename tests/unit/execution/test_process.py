"""Real processes: none outlives its run, and no output fills memory."""

import os
import signal
import subprocess
import sys
import time
import tracemalloc

import psutil
import pytest

from ralph_bot.attempt.execution import process

ENV = {"PATH": os.environ["PATH"]}
_LEAVE_THE_GROUP = (
    f"{sys.executable} -S -c 'import os, time; os.setsid(); print(os.getpid(), flush=True); time.sleep(600)'"
)
# A child, an orphan outside the group, and a child outside the group that has also lost its environment.
FAMILY = f"sleep 600 & echo $!; ({_LEAVE_THE_GROUP} &); env -i {_LEAVE_THE_GROUP} &"


def run(command, folder, **options):
    lines = []
    options = {"timeout": 120, "on_line": lines.append, **options}
    return process.run(process.ProcessSpec(process.shell(command), cwd=folder, env=ENV, **options)), lines


def survivors(pids):
    """SIGKILL takes a moment to land, so this waits for it. It ends any that it finds."""

    def is_alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 30
    while (alive := [int(pid) for pid in pids if is_alive(int(pid))]) and time.monotonic() < deadline:
        time.sleep(0.02)
    for pid in alive:
        os.kill(pid, signal.SIGKILL)
    return alive


def test_input_output_errors_and_status_are_carried(tmp_path):
    errors = []
    command = r"wc -c | tr -d ' '; printf 'a\r\n\377b'; echo oops >&2; exit 3"

    ended, lines = run(command, tmp_path, stdin="x" * 1_000_000, on_error_line=errors.append)

    assert (ended.code, ended.timed_out, lines, errors) == (3, False, ["1000000", "a", "\ufffdb"], ["oops"])


def test_a_missing_program_cannot_start(tmp_path):
    with pytest.raises(process.CannotStart, match="No such file"):
        process.run(process.ProcessSpec([str(tmp_path / "absent")], cwd=tmp_path, env=ENV, timeout=60, on_line=print))


@pytest.mark.parametrize("grace", [0, 0.2])
def test_a_time_out_ends_the_whole_tree_even_if_it_ignores_sigterm(tmp_path, grace):
    # On a slow machine the family may not be complete when time is up.
    for timeout in (0.5, 5, 50):
        ended, pids = run(f"trap '' TERM; {FAMILY} wait", tmp_path, timeout=timeout, grace=grace)
        assert ended.timed_out
        assert survivors(pids) == []
        if len(pids) == 3:
            return
    pytest.fail("The children never started.")


def test_what_a_finished_command_left_running_is_ended(tmp_path):
    ended, pids = run(f"sleep 600 & echo $!; head -1 <({_LEAVE_THE_GROUP})", tmp_path)

    assert (ended.code, ended.timed_out, len(pids), survivors(pids)) == (0, False, 2, [])


def test_a_command_that_is_stopped_early_can_use_its_grace(tmp_path):
    lines = []
    command = "trap 'echo saved; exit 9' TERM; echo enough; while :; do sleep 0.05; done 2>/dev/null"

    ended, _ = run(command, tmp_path, on_line=lines.append, until=lambda: "enough" in lines, grace=60)

    assert (ended.code, ended.timed_out, lines) == (9, False, ["enough", "saved"])


def test_an_error_in_the_reader_ends_the_command(tmp_path):
    def refuse(line):
        raise KeyboardInterrupt(line)

    with pytest.raises(KeyboardInterrupt) as raised:
        run("echo $$; sleep 600", tmp_path, on_line=refuse)

    assert survivors(raised.value.args) == []


def test_nothing_survives_kill_9_of_ralph(tmp_path):
    program = (
        "import os, sys; from ralph_bot.attempt.execution import process;"
        "process.run(process.ProcessSpec(process.shell(sys.argv[1]), '.', os.environ, 600, print))"
    )
    command = [sys.executable, "-u", "-c", program, f"echo $$; {FAMILY} wait"]
    with subprocess.Popen(command, cwd=tmp_path, env=ENV, stdout=subprocess.PIPE, text=True) as ralph:
        pids = [ralph.stdout.readline() for _ in range(4)]
        ralph.kill()

    assert survivors(pids) == []


@pytest.mark.parametrize("source", ["cat /dev/zero", "yes $(printf %09999d 0)"], ids=["one line", "many lines"])
def test_huge_output_does_not_grow_memory(tmp_path, source):
    seen = 0

    def count(line):
        nonlocal seen
        seen += len(line)

    tracemalloc.start()
    try:
        run(f"{source} | head -c 200000000", tmp_path, on_line=count)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert seen > 199_000_000
    assert peak < 30_000_000
