"""What `ralph serve` refuses to start with."""

import os
import socket

import pytest

from ralph_bot.cli import main
from ralph_bot.fake_github.models import RegisteredApp
from ralph_bot.server.settings import Settings

PEM = RegisteredApp(1, "app", {}).pem


@pytest.fixture
def refusal(monkeypatch, capsys):
    """Its port is taken, so it cannot start even with good settings."""

    def serve(**changes):
        good = {"APP_ID": "1", "PRIVATE_KEY": PEM, "WEBHOOK_SECRET": "hush", "GITHUB_API_URL": f"http://{address}"}
        for name, value in (good | changes).items():
            monkeypatch.setenv(f"RALPH_{name}", value)
        with pytest.raises(SystemExit) as stop:
            main(["serve", "--port", address.partition(":")[2]])
        return stop.value.code, capsys.readouterr().err

    for name in [name for name in os.environ if name.startswith("RALPH_")]:
        monkeypatch.delenv(name)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        yield serve


def test_everything_that_is_missing_is_named_at_once(refusal):
    names = ("APP_ID", "PRIVATE_KEY", "WEBHOOK_SECRET", "GITHUB_API_URL")

    code, said = refusal(**dict.fromkeys(names, ""))

    assert code == 2
    assert [line.split()[1] for line in said.splitlines() if "is missing" in line] == [f"RALPH_{n}" for n in names]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"WEBHOOK_SECRET": " "}, "RALPH_WEBHOOK_SECRET is missing"),
        ({"PRIVATE_KEY": PEM[:300]}, "RALPH_PRIVATE_KEY is not an RSA private key"),
        ({"APP_ID": PEM}, "RALPH_APP_ID is not valid"),
        ({"PRIVATE_KEY": "", "PRIVATE_KEY_FILE": "absent.pem"}, "(absent.pem) cannot be read: No such file"),
        ({"PRIVATE_KEY_FILE": "other.pem"}, "Keep one"),
        ({"GITHUB_API_URL": "example"}, "RALPH_GITHUB_API_URL is not valid. Give a URL"),
        ({"WORKERS": "0"}, "RALPH_WORKERS is not valid"),
        ({"ALLOWED_OWNERS": "acme/app"}, "such as acme,acme-labs"),
        ({"ALLOWED_OWNERS": ","}, "RALPH_ALLOWED_OWNERS is not valid"),
    ],
)
def test_a_bad_setting_is_named_and_no_secret_is_quoted(refusal, changes, words):
    code, said = refusal(**changes)

    assert (code, words in said) == (2, True), said
    assert PEM.splitlines()[1] not in said


def test_a_key_from_a_file_or_on_one_line_gets_as_far_as_the_taken_port(refusal, tmp_path):
    (tmp_path / "app.pem").write_text(PEM)
    from_file = {"PRIVATE_KEY": "", "PRIVATE_KEY_FILE": str(tmp_path / "app.pem")}

    for changes in ({"PRIVATE_KEY": PEM.replace("\n", "\\n")}, from_file):
        code, said = refusal(**changes)
        assert (code, "Address already in use. Pass another --host or --port." in said) == (1, True), said


@pytest.mark.parametrize(
    ("api_url", "issuer"),
    [
        ("https://api.github.com", "https://token.actions.githubusercontent.com"),
        ("https://api.acme.ghe.com", "https://token.actions.acme.ghe.com"),
        ("https://git.example.com/api/v3/", "https://git.example.com/_services/token"),
    ],
)
def test_the_issuer_follows_from_the_api_url(api_url, issuer):
    assert Settings(github_api_url=api_url).issuer == issuer
