"""Signing in to Vertex with a job's OIDC token. Each service is a server on loopback."""

import json

import pytest

from tests.rig.agent import says

RUNNER_TOKEN = "made-up-token-of-the-runner"
# It makes the requests of Google's client libraries, and then tries to choose the audience.
CLIENT = """python3 - > signed-in.txt <<'END'
import json, os
from urllib.request import Request, urlopen
file = json.load(open(os.environ["GOOGLE_APPLICATION_CREDENTIALS"]))
source = file["credential_source"]
for url in (source["url"], source["url"] + "?audience=other"):
    answer = json.load(urlopen(Request(url, headers=source.get("headers", {}))))
    print(answer[source["format"]["subject_token_field_name"]])
print(urlopen(file["service_account_impersonation_url"]).status)
END
cat "$GOOGLE_APPLICATION_CREDENTIALS" gha-creds-*.json > seen.txt"""


@pytest.fixture
def credentials(local_server, other_host):
    local_server.files["/token?audience=google"] = "application/json", b'{"value": "the-oidc-token"}'
    source = {
        "url": f"{local_server.url}/token?audience=google",
        "headers": {"Authorization": f"Bearer {RUNNER_TOKEN}"},
        "format": {"type": "json", "subject_token_field_name": "value"},
    }
    urls = {"token_url": f"{other_host.url}/v1/token", "service_account_impersonation_url": f"{other_host.url}/account"}
    return json.dumps({"type": "external_account", "credential_source": source, **urls})


def test_the_agent_signs_in_and_cannot_ask_for_another_audience(bench, confined, credentials, local_server):
    bench.commit({})
    (file := bench.outside / "gha-creds-1.json").write_text(credentials)
    bench.env |= {"CLAUDE_CODE_USE_VERTEX": "1", "GOOGLE_APPLICATION_CREDENTIALS": str(file), "GITHUB_ACTIONS": "true"}

    result = confined(CLIENT, says(outcome="done"))

    assert bench.file(result, "signed-in.txt") == b"the-oidc-token\nthe-oidc-token\n200\n", bench.lines
    assert [request.split()[1] for request in local_server.requests] == ["/token?audience=google"] * 2
    assert all(RUNNER_TOKEN in request for request in local_server.requests)
    seen = bench.file(result, "seen.txt").decode()
    assert "external_account" in seen and RUNNER_TOKEN not in seen
