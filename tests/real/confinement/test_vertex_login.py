"""Signing in to Vertex with a job's OIDC token. Each service is a server on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.rig.certificates import company_certificate
from tests.rig.clis import CLAUDE
from tests.rig.github import ONE_STORY
from tests.rig.servers import OTHER_HOST, running

RUNNER_TOKEN, FILE = "made-up-token-of-the-runner", "gha-creds-1.json"
# It asks for the token as Google's clients do, and then tries to choose the audience.
CLIENT = f"""python3 - > tokens.txt <<'END'
import json, os
from urllib.request import urlopen
url = json.load(open(os.environ["GOOGLE_APPLICATION_CREDENTIALS"]))["credential_source"]["url"]
print(*(json.load(urlopen(url + query))["value"] for query in ("", "?audience=other")))
END
cat "$GOOGLE_APPLICATION_CREDENTIALS" {FILE} > seen.txt; echo '{{"outcome": "done"}}'"""


class Google(BaseHTTPRequestHandler):
    """It gives a token for each token, and refuses the request to the model."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.server.requests.append((self.path, self.headers.get("authorization"), body))
        answer = {
            "/v1/token": {"access_token": "federated", "token_type": "Bearer", "expires_in": 3600},
            "/account": {"accessToken": "of-the-account", "expireTime": "2099-01-01T00:00:00Z"},
        }.get(self.path)
        self.send_response(200 if answer else 400)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer or {}).encode())


@pytest.fixture
def google(tmp_path):
    server = ThreadingHTTPServer((OTHER_HOST, 0), Google)
    tls, server.root = company_certificate(tmp_path, OTHER_HOST)
    server.socket, server.address = tls.wrap_socket(server.socket, True), f"{OTHER_HOST}:{server.server_port}"
    with running(server):
        yield server


@pytest.fixture
def credentials(local_server, google):
    """The file that google-github-actions/auth writes."""
    local_server.files["/token?audience=google"] = "application/json", b'{"value": "the-oidc-token"}'
    fields = {
        "type": "external_account",
        "audience": "//pool",
        "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
        "token_url": f"https://{google.address}/v1/token",
        "service_account_impersonation_url": f"https://{google.address}/account",
        "credential_source": {
            "url": f"{local_server.url}/token?audience=google",
            "headers": {"Authorization": f"Bearer {RUNNER_TOKEN}"},
            "format": {"type": "json", "subject_token_field_name": "value"},
        },
    }
    return json.dumps(fields)


def test_claude_code_signs_in(credentials, google, model, tmp_path):
    (tmp_path / FILE).write_text(credentials)
    env = {
        "CLAUDE_CODE_USE_VERTEX": "1",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / FILE),
        **dict.fromkeys(("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"), "project"),
        # These put the server in Google's place.
        "ANTHROPIC_VERTEX_BASE_URL": f"https://{google.address}",
        **dict.fromkeys(("CLAUDE_CODE_GOOGLE_CREDENTIAL_HOSTS", "GCE_METADATA_HOST"), google.address),
        "METADATA_SERVER_DETECTION": "none",
        "NODE_EXTRA_CA_CERTS": str(google.root),
        "HTTPS_PROXY": "",
    }

    answer = CLAUDE.run(tmp_path, model, confine=True, env=env, base_url=None)

    assert any(path == "/v1/token" and "the-oidc-token" in body for path, _, body in google.requests), answer
    assert any("Predict" in path and key == "Bearer of-the-account" for path, key, _ in google.requests), answer


def test_a_jobs_agent_gets_that_one_token_and_never_the_runners(github, credentials, local_server):
    launch = github.runner.launch

    def after_the_login_step(arguments, env, folder, log):
        (folder / FILE).write_text(credentials)
        env = {**env, "CLAUDE_CODE_USE_VERTEX": "1", "GOOGLE_APPLICATION_CREDENTIALS": str(folder / FILE)}
        return launch(arguments, env, folder, log)

    github.runner.launch, github.runner.env["RALPH_AGENT_COMMAND"] = after_the_login_step, CLIENT
    github.configure("confine = true")
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=1)

    assert issue.file("tokens.txt") == "the-oidc-token the-oidc-token\n", github.repo.runs[-2].log
    assert [request.split()[1] for request in local_server.requests] == ["/token?audience=google"] * 2
    assert all(RUNNER_TOKEN in request for request in local_server.requests)
    assert "external_account" in issue.file("seen.txt") and RUNNER_TOKEN not in issue.file("seen.txt")
