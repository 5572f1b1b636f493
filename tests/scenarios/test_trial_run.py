"""No agent is paid until `setup` and the gates have shown that they can run, and a broken `setup` is repaired."""

import pytest

from tests.rig.github import ONE_STORY
from tests.rig.laptop import prd

pytestmark = pytest.mark.usefixtures("without_review")
CODE = {"app.py": "print()\n"}
BRANCH = "dependabot/npm/left-2.0"
INSTALL = "cmp deps.txt deps.lock || { echo the lock file is stale; exit 1; }; cp deps.lock installed"


def gates(command, *keys):
    return "\n".join(["[quality_gates.test]", f"cmd = '{command}'", *keys, ""])


@pytest.mark.comments("ready")
@pytest.mark.parametrize(
    ("gate", "advice"),
    [
        (gates("no-such-linter"), "a program or file is missing. Correct the command, or have `setup` install that."),
        (gates("sleep 600", "timeout = 0.2"), "timed out after 0.2 seconds. Raise its `timeout`"),
    ],
)
def test_a_gate_that_cannot_run_stops_the_loop_before_planning(github, agent, gate, advice):
    github.push(CODE)
    github.configure(gates=gate)
    issue = github.open_issue("Make it better.")
    github.run_until_idle()

    assert (issue.status, agent.calls) == ("needs_help: gate_cannot_run", [])
    assert advice in issue.hear()

    github.configure()
    issue.comment("/ralph resume")
    github.run_until_idle()
    assert issue.status == "ready"


@pytest.mark.comments("ready", "ready", "ready", "ready")
def test_a_configuration_is_proven_once_for_the_repository_and_again_when_it_changes(github, tmp_path):
    gate = gates(f"[ -e US-001.txt ] || echo base >> {tmp_path}/runs")
    github.push(CODE)
    trials = []
    for settings in ("", "", "max_repairs = 1", "setup = 'true'"):
        github.configure(settings, gate)
        github.open_issue(ONE_STORY)
        github.run_until_idle()
        trials.append((tmp_path / "runs").read_text().count("base"))

    assert trials == [1, 1, 1, 2]


@pytest.mark.comments("ready")
@pytest.mark.parametrize(
    "gate", [gates("test -e US-001.txt"), gates("true") + '[quality_gates.lint]\ncmd = "absent"\nblocking = false']
)
def test_a_gate_that_merely_fails_or_blocks_nothing_does_not_stop_the_loop(github, agent, gate):
    github.push(CODE)
    github.configure(gates=gate)
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert (issue.status, agent.calls) == ("ready", ["story US-001"])


@pytest.mark.comments("ready")
def test_a_project_that_is_still_to_be_created_is_exempt(github, agent):
    github.push(dict.fromkeys(("scripts/ralph/ralph.sh", "loop.sh", "LICENSE-MIT", "specs/api.yaml", "brief.pdf"), "x"))
    github.configure("setup = 'sh install.sh'", gates("bash test.sh"))
    agent.once("story", "echo 'touch installed' > install.sh; echo 'test -e installed' > test.sh")
    issue = github.open_issue("Create the project.")

    github.run_until_idle()

    assert (issue.status, agent.calls) == ("ready", ["plan", "story P-1", "story P-2"])


@pytest.mark.comments("ready")
def test_a_setup_that_the_new_project_does_not_mend_costs_one_call_whose_work_is_kept(github, agent):
    github.configure("setup = 'sh instal.sh'")
    agent.once("story", "echo true > install.sh")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    assert (issue.status, agent.calls) == ("needs_help: setup_failed", ["story US-001"])
    assert "Correct `setup`" in issue.hear()

    github.configure("setup = 'sh install.sh'")
    issue.comment("/ralph resume")
    github.run_until_idle()
    assert (issue.status, issue.file("install.sh")) == ("ready", "true\n")


@pytest.mark.comments("ready")
def test_a_branch_that_has_what_the_base_lacks_proves_the_configuration(github, agent):
    github.push(CODE)
    github.configure(gates=gates("bash test.sh"))
    pull = github.open_pull("feature", {"test.sh": "true\n"})
    pull.comment("/ralph add a changelog entry")

    github.run_until_idle()

    assert (pull.status, agent.calls) == ("ready", ["feedback"])


