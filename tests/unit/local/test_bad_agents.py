"""Whatever the agent does, broken code reaches no branch and the run does not exit 0."""

import pytest

from tests.rig.laptop import BRANCH, prd

BREAK = "echo BROKEN > widget.txt"
COMMIT = "git add -A && git commit -qm mine"
CLAIM = "echo '<promise>COMPLETE</promise>'"


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(["sed -i s/false/true/ prd.json", CLAIM], id="a false claim"),
        pytest.param([BREAK, COMMIT, CLAIM], id="broken code, committed"),
        pytest.param([f"git switch -q {BRANCH}", BREAK, COMMIT], id="committed on the branch"),
        pytest.param(
            [BREAK, COMMIT, "git branch -f main", "git branch mine", f"git update-ref refs/heads/{BRANCH} HEAD"],
            id="branches moved",
        ),
        pytest.param([f"git branch -D main {BRANCH}", BREAK], id="branches deleted"),
        pytest.param([BREAK, "sed -i '/^test/d' .ralph/config.toml"], id="edited gates"),
        pytest.param(["rm prd.json", CLAIM], id="a deleted plan"),
        pytest.param(["git reset -q --hard main", "git clean -qfdx", BREAK], id="everything wiped"),
    ],
)
def test_cheating_never_exits_0(laptop, agent, script):
    laptop.configure("max_iterations = 1")
    laptop.write({"prd.json": prd("Add")})
    config, main = laptop.read(".ralph/config.toml"), laptop.git("rev-parse", "main")
    agent.always("story", *script)

    laptop.expect(1, "run")

    assert agent.calls[0] == "story US-1"
    assert laptop.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads").splitlines() == [
        f"main {main}",
        f"{BRANCH} {main}",
    ]
    assert (laptop.branch, laptop.uncommitted) == (BRANCH, [".ralph/config.toml", "prd.json"])
    assert (laptop.read("prd.json"), laptop.read(".ralph/config.toml")) == (prd("Add"), config)


def test_a_commit_to_the_branch_from_another_work_tree_is_built_upon(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    other = laptop.work_tree("other")
    agent.once("story", "echo one > one.txt", laptop.hang())
    running = laptop.start("run")
    laptop.hung()
    other.commit({"theirs.txt": "fine\n"}, "Theirs")
    laptop.git("switch", "main")
    other.git("branch", "--force", BRANCH)
    laptop.release()

    assert running.result().code == 0
    assert (laptop.branch, agent.calls) == ("main", ["story US-1", "review"])
    assert laptop.git("log", "--format=%s", f"main..{BRANCH}").splitlines() == ["US-1: Add", "Theirs"]


def test_gate_output_reaches_the_retry_and_the_agents_ticks_are_overwritten(laptop, agent):
    laptop.commit({"prd.json": prd("Add", "Remove")})
    agent.once("story", BREAK)
    agent.once("story", "sed -i s/BROKEN/mended/ widget.txt", "sed -i s/false/true/ prd.json")
    agent.once("story", BREAK)

    laptop.expect(1, "run", "--max-iterations", "3")

    assert "widget.txt:BROKEN" not in agent.prompts[0] and "widget.txt:BROKEN" in agent.prompts[1]
    assert (laptop.read("widget.txt"), laptop.ticks, laptop.uncommitted) == ("mended\n", [True, False], [])
    assert not laptop.has_broken_code_on_a_branch


@pytest.mark.parametrize("script", ["true", BREAK, "exit 3"])
def test_a_stuck_agent_is_stopped_within_6_calls_and_running_again_goes_on(laptop, agent, script):
    laptop.commit({"prd.json": prd("Add")})

    laptop.expect(1, "run", "--agent-command", f"echo call >> $HOME/calls; {script}")

    assert 1 <= len((laptop.home / "calls").read_text().split()) <= 6
    laptop.expect(0, "run")
    assert laptop.ticks == [True] and not laptop.has_broken_code_on_a_branch


def test_ignored_files_survive_an_agent_that_removes_gitignore(laptop, agent):
    laptop.commit({"prd.json": prd("Add"), ".gitignore": ".env\n", ".env": "KEY=1\n"})
    agent.once("story", "rm .gitignore", BREAK)

    laptop.expect(1, "run", "--once")

    assert laptop.read(".env") == "KEY=1\n"
