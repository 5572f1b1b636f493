"""Invented CI workflows, and what `ralph init` proposes for them."""

import subprocess
from textwrap import dedent

import yaml

from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.file_changes import plan_changes
from ralph_bot.onboarding.init.options import InitOptions
from tests.rig.checkout import SOURCE

CI = ".github/workflows/ci.yml"


class Proposed:
    def __init__(self, planned):
        self.files = {change.path: change.after for change in planned.changes}
        self.config, self.origins = planned.config, planned.proposal.origins
        self.gates = {name: gate.cmd for name, gate in planned.config.quality_gates.items()}
        self.left_out = "\n".join(f"{one.origin}: {one.what}: {one.reason}" for one in planned.proposal.left_out)
        self.job = yaml.load(planned.changes[0].after, yaml.BaseLoader)["jobs"]["work"]
        self.toolchain = self.job["steps"][1:-1]


def propose_in(folder, workflow, files=()):
    for name, text in {CI: workflow, **dict(files)}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    return Proposed(plan_changes(folder, InitOptions(folder, source=SOURCE), Console(may_ask=False)))


def job(*steps, **keys):
    return {"runs-on": "ubuntu-latest", **keys, "steps": [{"run": s} if isinstance(s, str) else s for s in steps]}


def workflow(on="pull_request", **jobs):
    return yaml.dump({"on": on, "jobs": jobs}, sort_keys=False)
