"""Which agent is chosen, and what it is given. Shell scripts stand in for the CLIs."""

import json
import re

import pytest

from ralph_bot.attempt.agents.registry import AGENTS, check_present, choose_agent
from ralph_bot.attempt.execution.executor import HostExecutor
from ralph_bot.config import Config
from ralph_bot.errors import BadInput
from ralph_bot.loop.model.result import Fault
from tests.rig import ROOT


@pytest.mark.parametrize(
    ("programs", "keys", "login", "picked"),
    [
        ("claude codex", {"ANTHROPIC_API_KEY": "k", "OPENAI_API_KEY": "k"}, None, "Claude Code: ANTHROPIC_API_KEY"),
        ("claude codex", {"ANTHROPIC_API_KEY": " ", "OPENAI_API_KEY": "k"}, None, "Codex: OPENAI_API_KEY"),
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1"}, None, "Claude Code: CLAUDE_CODE_USE_BEDROCK"),
        ("gemini opencode", {"ANTHROPIC_API_KEY": "k"}, None, "OpenCode: ANTHROPIC_API_KEY"),
        ("copilot amp", {"COPILOT_GITHUB_TOKEN": "ghs_job", "AMP_API_KEY": "k"}, None, "Amp: AMP_API_KEY"),
        ("claude codex", {}, ".codex/auth.json", "Codex: it is logged in"),
        ("claude codex", {}, ".claude.json", "Claude Code: it is logged in"),
        ("claude gemini", {}, ".gemini/oauth_creds.json", "Gemini CLI: it is logged in"),
    ],
)
def test_auto_picks_what_is_installed_and_has_credentials_and_says_so(machine, programs, keys, login, picked):
    for program in programs.split():
        machine.add(program)
    machine.env |= keys
    if login:
        (machine.home / login).parent.mkdir(exist_ok=True)
        (machine.home / login).write_text('{"oauthAccount": {}}')

    check_present(Config(), machine.env)
    machine.run(Config())

    assert machine.log[0].startswith(f'agent = "auto" picked {picked}')


@pytest.mark.parametrize(
    ("config", "programs", "keys", "fix"),
    [
        ({}, [], {}, "No coding agent is installed"),
        ({}, ["codex"], {"OPENAI_API_KEY": ""}, "Set OPENAI_API_KEY or CODEX_API_KEY, or log in with `codex login`"),
        ({}, [], {"GEMINI_API_KEY": "k"}, "GEMINI_API_KEY is set, but `gemini` is not on PATH"),
        ({"agent": "codex"}, ["claude"], {}, "`npm install --global @openai/codex`"),
        ({"agent": "clod"}, [], {}, "Set `agent` to one of: auto, claude, codex"),
        ({"agent": "cursor", "base_url": "http://x"}, ["cursor-agent"], {}, "Cursor cannot use `base_url`"),
        ({"agent_command": "my-agent --fast"}, [], {}, "`my-agent` was not found"),
    ],
)
def test_the_pre_flight_names_the_fix(machine, config, programs, keys, fix):
    for program in programs:
        machine.add(program)

    with pytest.raises(BadInput, match=re.escape(fix)):
        check_present(Config.model_construct(**config), machine.env | keys)


@pytest.mark.parametrize("command", ["cat prompt", "cd sub && ./go", "A=1 tool", "echo hi", "./agent.sh"])
def test_the_pre_flight_leaves_to_the_shell_what_only_it_can_judge(machine, command):
    assert check_present(Config(agent_command=command), machine.env) is None


def test_a_label_overrides_the_configured_agent_and_command(machine):
    machine.add("codex")

    assert choose_agent(Config(agent="claude", agent_command="x"), machine.env, HostExecutor(), "codex").name == "codex"


