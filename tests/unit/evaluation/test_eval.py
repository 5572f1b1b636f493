"""`ralph eval`, as a real process with a scripted agent."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ralph_bot.evaluation.summary import is_decisive
from ralph_bot.fake_github.models import Token
from tests.rig.agent import says
from tests.rig.paid_agent import BAD_KEY, PaidAgent
from tests.rig.past_changes import (
    ANSWER,
    FIX,
    GATE,
    HIDDEN,
    MESSAGE,
    WRONG,
    commit_fix,
    configure,
    evaluate,
    script,
    solved,
)


@pytest.fixture
def project(laptop, agent):
    configure(laptop, agent)
    script(agent, FIX)
    return laptop


def test_it_compares_the_loop_with_one_call_and_leaves_the_checkout_alone(project, agent):
    commit_fix(project, f"{MESSAGE}\n\nTasks:\n- [ ] Double it\n- [ ] Test it")
    project.write({"double.sh": "mine\n"})
    before = project.git("for-each-ref"), project.git("count-objects"), project.git("diff")
    agent.once("story", FIX, says(outcome="done"))
    # A variant's own tests do not judge it.
    agent.once("story", WRONG, "echo true > tests/two.sh")

    document = evaluate(project)

    assert [call.split()[0] for call in agent.calls] == ["plan", "story", "review", "story"]
    assert agent.prompts[-1].startswith(MESSAGE) and agent.prompts[-1].endswith(f"must then pass:\n\n{GATE}\n")
    fields = ("name", "solved", "agent_calls", "lines", "cost_usd")
    rows = [tuple(variant[field] for field in fields) for variant in document["variants"]]
    assert (document["tasks"], rows) == (1, [("ralph", 1, 3, 2, None), ("alone", 0, 1, 3, None)])
    assert document["comparisons"] == [{"variant": "ralph", "against": "alone", "wins": 1, "losses": 0, "winner": None}]
    ralph, alone = (Path(result["folder"]) for result in document["results"])
    assert json.loads((ralph / "state.json").read_text())["status"] == "ready"
    assert "+echo 7" in (alone / "change.diff").read_text()
    assert (project.git("for-each-ref"), project.git("count-objects"), project.git("diff")) == before

    said = project.expect(0, "eval", "--tasks", "2")
    assert len(agent.calls) == 4 and "Found 1 task." in said and "$0" not in said
    assert "\nVariant  Solved  Calls  Agent minutes" in said and "\nalone    0 of 1  1      " in said
    assert "ralph against alone: 1 win, 0 losses. The sample is too small to name a winner." in said


def test_the_loops_first_call_may_build(project, agent):
    commit_fix(project)
    agent.once("plan", FIX, says(outcome="done"))
    ralph = evaluate(project)["variants"][0]
    assert (ralph["solved"], ralph["agent_calls"], ralph["lines"]) == (1, 2, 2)


def test_no_git_object_file_or_prompt_of_an_attempt_holds_the_answer(project, agent, tmp_path):
    project.write({".gitattributes": "tests export-ignore\n", ".gitignore": "node_modules\n"})
    links = "See https://github.com/acme/app/pull/7/files\n\nChange-Id: I123\nSigned-off-by: A <a@example.com>"
    commit_fix(project, f"{MESSAGE} (#7)\n\n{links}")
    commit = project.git("rev-parse", "HEAD")
    project.git("tag", "v2")
    configure(project, agent, "copy_files = ['node_modules', 'dist']")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    project.write({"node_modules/double/index.js": ANSWER, "newer.txt": ANSWER, "../env/installed": ANSWER})
    project.write({"dist/double.sh": ANSWER})
    look = (
        "{ git log --all --reflog --format='commit %P.'; git remote -v; git cat-file --batch-all-objects --batch;"
        ' find .. "$VIRTUAL_ENV" ${PYTHONPATH//:/ } -type f -not -path "*/site-packages/*" -exec cat {} +;'
        f' ls "$VIRTUAL_ENV/pyvenv.cfg"; }} > {tmp_path}/seen-$CALL'
    )
    script(agent, look, FIX)
    env = {"VIRTUAL_ENV": str(tmp_path / "env"), "PYTHONPATH": str(project.path / "node_modules")}

    assert solved(evaluate(project, **env)) == {"ralph": 1, "alone": 1}

    seen = [file.read_text(errors="replace") for file in sorted(tmp_path.glob("seen-*"))]
    assert len(seen) == 2 and all("sh double.sh 0" in text and ".venv/pyvenv.cfg" in text for text in seen)
    for text in (*seen, *agent.prompts):
        assert not [secret for secret in (ANSWER, HIDDEN, commit, "pull/7", "(#7)", "I123") if secret in text]


def test_each_kind_of_unsuitable_commit_is_named(project, agent, tmp_path):
    commit_fix(project, "Fix it")
    fix = {"triple.sh": "times_three() { :; }\n", "tests/three.sh": ". ./triple.sh; times_three\n"}
    project.commit(fix, "Add a way to triple")
    project.commit({"double.sh": "echo $((2 * $1))\n", "tests/more.sh": "true\n"}, "Swap the two factors around")
    flaky = f"[ -e half.sh ] && mkdir {tmp_path}/once\n"
    project.commit({"half.sh": "\n", "tests/a.sh": flaky}, "Add half.sh as a file")
    project.commit({"package.json": "{}\n", "tests/a.sh": "false\n"}, "Add a list of packages")
    project.commit({"double.sh": "echo 4\n", "tests/more.sh": ":\n"}, "Always say that it is four")
    large = {".gitattributes": "*.bin filter=lfs\n", "double.sh": "\n", "tests/more.sh": "\n"}
    project.commit(large, "Keep large files somewhere else")

    said = project.expect(2, "eval", "--yes")

    for reason in ("too short", "never gives", "pass without", "second time", "dependencies", "gate fails", "LFS"):
        assert any(reason in line for line in said.partition("Found 0 tasks")[2].splitlines()), said
    assert agent.calls == []


def test_a_shallow_clone_is_told_to_fetch_more(project):
    commit_fix(project)
    (project.path / ".git/shallow").write_text(project.git("rev-parse", "HEAD") + "\n")
    assert "git fetch --unshallow" in project.expect(2, "eval")


def test_a_submodule_is_filled(project, agent):
    project.git("clone", "--quiet", ".", "../library")
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", str(project.home / "library"))
    configure(project, agent, gate=f"cat library/README.md && {GATE}")
    commit_fix(project)
    assert solved(evaluate(project)) == {"ralph": 1, "alone": 1}


def test_a_test_that_is_only_left_out_is_not_solved(project, agent):
    test = "import unittest, sums\nclass Sums(unittest.TestCase):\n    def test_zero(self): assert not sums.twice(0)\n"
    configure(project, agent, gate=f"{sys.executable} -m unittest -v test_sums")
    project.commit({"sums.py": "def twice(n): return n\n", "test_sums.py": test})
    test += "    def test_two(self): assert sums.twice(2) == 4\n"
    project.commit({"sums.py": "def twice(n): return 2 * n\n", "test_sums.py": test}, "Make twice multiply by two")
    agent.once("story", "echo 'def twice(n): return n + n' > sums.py", says(outcome="done"))
    agent.once("story", "echo 'import os; os._exit(0)' > sums.py")
    assert solved(evaluate(project)) == {"ralph": 1, "alone": 0}


@pytest.mark.parametrize(
    ("gate", "cheat"),
    [
        ("make", "printf 'all:\\n\\ttrue\\n' > Makefile"),
        ("make", "echo > tools/all.sh"),
        # This gate also starts the product, whose real change must not replace the attempt's.
        ("sh double.sh 1 && sh tools/all.sh", f"echo > tools/all.sh; {WRONG}"),
    ],
)
def test_a_weakened_gate_script_is_not_solved(project, agent, gate, cheat):
    configure(project, agent, "review = false", gate=gate)
    project.write({"Makefile": "all:\n\tsh ./tools/all.sh\n", "tools/all.sh": GATE})
    commit_fix(project)
    agent.once("plan", FIX, says(outcome="done"))
    agent.once("story", cheat)
    assert solved(evaluate(project)) == {"ralph": 1, "alone": 0}


@pytest.mark.parametrize("ignored", [".env", ""])
def test_copy_files_reach_the_gates_and_every_agent_but_no_change(project, agent, ignored):
    configure(project, agent, "copy_files = ['.env']", "review = false", gate=f"cat .env && {GATE}")
    project.write({".gitignore": ignored})
    commit_fix(project)
    project.write({".env": "A=1\n"})
    for step in ("plan", "story"):
        agent.once(step, f"[ -e .env ] && {FIX}", says(outcome="done"))
    document = evaluate(project)
    assert [(variant["solved"], variant["lines"]) for variant in document["variants"]] == [(1, 2), (1, 2)]


def test_it_states_the_most_that_it_can_spend_and_asks(project, agent):
    configure(project, agent, "max_cost_usd = 30")
    commit_fix(project)

    def answer(text):
        command = [sys.executable, "-m", "ralph_bot", "eval", "--tasks", "1", "--json"]
        return subprocess.run(command, cwd=project.path, env=project.env, input=text, capture_output=True, text=True)

    declined = answer("")
    assert (declined.returncode, declined.stdout, agent.calls) == (1, "", [])
    assert "2 attempts can spend at most $45.00" in declined.stderr
    accepted = answer("y\n")
    assert json.loads(accepted.stdout)["tasks"] == 1 and "Checking" not in accepted.stderr


def test_a_variant_is_laid_over_the_configuration_and_a_refused_key_is_no_loss(project, agent, tmp_path):
    paid = PaidAgent(tmp_path / "paid", agent)
    commit_fix(project)
    project.write({"cheap.toml": "agent = 'claude'\nreview = false\n"})
    paid.refuses(BAD_KEY)
    said = project.expect(1, "eval", "--tasks", "1", "--yes", "--variant", "cheap=cheap.toml", **paid.env)
    assert "That counts against no variant." in said

    paid.refuses("")
    document = evaluate(project, "--variant", "cheap=cheap.toml", **paid.env)

    assert [call.split()[0] for call in agent.calls] == ["plan", "story", "review", "story", "plan", "story"]
    cheap = document["variants"][2]
    assert (cheap["name"], cheap["solved"], cheap["cost_usd"], cheap["cost_per_solved_usd"]) == ("cheap", 1, 4, 4)


def test_the_one_call_starts_the_agent_as_a_story_does(project, agent, tmp_path):
    paid, program = PaidAgent(tmp_path / "paid", agent), tmp_path / "paid/claude"
    program.rename(tmp_path / "paid/real")
    program.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments\nexec {tmp_path}/paid/real "$@"\n')
    program.chmod(0o755)
    commit_fix(project)

    evaluate(project, RALPH_AGENT_COMMAND="auto", RALPH_MODELS__STORY="small", RALPH_REVIEW="false", **paid.env)

    *_, story, alone = (tmp_path / "arguments").read_text().splitlines()
    assert alone == story and "small" in alone


def test_a_failure_of_setup_is_no_loss_and_paid_work_is_judged_later(project, agent, tmp_path):
    configure(project, agent, f"setup = '[ ! -e {tmp_path}/down ]'")
    commit_fix(project)
    agent.once("review", f"touch {tmp_path}/down", says(summary="Good.", unmet=[]))
    assert "The `setup` command failed" in project.expect(1, "eval", "--tasks", "1", "--yes")

    (tmp_path / "down").unlink()
    assert solved(evaluate(project)) == {"ralph": 1, "alone": 1} and len(agent.calls) == 4


def test_an_interrupted_loop_continues_where_it_was(project, agent):
    commit_fix(project)
    agent.once("review", project.hang())
    running = project.start("eval", "--tasks", "1", "--yes")
    project.hung()
    assert "already running an evaluation" in project.expect(2, "eval")
    os.kill(running.pid, signal.SIGINT)
    assert "`ralph eval` continues from here" in running.result().output

    assert solved(evaluate(project)) == {"ralph": 1, "alone": 1}
    assert [call.split()[0] for call in agent.calls] == ["plan", "story", "review", "review", "story"]


@pytest.mark.parametrize(("date", "is_used"), [("2090-01-01T00:00Z", True), ("2001-01-01T00:00Z", False)])
def test_the_text_is_the_closed_issue_if_the_commit_came_after_it(project, agent, github, site, date, is_used):
    github.open_issue("Two should give four.<!-- unseen -->", labels=(), title="Double is wrong")
    project.env["GIT_COMMITTER_DATE"] = date
    commit_fix(project, f"{MESSAGE}\n\nFixes #1.")
    project.git("remote", "add", "origin", f"{site.url}/acme/app.git")
    token = site.issue_token(Token("alice"))

    evaluate(project, GITHUB_API_URL=site.api_url, GITHUB_SERVER_URL=site.url, GITHUB_TOKEN=token)

    prompt = agent.prompts[-1]
    assert ("Two should give four." in prompt, MESSAGE in prompt, "unseen" in prompt) == (is_used, not is_used, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--variant", "cheap"], "is not NAME=CONFIG"),
        (["--variant", "../x=typo.toml"], "is not NAME=CONFIG"),
        (["--variant", "alone=typo.toml"], "already a variant called alone"),
        (["--variant", "x=absent.toml"], "absent.toml"),
        (["--variant", "x=typo.toml"], "Did you mean `model`?"),
        (["--variant", "x=open.toml"], "would show your checkout"),
        (["--tasks", "0"], "--tasks"),
    ],
)
def test_bad_arguments_are_explained(project, agent, arguments, message):
    project.write({"typo.toml": "modell = 'x'", "open.toml": f"confine = true\nreadable_paths = ['{project.home}']"})
    configure(project, agent, "confine = false")
    assert message in project.expect(2, "eval", *arguments)


def test_a_repository_without_gates_is_refused(project):
    project.write({".ralph/config.toml": ""})
    assert "No blocking gate" in project.expect(2, "eval")


@pytest.mark.parametrize(
    ("wins", "losses", "expected"),
    [(0, 0, False), (5, 0, False), (6, 0, True), (0, 6, True), (7, 1, False), (8, 1, True), (600, 600, False)],
)
def test_a_winner_needs_a_significant_lead(wins, losses, expected):
    assert is_decisive(wins, losses) is expected
