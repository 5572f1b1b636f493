"""Which of a shell's variables the agent and the commands get."""

import pytest

from ralph_bot.attempt.environment import Environment
from ralph_bot.config import Config
from tests.rig.laptop import SHELL_SECRETS, prd

BOTH_WAYS = pytest.mark.parametrize("confine", [True, False])


def environment(shell, **config):
    return Environment(shell, Config(**{"agent": "claude", **config}))


def test_an_unconfined_run_commits_none_of_the_shells_variables_but_those_that_are_named(laptop, agent):
    laptop.configure("review = false", "pass_env = ['APP_*']", "fix = 'env >> seen.txt'")
    laptop.commit({"prd.json": prd("One")})
    agent.always("story", "env > seen.txt")

    laptop.expect(0, "run", **SHELL_SECRETS, APP_MODE="test", GOFLAGS="-mod=mod")

    seen = laptop.git("show", "HEAD:seen.txt")
    assert [name for name, value in SHELL_SECRETS.items() if value in seen] == []
    assert (seen.count("APP_MODE=test"), seen.count("GOFLAGS=-mod=mod")) == (2, 2)


@BOTH_WAYS
def test_a_toolchain_gets_its_settings_without_the_credentials_beside_or_inside_them(confine):
    kept = {
        "PATH": "/opt/homebrew/opt/python@3.12/bin:/usr/bin",
        "JAVA_HOME": "/opt/jdk",
        "npm_config_registry": "https://npm.example/",
        "GIT_AUTHOR_EMAIL": "me@example.com",
        "UV_KEYRING_PROVIDER": "subprocess",
    }
    logins = {"PIP_INDEX_URL": "https://me:p@ss@pypi.example/simple", "MAVEN_OPTS": "-Xmx1g -Dhttp.proxyPassword=abc"}
    credentials = ("UV_PUBLISH_TOKEN", "CARGO_REGISTRY_TOKEN", "npm_config__auth", "COMPOSER_AUTH", "SECRET_ROOT")

    made = environment(kept | logins | dict.fromkeys(credentials, "abc"), confine=confine)

    without_logins = {"PIP_INDEX_URL": "https://pypi.example/simple", "MAVEN_OPTS": "-Xmx1g "}
    assert made.for_agent == made.for_gates == kept | without_logins


