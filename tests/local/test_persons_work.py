"""What a person has not committed is neither lost nor committed, and their unfinished loop is not passed over."""

import pytest

from tests.rig.laptop import prd


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_status_hides_is_refused(laptop, mark):
    laptop.commit({"prd.json": prd("Add"), "local.cfg": "shared\n", "same.cfg": "shared\n"})
    laptop.git("update-index", mark, "local.cfg", "same.cfg")
    laptop.write({"local.cfg": "mine\n"})

    output = laptop.expect(2, "run")

    assert "local.cfg (git hides its edit" in output
    assert "same.cfg" not in output
    assert laptop.read("local.cfg") == "mine\n"


def test_a_moved_submodule_that_git_is_told_to_ignore_is_refused(laptop):
    laptop.git("clone", "--quiet", ".", "lib")
    modules = '[submodule "lib"]\npath = lib\nurl = ./lib\nignore = all\n'
    laptop.commit({"prd.json": prd("Add"), ".gitmodules": modules})
    laptop.git("-C", "lib", "commit", "--quiet", "--allow-empty", "-m", "Mine")

    assert "  lib\n" in laptop.expect(2, "run")


def test_a_stash_that_the_agent_pops_is_put_back_and_not_committed(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    laptop.write({"README.md": "Mine\n", "idea.txt": "Mine\n"})
    laptop.git("stash", "push", "--include-untracked", "--message", "later")
    stashes = laptop.git("stash", "list", "--format=%H %gs")
    agent.once("story", "git stash; git stash pop", "echo one > one.txt")

    laptop.expect(0, "run")

    assert agent.calls == ["story US-1", "story US-1", "review"]
    assert laptop.git("stash", "list", "--format=%H %gs") == stashes
    assert (laptop.git("log", "--branches", "--format=%h", "-GMine"), laptop.uncommitted) == ("", [])


def test_uncommitted_specs_and_ralphs_own_files_outlast_the_agent(laptop, agent):
    mine = dict.fromkeys([".claude/skills/ralph-run/SKILL.md", ".github/workflows/ralph.yml", "specs/a.md"], "Mine\n")
    laptop.write({"prd.json": prd("Add"), **mine})
    agent.once("story", "rm -r specs", "echo more >> .claude/skills/ralph-run/SKILL.md", "echo one > one.txt")

    laptop.expect(0, "run")

    assert {name: laptop.read(name) for name in laptop.uncommitted} == mine


def test_a_plan_that_the_agent_writes_does_not_end_a_prompts_loop_and_a_persons_plan_is_taken(laptop, agent):
    laptop.commit({"PROMPT.md": "Build it, and keep notes in fix_plan.md.\n"})
    agent.once("story", "echo '- [x] The first part' > fix_plan.md")
    laptop.expect(1, "run", "--once")

    assert "Follow PROMPT.md" in laptop.expect(0, "run", "--dry-run")

    laptop.write({"prd.json": prd("Add")})
    assert "Add works" in laptop.expect(0, "run", "--dry-run")


def test_an_ignored_file_that_the_agent_lets_in_is_neither_committed_nor_removed(laptop, agent):
    laptop.commit({"prd.json": prd("Add", "Remove"), ".gitignore": ".env*\n"})
    laptop.write({".env": "KEY=mine\n"})
    agent.once("story", "echo '!.env' >> .gitignore")

    laptop.expect(0, "run")

    assert ".env" not in laptop.git("log", "--name-only", "--format=").split()
    assert laptop.read(".env") == "KEY=mine\n"
