"""What the commands of a local run are told about the base."""

import json

from tests.rig.laptop import prd


def test_every_command_gets_the_commit_that_the_loop_started_from_and_may_download_from_lfs(laptop, agent):
    def record(name):
        return f"echo {name} $RALPH_BASE_SHA $GIT_LFS_SKIP_SMUDGE >> {laptop.home}/seen"

    plan = json.loads(prd("Add", "Remove")) | {"verifyCommand": record("gate")}
    plan["userStories"][1]["verify"] = f"{record('verify')}; test -e US-2.txt"
    laptop.configure(f'setup = "{record("setup")}"', f'fix = "{record("fix")}"')
    laptop.commit({"prd.json": json.dumps(plan)})
    agent.always("story", record("agent"), 'touch "$RALPH_STORY_ID.txt"')
    base = laptop.git("rev-parse", "main")

    laptop.expect(0, "run", RALPH_BASE_SHA="left-by-another-run")

    seen = set((laptop.home / "seen").read_text().splitlines())
    assert seen == {f"{name} {base}" for name in ("setup", "agent", "fix", "gate", "verify")}
