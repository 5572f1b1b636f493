"""Chooses how this machine confines processes."""

import sys
from collections.abc import Mapping
from pathlib import Path

from ralph_bot.attempt.confinement.bubblewrap import BubblewrapExecutor
from ralph_bot.attempt.confinement.executor import ConfinedExecutor
from ralph_bot.attempt.confinement.sandbox_runtime import SandboxRuntimeExecutor
from ralph_bot.config import Config


def confining_executor(config: Config, env: Mapping[str, str], checkout: Path | None = None) -> ConfinedExecutor:
    executor = SandboxRuntimeExecutor if sys.platform == "darwin" else BubblewrapExecutor
    return executor(config, env, checkout)
