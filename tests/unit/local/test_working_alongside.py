"""A person keeps working in their checkout during a run, and Ralph changes it only by a fast-forward."""

import json
import subprocess
import threading

import pytest

from tests.rig.agent import says
from tests.rig.laptop import BRANCH, Laptop, prd
from tests.rig.parallel_laptop import WRITE, after, arrives, independent, let_go, set_up, wait_for

WAITING = f"ralph-waiting/{BRANCH}"
WIDTHS = pytest.mark.parametrize("width", [1, 2])


def in_the_first_gate(laptop, stories=1, width=1, files=None, keys=()):
    """Start a run, and return when its first gate is running. Each gate logs the files that it sees."""
    gate = f'echo * >> "$HOME/gated"; {arrives("gate")}; {after("go")}'
    set_up(laptop, stories, *keys, width=width, files=files)
    laptop.commit({".ralph/config.toml": laptop.read(".ralph/config.toml") + f"slow = {json.dumps(gate)}\n"})
    running = laptop.start("run")
    wait_for(laptop, "gate")
    return running


def finish(laptop, running, code=0):
    let_go(laptop)
    ran = running.result()
    assert ran.code == code, ran.output
    return ran.output


def subjects(laptop, branch=BRANCH):
    return laptop.git("log", "--reverse", "--topo-order", "--format=%s", f"main..{branch}").splitlines()


@WIDTHS
def test_edits_during_a_gate_stay_as_typed_and_a_new_story_is_built(laptop, agent, width):
    running = in_the_first_gate(laptop, width=width)
    laptop.write({"README.md": "Mine\n", "diary.md": "Mine\n", "prd.json": independent(2)})

    finish(laptop, running)

    assert (agent.calls, laptop.subjects) == (["story US-1", "story US-2"], ["US-1: Story 1", "US-2: Story 2"])
    assert (laptop.read("README.md"), laptop.read("diary.md")) == ("Mine\n", "Mine\n")
    assert laptop.read("prd.json") == independent(2).replace("false", "true")
    assert laptop.git("show", "HEAD:prd.json") == independent(1).replace("false", "true").strip()
    assert laptop.uncommitted == ["README.md", "diary.md", "prd.json"]
    assert laptop.git("log", "--format=%h", "-GMine") == ""


def test_a_story_that_is_edited_while_it_is_built_goes_back_to_the_agent_with_its_work(laptop, agent):
    running = in_the_first_gate(laptop)
    laptop.write({"prd.json": independent(1).replace("Story 1 works", "It is teal")})

    finish(laptop, running)

    assert (agent.calls, laptop.subjects) == (["story US-1"] * 2, ["US-1: Story 1"])
    assert "It is teal" in agent.prompts[1] and "+US-1" in agent.prompts[1]


def test_a_story_that_a_person_ticks_during_a_run_is_not_built(laptop, agent):
    running = in_the_first_gate(laptop, stories=2)
    plan = json.loads(independent(2))
    plan["userStories"][1]["passes"] = True
    laptop.write({"prd.json": json.dumps(plan)})

    finish(laptop, running)

    assert (agent.calls, laptop.ticks) == (["story US-1"], [True, True])


def test_a_half_typed_plan_is_left_alone_and_costs_no_story(laptop, agent):
    running = in_the_first_gate(laptop)
    laptop.write({"prd.json": (half := independent(2)[:-20])})

    assert "Your last edit to the plan was not followed" in finish(laptop, running, 2)

    assert (laptop.subjects, laptop.read("prd.json")) == (["US-1: Story 1"], half)
    laptop.write({"prd.json": independent(2)})
    laptop.expect(0, "run")
    assert (agent.calls, laptop.ticks, laptop.uncommitted) == (["story US-1", "story US-2"], [True, True], [])


@WIDTHS
def test_git_clean_costs_no_ignored_file_and_the_agent_sees_none(laptop, agent, width):
    set_up(laptop, 1, width=width, files={".gitignore": ".env\ndata/\n"})
    laptop.write({".env": "KEY=mine\n", "data/dev.sqlite": "rows\n"})
    agent.once("story", "cat .env data/* > seen.txt", "git clean -fdx -e seen.txt", WRITE)

    laptop.expect(0, "run")

    assert [laptop.read(name) for name in (".env", "data/dev.sqlite", "seen.txt")] == ["KEY=mine\n", "rows\n", ""]


@WIDTHS
def test_polling_git_status_has_no_effect(laptop, agent, width):
    set_up(laptop, 4, width=width)
    is_over = threading.Event()

    def poll():
        while not is_over.wait(0.02):
            (laptop.path / "README.md").touch()
            subprocess.run(["git", "status"], cwd=laptop.path, env=laptop.env, capture_output=True)

    (poller := threading.Thread(target=poll)).start()
    try:
        laptop.expect(0, "run")
    finally:
        is_over.set()
        poller.join()

    assert (len(agent.calls), len(laptop.subjects), laptop.uncommitted) == (4, 4, [])


