"""Over one whole scenario, `steer` is killed before and after each write that it makes, and each reply is lost once.
In another, `work` is ended at each stage after the agent has exited.

`make test` runs a sample that depends on the commit, so every case gets its turn. `make crash-matrix` runs them all.
"""

import os
import random
import subprocess
from collections import Counter

import pytest
from flask import Response

from ralph_bot.fake_github.models import HttpExchange
from tests.rig import ROOT
from tests.rig.agent import says
from tests.rig.fake_helpers import is_write

FAULTS = ("kill before", "kill after", "lose the reply")
WRITES = 84
CASES = [(fault, write) for write in range(1, WRITES + 1) for fault in FAULTS]
IS_WHOLE = os.environ.get("CRASH_MATRIX") == "all"
# Outside a git checkout the seed is empty, and the sample is always the same.
COMMIT = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True).stdout
SAMPLE = random.Random(COMMIT).sample(CASES, 2)
# Each stage, as a command and the number of its run.
STAGES = {
    "capturing the files": ("filter", 1),
    "setup after a dependency change": ("setup", 2),
    "fix": ("fix", 1),
    # The first run of the gate is the trial on the base.
    "a gate": ("gate", 2),
    "a failed gate's second run": ("gate", 3),
    "a failed gate without the change": ("gate", 4),
    "the proof with the change": ("proof", 1),
    "the proof without the change": ("proof", 2),
}
# Until the files are captured there is no copy of them, so only a signal that can be handled leaves time for that.
WORK_CASES = [(stage, signal) for stage in STAGES for signal in ("INT", "TERM", "KILL")]
WORK_CASES.remove(("capturing the files", "KILL"))
WORK_SAMPLE = random.Random(COMMIT).sample(WORK_CASES, 3)


class Saboteur:
    def __init__(self, github, fault=None, target=None):
        self.github, self.fault, self.target = github, fault, target
        self.writes = 0
        self.struck: HttpExchange | None = None
        github.site.before.append(self.before)
        github.site.after.append(self.after)

    def before(self, exchange):
        if exchange.token and exchange.token.permissions is not None and is_write(exchange):
            self.writes += 1
            if self.writes == self.target:
                self.struck = exchange
                return self.strike() if self.fault == "kill before" else None
        return None

    def after(self, exchange):
        return self.strike() if exchange is self.struck else None

    def strike(self):
        if self.fault != "lose the reply":
            self.github.zygote.kill_jobs()
        return Response("Bad Gateway", 502)


def play(github, agent):
    """A story, CI that fails and is repaired, then a review thread that is answered."""
    github.runner.env["RALPH_REVIEW"] = "false"
    github.add_ci("test -e repair.txt")
    issue = github.open_issue("### US-001: Story 1\n\nAcceptance criteria:\n\n- It is there\n")
    github.run_until(lambda: issue.notices, sweeps=8, may_fail=True)

    issue.pull_request.review("REQUEST_CHANGES", "", [("US-001.txt", 1, "Say more.")])
    reply = {"id": f"thread-{issue.pull_request.threads[0].comments[0].id}", "addressed": True, "message": "Said."}
    agent.always("feedback", "echo more >> US-001.txt", says(outcome="done", replies=[reply]))
    github.run_until_idle(sweeps=8, may_fail=True)

    (pull,) = issue.pull_requests
    (thread,) = pull.threads
    assert issue.status == "ready"
    assert agent.calls == ["story US-001", "repair", "feedback"]
    assert issue.commits == ["US-001: Story 1", "Fix failing checks: ci", "Address review feedback"]
    assert {path: issue.file(path) for path in issue.changed_files} == {
        "US-001.txt": "US-001\nmore\n",
        "repair.txt": "repair\n",
    }
    assert "Ready for review" in issue.status_comment
    assert ["is ready for review" in notice for notice in issue.notices] == [True, True]
    assert issue.raw.labels == ["ralph", "ralph:ready"]
    assert (pull.is_ready, pull.reviewers, pull.notices) == (True, ["alice"], [])
    assert (thread.resolved, len(thread.comments)) == (True, 2)
    assert Counter(content for content, _ in thread.comments[0].reactions) == {"eyes": 1, "rocket": 1}
    assert github.repo.workflows["ralph-sweep.yml"] is False


@pytest.mark.parametrize(("fault", "write"), CASES if IS_WHOLE else SAMPLE)
@pytest.mark.comments("ready", "ready", "thread")
def test_every_fault_ends_in_the_same_place(github, agent, fault, write):
    saboteur = Saboteur(github, fault, write)
    play(github, agent)
    assert saboteur.struck


@pytest.mark.comments("ready", "ready", "thread")
@pytest.mark.skipif(not IS_WHOLE, reason="Part of make crash-matrix.")
def test_the_matrix_covers_every_write(github, agent):
    saboteur = Saboteur(github)
    play(github, agent)
    assert saboteur.writes == WRITES, "Update WRITES."


@pytest.mark.parametrize(("stage", "signal"), WORK_CASES if IS_WHOLE else WORK_SAMPLE)
@pytest.mark.comments("ready")
def test_work_that_is_ended_after_the_agent_is_verified_again_for_free(github, agent, paid, tmp_path, stage, signal):
    name, number = STAGES[stage]
    (script := tmp_path / "stage").write_text(f"""
        echo >> {tmp_path}/$1.runs; run=$(wc -l < {tmp_path}/$1.runs)
        [ $1 = {name} ] && [ $run = {number} ] && kill -{signal} $(cat {tmp_path}/pid) && [ $1 != filter ] && sleep 60
        [ $1 = gate ] && [ $1 = {name} ] && [ $run -lt {number} ] && exit 1
        [ $1 = filter ] && cat
        [ $1 != proof ] || grep -q new code.py
    """)
    (tmp_path / "sandbox/home/.gitconfig").write_text(f'[filter "stage"]\nclean = sh {script} filter\n')
    setup, gate = f"echo $PPID > {tmp_path}/pid; sh {script} setup", f"quality_gates.a = 'sh {script} gate'"
    github.configure(f"review = false\nsetup = '{setup}'\nfix = 'sh {script} fix'", gate)
    github.push({"code.py": "old\n", ".gitattributes": "package.json filter=stage\n"})
    report = says(outcome="done", summary="Made it new.", verify=f"sh {script} proof")
    agent.always("story", "echo new > code.py; echo '{}' > package.json; echo t > test_code.py", report)
    issue = github.open_issue("### US-001: Story 1\n\nAcceptance criteria:\n\n- It is there\n")

    github.run_until_idle(may_fail=True)

    state = issue.state
    assert (issue.status, agent.calls, issue.commits) == ("ready", ["story US-001"], ["US-001: Story 1"])
    assert issue.changed_files == ["code.py", "package.json", "test_code.py"]
    assert (state.ledger[0].failure.fault, state.iterations) == ("unverified", 1)
    assert (state.stories["US-001"].proof.verdict, state.stories["US-001"].summary) == ("checked", "Made it new.")
    assert state.cost_usd == sum(paid.charges) == 2
