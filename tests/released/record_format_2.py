"""Records the fixtures in format-2/ with the last release that wrote that format.

It uses that release's own code and test rig, so run it in a checkout of commit a684459:

    PYTHONPATH=. .venv/bin/python /path/to/record_format_2.py /path/to/tests/released/format-2

A local fixture holds the repository's refs and some files of its .git folder. In those files the temporary home folder
is replaced by /home/tester. The refs under refs/recorded/ are not Ralph's. They carry the index, the checkout's files
and the trees that no ref leads to, and a test deletes them once it has imported the objects.
"""

import json
import os
import re
import signal
import sys
from pathlib import Path

from recording import dump_github, export, record

from ralph_bot.fake_github import models
from ralph_bot.fake_github.web import serving
from ralph_bot.git.command import Git
from tests.rig.agent import says
from tests.rig.bench import writes
from tests.rig.github import independent_stories
from tests.rig.laptop import GATE, prd, wait_until
from tests.rig.parallel_laptop import after, arrives, independent, wait_for

NEUTRAL_HOME = b"/home/tester"
# The rest of .git/ralph is locks, caches and lists of the person's untracked files, of which there are none.
KEPT = ("HEAD", "ralph/loops/*.json", "ralph/checkpoint.json", "ralph/agent-tree", "ralph/away", "ralph/alive")
# An edit to a tracked file, a new file and a binary file.
EDITS = ("echo More >> README.md", "echo half > half.txt", r"printf '\0\1\2\377\r\n' > logo.bin")
FAILS = ("echo the widget is upside down > broken", says(outcome="done", notes="Turn it"))
# While it is being recorded, this gate waits to be interrupted as soon as it sees the edits.
SLOW_GATE = f'if [ -e "$HOME/recording" ] && [ -e half.txt ]; then {arrives("gate")}; {after("never")}; fi'


def saved_patch(github, agent):
    """The second story has failed its gate, and a person has paused the loop."""
    issue = github.open_issue()
    agent.once("story", *EDITS, *FAILS, story="US-002")
    github.run_until(iterations=1)
    github.during_next_iteration(lambda: issue.comment("Keep the old flag working.\n\n/ralph pause"))
    github.run_until_idle()
    assert [bool(saved.patch) for saved in issue.state.work.values()] == [True] and not issue.state.tickets


def finished_work(github, agent):
    """A person pushed while the second story ran. The run that is to check its work again has not started."""
    issue = github.open_issue()
    agent.once("story", *EDITS, "echo 2 > US-002.txt", says(outcome="done"), story="US-002")
    github.run_until(iterations=1)
    github.during_next_iteration(lambda: github.push({"mine.txt": "mine\n"}, issue.branch))
    github.run_until(iterations=1)
    assert issue.state.ticket.saved_work.finished


def open_ticket(github, agent):
    """The second story has failed its gate. Its next run has been dispatched and has not started."""
    issue = github.open_issue()
    agent.once("story", *EDITS, *FAILS, story="US-002")
    github.run_until(iterations=2)
    assert issue.state.ticket.patch


def unapplied_patch(github, agent):
    """The second story's work conflicted with the first's. Its next attempt wrote a part again, and failed its gate."""
    github.configure("parallel_stories = 2")
    issue = github.open_issue(independent_stories(2))
    agent.once("story", "echo one > README.md; echo 1 > US-001.txt", story="US-001")
    agent.once("story", "echo two > README.md; echo chapter > long.md", story="US-002")
    agent.once("story", "echo both > README.md", *FAILS, story="US-002")
    github.runner.after_work = lambda run: len(agent.calls) == 3 and issue.comment("/ralph pause")
    github.run_until_idle()
    (saved,) = issue.state.work.values()
    assert saved.patch and saved.unapplied_patch and not issue.state.tickets


def offer(github, agent):
    """The first story also changed a workflow, which Ralph has offered as a diff. The second has not started."""
    github.push({".github/workflows/ci.yml": "on: push\n"})
    issue = github.open_issue()
    agent.once("story", writes(".github/workflows/ci.yml", "on: pull_request\n"), "echo 1 > US-001.txt")
    github.run_until(iterations=1)
    assert "git cat-file blob" in issue.hear()