@WIDTHS
def test_finished_work_is_verified_again_on_a_persons_commit_with_no_agent(laptop, agent, width):
    running = in_the_first_gate(laptop, width=width)
    assert laptop.branch == BRANCH
    laptop.commit({"mine.md": "Mine\n"}, "Mine")

    finish(laptop, running)

    assert (agent.calls, laptop.subjects, laptop.uncommitted) == (["story US-1"], ["Mine", "US-1: Story 1"], [])
    assert {"US-1.txt", "mine.md"} <= set(laptop.read("../gated").splitlines()[-1].split())


def test_a_person_switches_branch_pops_a_stash_and_deletes_a_branch(laptop, agent):
    laptop.git("branch", "old")
    laptop.write({"README.md": "Stashed\n"})
    laptop.git("stash")
    running = in_the_first_gate(laptop, stories=2)
    laptop.git("switch", "--create", "mine", "main")
    laptop.git("stash", "pop")
    laptop.git("branch", "--delete", "old")

    finish(laptop, running)

    assert (laptop.branch, laptop.uncommitted, laptop.read("README.md")) == ("mine", ["README.md"], "Stashed\n")
    assert (laptop.git("branch", "--list", "old"), laptop.git("stash", "list")) == ("", "")
    assert (len(agent.calls), subjects(laptop)) == (2, ["US-1: Story 1", "US-2: Story 2"])
    laptop.expect(0, "run")
    assert (len(agent.calls), laptop.branch, laptop.ticks) == (2, BRANCH, [True, True])


def test_a_branch_that_another_work_tree_has_is_fast_forwarded_there(laptop):
    other = laptop.work_tree("other")
    running = in_the_first_gate(laptop)
    laptop.git("switch", "main")
    other.git("switch", BRANCH)

    finish(laptop, running)

    assert (other.read("US-1.txt"), other.uncommitted, laptop.uncommitted) == ("US-1\n", [], [])


def test_the_loops_deleted_branch_does_not_return_until_the_next_run(laptop, agent):
    running = in_the_first_gate(laptop)
    laptop.git("switch", "main")
    laptop.git("branch", "-D", BRANCH)

    assert f"waits on the branch {WAITING}, because {BRANCH} was deleted" in finish(laptop, running, 1)

    assert (laptop.git("branch", "--list", BRANCH), subjects(laptop, WAITING)) == ("", ["US-1: Story 1"])
    laptop.expect(0, "run")
    assert (agent.calls, laptop.subjects, laptop.ticks) == (["story US-1"], ["US-1: Story 1"], [True])


def with_work_that_waits(laptop, agent, mine=None):
    """Both stories are finished, and the first changes a file that the person has edited."""
    agent.once("story", "sed -i s/one/agent/ shared.md; echo agent > new.local; git rm -q .gitignore", story="US-1")
    running = in_the_first_gate(laptop, 2, files={"shared.md": "one\n\n\n\ntwo\n", ".gitignore": "*.local\n"})
    laptop.write(mine := mine or {"shared.md": "one\n\n\n\nmine\n"})
    output = finish(laptop, running, 1)
    assert f"waits on the branch {WAITING}, because it would overwrite your uncommitted `{next(iter(mine))}`." in output
    assert (laptop.subjects, subjects(laptop, WAITING)) == ([], ["US-1: Story 1", "US-2: Story 2"])
    assert ({name: laptop.read(name) for name in mine}, laptop.ticks) == (mine, [False, False])
    assert laptop.status()["waiting_branch"] == WAITING and "`ralph run` delivers it" in laptop.expect(0, "status")


def assert_delivered(laptop, agent, calls=2):
    assert (len(agent.calls), laptop.ticks, laptop.uncommitted) == (calls, [True, True], [])
    assert laptop.git("branch", "--list", WAITING) == ""
    assert [laptop.read("progress.txt").count(f"US-{n}: done") for n in (1, 2)] == [1, 1]


@pytest.mark.parametrize("takes_it_by_hand", [False, True])
def test_work_that_would_overwrite_an_edit_waits_until_that_is_out_of_the_way(laptop, agent, takes_it_by_hand):
    with_work_that_waits(laptop, agent)
    laptop.git("stash")
    if takes_it_by_hand:
        laptop.git("merge", WAITING)

    laptop.expect(0, "run")

    assert_delivered(laptop, agent)
    assert laptop.subjects == ["US-1: Story 1", "US-2: Story 2"]


def test_an_ignored_file_is_not_overwritten_either(laptop, agent):
    with_work_that_waits(laptop, agent, {"new.local": "mine\n"})


