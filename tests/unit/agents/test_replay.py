"""What the real CLIs printed against a scripted model (see record.py), read again by the adapters."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_bot.attempt.agents.copilot import session_id
from ralph_bot.attempt.agents.protocol import Request
from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.loop.model.result import Fault
from tests.rig.clis import CLIS
from tests.rig.model import CACHED, INPUT, OUTPUT
from tests.unit.agents.record import ALARMING, RECORDINGS, RESETS_AT

BY_NAME = {cli.name: cli for cli in CLIS}
FAULTS = {
    "bad_key": Fault.CREDENTIALS,
    "no_key": Fault.CREDENTIALS,
    "no_credit": Fault.NO_CREDIT,
    "rate_limit": Fault.RATE_LIMIT,
    "subscription": Fault.RATE_LIMIT,
    "long_wait": Fault.RATE_LIMIT,
    "outage": Fault.OUTAGE,
    "overflow": Fault.OVERFLOW,
    "turn_limit": Fault.TURN_LIMIT,
    "budget": Fault.TURN_LIMIT,
}
LIMITS = {"turn_limit": {"max_turns": 2}, "budget": {"budget_usd": 0.01}}
FAILURES = sorted((file.parent.name, file.stem) for file in RECORDINGS.glob("*/*.json") if file.stem in FAULTS)
each_cli = pytest.mark.parametrize("name", BY_NAME)


def recorded(name, case):
    return json.loads((RECORDINGS / name / f"{case}.json").read_text())


def replay(folder, name, case, env=None, **options):
    """Gives the answer and the log."""
    recording, cli = recorded(name, case), BY_NAME[name]
    env = {"HOME": str(folder / "home"), cli.key_name: "" if case == "no_key" else "key", **(env or {})}
    options = {"model": cli.model, **LIMITS.get(case, {}), **options}
    request = Request("Do the work.", folder, folder / "scratch", env, **options)
    for path, lines in recording["files"].items():
        file = folder / path
        if "session-state" in path:
            file = file.parent.with_name(session_id(request)) / file.name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(map(json.dumps, lines)))
    reader = AGENTS[name].reader(request)
    shown = [reader.feed(line if isinstance(line, str) else json.dumps(line)) for line in recording["stdout"]]
    for line in recording["stderr"].splitlines():
        reader.feed_error(line)
    return reader.finish(recording["exit"], recording["stderr"]), "\n".join(filter(None, shown))


@each_cli
def test_a_run_that_reads_and_repeats_alarming_words_is_a_success(tmp_path, name):
    answer, log = replay(tmp_path, name, "success")

    assert (answer.failure, answer.text) == (None, f"The file says: {ALARMING}")
    usage = answer.usage
    assert (usage.agent, usage.model) == (name, BY_NAME[name].model)
    assert (usage.input_tokens, usage.output_tokens, usage.peak_context_tokens) == (2 * INPUT, 2 * OUTPUT, INPUT)
    assert 0.001 < usage.cost_usd < 0.1
    assert usage.cost_is_estimate is (name not in ("claude", "opencode"))
    assert log.startswith("> ")
    assert "cat notes.txt" in log.splitlines()[0]
    assert answer.text in log
    assert '"type"' not in log


@each_cli
def test_alarming_words_do_not_explain_a_crash_either(tmp_path, name):
    reader = AGENTS[name].reader(Request("", tmp_path, tmp_path, {}))
    for event in recorded(name, "success")["stdout"][:-1]:
        reader.feed(json.dumps(event))

    assert reader.finish(1, "").failure.fault is Fault.AGENT


@pytest.mark.parametrize(("name", "case"), FAILURES)
def test_failures_are_classified(tmp_path, name, case):
    answer, _ = replay(tmp_path, name, case)

    # OpenCode's log line has no status, and this provider's words do not say what went wrong.
    assert answer.failure.fault is (Fault.OUTAGE if (name, case) == ("opencode", "long_wait") else FAULTS[case])
    if case in ("bad_key", "no_key", "no_credit"):
        assert BY_NAME[name].key_name in answer.failure.message
        assert answer.usage.cost_usd is None
    if case in LIMITS:
        assert ("max_turns" if case == "turn_limit" else "max_cost_usd") in answer.failure.message
    if case in (*LIMITS, "rate_limit"):
        assert answer.usage.cost_usd > 0


def test_on_actions_the_fix_is_a_repository_secret(tmp_path):
    answer, _ = replay(tmp_path, "claude", "bad_key", {"GITHUB_ACTIONS": "true"})

    assert answer.failure.message == (
        "Claude Code's provider refused ANTHROPIC_API_KEY. Put a valid key in that repository secret."
    )


def test_a_subscription_limit_gives_its_reset(tmp_path):
    assert replay(tmp_path, "claude", "subscription")[0].failure.retry_at == datetime.fromtimestamp(RESETS_AT, UTC)
    assert replay(tmp_path, "codex", "subscription")[0].failure.retry_at == datetime(2100, 1, 1, 0, 0, 59).astimezone()


@each_cli
def test_a_run_that_timed_out_still_has_its_usage(tmp_path, name):
    usage = replay(tmp_path, name, "timeout")[0].usage

    assert usage.input_tokens >= INPUT
    assert usage.peak_context_tokens == INPUT
    assert usage.cost_usd > 0


def test_the_estimate_agrees_with_claude_codes_own_figure(tmp_path):
    reported = replay(tmp_path, "claude", "success")[0].usage.cost_usd
    reader = AGENTS["claude"].reader(Request("", tmp_path, tmp_path, {}))
    for event in recorded("claude", "success")["stdout"]:
        reader.feed(json.dumps(event | {"total_cost_usd": 0}))
    usage = reader.finish(0, "").usage

    assert usage.cost_is_estimate
    assert usage.cost_usd == pytest.approx(reported)
    # At the list price of $3 and $15 a million, and a tenth for cached input.
    assert reported == pytest.approx(2 * (3 * (INPUT - CACHED) + 0.3 * CACHED + 15 * OUTPUT) / 1e6)


@pytest.mark.parametrize("name", ["codex", "gemini", "copilot"])
def test_the_model_is_found_when_none_was_asked_for(tmp_path, name):
    assert replay(tmp_path, name, "success", model=None)[0].usage.model == BY_NAME[name].model


def _spoilt(value):
    """The same event with some of its values replaced by others of any type."""
    junk = st.sampled_from([None, True, -1, 1e308, float("nan"), "", "\ud800", [], [1], {}, {"a": []}])
    if isinstance(value, dict) and value:
        keys = st.sampled_from(sorted(value))
        return junk | keys.flatmap(lambda key: _spoilt(value[key]).map(lambda inner: value | {key: inner}))
    return junk | _spoilt(value[0]).map(lambda inner: [inner]) if isinstance(value, list) and value else junk


@pytest.mark.parametrize(("name", "source"), [*((name, name) for name in BY_NAME), ("amp", "claude")])
def test_events_of_another_shape_never_crash_a_reader(name, source):
    events = [event for case in ("success", "rate_limit") for event in recorded(source, case)["stdout"]]

    @settings(max_examples=30)
    @given(st.lists(st.sampled_from(events).flatmap(_spoilt), min_size=5, max_size=15))
    def read(spoilt):
        reader = AGENTS[name].reader(Request("", Path(), RECORDINGS, {}))
        for event in spoilt:
            reader.feed(json.dumps(event))
        answer = reader.finish(1, "")
        assert answer.failure.model_dump_json()
        assert answer.usage.cost_usd != 0

    read()
