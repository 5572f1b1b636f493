import json
import shutil

import pytest

from ralph_bot.attempt.agents.protocol import Request
from ralph_bot.attempt.agents.registry import choose_agent
from ralph_bot.attempt.agents.run import run_agent
from ralph_bot.attempt.execution.executor import HostExecutor


class Machine:
    """Its PATH holds only what a test puts there, and a few tools."""

    def __init__(self, home):
        self.home = home
        (home / "bin").mkdir()
        (home / "scratch").mkdir()
        for tool in ("env", "mkdir", "cp", "cat", "sleep", "bash"):
            (home / "bin" / tool).symlink_to(shutil.which(tool))
        self.env = {"PATH": str(home / "bin"), "HOME": str(home)}
        self.log = []

    def add(self, program, script='env > "$HOME/env"; printf "%s\\n" "$@" > "$HOME/argv"; cat > "$HOME/stdin"'):
        (self.home / "bin" / program).write_text(f"#!/bin/sh\n{script}\n")
        (self.home / "bin" / program).chmod(0o755)

    def prints(self, program, *events, then=""):
        self.add(program, "\n".join(["cat <<'EOF'", *map(json.dumps, events), "EOF", then]))

    def run(self, config, prompt="Do the work.", timeout=120, **options):
        request = Request(prompt, self.home, self.home / "scratch", self.env, **options)
        return run_agent(
            choose_agent(config, self.env, HostExecutor()), request, timeout, self.log.append, HostExecutor()
        )

    def saw(self, what):
        return (self.home / what).read_text()


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)