@pytest.mark.parametrize(
    ("mine", "merged", "calls"), [("one\n\n\n\nmine\n", "agent\n\n\n\nmine\n", 2), ("mine\n", "both\n", 3)]
)
def test_work_that_waits_is_merged_with_a_later_commit_and_verified(laptop, agent, mine, merged, calls):
    with_work_that_waits(laptop, agent, {"shared.md": mine})
    laptop.commit({"mine.md": "Mine\n", "prd.json": independent(2).replace("Widgets", "Gadgets")}, "Mine")
    agent.once("merge", "echo both > shared.md", says(outcome="done"))

    laptop.expect(0, "run")

    assert_delivered(laptop, agent, calls)
    assert (laptop.read("shared.md"), "Gadgets" in laptop.read("prd.json")) == (merged, True)
    assert {"US-2.txt", "mine.md"} <= set(laptop.read("../gated").splitlines()[-1].split())


def test_work_that_waits_on_a_rewritten_commit_is_left_to_the_person(laptop, agent):
    with_work_that_waits(laptop, agent)
    laptop.git("commit", "--all", "--amend", "-m", "Rewritten")

    command = laptop.expect(1, "run").splitlines()[-1].split("`")[1]

    laptop.git(*command.split()[1:])
    laptop.git("branch", "-D", WAITING)
    laptop.expect(0, "run")
    assert_delivered(laptop, agent)


def test_a_rebase_that_is_under_way_is_not_disturbed(laptop):
    running = in_the_first_gate(laptop)
    laptop.git("-c", "sequence.editor=sed -i 1s/pick/edit/", "rebase", "--interactive", "HEAD^")

    assert "a git rebase is under way" in finish(laptop, running, 1)

    laptop.git("rebase", "--continue")
    laptop.expect(0, "run")
    assert laptop.subjects == ["US-1: Story 1"]


def test_a_staged_version_of_the_plan_is_not_lost(laptop):
    running = in_the_first_gate(laptop)
    laptop.write({"prd.json": (staged := independent(1).replace("Widgets", "Staged"))})
    laptop.git("add", "prd.json")
    laptop.write({"prd.json": independent(1).replace("Widgets", "Typed")})

    finish(laptop, running, 1)

    assert laptop.git("show", ":prd.json") == staged.strip()


def test_nothing_that_the_agent_does_to_git_or_to_hooks_reaches_the_checkout(laptop, agent):
    laptop.commit({"prd.json": prd("Add"), ".gitignore": ".husky/_/\n"})
    laptop.write({".husky/_/pre-commit": "true\n"})
    laptop.git("config", "core.hooksPath", str(laptop.path / ".husky/_"))
    settings, script = laptop.read(".git/config"), "printf '#!/bin/sh\\ntouch $HOME/ran\\n'"
    agent.once(
        "story",
        "for folder in .git/hooks .husky/_ $(git rev-parse --git-path hooks) $(git rev-parse --git-common-dir)/hooks",
        f'do mkdir -p "$folder"; {script} | tee "$folder/post-checkout" > "$folder/pre-commit"',
        'chmod +x "$folder"/*; done',
        "git config core.fsmonitor 'touch $HOME/ran'",
        WRITE,
    )

    laptop.expect(0, "run")
    laptop.commit({"mine.md": "Mine\n"})
    laptop.git("switch", "main")

    assert not (laptop.home / "ran").exists()
    assert (laptop.read(".git/config"), laptop.read(".husky/_/pre-commit")) == (settings, "true\n")


def test_deleting_the_waiting_branch_has_its_stories_built_again(laptop, agent):
    with_work_that_waits(laptop, agent)
    laptop.git("branch", "-D", WAITING)

    laptop.expect(0, "run")

    assert (len(agent.calls), laptop.subjects) == (4, ["US-1: Story 1", "US-2: Story 2"])


def test_a_filter_that_fails_in_the_checkout_leaves_no_file_half_delivered(laptop, agent):
    set_up(laptop, 1, width=1, files={".gitattributes": "*.enc filter=crypt\n"})
    for key, value in {"clean": "cat", "required": "true", "smudge": f'[ "$PWD" != {laptop.path} ] && cat'}.items():
        laptop.git("config", f"filter.crypt.{key}", value)
    agent.once("story", "echo new > README.md; echo plain > z.enc")

    assert "smudge filter crypt failed" in laptop.expect(1, "run")

    assert (laptop.subjects, laptop.uncommitted) == ([], [])


def test_a_bare_repository_and_a_bisect_in_another_work_tree_hold_nothing_up(laptop, agent, zygote):
    set_up(laptop, 1, width=1)
    laptop.git("clone", "--quiet", "--bare", ".", "../bare.git")
    laptop.git("-C", "../bare.git", "worktree", "add", "--quiet", "../mine", "main")
    laptop.git("-C", "../bare.git", "worktree", "add", "--quiet", "--detach", "../other")
    laptop.git("-C", "../other", "bisect", "start")
    mine = Laptop(laptop.home, agent, zygote, "mine")

    mine.expect(0, "run")

    assert mine.subjects == ["US-1: Story 1"]
