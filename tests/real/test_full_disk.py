"""`ralph run` on a disk that fills. The disk is a small tmpfs in a mount namespace of the test's own."""

import json
import subprocess
import sys

import pytest

from tests.rig.laptop import BRANCH
from tests.rig.parallel_laptop import set_up

MEGABYTES = 32
RUN = f"{sys.executable} -P -m ralph_bot run"
# It fills the disk only once, and writes no more than the disk holds.
FILL = f'! mkdir "$HOME/filled" || head -c {MEGABYTES}M /dev/zero > "${{DISK:?}}/filler" || true'


@pytest.fixture
def shell(laptop):
    """Run a script that sees the small disk as $DISK. Ralph's clone is on that disk."""
    (disk := laptop.home / "disk").mkdir()
    env = laptop.env | {"DISK": str(disk), "RALPH_PASS_ENV": "DISK", "XDG_STATE_HOME": str(disk / "state")}
    mount = f'mount -t tmpfs -o size={MEGABYTES}m tmpfs "$DISK" && echo mounted && exec cat'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": env}
    with subprocess.Popen(["unshare", "--map-root-user", "--mount", "sh", "-c", mount], **pipes) as holder:
        assert holder.stdout.readline() == "mounted\n", "This test needs user namespaces."
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials", "sh", "-ec"]
        yield lambda script: subprocess.run([*enter, script], env=env, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("checkout", ["$HOME/project", "$DISK/project"], ids=["the clone's disk", "the only disk"])
@pytest.mark.parametrize("when", ["before the run", "in the agent", "in a gate that passes", "in a gate that fails"])
def test_a_full_disk_is_named_in_one_line_and_costs_no_finished_work(laptop, agent, shell, checkout, when):
    gates = {"in a gate that passes": FILL, "in a gate that fails": f'{FILL}; echo built > "$DISK/built"'}
    gate = f"if [ -e US-2.txt ]; then {gates.get(when, 'true')}; fi"
    set_up(laptop, 3, width=1)
    laptop.commit({".ralph/config.toml": laptop.read(".ralph/config.toml") + f"fills = {json.dumps(gate)}\n"})
    agent.always("story", 'echo "call $CALL" >> "$RALPH_STORY_ID.txt"')
    if when == "in the agent":
        agent.once("story", 'echo "call $CALL" > US-2.txt', FILL, story="US-2")
    assert shell(f'cp -a "$HOME/project" "$DISK"; {FILL if when == "before the run" else ""}').returncode == 0

    full = shell(f'cd "{checkout}"; {RUN}')

    said = full.stdout + full.stderr
    assert (full.returncode, "Traceback" in said) == (1, False), said
    assert said.count("The disk is full") == 1, said
    assert full.stderr.splitlines()[-1].startswith("ralph: The disk is full"), said

    freed = shell(f'rm "$DISK/filler"; cd "{checkout}"; {RUN}')

    assert freed.returncode == 0, freed.stdout + freed.stderr
    kept = shell(f'cd "{checkout}"; git status --short; git show {BRANCH}:US-1.txt {BRANCH}:US-2.txt').stdout
    # Work that could not be saved is not finished, so a second call continues from it.
    again = when == "in the agent"
    assert kept == "call 0\ncall 1\n" + again * "call 2\n"
    assert agent.calls == ["story US-1", *["story US-2"] * (1 + again), "story US-3"]
