"""Counts each attempt against the daily and monthly caps, which it shares with `ralph run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from uuid import uuid4

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.drivers.local.records import Records
from ralph_bot.errors import RalphError
from ralph_bot.evaluation.variants import Variant
from ralph_bot.loop.limits import left_of_caps


@contextmanager
def within_caps(checkout: Checkout, variant: Variant) -> Iterator[list[float]]:
    """Reserve the attempt's whole budget, since a smaller one would be unfair. The block lists what it has spent."""
    journals, name = Records(checkout).spending, uuid4().hex
    most = 0 if variant.config.agent_command else variant.most_usd
    with journals.locked():
        others = journals.other_loops(None)
        for pause, _, left in left_of_caps(others.spent, variant.config, datetime.now(UTC)):
            key, free = pause.reason.replace("cost", "max_cost_usd"), left - others.reserved_usd
            if most and free < most:
                raise RalphError(
                    f"The next attempt may spend ${most:.2f}, and ${max(0, free):.2f} is left of `{key}`. "
                    f"Raise that, as with RALPH_{key.upper()}, or wait. `ralph eval` continues from here."
                )
        journals.charge_evaluation(name, most)
    costs: list[float] = []
    try:
        yield costs
    finally:
        journals.charge_evaluation(name, sum(costs))
