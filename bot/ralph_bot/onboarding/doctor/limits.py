"""Checks that something limits what the agent may cost."""

from collections.abc import Iterator

from ralph_bot.finding import Finding, ok, warning
from ralph_bot.onboarding.config_file import NO_MONEY_LIMITS, PROPOSED_CALLS_PER_HOUR
from ralph_bot.onboarding.doctor.context import DoctorContext


def limits(context: DoctorContext) -> Iterator[Finding]:
    config = context.config
    if not config.agent_command:
        daily = f", and ${config.max_cost_usd_per_day:g} a day" if config.max_cost_usd_per_day else ""
        yield ok(f"${config.max_cost_usd:g} for an issue{daily}.")
    elif "max_calls_per_hour" in config.model_fields_set:
        yield ok(f"{config.max_calls_per_hour} calls an hour. {NO_MONEY_LIMITS}")
    else:
        yield warning(NO_MONEY_LIMITS, f"Limit its calls with `max_calls_per_hour = {PROPOSED_CALLS_PER_HOUR}`.")
