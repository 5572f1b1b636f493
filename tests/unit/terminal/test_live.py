"""The live display, on a pseudo-terminal."""

import contextlib
import os
import re
import subprocess
import sys

import pytest

from tests.rig.laptop import prd
from tests.rig.parallel_laptop import WRITE, after, let_go, set_up


def run_in_a_terminal(laptop, env, on_output):
    ours, theirs = os.openpty()
    env = laptop.env | {"TERM": "xterm", "COLUMNS": "100"} | env
    with subprocess.Popen([sys.executable, "-m", "ralph_bot", "run"], cwd=laptop.path, env=env, stdout=theirs) as ralph:
        os.close(theirs)
        seen = b""
        # Reading fails once the other side has closed.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                seen += chunk
                on_output(seen)
    os.close(ours)
    assert ralph.returncode == 0
    return seen


@pytest.mark.parametrize(("env", "has_colour"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_the_panel_shows_stories_and_output_and_honours_no_color(laptop, agent, env, has_colour):
    laptop.configure("review = false")
    laptop.commit({"prd.json": prd("Add [bold]widgets")})
    agent.always("story", "echo one > one.txt", r"printf 'busy\033]0;title\007 here\n'", laptop.hang())

    seen = run_in_a_terminal(laptop, env, lambda seen: b"busy here" in seen and laptop.release())

    for part in ("Iteration 1 of 20", "▶ US-1 Add [bold]widgets", "busy here", "0 of 1 pass", "US-1 passed"):
        assert part in seen.decode()
    assert b"\x1b]0;" not in seen
    assert bool(re.search(rb"\x1b\[[\d;]*3[1-6]m", seen)) == has_colour


def test_the_panel_shows_what_each_running_story_is_doing(laptop, agent):
    set_up(laptop, 2)
    agent.always("story", 'echo "busy with $RALPH_STORY_ID"', after("go"), WRITE)

    def let_go_once_both_show(seen):
        if b"busy with US-1" in seen and b"busy with US-2" in seen:
            let_go(laptop)

    seen = run_in_a_terminal(laptop, {}, let_go_once_both_show).decode()

    for part in ("2 stories are running", "▶ US-1", "▶ US-2", "US-1: Agent", "US-2: Agent", "2 of 2 stories pass"):
        assert part in seen
