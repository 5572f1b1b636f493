"""Providers' errors, and prices."""

from datetime import UTC, datetime, timedelta

import pytest

from ralph_bot.attempt.agents.faults import api_error
from ralph_bot.attempt.agents.usage import Meter, Tokens
from ralph_bot.loop.model.result import Fault


@pytest.mark.parametrize(
    ("status", "said", "fault"),
    [
        (400, "API key not valid. Please pass a valid API key.", Fault.CREDENTIALS),
        (403, "Forbidden", Fault.CREDENTIALS),
        (429, "You exceeded your current quota (insufficient_quota)", Fault.NO_CREDIT),
        (429, "You exceeded your current quota. Please retry in 20s.", Fault.RATE_LIMIT),
        (400, "You have reached your specified API usage limits.", Fault.RATE_LIMIT),
        (529, "Overloaded", Fault.OUTAGE),
        (0, "TypeError: fetch failed", Fault.OUTAGE),
        (404, "model: sonet", Fault.AGENT_MISSING),
        (400, "qwen3:latest does not support tools", Fault.AGENT_MISSING),
        (400, "messages.1: unexpected role", Fault.AGENT),
    ],
)
def test_an_error_is_sorted_by_its_words_then_its_status(status, said, fault):
    assert api_error(status, said).fault is fault


@pytest.mark.parametrize(
    ("said", "seconds"),
    [("Please retry in 34.5s.", 34.5), ("try again in 1m30s", 90), ("quota will reset after 2 hours 5 minutes", 7500)],
)
def test_a_stated_wait_becomes_a_time(said, seconds):
    before = datetime.now(UTC)

    assert before <= api_error(429, said).retry_at - timedelta(seconds=seconds) <= datetime.now(UTC)


def test_a_stated_date_becomes_a_time():
    assert api_error(400, "You will regain access on 2031-02-01 at 00:00 UTC.").retry_at == datetime(
        2031, 2, 1, tzinfo=UTC
    )
    assert api_error(400, "You will regain access on 2031-13-01 at 00:00 UTC.").retry_at is None


def cost(model, *requests):
    meter = Meter(model, {})
    for tokens in requests:
        meter.add_request(tokens)
    return meter.usage("agent").cost_usd


@pytest.mark.parametrize("model", ["homegrown-7b", "ollama/gpt-4.1", ""])
def test_a_model_with_no_price_is_charged_a_high_one(model):
    assert cost(model, Tokens(5000, 100)) == pytest.approx(0.11)


def test_many_small_requests_are_not_priced_as_one_long_one():
    small = Tokens(100_000, 100)

    assert cost("gemini-2.5-pro", *[small] * 5) == pytest.approx(5 * cost("gemini-2.5-pro", small))
    assert cost("gemini-2.5-pro", Tokens(500_000, 500)) > 5 * cost("gemini-2.5-pro", small)


def test_closing_totals_replace_what_was_counted_even_under_another_name():
    meter = Meter("flash", {})
    meter.add_request(Tokens(1000, 10))
    meter.set_totals({})
    assert meter.usage("agent").tokens == 1010

    meter.set_totals({"gemini-2.5-flash": Tokens(1000, 50)})
    assert meter.usage("agent").tokens == 1050
