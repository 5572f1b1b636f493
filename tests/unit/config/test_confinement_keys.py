"""The settings for confinement, as people type them."""

import pytest

from ralph_bot.config.load import parse_config
from ralph_bot.errors import BadInput


def load(text):
    return parse_config(text.encode(), "config.toml").config


def test_a_configuration_without_the_key_is_confined():
    assert load('[quality_gates]\ntest = "true"').confine is True


@pytest.mark.parametrize(
    ("typed", "host"),
    [
        (" Example.COM. ", "example.com"),
        ("https://me:secret@example.com/simple/", "example.com"),
        ("example.com/downloads", "example.com"),
        ("*.example.com:8443", "*.example.com:8443"),
        ("bücher.example", "xn--bcher-kva.example"),
        ("[fd12::1]:8080", "[fd12::1]:8080"),
    ],
)
def test_a_host_may_be_typed_in_any_usual_form(typed, host):
    assert load(f'allowed_hosts = ["{typed}"]').allowed_hosts == [host]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('allowed_hosts = ["*"]', "Write a name such as"),
        ('allowed_hosts = ["*.com"]', "Write a name such as"),
        ('allowed_hosts = ["a.example, b.example"]', "one in each item"),
        ('allowed_hosts = ["localhost:6379"]', "`allowed_ports = [6379]`"),
        ('allowed_hosts = ["10.0.0.0/8"]', "List each address"),
        ("allowed_ports = [80]", "from 1024 to 65535"),
        ("allowed_ports = [61080]", "Ralph uses that port itself"),
        ('readable_paths = ["data"]', "starts with `/` or `~/`"),
        ('writable_paths = ["$HOME"]', "would undo the confinement"),
        ('writable_paths = ["/"]', "would undo the confinement"),
        ('pass_env = ["PORT=8080"]', "The values come from your shell"),
        ('pass_env = ["~/.env"]', "Give only names"),
        ("pass_env = true", "valid list"),
        ('[pass_env]\nPORT = "8080"', "valid list"),
        ('pass_envs = ["PORT"]', "Did you mean `pass_env`?"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_the_fix(text, advice):
    with pytest.raises(BadInput) as refusal:
        load(text)

    assert advice in str(refusal.value)


@pytest.mark.parametrize(
    "typed", ['["DB_URL", "APP_*"]', '"DB_URL APP_*"', '["DB_URL,APP_*"]', '[" ${DB_URL}", "$APP_*"]']
)
def test_variables_may_be_named_in_any_usual_form(typed):
    assert load(f"pass_env = {typed}").pass_env == load(f"passEnv = {typed}").pass_env == ["DB_URL", "APP_*"]


@pytest.mark.parametrize("typed", ['["DB_URL", "APP_*"]', "DB_URL,APP_*", "DB_URL APP_*"])
def test_variables_may_be_named_for_one_shell(monkeypatch, typed):
    monkeypatch.setenv("RALPH_PASS_ENV", typed)

    assert load("").pass_env == ["DB_URL", "APP_*"]