@BOTH_WAYS
@pytest.mark.parametrize(
    ("config", "names"),
    [
        ({}, {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}),
        ({"agent": "codex"}, {"OPENAI_API_KEY", "CODEX_SANDBOX"}),
        ({"allowed_agents": ["Amp"]}, {"ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "AMP_URL"}),
    ],
)
def test_only_the_chosen_agent_gets_its_key_and_its_settings(confine, config, names):
    shell = (
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_BASE_URL",
        "OPENAI_API_KEY",
        "OPENAI_ADMIN_KEY",
        "CODEX_SANDBOX",
        "AMP_URL",
    )

    made = environment(dict.fromkeys(shell, "x"), confine=confine, **config)

    assert (set(made.for_agent), made.for_gates) == (names, {})


@BOTH_WAYS
def test_a_cloud_login_reaches_only_an_agent_that_is_set_to_use_it(confine):
    login = {"AWS_SECRET_ACCESS_KEY": "secret", "AWS_REGION": "eu-west-1"}
    shell = login | {"CLAUDE_CODE_USE_BEDROCK": "1"}

    made = environment(shell, confine=confine, pass_env=["AWS_REGION"])

    assert (made.for_agent, made.for_gates) == (shell, {"AWS_REGION": "eu-west-1"})
    assert environment(login, confine=confine).for_agent == {}
    assert environment(shell, confine=confine, agent="codex").for_agent == {}


@BOTH_WAYS
def test_the_configuration_names_variables_in_its_lists_and_its_commands(confine):
    shell = dict.fromkeys(("MINE", "THEIRS", "SHARED", "BUILD_DIR", "NPM_TOKEN", "PROFILE", "OTHER"), "x")
    shell["DATABASE_URL"] = "postgres://me:secret@db/app"
    lists = {"agent_secrets": ["MINE"], "gate_secrets": ["THEIRS"], "pass_env": ["SHARED"]}
    commands = {"setup": "build ${BUILD_DIR} $NPM_TOKEN $DATABASE_URL", "agent_command": "agent $PROFILE"}

    made = environment(shell, confine=confine, **lists, **commands)

    assert set(made.for_agent) == {"MINE", "SHARED", "PROFILE"}
    assert set(made.for_gates) == {"THEIRS", "SHARED", "BUILD_DIR"}


def test_passing_everything_still_gives_no_github_token_and_no_model_key_to_a_gate():
    made = environment({"GH_TOKEN": "a", "ANTHROPIC_API_KEY": "b", "OTHER": "c"}, pass_env=["*"])

    assert (made.for_agent, made.for_gates) == ({"ANTHROPIC_API_KEY": "b", "OTHER": "c"}, {"OTHER": "c"})


@BOTH_WAYS
def test_on_actions_the_workflow_decides(confine):
    job = {"GITHUB_ACTIONS": "true", **SHELL_SECRETS}

    made = environment(job, confine=confine)

    assert made.for_agent == made.for_gates == job


def test_go_may_fetch_a_newer_toolchain_on_actions_but_a_persons_choice_stands():
    local = {"GOTOOLCHAIN": "local"}

    assert environment(local | {"GITHUB_ACTIONS": "true"}).for_gates["GOTOOLCHAIN"] == "auto"
    assert environment(local).for_gates == local


@pytest.mark.parametrize(
    ("command", "output", "advice"),
    [
        ("make", "KeyError: 'DATABASE_URL'", "withheld DATABASE_URL,"),
        ('psql "$DATABASE_URL"', "connection refused", "withheld DATABASE_URL,"),
        ("make", "Error: PORT is not set", "withheld PORT,"),
        ("make", "401 from https://pypi.example/simple", "withheld the password in PIP_INDEX_URL,"),
        ("make", "gh: set the GH_TOKEN environment variable", "GitHub token is never passed"),
        ("make", "listening on PORT 80\nTEST_DATABASE_URL is wrong\nHOME is not set\nABSENT_NAME is not set", None),
    ],
)
def test_a_failure_is_explained_only_if_it_names_something_withheld(command, output, advice):
    shell = {"PORT": "80", "HOME": "/home/me", "PIP_INDEX_URL": "https://me:pw@pypi.example/simple", "GH_TOKEN": "t"}
    withheld = environment(shell | SHELL_SECRETS).withheld_from_gates

    names = withheld.named_in(command, output)

    assert advice in withheld.advice(names) if advice else names == ()


@pytest.mark.parametrize(
    ("key", "secrets"), [("setup", "gate_secrets"), ("gate", "gate_secrets"), ("agent_command", "agent_secrets")]
)
def test_a_run_that_lacks_a_variable_says_how_to_pass_it_and_then_finishes(laptop, agent, key, secrets):
    commands = {"setup": "true", "gate": "true", "agent_command": agent.command}
    commands[key] = f"sh needs.sh && {commands[key]}"
    config = "setup = '''{setup}'''\nagent_command = '''{agent_command}'''\nquality_gates.test = '''{gate}'''\n"
    config = "review = false\n" + config.format(**commands)
    laptop.commit({"prd.json": prd("One"), "needs.sh": ": ${DATABASE_URL:?}", ".ralph/config.toml": config})

    said = " ".join(laptop.expect(1, "run", **SHELL_SECRETS).split())

    assert "Ralph withheld DATABASE_URL, which your shell has." in said
    assert f"name it in `pass_env`, or in `{secrets}` if it holds a secret" in said
    assert SHELL_SECRETS["DATABASE_URL"] not in said
    assert agent.calls == []
    laptop.commit({".ralph/config.toml": f"pass_env = ['DATABASE_URL']\n{config}"})
    laptop.expect(0, "run", **SHELL_SECRETS)
