"""Git's lock files: left over, held by a person's git, or left by the agent."""

import subprocess
import threading
from contextlib import contextmanager

import pytest

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.git.command import Git, GitError
from tests.rig.laptop import BRANCH, prd, wait_until
from tests.unit.local.test_interruptions import kill_mid_attempt

LOCKS = ["index.lock", "HEAD.lock", f"refs/heads/{BRANCH}.lock"]


def leave(laptop, name):
    lock = laptop.path / laptop.git("rev-parse", "--git-path", name)
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.touch()
    return lock


@contextmanager
def commit_in_editor(laptop):
    """A person's `git commit -a`, which holds the index until the block ends and is then abandoned."""
    marker = laptop.home / "editing"
    editor = f"touch {marker}; while [ -e {marker} ]; do sleep 0.05; done; false"
    command = ["git", "commit", "--all", "--allow-empty"]
    with subprocess.Popen(command, cwd=laptop.path, env=laptop.env | {"GIT_EDITOR": editor}) as git:
        try:
            wait_until(marker.exists)
            yield git
        finally:
            marker.unlink(missing_ok=True)


@pytest.mark.parametrize("name", LOCKS)
@pytest.mark.parametrize("is_linked", [False, True])
def test_a_left_over_lock_is_explained_before_anything_changes(laptop, agent, name, is_linked):
    laptop.commit({"prd.json": prd("Add")})
    here = laptop.work_tree("second") if is_linked else laptop
    lock, before = leave(here, name), (here.branch, here.git("for-each-ref"))

    output = here.expect(2, "run")

    assert f"The lock file {lock} exists" in output and f"run `rm {lock}`" in output
    assert (agent.calls, (here.branch, here.git("for-each-ref"))) == ([], before)
    lock.unlink()
    here.expect(0, "run")


def test_a_dry_run_explains_it_too(laptop):
    laptop.commit({"prd.json": prd("Add")})
    lock = leave(laptop, LOCKS[2])

    assert f"run `rm {lock}`" in laptop.expect(2, "run", "--dry-run")


def test_a_git_command_that_meets_a_lock_later_explains_it(laptop):
    leave(laptop, "index.lock")

    with pytest.raises(GitError, match=r"git read-tree failed: The lock file .*index\.lock exists"):
        Git(laptop.path)("read-tree", "HEAD")


def test_recovery_from_a_crash_leaves_a_persons_lock_alone(laptop, agent):
    kill_mid_attempt(laptop, agent, "echo half > half.txt")

    with commit_in_editor(laptop) as git:
        assert f"A running git (process {git.pid}) may hold it" in laptop.expect(2, "run")
        assert (laptop.path / ".git/index.lock").exists()

    laptop.expect(0, "run")
    assert laptop.git("show", "HEAD:half.txt") == "half"


def test_work_waits_while_a_persons_git_holds_the_index(laptop, agent):
    laptop.configure("review = false")
    laptop.commit({"prd.json": prd("Add")})
    agent.once("story", "echo mine > mine.txt", laptop.hang())
    running = laptop.start("run")
    laptop.hung()

    with commit_in_editor(laptop) as git:
        laptop.release()
        ran = running.result()
        assert (ran.code, (laptop.path / ".git/index.lock").exists()) == (1, True)
        assert f"a git command of yours (process {git.pid}) is running" in ran.output

    laptop.expect(0, "run")
    assert (agent.calls, laptop.read("mine.txt"), laptop.uncommitted) == (["story US-1"], "mine\n", [])


@pytest.mark.parametrize("name", LOCKS)
def test_a_lock_that_the_agent_leaves_costs_no_work(laptop, agent, name):
    laptop.commit({"prd.json": prd("Add")})
    agent.once(
        "story",
        "echo mine > mine.txt",
        f"lock=$(git rev-parse --git-path {name}); mkdir -p $(dirname $lock); touch $lock",
    )

    laptop.expect(0, "run")

    assert (agent.calls, laptop.git("show", f"{BRANCH}:mine.txt")) == (["story US-1", "review"], "mine")


def test_switching_to_the_plans_branch_waits_for_a_brief_lock(laptop):
    checkout = Checkout(laptop.path)
    threading.Timer(0.5, leave(laptop, "index.lock").unlink).start()

    checkout.switch("other", "HEAD")

    assert laptop.branch == "other"
