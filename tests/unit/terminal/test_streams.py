"""Nothing that a command prints can command the terminal or an Actions runner."""

import json
import os
import subprocess
import sys

import pytest

from tests.rig.laptop import prd

TITLE = "Add \x1b]0;owned\x07\x1b[2J\x9b2J\u202e widgets"
IMPORTS = """from ralph_bot.finding import ok
from ralph_bot.onboarding.doctor.report import DoctorReport
from ralph_bot.text.streams import text_only_output"""


@pytest.mark.parametrize("command", ["run --dry-run", "run", "plan prd.json", "plan prd.json --json", "status"])
def test_a_plans_escape_codes_do_not_reach_the_output(laptop, command):
    laptop.commit({"prd.json": prd(TITLE)})
    if command == "status":
        laptop.expect(0, "run")

    output = laptop.expect(0, *command.split())

    assert "widgets" in output
    assert not set(output) & set("\x1b\x07\x9b\u202e")


def test_nor_do_those_in_an_error(laptop):
    output = laptop.ralph("validate", "no\x1b[2Jplan.json").output
    assert "plan.json" in output and "\x1b" not in output


def test_json_keeps_its_meaning(laptop):
    laptop.commit({"prd.json": prd("Add", notes=f"{TITLE} ##[error]")})

    output = laptop.expect(0, "plan", "prd.json", "--json", GITHUB_ACTIONS="true")

    assert json.JSONDecoder().raw_decode(output)[0]["userStories"][0]["notes"] == f"{TITLE} ##[error]"


@pytest.mark.parametrize(("env", "is_kept"), [({}, True), ({"GITHUB_ACTIONS": "true"}, False)])
def test_in_a_job_no_line_is_a_workflow_command(laptop, env, is_kept):
    laptop.commit({"prd.json": prd("Add", description="One\n  ::error::Two\nThree ##[error]Four")})

    output = laptop.expect(0, "run", "--dry-run", **env)

    assert "error::Two" in output
    assert ("  ::error" in output, "##[" in output) == (is_kept, is_kept)


def test_ralphs_own_colours_still_reach_a_terminal(laptop):
    ours, theirs = os.openpty()
    report = "DoctorReport().add_check('topic', ok('Fine \\x1b]0;owned\\x07'))"
    script = f"{IMPORTS}\nwith text_only_output(): {report}"
    subprocess.run([sys.executable, "-c", script], stdout=theirs, env=laptop.env, check=True)
    os.close(theirs)
    with open(ours, "rb", 0) as terminal:
        seen = terminal.read(4096)

    assert b"\x1b[32m" in seen and b"Fine" in seen and b"\x1b]" not in seen