@pytest.mark.parametrize("name", AGENTS)
def test_the_manual_lists_each_agents_keys_and_version(name):
    manual = (ROOT / "docs/agents.md").read_text().partition("\n## ")[0]
    (row,) = [line for line in manual.splitlines() if line.startswith(f"| `{name}` |")]

    assert tuple(re.findall(r"`([A-Z_]+)`", row)) == AGENTS[name].key_names
    assert f"| {AGENTS[name].version or 'yours'} |" in row


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_gets_the_prompt_its_options_and_no_key_but_its_own(machine, name):
    adapter = AGENTS[name]
    machine.add(adapter.program)
    others = {key: "not-for-it" for other in AGENTS.values() for key in other.key_names if key not in adapter.key_names}
    machine.env |= {**others, "GITHUB_TOKEN": "ghs_job", "GH_TOKEN": "ghs_job", "COPILOT_GITHUB_TOKEN": "ghs_job"}
    own = adapter.key_names[-1]
    machine.env[own] = "its-own"

    answer = machine.run(Config(agent=name), model="maker/m-1", extra_args=("--extra",), base_url="http://local:1")

    given = machine.saw("env") + machine.saw("argv") + machine.saw("stdin")
    assert all(text in given for text in (f"{own}=its-own", "Do the work.", "maker/m-1", "\n--extra\n"))
    assert ("http://local:1" in given) is adapter.takes_base_url
    assert "ghs_job" not in given
    assert "not-for-it" not in given
    assert answer.failure.message == f"{adapter.title} ended without finishing."


def test_a_cli_whose_runtime_is_gone_counts_as_missing(machine):
    machine.add("gemini", "env node")
    failure = machine.run(Config(agent="gemini")).failure

    assert (failure.fault, "node" in failure.detail) == (Fault.AGENT_MISSING, True)


def test_claude_code_is_told_the_limits(machine):
    machine.add("claude")
    machine.run(Config(agent="claude"), budget_usd=3.25, max_turns=7)

    assert "--max-turns\n7\n--max-budget-usd\n3.2500" in machine.saw("argv")


def test_gemini_keeps_the_users_settings_and_login_and_leaves_them_unchanged(machine):
    machine.add("gemini")
    own, theirs = machine.home / ".gemini", '// Mine\n{"proxy": "http://p", "model": {"name": "x"}}'
    own.mkdir()
    (own / "settings.json").write_text(theirs)
    (own / "oauth_creds.json").write_text("login")

    machine.run(Config(), max_turns=4)

    settings = json.loads(machine.saw("scratch/.gemini/settings.json"))
    assert (settings["proxy"], settings["model"]) == ("http://p", {"name": "x", "maxSessionTurns": 4})
    assert machine.saw("scratch/.gemini/oauth_creds.json") == "login"
    assert (own / "settings.json").read_text() == theirs


def test_opencode_with_a_base_url_needs_a_provider(machine):
    machine.add("opencode")
    failure = machine.run(Config(agent="opencode"), model="qwen3", base_url="http://local:1").failure

    assert failure.fault is Fault.AGENT_MISSING
    assert '"ollama/qwen3"' in failure.message


@pytest.mark.parametrize(
    ("event", "fault"),
    [
        ({"type": "turn.started"}, Fault.TIMEOUT),
        ({"type": "error", "message": "Reconnecting... 1/5 (last status: 429 Too Many Requests)"}, Fault.RATE_LIMIT),
    ],
)
def test_time_spent_waiting_for_the_provider_is_no_failed_attempt(machine, event, fault):
    machine.prints("codex", event, then="sleep 600")
    # On a slow machine the event may not be out when time is up.
    faults = (machine.run(Config(agent="codex"), timeout=timeout).failure.fault for timeout in (0.3, 10))

    assert fault in faults


def test_a_cli_that_keeps_retrying_a_refused_key_is_ended(machine):
    retry = {"type": "system", "subtype": "api_retry", "error_status": 401, "error": "authentication_failed"}
    machine.prints("claude", retry, retry, then='sleep 60; echo > "$HOME/went-on"')

    assert machine.run(Config(agent="claude")).failure.fault is Fault.CREDENTIALS
    assert not (machine.home / "went-on").exists()


@pytest.mark.parametrize("name", ["cursor", "amp"])
def test_the_documented_events_of_cursor_and_amp_are_read(machine, name):
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Looking."}]}}
    result = {"type": "result", "subtype": "success", "is_error": False, "result": "Done."}
    machine.prints(AGENTS[name].program, said, result)
    answer = machine.run(Config(agent=name))
    assert (answer.text, answer.failure, answer.usage.cost_usd, machine.log) == ("Done.", None, None, ["Looking."])

    machine.add(AGENTS[name].program, "echo 'Error: Authentication required.' >&2; exit 1")
    assert machine.run(Config(agent=name)).failure.fault is Fault.CREDENTIALS


