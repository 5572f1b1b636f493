"""What an attempt lets the agent see, and what it lets out."""

import pytest

from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config
from ralph_bot.drivers.work.checkout import forget_credentials

KEY, TOKEN = "sk-ant-0123456789abcdef", "ghs_0123456789abcdef"


@pytest.mark.parametrize(
    "leak",
    [
        "echo $ANTHROPIC_API_KEY > a",
        "touch $ANTHROPIC_API_KEY",
        "ln -s $ANTHROPIC_API_KEY link",
        "printf '\\0%s' $ANTHROPIC_API_KEY > a; exit 1",
        "echo $ANTHROPIC_API_KEY > ralph.json",
    ],
)
def test_a_change_that_holds_a_secret_leaves_no_tree_to_bundle(bench, leak):
    bench.commit({})
    bench.env["ANTHROPIC_API_KEY"] = KEY
    result = bench.attempt("echo I used $ANTHROPIC_API_KEY", leak)
    assert (result.failure.fault, result.tree) == ("secret", None)
    assert KEY not in result.model_dump_json() + "".join(bench.lines)
    assert bench.sh("git status --short") == ""


def test_the_jobs_token_passes_under_no_name_and_a_key_named_for_gates_stays_with_the_agent():
    environ = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_TOKEN": TOKEN,
        "COPILOT_GITHUB_TOKEN": TOKEN,
        "MIRROR": f"https://x:{TOKEN}@example.com",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "other",
        "GITHUB_PATH": "/file",
        "ANTHROPIC_API_KEY": KEY,
    }
    environment = Environment(environ, Config(gate_secrets=["ANTHROPIC_API_KEY", "GITHUB_TOKEN"]))
    assert environment.for_agent == environment.for_gates == {"GITHUB_ACTIONS": "true", "ANTHROPIC_API_KEY": KEY}


def test_a_checkouts_credentials_are_taken_out_of_gits_configuration(bench):
    bench.sh(
        f"git remote add origin https://x:{TOKEN}@example.com/a.git",
        f"git config url.https://{TOKEN}@example.com/.insteadOf git@example.com:",
        f"git config http.https://example.com/.extraheader 'Authorization: {TOKEN}'",
        f"git config --file $OUTSIDE/login http.extraheader {TOKEN}",
        "git config includeIf.gitdir:/.path $OUTSIDE/login",
    )
    assert bench.sh("git config --list").count(TOKEN) == 4
    forget_credentials(Workspace(bench.path))
    assert TOKEN not in bench.sh("git config --list")
    assert bench.sh("git remote get-url origin") == "https://example.com/a.git"


def test_a_secret_is_hidden_before_its_line_is_cut_short(bench):
    bench.commit({})
    bench.env["ANTHROPIC_API_KEY"] = KEY
    result = bench.attempt("printf '%0280d%s' 0 $ANTHROPIC_API_KEY >&2; exit 1")
    assert result.failure.detail == "0" * 280 + "***"


def test_a_custom_agents_key_reaches_the_agent_alone_and_stays_out_of_the_change(bench):
    bench.commit({})
    bench.env["ACME_LOGIN"] = "swordfish-1234"
    settings = {"agent_secrets": ["ACME_LOGIN"], "setup": 'echo "setup has [$ACME_LOGIN]"'}
    gates = {"test": 'echo "the gate has [$ACME_LOGIN]"'}

    result = bench.attempt('echo "the agent has [$ACME_LOGIN]"; touch a', quality_gates=gates, **settings)

    assert (result.failure, bench.lines) == (None, ["setup has []", "the agent has [***]", "the gate has []"])
    assert bench.attempt("echo $ACME_LOGIN > a", **settings).failure.fault == "secret"


def test_a_token_that_setup_adds_to_a_tracked_file_is_left_out_and_the_change_is_kept(bench):
    bench.commit({".npmrc": "audit=false\n", "package.json": "{}", "package-lock.json": ""})
    bench.env["NPM_TOKEN"] = "made-up-registry-token"
    setup = 'echo "_authToken=$NPM_TOKEN" >> .npmrc; cp package.json package-lock.json'

    result = bench.attempt("echo '{ }' > package.json", setup=setup, gate_secrets=["NPM_TOKEN"])

    assert (result.failure, bench.changed(result)) == (None, ["package-lock.json", "package.json"])
