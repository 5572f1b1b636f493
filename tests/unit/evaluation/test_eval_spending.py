"""What `ralph eval` may spend, and when it pays for an attempt again."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.rig import ROOT
from tests.rig.agent import says
from tests.rig.laptop import prd, wait_until
from tests.rig.paid_agent import PaidAgent
from tests.rig.past_changes import FIX, commit_fix, configure, evaluate, script, solved

EVAL = ("eval", "--tasks", "1", "--yes")


@pytest.fixture
def project(laptop, agent):
    configure(laptop, agent)
    script(agent, FIX)
    commit_fix(laptop)
    return laptop


@pytest.fixture
def paid(project, agent, tmp_path):
    paid = PaidAgent(tmp_path / "paid", agent)
    project.env.update(paid.env, RALPH_AGENT_COMMAND="auto")
    return paid


def interrupt(project):
    running = project.start(*EVAL)
    project.hung()
    os.kill(running.pid, signal.SIGINT)
    assert "Interrupted. `ralph eval` continues from here" in running.result().output
    project.release()


def test_attempts_share_the_daily_cap_with_runs_and_raising_it_repeats_none(project, agent, paid):
    project.env.update(RALPH_MAX_COST_USD="10", RALPH_MAX_COST_USD_PER_DAY="15")

    assert "may spend $10.00, and $9.00 is left of `max_cost_usd_per_day`" in project.expect(1, *EVAL)
    assert solved(evaluate(project, RALPH_MAX_COST_USD_PER_DAY="16")) == {"ralph": 1, "alone": 1}
    assert paid.charges == [2, 2, 2, 2]

    project.write({"prd.json": prd("One")})
    project.env.update(RALPH_MAX_COST_USD_PER_DAY="8")
    running = project.start("run")
    wait_until(lambda: project.status().get("halt"))
    os.kill(running.pid, signal.SIGINT)
    assert "max_cost_usd_per_day" in running.result().output and len(paid.charges) == 4


def test_an_interrupted_single_call_counts_against_the_cap(project, agent, paid):
    agent.once("story", FIX, says(outcome="done"))
    agent.once("story", project.hang())
    interrupt(project)

    assert paid.charges == [2, 2, 2, 1]
    assert "$3.00 is left" in project.expect(1, *EVAL, RALPH_MAX_COST_USD_PER_DAY="10")


def test_continuing_gives_a_loop_no_second_budget(project, agent, paid):
    paid.costs(8)
    project.env.update(RALPH_MAX_COST_USD="12")
    agent.once("story", project.hang())
    interrupt(project)

    ralph = evaluate(project)["results"][0]

    assert (ralph["cost_usd"], ralph["ending"]) == (12, "max_cost")


def test_an_interrupted_loop_is_kept_while_other_commits_are_checked(project, agent):
    agent.once("review", project.hang())
    interrupt(project)
    project.commit({"double.sh": "echo $((2 * $1))\n", "tests/more.sh": "true\n"}, "Swap the two factors around")

    assert solved(evaluate(project)) == {"ralph": 1, "alone": 1}
    assert [call.split()[0] for call in agent.calls] == ["plan", "story", "review", "review", "story"]


def test_other_prompts_or_another_version_make_another_attempt(project, agent, tmp_path):
    copy = shutil.copytree(ROOT / "bot/ralph_bot", tmp_path / "release/ralph_bot")

    def asks_for(changed, line):
        (copy / changed).write_text((copy / changed).read_text() + line)
        env = project.env | {"PYTHONPATH": str(copy.parent)}
        command = [sys.executable, "-m", "ralph_bot", "eval", "--tasks", "1"]
        return subprocess.run(command, cwd=project.path, env=env, input="", capture_output=True, text=True).stderr

    evaluate(project)

    assert "1 attempt can spend" in asks_for("text/prompts/templates/rules.md.j2", "Be brief.\n")
    assert "2 attempts can spend" in asks_for("__init__.py", '__version__ = "99"\n')


def test_a_question_does_not_lose_the_task(project, agent):
    agent.once("story", says(outcome="question", question="Which operator?"))
    assert solved(evaluate(project)) == {"ralph": 1, "alone": 1}
