"""Chooses how this machine confines processes."""

from collections.abc import Mapping
from pathlib import Path

from ralph_bot.config import Config
from ralph_bot.confinement.executor import ConfinedExecutor


def confining_executor(config: Config, env: Mapping[str, str], checkout: Path | None = None) -> ConfinedExecutor:
    return ConfinedExecutor(config, env, checkout)