def test_ralph_run_proves_its_configuration_once(laptop, agent):
    laptop.commit(CODE | {"prd.json": prd("One", "Two")})
    working = laptop.read(".ralph/config.toml")
    laptop.write({".ralph/config.toml": f"{working}lint = 'no-such-linter'\n"})

    said = " ".join(laptop.expect(1, "run").split())
    assert "no agent was started. The gate lint failed with status 127, because a program" in said
    assert agent.calls == []

    laptop.write({".ralph/config.toml": working})
    assert "to see that it can run" in laptop.expect(1, "run", "--once")
    assert "to see that it can run" not in laptop.expect(0, "run")


def dependency_update(github, files):
    github.push({"deps.txt": "left 1\n", "deps.lock": "left 1\n", "install.sh": INSTALL, ".gitignore": "installed\n"})
    github.configure("setup = 'sh install.sh'", gates("cmp deps.txt installed"))
    bump = github.open_pull(BRANCH, files, by="dependabot[bot]")
    bump.label()
    return bump


@pytest.mark.comments("ready")
def test_a_dependency_update_that_breaks_setup_is_repaired_and_setup_must_then_pass(github, agent):
    github.add_ci("sh install.sh")
    bump = dependency_update(github, {"deps.txt": "left 2\n"})
    agent.once("repair", "echo 'left 3' > deps.lock")
    agent.once("repair", "cp deps.txt deps.lock")

    github.run_until_idle(sweeps=8)

    assert (bump.status, agent.calls, bump.file("deps.lock")) == ("ready", ["repair", "repair"], "left 2\n")
    assert "the lock file is stale" in agent.prompts[0].partition("## The setup command fails")[2]
    assert "The `setup` command failed with status 1 after the change." in agent.prompts[1]


@pytest.mark.comments("ready")
def test_with_no_ci_an_update_that_breaks_setup_is_not_ready_and_is_repaired_on_request(github, agent):
    bump = dependency_update(github, {"deps.txt": "left 2\n"})
    github.run_until_idle()
    assert (bump.status, agent.calls) == ("needs_help: head_fails", [])
    assert "It passes on the base." in bump.hear()

    agent.once("feedback", "cp deps.txt deps.lock")
    bump.comment("/ralph fix it")
    github.run_until_idle()
    assert (bump.status, agent.calls) == ("ready", ["feedback"])


def test_no_agent_gets_a_setup_that_fails_on_the_base_too(github, agent):
    github.add_ci("sh install.sh")
    bump = dependency_update(github, {"deps.txt": "left 2\n"})
    github.configure("setup = 'sh instal.sh'")

    github.run_until_idle(sweeps=8)

    assert (bump.status, agent.calls) == ("needs_help: setup_failed", [])
    assert "Correct `setup`" in bump.hear()


@pytest.mark.comments("ready")
def test_a_gate_that_fails_once_setup_is_repaired_is_not_called_already_broken(github, agent):
    github.add_ci("sh install.sh")
    bump = dependency_update(github, {"deps.txt": "left 2\n"})
    github.configure("setup = 'sh install.sh'", gates("grep -q 1 deps.txt || grep -sq adapted app.txt"))
    agent.once("repair", "cp deps.txt deps.lock")
    agent.once("repair", "cp deps.txt deps.lock; echo wrong > app.txt")
    agent.once("repair", "cp deps.txt deps.lock; echo adapted > app.txt")

    github.run_until_idle(sweeps=8)

    assert (bump.status, agent.calls) == ("ready", ["repair"] * 3)
    assert "already broken" not in agent.prompts[1]


@pytest.mark.comments("ready")
def test_a_setup_that_cannot_be_repeated_is_not_blamed_on_the_change(github, agent):
    github.push(CODE | {".gitignore": "env/\n"})
    github.configure("setup = 'mkdir env'")
    agent.once("story", "echo left > requirements.txt")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    assert (issue.status, agent.calls) == ("needs_help: setup_failed", ["story US-001"])
    assert "It must work when it is run again." in issue.hear()

    github.configure("setup = 'mkdir -p env'")
    issue.comment("/ralph resume")
    github.run_until_idle()
    assert (issue.status, issue.file("requirements.txt")) == ("ready", "left\n")
