"""What a person has not committed is neither lost nor committed, and their unfinished loop is not passed over."""

import pytest

from tests.rig.laptop import BRANCH, prd


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_status_hides_is_not_overwritten(laptop, agent, mark):
    laptop.commit({"prd.json": prd("Add"), "local.cfg": "shared\n"})
    laptop.git("update-index", mark, "local.cfg")
    laptop.write({"local.cfg": "mine\n"})
    agent.once("story", "echo more >> local.cfg")

    assert "local.cfg" in laptop.expect(1, "run").splitlines()[-2]

    assert (laptop.read("local.cfg"), laptop.git("show", f"ralph-waiting/{BRANCH}:local.cfg")) == (
        "mine\n",
        "shared\nmore",
    )


def test_uncommitted_work_is_named_and_stays_out_of_the_run(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    laptop.write({"README.md": "Mine\n", "staged.md": "Mine\n", "idea.md": "Mine\n"})
    laptop.git("add", "staged.md")
    agent.once("story", "{ ls; cat README.md; } > seen.txt")

    output = laptop.expect(0, "run")

    assert "uncommitted changes to `README.md`, `staged.md`, `idea.md`" in output
    assert laptop.read("seen.txt").split() == ["README.md", "prd.json", "seen.txt", "Widgets"]
    assert laptop.git("status", "--short").splitlines() == [" M README.md", "A  staged.md", "?? idea.md"]


def test_the_agent_cannot_pop_a_persons_stash(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    laptop.write({"README.md": "Mine\n", "idea.txt": "Mine\n"})
    laptop.git("stash", "push", "--include-untracked", "--message", "later")
    stashes = laptop.git("stash", "list", "--format=%H %gs")
    agent.once("story", "git stash; git stash pop", "echo one > one.txt")

    laptop.expect(0, "run")

    assert agent.calls == ["story US-1", "review"]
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


def test_a_copied_file_that_the_agent_lets_in_is_neither_committed_nor_removed(laptop, agent):
    laptop.configure('copy_files = [".env"]')
    laptop.commit({"prd.json": prd("Add", "Remove"), ".gitignore": ".env*\n"})
    laptop.write({".env": "KEY=mine\n"})
    agent.once("story", "echo '!.env' >> .gitignore")

    laptop.expect(0, "run")

    assert ".env" not in laptop.git("log", "--name-only", "--format=").split()
    assert laptop.read(".env") == "KEY=mine\n"


def test_a_copied_file_is_not_committed_when_its_folder_is_renamed(laptop, agent):
    laptop.configure('copy_files = ["app/local.cfg"]')
    laptop.commit({"prd.json": prd("Rename"), ".gitignore": "/app/local.cfg\n", "app/main.txt": "main\n"})
    laptop.write({"app/local.cfg": "KEY=mine\n"})
    agent.once("story", "git mv app web", "cat web/local.cfg | wc -l > lines.txt")

    laptop.expect(0, "run")

    assert (laptop.read("app/local.cfg"), laptop.read("lines.txt")) == ("KEY=mine\n", "1\n")
    assert laptop.git("log", "--all", "--format=%h", "-GKEY=mine") == ""


def test_empty_folders_stay_and_what_the_agent_puts_in_one_is_committed(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    for name in ("uploads/tmp", "src"):
        (laptop.path / name).mkdir(parents=True, mode=0o700)
    agent.once("story", "mkdir src scratch", "echo one > src/one.txt")

    laptop.expect(0, "run")

    assert (laptop.path / "uploads/tmp").stat().st_mode & 0o777 == 0o700
    assert (laptop.git("show", "HEAD:src/one.txt"), (laptop.path / "scratch").exists()) == ("one", False)


def test_an_ignored_progress_file_that_the_run_makes_is_not_committed(laptop):
    laptop.commit({"prd.json": prd("Add", "Remove"), ".gitignore": "progress.txt\n"})

    laptop.expect(0, "run")

    assert laptop.git("log", "--format=%h", "--", "progress.txt") == ""
    assert "US-2" in laptop.read("progress.txt")


def test_a_refused_nested_repository_is_not_taken_for_the_persons_in_the_retry(laptop, agent):
    laptop.commit({"prd.json": prd("Add")})
    site = ("mkdir -p site", "echo page > site/index.txt", "echo one > one.txt")
    agent.once("story", *site, "cd site", "git init -q && git add . && git commit -qm Scaffold")
    agent.once("story", *site, "rm -rf site/.git")

    laptop.expect(0, "run")

    assert laptop.git("show", "HEAD:site/index.txt") == "page"
