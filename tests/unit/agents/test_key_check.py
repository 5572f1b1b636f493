"""The free request that tests a key. Only servers that a test has started are ever asked."""

import pytest

from ralph_bot.attempt.agents.key_check import check_key, key_request
from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.finding import Verdict
from tests.rig.certificates import company_certificate
from tests.rig.model import scripted_model
from tests.rig.self_test import KEY, provider

BOTH = {"ANTHROPIC_API_KEY": "a", "OPENROUTER_API_KEY": "o"}
PROXY = "https://proxy.example"


@pytest.mark.parametrize(
    ("agent", "env", "base_url", "model", "url"),
    [
        ("claude", BOTH, None, None, "https://api.anthropic.com/v1/models"),
        ("claude", BOTH, f"{PROXY}/", None, f"{PROXY}/v1/models"),
        ("claude", {**BOTH, "ANTHROPIC_BASE_URL": PROXY}, None, None, f"{PROXY}/v1/models"),
        ("claude", {**BOTH, "CLAUDE_CODE_USE_BEDROCK": "1"}, None, None, None),
        ("claude", {"CLAUDE_CODE_OAUTH_TOKEN": "t"}, None, None, None),
        ("codex", {"OPENAI_API_KEY": "k"}, f"{PROXY}/v1", None, f"{PROXY}/v1/models"),
        ("gemini", {"GEMINI_API_KEY": "k"}, PROXY, None, f"{PROXY}/v1beta/models"),
        ("opencode", BOTH, None, "openrouter/qwen", "https://openrouter.ai/api/v1/key"),
        ("opencode", BOTH, f"{PROXY}/v1", "anthropic/sonnet", f"{PROXY}/v1/models"),
        ("opencode", BOTH, f"{PROXY}/v1", "ollama/qwen", None),
        ("cursor", {"CURSOR_API_KEY": "k"}, None, None, None),
    ],
)
def test_a_key_goes_only_where_the_agent_would_send_it(agent, env, base_url, model, url):
    """This only builds the request."""
    request = key_request(AGENTS[agent], env, base_url, model)
    assert (request and request.url) == url


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "text", "verdict"),
    [
        (401, "invalid x-api-key", Verdict.FAILED),
        (400, '{"reason": "API_KEY_INVALID"}', Verdict.FAILED),
        (401, "Missing scopes: api.model.read", Verdict.UNKNOWN),
        # It gives that answer without a key too.
        (200, "{}", Verdict.UNKNOWN),
        (302, "", Verdict.UNKNOWN),
        (404, "", Verdict.UNKNOWN),
    ],
)
def test_only_a_clear_answer_gives_a_verdict(status, text, verdict):
    with provider(lambda headers: (status, text)) as (url, requests):
        finding = check_key(AGENTS["claude"], {"ANTHROPIC_API_KEY": KEY}, url, None)
    assert finding.verdict is verdict and set(requests) == {"GET /v1/models"}


@pytest.mark.slow
@pytest.mark.parametrize(("key", "verdict"), [(f" {KEY}\n", Verdict.OK), (f"“{KEY}”", Verdict.FAILED)])
def test_a_key_as_people_paste_it(key, verdict):
    with provider() as (url, _):
        assert check_key(AGENTS["claude"], {"ANTHROPIC_API_KEY": key}, url, None).verdict is verdict


@pytest.mark.slow
def test_a_private_address_from_a_variable_is_not_named():
    with provider() as (url, _):
        finding = check_key(AGENTS["claude"], {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": url}, None, None)
    assert finding.text.startswith("$ANTHROPIC_BASE_URL accepts ANTHROPIC_API_KEY.")


def test_it_trusts_what_the_gateway_does_and_names_a_certificate_that_it_does_not(tmp_path):
    tls, root = company_certificate(tmp_path)
    with scripted_model(tls) as model:
        refused, answered = (
            check_key(AGENTS["claude"], {"ANTHROPIC_API_KEY": KEY, **env}, model.url, None)
            for env in ({}, {"NODE_EXTRA_CA_CERTS": str(root)})
        )
    assert refused.verdict is Verdict.FAILED and "certificate" in refused.text and "NODE_EXTRA_CA_CERTS" in refused.fix
    assert answered.verdict is Verdict.UNKNOWN