def ready(github, agent):
    issue = github.open_issue()
    github.run_until_idle()
    assert issue.status == "ready"


def save_github(github, target):
    """Every run's result is in the state by now, so the artifacts are left out, as if they had expired."""
    github.repo.artifacts.clear()
    dump_github(models, github, target)


def set_up(laptop, files, *keys):
    """Replace the first commit, whose configuration holds the path of the agent."""
    gates = (f"test = {json.dumps(GATE)}", f"slow = {json.dumps(SLOW_GATE)}")
    laptop.write({".ralph/config.toml": "\n".join([*keys, "[quality_gates]", *gates, ""]), **files})
    laptop.git("add", "--all")
    laptop.git("commit", "--quiet", "--amend", "-m", "Start")


def interrupt(laptop, agent, number, *arrivals):
    (laptop.home / "recording").touch()
    running = laptop.start("run", "--agent-command", agent.command)
    wait_for(laptop, *arrivals)
    os.killpg(running.pid, number)
    return running.result()


def local_saved_patch(laptop, agent):
    """The first story has passed. The second has failed its gate in the run's last iteration."""
    set_up(laptop, {"prd.json": prd("One", "Two")})
    agent.once("story", *EDITS, "echo BROKEN > widget.txt", story="US-2")
    laptop.expect(1, "run", "--max-iterations", "2", "--agent-command", agent.command)


def local_finished_work(laptop, agent):
    """Ctrl+C came during the first story's gate, so the plan has never been committed."""
    set_up(laptop, {})
    laptop.write({"prd.json": prd("One", "Two")})
    agent.once("story", *EDITS, says(outcome="done"))
    assert "finished work is kept" in interrupt(laptop, agent, signal.SIGINT, "gate").output


def local_parallel(laptop, agent):
    """Ctrl+C came while the agents of both stories were half done."""
    set_up(laptop, {"prd.json": independent(2)}, "parallel_stories = 2")
    agent.once("story", *EDITS, arrives(), after("never"), story="US-1")
    agent.once("story", "echo other half > other.txt", arrives(), after("never"), story="US-2")
    assert interrupt(laptop, agent, signal.SIGINT, "US-1", "US-2").output.count("unfinished work is kept") == 2


def local_killed(laptop, agent):
    """The first story has passed. SIGKILL came during the second story's gate, and nothing has been cleaned up."""
    set_up(laptop, {"prd.json": prd("One", "Two")})
    agent.once("story", *EDITS, says(outcome="done"), story="US-2")
    interrupt(laptop, agent, signal.SIGKILL, "gate")
    wait_until((laptop.path / ".git/ralph/alive").read_text)


def save_laptop(laptop, target):
    git_dir, git = laptop.path / ".git", Git(laptop.path)
    files = {
        path.relative_to(git_dir): path.read_bytes().replace(bytes(laptop.home), NEUTRAL_HOME)
        for pattern in KEPT
        for path in git_dir.glob(pattern)
    }
    for name, content in files.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (target / name).write_bytes(content)
    named = {found.decode() for content in files.values() for found in re.findall(rb"\b[0-9a-f]{40}\b", content)}
    trees = {name: name for name in named if git.attempt("cat-file", "-t", name).text == "tree"}
    trees["index"] = laptop.git("write-tree")
    laptop.git("add", "--all")
    trees["files"] = laptop.git("write-tree")
    for name, tree in trees.items():
        laptop.git("update-ref", f"refs/recorded/{name}", laptop.git("commit-tree", "-m", name, tree))
    refs = laptop.git("for-each-ref", "--format=%(refname)").split()
    (target / "refs.fast-export").write_bytes(export(git_dir, *refs))


if __name__ == "__main__":
    on_github = (saved_patch, finished_work, open_ticket, unapplied_patch, offer, ready)
    on_laptop = (local_saved_patch, local_finished_work, local_parallel, local_killed)
    record(Path(sys.argv[1]), serving, on_github, on_laptop, save_github, save_laptop)
