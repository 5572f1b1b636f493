"""Runs `steer` in the test's own process, where a wait moves the fake GitHub's clock and takes no time."""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

from ralph_bot.drivers.steer import scheduler
from ralph_bot.drivers.steer.identity import push_token_source
from ralph_bot.drivers.steer.session import Session
from ralph_bot.github.repo_address import RepoAddress


def wait_without_sleeping(github, meanwhile=lambda: None):
    """Let jobs wait as they do by default. Return the list of the seconds that each `steer` job has waited."""
    waited = []

    def sleep(seconds):
        waited[-1] += seconds
        github.site.advance(seconds)
        meanwhile()

    def launch(arguments, env, cwd, log):
        if arguments[0] != "steer":
            return github.zygote.launch(arguments, env, cwd, log)
        waited.append(0)
        with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, env), log.open("a") as output:
            address = RepoAddress.from_environment(env, None)
            token, push = env["GITHUB_TOKEN"], push_token_source(env, address)
            session = Session(address, token, Path(folder), lambda line: print(line, file=output), push, sleep=sleep)
            scheduler.sweep(session) if "--sweep" in arguments else scheduler.wake(session, int(arguments[-1]))
        return 0

    del github.runner.env["RALPH_MAX_WAIT"]
    github.runner.launch = launch
    return waited
