"""Configuration as people save and type it, and as other Ralph tools write it."""

import json
import os

import pytest

from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.config.load import parse_config
from ralph_bot.errors import BadInput

TOML = 'max_iterations = 7\nproof = "off"\ncommit_prefix = "é"\n\n[quality_gates.Test]\ncmd = "make test"\n'


@pytest.fixture(autouse=True)
def no_overrides(monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith("RALPH_")]:
        monkeypatch.delenv(name)


def load(text, name="config.toml"):
    return parse_config(text.encode(), name)


@pytest.mark.parametrize(
    "data",
    [
        TOML.replace("\n", "\r\n").encode("utf-8-sig"),
        TOML.encode("utf-16"),
        TOML.encode("cp1252"),
        TOML.replace("max_iterations", "MAX-ITERATIONS").replace("off", "Off").replace("cmd", "CMD").encode(),
        TOML.replace("max_iterations", "maxIterations").replace("quality_gates", "qualityGates").encode(),
        TOML.replace("make test", "make\xa0test").replace("7", '"7"').encode(),
    ],
)
def test_any_saving_gives_the_same_configuration(data):
    config = parse_config(data, "config.toml").config
    assert (config.max_iterations, config.proof, config.commit_prefix) == (7, "off", "é")
    assert config.quality_gates["Test"].cmd == "make test"


def test_ralph_zeros_file_loads():
    document = {
        "agent_command": "auto",
        "context_window_strategy": "synthesized",
        "context_config": {"max_progress_lines": 30, "include_full_agents_md": False, "token_budget": 900},
        "Files": {"PRD": "work/prd.json"},
        "quality_gates": {"lint": {"cmd": "make lint", "blocking": False, "timeout": 30, "env": {"CI": True}}},
        "git": {"commit_prefix": "[Loop]", "auto_create_branch": "false"},
        "librarian": {"check_enabled": False, "warning_after_iterations": 3},
    }
    loaded = load(json.dumps(document), "ralph.JSON")
    config = loaded.config
    assert (config.agent_command, config.token_budget, config.commit_prefix) == (None, 900, "[Loop]")
    assert (config.warning_after_iterations, config.quality_gates["lint"].env) == (0, {"CI": "true"})
    assert loaded.foreign == {
        "context_window_strategy": "synthesized",
        "files.prd": "work/prd.json",
        "git.auto_create_branch": False,
    }


def test_the_camel_case_file_loads():
    loaded = load('adapter = "Claude"\nplansDir = ".plans"\nmaxIterations = 4\n')
    assert (loaded.config.agent, loaded.config.max_iterations, loaded.foreign) == ("claude", 4, {"plansDir": ".plans"})


def test_another_tools_file_gets_every_key_named_that_is_not_understood():
    document = {"agent": "claude", "task": "x", "validate": ["make"], "maxIterations": 5, "delay": 2}
    with pytest.raises(BadInput) as raised:
        load(json.dumps(document), "ralph.json")
    assert str(raised.value).splitlines() == [
        "ralph.json: the key `task` is not understood. Put the task in an issue or a plan file.",
        "ralph.json: the key `validate` is not understood. Put each command under `quality_gates`.",
        "ralph.json: the key `delay` is not understood. Remove it.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_iteration = 1", "Did you mean `max_iterations`"),
        ("max_iterations = true", "should be a number"),
        ("max_iterations = 1\nmaxIterations = 2", "one setting, with two values"),
        (TOML + "max_cost_usd = 1", "Move `max_cost_usd` to the top"),
        ("model = “big”", "line 1, column 9.*straight quotes"),
        ("model =\xa01", "no-break space"),
        ("[files]\nprd = 1", "Give a path"),
        ("[librarian]\ncheck_enabled = 'never'", "Use true or false"),
        ("quality_gates.test = ' '", "always passes"),
        *((f"{TOML}working_dir = '{out}'", "outside the repository") for out in ("/a", "a/../..", "..\\a", "C:/", "~")),
    ],
)
def test_a_bad_file_gets_its_key_and_the_fix(text, message):
    with pytest.raises(BadInput, match=f"^config.toml.*{message}"):
        load(text)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("RALPH_MAX_ITERATIONS", "many", "^RALPH_MAX_ITERATIONS: `max_iterations` is 'many'"),
        ("RALPH_MAX_COST_USD", "nan", "^RALPH_MAX_COST_USD"),
        ("RALPH_PROTECTED_PATHS", "a,b", "^RALPH_PROTECTED_PATHS.*as JSON"),
        ("RALPH_QUALITY_GATES", "make", "^RALPH_QUALITY_GATES.*as JSON"),
    ],
)
def test_a_bad_variable_is_named(monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(BadInput, match=message):
        load(TOML)


@pytest.mark.parametrize("text", [TOML, '[quality_gates]\ntest = "make test"'])
def test_a_variable_sets_one_key_of_a_gate_however_that_is_written(monkeypatch, text):
    monkeypatch.setenv("RALPH_QUALITY_GATES__TEST__TIMEOUT", "60")
    assert [(gate.cmd, gate.timeout) for gate in load(text).config.quality_gates.values()] == [("make test", 60)]


def test_a_variable_overrides_the_file_and_is_not_blamed_for_it(monkeypatch):
    monkeypatch.setenv("RALPH_QUALITY_GATES", '{"lint": "make lint"}')
    monkeypatch.setenv("RALPH_MAX_ITERATIONS", "9")
    config = load(TOML).config
    assert (config.max_iterations, list(config.quality_gates)) == (9, ["Test", "lint"])
    with pytest.raises(BadInput, match=r"^config\.toml"):
        load(TOML + "timeout = -1")


@pytest.mark.parametrize("line", ['agent = "clod"', 'allowed_agents = ["Codex", "clod"]'])
def test_an_unknown_agent_is_refused_with_the_names_of_all_that_exist(line):
    with pytest.raises(BadInput, match=f"config.toml: there is no agent called `clod`.* auto, {', '.join(AGENTS)}\\."):
        load(line)