def test_cursors_tokens_are_counted_with_those_from_the_cache(machine):
    usage = {"inputTokens": 1000, "outputTokens": 50, "cacheReadTokens": 20_000, "cacheWriteTokens": 300}
    machine.prints("cursor-agent", {"type": "result", "result": "Done.", "usage": usage})

    used = machine.run(Config(agent="cursor")).usage

    assert (used.input_tokens, used.output_tokens, used.peak_context_tokens) == (21_300, 50, None)


def test_amps_read_only_form_has_only_the_tools_that_read_whatever_the_user_enabled(machine):
    machine.add("amp")
    (own := machine.home / ".config/amp/settings.json").parent.mkdir(parents=True)
    own.write_text('{"amp.tools.enable": ["*"], "amp.proxy": "http://p"}')

    machine.run(Config(agent="amp"), read_only=True)

    settings = json.loads(machine.saw("scratch/amp-settings.json"))
    assert settings == {"amp.tools.enable": ["Read", "Grep", "glob", "finder", "view_media"], "amp.proxy": "http://p"}


def test_cursor_gets_a_long_prompt_in_a_file(machine):
    machine.add("cursor-agent")
    machine.run(Config(agent="cursor"), prompt="x" * 200_000)

    assert str(machine.home / "scratch/prompt.md") in machine.saw("argv")
    assert len(machine.saw("scratch/prompt.md")) == 200_000


@pytest.mark.parametrize(
    ("command", "text", "fault"),
    [
        ("cat", "Do the work.", None),
        ("cat {prompt_file} -", "Do the work.", None),
        ("echo $RALPH_STEP_MODEL", "m-1", None),
        ("echo usage limit reached; echo 429 >&2; exit 1", "usage limit reached", Fault.AGENT),
        ("no-such-agent", "", Fault.AGENT_MISSING),
        ("./scratch", "", Fault.AGENT_MISSING),
    ],
)
def test_any_command_is_an_agent(machine, command, text, fault):
    answer = machine.run(Config(agent_command=command), model="m-1")

    assert (answer.text, answer.failure and answer.failure.fault, answer.usage.cost_usd) == (text, fault, None)


def test_claude_code_may_use_each_of_the_projects_mcp_servers_and_one_that_fails_is_logged(machine):
    (machine.home / ".mcp.json").write_text('\ufeff{"mcpServers": {"tracker": {}, "our docs.v2": {}}}')
    servers = [{"name": "tracker", "status": "failed"}, {"name": "our docs.v2", "status": "connected"}]
    start = {"type": "system", "subtype": "init", "mcp_servers": servers}
    machine.prints("claude", start, then='echo "$@" > "$HOME/argv"')

    machine.run(Config(agent="claude"))

    assert "--allowedTools Bash mcp__tracker mcp__our_docs_v2 --" in machine.saw("argv")
    assert machine.log == ["The MCP server tracker did not start."]


@pytest.mark.parametrize("user_said", ["", "untrusted"])
def test_codex_trusts_the_project_unless_the_user_has_refused_to(machine, user_said):
    machine.add("codex")
    machine.env["CODEX_HOME"] = str(own := machine.home / "own")
    for folder in (own, machine.home / ".codex"):
        folder.mkdir()
        (folder / "config.toml").touch()
    if user_said:
        (own / "config.toml").write_text(f'[projects."{machine.home}"]\ntrust_level = "{user_said}"')

    machine.run(Config(agent="codex"))

    assert ('trust_level="trusted"' in machine.saw("argv")) is (not user_said)


@pytest.mark.parametrize("read_only", [False, True])
def test_cursor_may_use_mcp_servers_only_in_a_step_that_writes(machine, read_only):
    machine.add("cursor-agent")
    machine.run(Config(agent="cursor"), read_only=read_only)

    assert ("--approve-mcps" in machine.saw("argv")) is (not read_only)
