"""The ways of solving a task that are compared, and their settings."""

import re
from dataclasses import dataclass
from pathlib import Path

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.config import Config
from ralph_bot.config.hosts import split_host
from ralph_bot.config.load import merged
from ralph_bot.drivers.local.settings import Flags, read_settings
from ralph_bot.errors import BadInput
from ralph_bot.loop.limits import cost_cap_per_call

ALONE = "alone"
_GITHUB = (".github.com", ".githubusercontent.com", ".github.io", ".ghe.com")


@dataclass(frozen=True)
class Variant:
    name: str
    config: Config

    @property
    def most_usd(self) -> float:
        """Return the most that one attempt may spend."""
        cap = self.config.max_cost_usd
        return min(cap, cost_cap_per_call(self.config)) if self.name == ALONE else cap


def read_variants(checkout: Checkout, options: list[str]) -> list[Variant]:
    """Return `ralph`, `alone`, and a variant for each NAME=CONFIG."""
    # Nobody is there to answer a question.
    own = read_settings(checkout.root, Flags()).config.model_copy(update={"questions": "assume"})
    if not own.has_blocking_gate:
        raise BadInput("No blocking gate is configured, so no test can judge an attempt. Set `quality_gates` first.")
    configs = {"ralph": own, ALONE: own}
    for option in options:
        if not (found := re.fullmatch(r"(\w[\w.-]{0,39})=(.+)", option)):
            raise BadInput(f"--variant {option} is not NAME=CONFIG. Write it as in `--variant cheap=cheap.toml`.")
        if found[1] in configs:
            raise BadInput(f"There is already a variant called {found[1]}. Choose another name.")
        keys = read_settings(checkout.root, Flags(config=Path(found[2]).expanduser())).config
        changes = keys.model_dump(exclude_unset=True)
        if "agent" in changes:
            changes.setdefault("agent_command", None)
        # Reading a file adds its own path to this list, which must not replace the repository's.
        changes["protected_paths"] = [*own.protected_paths, *keys.protected_paths]
        configs[found[1]] = Config.model_validate(merged(own.model_dump(exclude_unset=True), changes))
    return [Variant(name, _without_the_answer(checkout, config)) for name, config in configs.items()]


def _without_the_answer(checkout: Checkout, config: Config) -> Config:
    """Close the ways to the project's later commits that the configuration opens."""
    for text in (*config.readable_paths, *config.writable_paths) if config.confine else ():
        path = Path(text).expanduser().resolve()
        if any(path.is_relative_to(own) or own.is_relative_to(path) for own in (checkout.root, checkout.common_dir)):
            advice = "Name narrower folders in `readable_paths` and `writable_paths`."
            raise BadInput(f"{text} would show your checkout, and so the answers, to the agent. {advice}")
    hosts = [host for host in config.allowed_hosts if not f".{split_host(host)[0]}".endswith(_GITHUB)]
    # Nobody would answer a question, so asking one would lose the task.
    return config.model_copy(update={"allowed_hosts": hosts, "questions": "assume"})
