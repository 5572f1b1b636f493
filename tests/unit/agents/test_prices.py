"""What a call is charged: the configured price, the listed one, or an assumed one."""

import json

import pytest

from ralph_bot.attempt.agents.protocol import Request
from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.attempt.agents.spending import Budget, ModelCall, Reply
from ralph_bot.attempt.agents.usage import Meter, Tokens, price
from ralph_bot.config.load import parse_config
from ralph_bot.errors import BadInput

MILLION = {"input_tokens": 1_000_000, "output_tokens": 0}


def prices(text):
    return parse_config(f"[prices]\n{text}".encode(), "config.toml").config.prices


def through_the_gateway(*replies, table="", budget=None):
    spending = Budget(budget, None, prices(table))
    for document in replies:
        if spending.admit(call := ModelCall(document["model"], 100, 100)):
            spending.accept(call, reply := Reply(is_stream=False))
            reply.feed(json.dumps(document).encode())
            reply.close()
            spending.settle(call, is_complete=True)
    return spending.usage("agent", None)


@pytest.mark.parametrize(
    ("model", "usage", "usd"),
    [
        ("gpt-6-sol", {"input_tokens": 10_000, "input_tokens_details": {"cache_write_tokens": 10_000}}, 0.025),
        (
            "claude-opus-5-6",
            {"cache_creation_input_tokens": 10_000, "cache_creation": {"ephemeral_1h_input_tokens": 10_000}},
            0.08,
        ),
        ("claude-opus-5-6", {"input_tokens": 1000, "server_tool_use": {"web_search_requests": 5}}, 0.054),
        ("gpt-6-sol", {"prompt_tokens": 1000, "completion_tokens_details": {"reasoning_tokens": 5}}, 0.002),
        ("someones/model", {"prompt_tokens": 1000, "cost": 0.5}, 0.5),
    ],
)
def test_all_that_a_reply_counts_is_priced(model, usage, usd):
    found = through_the_gateway({"model": model, "usage": usage})
    assert (found.cost_usd, found.cost_is_assumed) == (pytest.approx(usd), False)


def test_a_premium_tier_costs_more():
    reply = {"model": "gpt-5.5", "usage": {"prompt_tokens": 1000}}
    assert through_the_gateway(reply | {"service_tier": "priority"}).cost_usd > through_the_gateway(reply).cost_usd


def test_an_unlisted_model_beside_a_listed_one_uses_up_the_budget():
    small = {"model": "claude-haiku-4-5", "usage": {"input_tokens": 1000}}

    usage = through_the_gateway(small, *[{"model": "next-years-model", "usage": MILLION}] * 18, budget=25)

    assert (usage.cost_usd, usage.cost_is_assumed, usage.tokens) == (pytest.approx(40.001), True, 2_001_000)


@pytest.mark.parametrize(
    ("model", "table", "usd"),
    [
        ("qwen3", '"ollama/qwen3" = 0', 0),
        ("ollama/qwen3", "qwen3 = 0.5", 0.5),
        ("gpt-4.1", '"gpt-4.1" = {input = 1, output = 9, cache_read = 0.2}', 0.6),
    ],
)
def test_a_configured_price_comes_first(model, table, usd):
    reply = {"model": model, "usage": MILLION | {"input_tokens_details": {"cached_tokens": 500_000}, "cost": 7}}
    usage = through_the_gateway(reply, table=table)
    assert (usage.cost_usd, usage.cost_is_assumed) == (pytest.approx(usd), False)


@pytest.mark.parametrize(
    ("model", "reported", "table", "expected"),
    [
        ("unlisted", 3, "", (20, True)),
        ("unlisted", 30, "", (30, False)),
        ("unlisted", 3, "unlisted = 0", (0, False)),
        ("claude-opus-5-6[1m]", 3, "", (3, False)),
        ("", 3, "", (3, False)),
    ],
)
def test_when_the_clis_own_figure_counts(model, reported, table, expected):
    meter = Meter(model, prices(table))
    meter.add_request(Tokens(1_000_000))
    meter.reported_cost = reported
    usage = meter.usage("agent")
    assert (usage.cost_usd, usage.cost_is_assumed) == expected


@pytest.mark.parametrize("model", ["us.anthropic.claude-sonnet-4-5-20250929-v1:0", "claude-sonnet-4-5@20250929"])
def test_a_clouds_name_for_a_model_has_a_price(model):
    assert price([model], Tokens(1000), {}).source == "listed"


@pytest.mark.parametrize(("table", "has_flag", "stops"), [("", True, True), ("unlisted = 0", False, False)])
def test_claude_code_is_stopped_by_the_price_that_ralph_charges(tmp_path, table, has_flag, stops):
    request = Request("Work.", tmp_path, tmp_path, {}, model="unlisted", budget_usd=5, prices=prices(table))
    reader = AGENTS["claude"].reader(request)
    message = {"id": "1", "model": "unlisted", "usage": MILLION, "content": [{"type": "tool_use", "name": "Bash"}]}

    reader.feed(json.dumps({"type": "assistant", "message": message}))

    assert ("--max-budget-usd" in AGENTS["claude"].launch(request).argv, bool(reader.stopped_for)) == (has_flag, stops)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("local = -1", "greater than or equal to 0"),
        ("local = {input = 1}", "`prices.local.output` is missing"),
        ("local = {input = 1, output = 1, cache_reads = 1}", "Did you mean `cache_read`"),
        ("gpt-4.1 = 0", "in quotes"),
    ],
)
def test_a_bad_price_is_explained(table, words):
    with pytest.raises(BadInput, match=words):
        prices(table)
