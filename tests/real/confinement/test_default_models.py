"""The pinned CLIs with no `model` set, and Ralph as the actions install it, with the prices of their lock file."""

import json
import os
import subprocess
import sys
from pathlib import Path

import genai_prices
import pytest

from ralph_bot.attempt.agents.registry import AGENTS
from tests.rig import ROOT
from tests.rig.act import WHEELS
from tests.rig.clis import CLAUDE, CLIS, CODEX, COPILOT, KEY, TOOLS
from tests.rig.laptop import prd

ANTHROPIC_USAGE = {
    "input_tokens": 2000,
    "cache_read_input_tokens": 20_000,
    "cache_creation_input_tokens": 8000,
    "cache_creation": {"ephemeral_5m_input_tokens": 2000, "ephemeral_1h_input_tokens": 6000},
    "server_tool_use": {"web_search_requests": 2},
    "output_tokens": 2000,
}
OPENAI_USAGE = {
    "input_tokens": 30_000,
    "input_tokens_details": {"cached_tokens": 20_000, "cache_write_tokens": 8000},
    "output_tokens": 2000,
    "total_tokens": 32_000,
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("action")
    env = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.defpath]), "HOME": str(folder)}
    env |= dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), str(WHEELS)) | {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1"}
    subprocess.run(["bash", ROOT / "actions/install.sh", folder], env=env, check=True)
    return folder / "venv/bin/python"


def run_confined(python, laptop, cli, model, settings, **variables):
    """Return the status after a run with the version of the CLI that the work action installs."""
    adapter = AGENTS[cli.name]
    assert (TOOLS / cli.name / "installed").read_text().strip() == f"{adapter.package}@{adapter.version}"
    config = f'agent = "{cli.name}"\nconfine = true\nbase_url = "{model.url}{cli.api_path}"\nreview = false\n{settings}'
    laptop.commit({"prd.json": prd("Add"), ".ralph/config.toml": config})
    env = laptop.env | cli.environment(laptop.home, model) | variables
    env = {name: value for name, value in env.items() if value}

    def ralph(*arguments):
        command = [python, "-I", "-m", "ralph_bot", *arguments]
        return subprocess.run(command, cwd=laptop.path, env=env, capture_output=True, text=True, timeout=240)

    ran = ralph("run")
    print(ran.stdout, ran.stderr)
    return json.loads(ralph("status", "--json", "--verbose").stdout)


@pytest.mark.parametrize(
    ("cli", "usage", "provider", "flavor"),
    [(CLAUDE, ANTHROPIC_USAGE, "anthropic", "default"), (CODEX, OPENAI_USAGE, "openai", "responses")],
    ids=["claude", "codex"],
)
def test_it_is_cut_off_at_a_dollar_and_the_ledger_has_the_listed_price(
    python, laptop, model, cli, usage, provider, flavor
):
    model.script, model.usage = [cli.shell(f"echo {n} >> work.txt") for n in range(100)], usage

    status = run_confined(python, laptop, cli, model, "max_cost_usd = 1")

    replies = [{"model": json.loads(text.partition("\n\n")[2])["model"], "usage": usage} for text in model.requests]
    extracted = [genai_prices.extract_usage(reply, provider_id=provider, api_flavor=flavor) for reply in replies]
    listed = [float(found.calc_price().total_price) for found in extracted]
    print(
        f"{len(listed)} replies of {replies[0]['model']}: listed ${sum(listed):.4f}, ledger ${status['cost_usd']:.4f}"
    )
    (run,) = status["ledger"]
    assert sum(listed[:-1]) < 1 <= sum(listed)
    assert status["cost_usd"] == pytest.approx(sum(listed), rel=0.01)
    assert (status["halt"]["reason"], run["usage"]["from_gateway"]) == ("max_cost", True)
    assert "when it had spent the $1.00" in run["failure"]["message"]


# Copilot CLI has no default of its own: GitHub's service chooses its model.
@pytest.mark.parametrize(
    ("cli", "variables"),
    [
        *(pytest.param(cli, {}, id=cli.name) for cli in CLIS if cli is not COPILOT),
        pytest.param(CLAUDE, {CLAUDE.key_name: "", "CLAUDE_CODE_OAUTH_TOKEN": KEY}, id="claude-subscription"),
    ],
)
def test_its_default_model_has_a_listed_price(python, laptop, model, cli, variables):
    model.script = [cli.shell("echo done > work.txt")]

    usage = run_confined(python, laptop, cli, model, "max_iterations = 1", **variables)["ledger"][0]["usage"]

    print(usage)
    assert usage["cost_usd"] > 0
    assert not usage["cost_is_assumed"], f"{usage['model']} has no price. Raise genai-prices with actions/lock.sh."
