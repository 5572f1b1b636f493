"""Counts each attempt against the daily and monthly caps, which it shares with `ralph run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from uuid import uuid4

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.drivers.local.records import Records
from ralph_bot.errors import RalphError
from ralph_bot.evaluation.variants import Variant


@contextmanager
def within_caps(checkout: Checkout, variant: Variant) -> Iterator[list[float]]:
    """Reserve the attempt's whole budget, since a smaller one would be unfair. The block lists what it has spent."""
    journals, name, today = Records(checkout).spending, uuid4().hex, datetime.now(UTC).date()
    most = 0 if variant.config.agent_command else variant.most_usd
    with journals.locked():
        others = journals.other_loops(None)
        for key, first_day in (("max_cost_usd_per_day", today), ("max_cost_usd_per_month", today.replace(day=1))):
            used = others.reserved_usd + sum(usd for day, usd in others.spent if day >= first_day)
            if most and (cap := getattr(variant.config, key)) and used + most > cap:
                raise RalphError(
                    f"The next attempt may spend ${most:.2f}, and ${max(0, cap - used):.2f} is left of `{key}`. "
                    f"Raise that, as with RALPH_{key.upper()}, or wait. `ralph eval` continues from here."
                )
        journals.charge_evaluation(name, most)
    costs: list[float] = []
    try:
        yield costs
    finally:
        journals.charge_evaluation(name, sum(costs))
