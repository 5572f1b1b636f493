"""A person uses git at random while runs are killed and started again. `BUSY_SEEDS=N` tries N seeds."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time

import pytest

from tests.rig.laptop import BRANCH, wait_until
from tests.rig.parallel_laptop import set_up

STORIES = 6
# The gate fails unless every story is whole, and unless it has each file that the person's list names.
CHECK = 'for f in US-*.txt; do [ ! -e "$f" ] || [ "$(tail -1 "$f")" = whole ] || exit 1; done; xargs -r ls < list.md'
AGENT = 'echo half > "$RALPH_STORY_ID.txt"; sleep 0.3; echo whole >> "$RALPH_STORY_ID.txt"'


class Person:
    """Remembers what each of their commands left, and checks before the next that it is all still there."""

    def __init__(self, laptop, rng):
        self._laptop, self._rng, self._count = laptop, rng, 0
        self.commits = []
        self._seen = self._own_things()

    def _own_things(self):
        git, path = self._laptop.git, self._laptop.path
        files = {file.name: file.read_text() for pattern in ("*.md", ".env") for file in path.glob(pattern)}
        refs = git("for-each-ref", "refs/heads/main", "refs/heads/side")
        return (
            files,
            git("symbolic-ref", "HEAD"),
            git("stash", "list", "--format=%H"),
            refs,
            git("ls-files", "-s", "*.md"),
        )

    def _git(self, *arguments):
        """Git refuses while another command holds its lock, or if it would lose an edit."""
        laptop = self._laptop
        return not subprocess.run(["git", *arguments], cwd=laptop.path, env=laptop.env, capture_output=True).returncode

    def check(self):
        assert self._own_things() == self._seen

    def act(self):
        self.check()
        self._count += 1
        self._rng.choice([self._edit, self._edit, self._commit, self._stash, self._switch, self._poll])()
        self._seen = self._own_things()

    def _edit(self):
        self._laptop.write({self._rng.choice(["README.md", f"idea-{self._count}.md", ".env"]): f"Mine {self._count}\n"})

    def _commit(self):
        name = f"part-{self._count}.md"
        self._laptop.write({name: "Committed\n"})
        if self._git("add", name):
            self._laptop.write({"list.md": self._laptop.git("show", "HEAD:list.md") + f"\n{name}\n"})
            if self._git("commit", "-m", f"Mine {self._count}", name, "list.md"):
                self.commits.append(self._laptop.git("rev-parse", f"HEAD^{{/Mine {self._count}}}"))

    def _stash(self):
        self._git("stash", "pop") if self._seen[2] else self._git("stash", "push", "README.md")
        if self._laptop.git("ls-files", "--unmerged"):
            self._laptop.git("checkout", "--theirs", "README.md")

    def _switch(self):
        self._git("switch", self._rng.choice([BRANCH, BRANCH, "side"]))

    def _poll(self):
        for _ in range(5):
            self._git("status")

    def return_to_the_branch(self):
        self.check()
        wait_until(lambda: self._git("switch", BRANCH) or not self._git("stash"))
        self._laptop.git("switch", BRANCH)
        self._seen = self._own_things()


@pytest.mark.parametrize("seed", range(int(os.environ.get("BUSY_SEEDS", "2"))))
@pytest.mark.parametrize("width", [1, 3])
def test_nothing_of_theirs_changes_no_call_is_repeated_and_every_commit_is_green(laptop, agent, width, seed):
    rng = random.Random(f"{width} {seed}")
    set_up(laptop, STORIES, width=width, files={".gitignore": ".env\n", "list.md": "README.md\n"})
    gate = json.dumps(f'echo US-*.txt >> "$HOME/gated"; sleep 0.1; {CHECK}')
    laptop.commit({".ralph/config.toml": laptop.read(".ralph/config.toml") + f"whole = {gate}\n"})
    laptop.git("branch", "side")
    laptop.git("switch", "--create", BRANCH)
    # A call is a repeat if a gate has already seen its story, or if it does not get the files of a finished call.
    is_gated = 'grep -qs "$RALPH_STORY_ID.txt" "$HOME/gated"'
    repeats = f'[ -e "$HOME/ended-$RALPH_STORY_ID" -a ! -e "$RALPH_STORY_ID.txt" ] || {is_gated}'
    agent.always(
        "story", f'if {repeats}; then touch "$HOME/repeated"; fi', AGENT, 'touch "$HOME/ended-$RALPH_STORY_ID"'
    )
    person = Person(laptop, rng)

    for actions, is_killed in [*((rng.randint(5, 20), True) for _ in range(3)), (40, False)]:
        person.return_to_the_branch()
        running = laptop.start("run")
        wait_until(lambda run=running: "Ralph works in its own clone" in run.log.read_text())
        for _ in range(actions):
            person.act()
            time.sleep(rng.uniform(0, 0.1))
        if is_killed:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(running.pid, signal.SIGKILL)
        assert is_killed or running.result().code == 0, running.log.read_text()
        running.result()
        wait_until(lambda: not (laptop.path / ".git/index.lock").exists())
    person.return_to_the_branch()

    assert not (laptop.home / "repeated").exists()
    assert laptop.ticks == [True] * STORIES and {"prd.json", "progress.txt"}.isdisjoint(laptop.uncommitted)
    assert set(person.commits) <= set(laptop.git("rev-list", BRANCH, "side").split())
    log = dict(line.split(" ", 1) for line in laptop.git("log", "--format=%H %s", "main..").splitlines())
    assert sorted(title for title in log.values() if title.startswith("US-")) == [
        f"US-{n}: Story {n}" for n in range(1, 7)
    ]
    laptop.git("clone", "--quiet", ".", str(fresh := laptop.home / "fresh"))
    for commit in log.keys() - set(person.commits):
        laptop.git("-C", str(fresh), "checkout", "--quiet", commit)
        assert subprocess.run(["bash", "-c", CHECK], cwd=fresh, capture_output=True).returncode == 0
        assert not laptop.git("diff-tree", "-r", "-c", "--no-commit-id", "--name-only", commit, "--", "*.md", ".env")
