"""What a confined agent gets of a Vertex login. Nothing here connects."""

import json
from pathlib import Path

import pytest

from ralph_bot.attempt.agents.providers import cloud_files, hosts_for_credentials, move_credentials_out

VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
FEDERATION = {
    "token_url": "https://sts.europe-west1.rep.googleapis.com/v1/token",
    "service_account_impersonation_url": "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/a",
    "credential_source": {"url": "https://run.actions.githubusercontent.com/token"},
}


@pytest.fixture
def env(tmp_path):
    (tmp_path / "tree").mkdir()
    (file := tmp_path / "tree/gha-creds-1.json").write_text(json.dumps(FEDERATION))
    return {"CLAUDE_CODE_USE_VERTEX": "1", VARIABLE: str(file), "RUNNER_TEMP": str(tmp_path)}


def test_googles_hosts_in_the_file_are_allowed_and_the_runners_is_not(env):
    hosts = hosts_for_credentials(env, None)
    assert {"iamcredentials.googleapis.com:443", "sts.europe-west1.rep.googleapis.com:443"} < set(hosts)
    assert all(host.endswith(".googleapis.com:443") for host in hosts)
    assert hosts_for_credentials({VARIABLE: env[VARIABLE]}, None) == []


def test_a_token_file_that_it_names_is_shown(env):
    Path(env[VARIABLE]).write_text(json.dumps({"credential_source": {"file": "/var/run/token"}}))
    assert cloud_files(env) == [Path(env[VARIABLE]), Path("/var/run/token")]


def test_a_file_in_the_work_tree_is_moved_out(env, tmp_path):
    move_credentials_out(tmp_path / "tree", env)
    assert list((tmp_path / "tree").iterdir()) == []
    assert json.loads(Path(env[VARIABLE]).read_text()) == FEDERATION
