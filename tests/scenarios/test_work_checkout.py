"""What the work job checks out: the base commit with its history, and files in Git LFS."""

import subprocess

import pytest

from tests.rig.github import ALICE, ONE_STORY, TWO_STORIES

pytestmark = pytest.mark.comments("ready")
BRANCH = "ralph/issue-1"
# This is how build tools find the packages that a branch affects.
AFFECTED = 'git diff --name-only "$(git merge-base "$RALPH_BASE_SHA" HEAD)" HEAD'


def test_the_base_commit_is_where_the_branch_left_the_base_however_far_back(github, agent, tmp_path):
    seen = tmp_path / "seen"
    github.configure(gates=f"[quality_gates]\ntest = 'echo $RALPH_BASE_SHA $({AFFECTED}) >> {seen}'")
    fork = github.repo.head()
    github.open_issue(TWO_STORIES)
    github.run_until(iterations=1)
    github.push({"later.txt": "On the base."})
    tip = github.repo.head(BRANCH)
    objects = github.repo.storage.objects
    for _ in range(60):
        tip = objects.commit(objects.tree_of(tip), [tip], "By hand", ALICE)
    github.set_branch(BRANCH, tip)

    github.run_until_idle()

    assert seen.read_text().splitlines()[:2] == [fork, f"{fork} US-001.txt"]
    assert all(f"RALPH_BASE_SHA={fork}\n" in variables for variables in agent.environments[:2])


@pytest.mark.comments("ready")
def test_the_base_commit_moves_when_the_base_is_merged(github, agent, tmp_path):
    seen = tmp_path / "seen"
    github.configure(gates=f"[quality_gates]\ntest = 'echo $RALPH_BASE_SHA >> {seen}'")
    fork = github.repo.head()
    issue = github.open_issue(ONE_STORY)
    github.run_until(iterations=1)
    moved = github.push({"US-001.txt": "A conflict.\n"})
    github.run_until_idle()

    issue.comment("/ralph Add a line.")
    github.run_until_idle()

    assert {"merge", "feedback"} <= set(agent.calls)
    assert seen.read_text().split() == [fork, moved, moved]


def test_a_checkout_with_the_whole_history_keeps_it(github, agent, tmp_path):
    objects, tip = github.repo.storage.objects, github.repo.head()
    for _ in range(60):
        tip = objects.commit(objects.tree_of(tip), [tip], "By hand", ALICE)
    github.set_branch("main", tip)
    launch = github.runner.launch

    def after_a_full_clone(arguments, env, cwd, log):
        if arguments[0] == "work":
            subprocess.run(["git", "clone", "--quiet", objects.git.path, cwd], check=True)
        return launch(arguments, env, cwd, log)

    github.runner.launch = after_a_full_clone
    agent.once("story", "git rev-list --count HEAD > count.txt")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()

    assert issue.file("count.txt") == "61\n"


def test_files_in_git_lfs_are_not_downloaded(github, agent):
    # Like git-lfs with no credentials for a private repository, this filter fails unless it may skip the download.
    smudge = 'test "$GIT_LFS_SKIP_SMUDGE" = 1 && cat'
    for key, value in (("smudge", smudge), ("clean", "cat"), ("required", "true")):
        subprocess.run(["git", "config", "--global", f"filter.lfs.{key}", value], env=github.plain_env, check=True)
    github.push({".gitattributes": "*.mp4 filter=lfs\n", "film.mp4": "A pointer.\n"})
    agent.once("story", "rm film.mp4; git checkout film.mp4; cp film.mp4 copy.txt")

    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()

    assert (issue.status, issue.file("copy.txt")) == ("ready", "A pointer.\n")
