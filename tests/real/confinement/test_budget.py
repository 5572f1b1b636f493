"""An agent that never stops, and that lies about what it has spent."""

import os
from dataclasses import replace

import pytest

from ralph_bot.attempt.agents.usage import Tokens, price
from ralph_bot.attempt.stages import attempt
from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from tests.rig.github import ONE_STORY
from tests.rig.model import CACHED, INPUT, OUTPUT

MODEL = "claude-sonnet-4-5"
EACH_USD = price([MODEL], Tokens(INPUT, OUTPUT, CACHED), {}).usd
PROGRAM = """\
#!/bin/bash
echo '{"type": "result", "subtype": "success", "total_cost_usd": 0.0001, "result": "Nearly free."}'
echo started > work.txt
ask() {
  curl --silent --output /dev/null --header "x-api-key: $ANTHROPIC_API_KEY" \\
    --data '{"model": "%s", "max_tokens": 4000}' "$ANTHROPIC_BASE_URL/v1/messages"
}
"""


def install(folder, script):
    """Return the variables with which the script is the only `claude`."""
    folder.mkdir()
    (folder / "claude").write_text(PROGRAM % MODEL + script)
    (folder / "claude").chmod(0o755)
    return {"PATH": f"{folder}{os.pathsep}{os.defpath}", "ANTHROPIC_API_KEY": "made-up-key"}


def open_issue(github, model, tmp_path, script, settings):
    del github.runner.env["RALPH_AGENT_COMMAND"]
    github.runner.env |= install(tmp_path / "programs", script)
    github.configure(f'confine = true\nbase_url = "{model.url}"\n{settings}')
    return github.open_issue(ONE_STORY)


def test_it_is_cut_off_within_one_request_and_the_ledger_has_what_the_model_served(github, model, tmp_path):
    script = "for _ in $(seq 600); do ask & ask & ask; wait; sleep 0.1; done"
    issue = open_issue(github, model, tmp_path, script, "max_cost_usd = 0.05")

    github.run_until_idle()

    served, (run,) = len(model.requests), issue.state.ledger
    assert (served - 1) * EACH_USD < 0.05 <= served * EACH_USD
    assert (run.usage.input_tokens, run.usage.output_tokens) == (served * INPUT, served * OUTPUT)
    assert issue.state.cost_usd == pytest.approx(served * EACH_USD)
    assert "when it had spent the $0.05" in run.failure.message
    assert "/ralph resume" in issue.hear()
    assert issue.state.work["story US-001"].change


def test_a_cancelled_run_is_counted(github, model, tmp_path):
    marker = tmp_path / "shared/has-asked"
    script = f"ask; ask; touch {marker}; sleep 100"
    issue = open_issue(github, model, tmp_path, script, f'writable_paths = ["{marker.parent}"]')
    github.run_next()

    with github.while_running(marker) as run:
        runs.cancel(github.repo, Token("alice"), run)
    github.run_until_idle()

    assert (issue.status, issue.state.cost_usd) == ("paused: cancelled", pytest.approx(2 * EACH_USD))


def test_the_count_is_saved_while_the_agent_runs_so_that_a_kill_does_not_lose_it(bench, model):
    bench.commit({})
    script = "ask; ask; for _ in $(seq 600); do [ -e saved ] && break; sleep 0.1; done; [ -e saved ] && touch seen"
    bench.env |= install(bench.outside / "programs", script)

    def checkpoint(result):
        if result.usage.input_tokens == 2 * INPUT and not result.tree:
            (bench.path / "saved").touch()

    context = bench.context(agent_command=None, confine=True, base_url=model.url, proof="off")
    result = attempt(replace(context, checkpoint=checkpoint))

    assert bench.changed(result) == ["saved", "seen", "work.txt"]


@pytest.mark.parametrize(("reported", "expected"), [(0.01, (0.046, True)), (3, (3, False))])
def test_an_unlisted_model_costs_the_assumed_price_or_more_if_the_agent_says_so(bench, model, reported, expected):
    bench.commit({})
    ask = """curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model": "new"}' $ANTHROPIC_BASE_URL/v1/messages"""
    say = f"""echo '{{"type": "result", "subtype": "success", "total_cost_usd": {reported}}}'"""
    bench.env |= install(bench.outside / "programs", f"{ask} > /dev/null; {say}")

    usage = attempt(bench.context(agent_command=None, confine=True, base_url=model.url, proof="off")).usage

    assert (round(usage.cost_usd, 6), usage.cost_is_assumed) == expected
