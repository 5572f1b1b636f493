"""`ralph logs` in a checkout."""

import json
import os
import re
import subprocess
import sys

import pytest
from inline_snapshot import snapshot

from ralph_bot.attempt.transcript import delete_oldest
from tests.rig.agent import says
from tests.rig.laptop import prd, wait_until
from tests.unit.agents.test_replay import BY_NAME, each_cli, recorded

KEY = "sk-test-0123456789abcdefghij"


def steady(text):
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d", "DATE", re.sub(r"\dm\d\ds", "0m00s", text))
    return re.sub(r"commit [0-9a-f]{7}", "commit COMMIT", text)


def test_it_shows_the_latest_attempt_or_all_with_their_changes(laptop, agent):
    assert "No loop has run in this work tree" in laptop.expect(2, "logs")
    laptop.commit({"prd.json": prd("Add a widget")})
    agent.once("story", "echo BROKEN > a.txt", says(outcome="done", summary="I think the old test is wrong."))
    agent.once(
        "story",
        rf"printf 'Using {KEY}, {KEY[:9]}\033[0m{KEY[9:]}\033]0;title\007\n::error::Boo\n'",
        "echo fine > a.txt",
        says(outcome="done", summary="Mended \x1b[31mit."),
    )
    laptop.expect(0, "run", ANTHROPIC_API_KEY=KEY)

    assert laptop.expect(0, "logs", "review").startswith("review: run 1 of 1\n")
    assert laptop.expect(0, "logs") == laptop.expect(0, "logs", "US-1")
    assert steady(laptop.expect(0, "logs", "us-1")) == snapshot("""\
US-1 Add a widget: run 2 of 2
Ended DATE
 0m00s Agent: agent_command
 0m00s   | Using ***, ***
 0m00s   | ::error::Boo
 0m00s   | {"outcome": "done", "summary": "Mended \\u001b[31mit."}
 0m00s Gate: test
Summary:
  | Mended it.
Gates: test passed
Cost: unknown, tokens unknown
Time: 0m00s
US-1 passed: commit COMMIT.

""")
    latest, every = laptop.expect(0, "logs", "--diff"), laptop.expect(0, "logs", "--all", "--diff")
    assert latest.startswith("US-1 Add a widget: run 2 of 2\n") and "\n+fine\n" in latest
    assert "BROKEN\n" not in latest and "prd.json" not in latest
    assert re.search(r"(?s)run 1 of 2.*widget is cracked.*Gates: test failed.*\n\+BROKEN\n.*run 2 of 2.*review", every)
    assert not any(KEY in file.read_text() for file in (laptop.path / ".git/ralph/transcripts").iterdir())
    assert "no attempt at US-7 yet. There are attempts at US-1, review." in laptop.expect(2, "logs", "US-7")
    assert "Also give --issue" in laptop.expect(2, "logs", "--repo", "acme/app")

    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as unread:
        argv = [sys.executable, "-m", "ralph_bot", "logs"]
        assert subprocess.run(argv, cwd=laptop.path, stdout=unread, stderr=subprocess.PIPE).stderr == b""

    for file in (laptop.path / ".git/ralph/transcripts").iterdir():
        file.unlink()
    assert re.search(r"(?s)It has no transcript.*Mended it.*Gates: test passed", laptop.expect(0, "logs", "US-1"))


@each_cli
def test_it_shows_what_each_real_cli_printed(laptop, name):
    """The program of that name prints what the real one did."""
    recording, cli, folder = recorded(name, "success"), BY_NAME[name], laptop.home / "bin"
    folder.mkdir()
    (folder / "events").write_text("".join(f"{json.dumps(event)}\n" for event in recording["stdout"]))
    (folder / name).write_text(f"#!/bin/sh\ntouch a\ncat {folder}/events\n")
    (folder / name).chmod(0o755)
    laptop.commit({".ralph/config.toml": f'agent = "{name}"\nmodel = "{cli.model}"\n', "prd.json": prd("Read it")})
    laptop.ralph("run", "--once", PATH=f"{folder}:/usr/bin:/bin", **{cli.key_name: KEY})

    text = laptop.expect(0, "logs", "US-1")

    assert re.search(rf"(?s)Agent: {name} .*\| > [^\n]*cat notes.txt.*\| The file says: .*\nCost: ", text)
    assert '"type"' not in text
    # Copilot CLI gives its count only in a file of its own.
    assert name == "copilot" or re.search(r"Cost: (under )?\$0.0\d.*, tokens 6,080", text)


def test_it_follows_a_running_attempt_to_its_end(laptop, agent):
    laptop.configure("review = false")
    laptop.commit({"prd.json": prd("Add a widget")})
    agent.once("story", "echo Before", laptop.hang(), "echo After; touch a", says(outcome="done", summary="Done."))
    run = laptop.start("run")
    laptop.hung()

    following = laptop.start("logs", "--follow")
    wait_until(lambda: "Before" in following.log.read_text())
    assert re.search(r"(?s)Started .*Before\nIt is still running", laptop.expect(0, "logs"))
    laptop.release()

    followed = following.result()
    assert (run.result().code, followed.code, followed.output.count("Before")) == (0, 0, 1)
    assert re.search(r"(?s)After.*Gate: test.*US-1 passed", followed.output)


@pytest.mark.parametrize(("count", "size", "kept"), [(600, 1, 499), (5, 60_000_000, 3), (5, 1, 5)])
def test_the_oldest_transcripts_make_room(tmp_path, count, size, kept):
    files = [tmp_path / f"{number}.txt" for number in range(count)]
    for number, file in enumerate(files):
        file.touch()
        os.truncate(file, size)
        os.utime(file, (number, number))

    delete_oldest(tmp_path)

    assert [file for file in files if file.exists()] == files[-kept:]
