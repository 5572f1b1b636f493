"""The live display, on a pseudo-terminal."""

import contextlib
import os
import re
import subprocess
import sys

import pytest

from tests.rig.laptop import prd


@pytest.mark.parametrize(("env", "has_colour"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_the_panel_shows_stories_and_output_and_honours_no_color(laptop, agent, env, has_colour):
    laptop.configure("review = false")
    laptop.commit({"prd.json": prd("Add [bold]widgets")})
    agent.always("story", "echo one > one.txt", r"printf 'busy\033]0;title\007 here\n'", laptop.hang())
    ours, theirs = os.openpty()
    env = laptop.env | {"TERM": "xterm", "COLUMNS": "100"} | env
    with subprocess.Popen([sys.executable, "-m", "ralph_bot", "run"], cwd=laptop.path, env=env, stdout=theirs) as ralph:
        os.close(theirs)
        seen = b""
        # Reading fails once the other side has closed.
        with contextlib.suppress(OSError):
            while chunk := os.read(ours, 65536):
                seen += chunk
                if b"busy here" in seen:
                    laptop.release()
    os.close(ours)

    assert ralph.returncode == 0
    for part in ("Iteration 1 of 20", "▶ US-1 Add [bold]widgets", "busy here", "0 of 1 pass", "US-1 passed"):
        assert part in seen.decode()
    assert b"\x1b]0;" not in seen
    assert bool(re.search(rb"\x1b\[[\d;]*3[1-6]m", seen)) == has_colour
