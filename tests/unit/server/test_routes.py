"""The routes of one real `ralph serve`."""

import json
import os
import time
from contextlib import closing
from http.client import HTTPConnection
from types import SimpleNamespace

import jwt
import pytest
import requests
from flask import Response

from ralph_bot.drivers.steer.identity import push_token_source
from ralph_bot.fake_github import apps, oidc, runs
from ralph_bot.fake_github.app_server import AppServer
from ralph_bot.fake_github.models import ACTIONS_LOGIN, Token
from ralph_bot.fake_github.web import serving
from ralph_bot.fake_github.webhooks import signed_headers
from ralph_bot.github.client import NotPermitted, Uncertain
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.server.oidc import InvalidToken, Issuer
from ralph_bot.server.routes import MAX_BODY
from tests.rig.server import deliver, labelled, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("routes")
    with serving(folder) as site:
        app = apps.register(site)
        for name in ("acme/app", "acme/other", "stranger/app"):
            apps.install(site, app, site.create_repo(name).name)
        site.create_repo("acme/uninstalled")
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), "RALPH_ALLOWED_OWNERS": "ACME, acme-labs"}
        with AppServer(site, app, env, folder / "server.log") as server:
            app.webhook_url = f"{server.url}/webhook"
            wait_for(lambda: server.metric("ralph_sweeps_total") and server.is_idle)
            yield SimpleNamespace(site=site, app=app, server=server)


def post(stage, path, body=b"", **headers):
    return requests.post(f"{stage.server.url}{path}", body, headers=headers, timeout=120)


def test_only_the_right_signature_of_the_very_bytes_is_accepted(stage):
    body, secret = b'{"zen":  "Keep it logically awesome."}', stage.app.webhook_secret
    right = signed_headers(secret, "ping", body)
    wrong = [
        {},
        signed_headers("another secret", "ping", body),
        signed_headers(secret, "ping", body.replace(b"  ", b" ")),
        {"X-Hub-Signature-256": right["X-Hub-Signature-256"].removeprefix("sha256=")},
        {"X-Hub-Signature-256": "sha256=é"},
    ]

    assert [post(stage, "/webhook", body, **headers).status_code for headers in wrong] == [401] * len(wrong)
    assert post(stage, "/webhook", body, **right).json() == {"outcome": "ignored"}


def test_a_signed_body_that_is_no_json_object_is_a_bad_request(stage):
    bodies = [b"", b"[]", b"null", b"{", b"\xff\xfe{", b"payload=%7B%7D", b"[" * 100_000]

    assert [deliver(stage.server, "issues", body).status_code for body in bodies] == [400] * len(bodies)


def test_25_mb_is_the_limit_whether_or_not_the_length_is_declared(stage):
    fits = b"{}".ljust(MAX_BODY)
    headers = signed_headers(stage.app.webhook_secret, "ping", fits + b" ")

    assert deliver(stage.server, "ping", fits).status_code == 200
    assert post(stage, "/webhook", fits + b" ", **headers).status_code == 413
    assert post(stage, "/webhook", iter([fits, b" "]), **headers).status_code == 413


@pytest.mark.parametrize("sent", [2 * MAX_BODY, 0])
def test_a_client_that_reads_only_after_writing_hears_that_its_body_is_too_large(stage, sent):
    with closing(HTTPConnection(stage.server.url.removeprefix("http://"), timeout=60)) as connection:
        connection.request("POST", "/webhook", b" " * sent, {"Content-Length": str(2 * MAX_BODY)})
        assert connection.getresponse().status == 413


def test_a_delivery_is_traced_through_the_log_and_counted_without_its_repository(stage):
    server = stage.server

    answer = deliver(server, "issues", labelled("acme/uninstalled"))

    delivery = answer.request.headers["X-GitHub-Delivery"]
    (failed,) = wait_for(lambda: [e for e in server.entries() if e.get("delivery") == delivery and "error" in e])
    assert answer.status_code == 202
    assert ("not installed on acme/uninstalled" in failed["error"], failed["retry_in"]) == (True, 5)
    assert server.metric("ralph_deliveries_total", event="issues", outcome="queued") == 1
    assert "acme" not in requests.get(f"{server.url}/metrics", timeout=120).text
    assert all(json.loads(line)["time"] for line in server.log.read_text().splitlines())


def test_an_owner_who_is_not_allowed_is_neither_steered_nor_swept(stage):
    answer = deliver(stage.server, "issues", labelled("stranger/app"))

    assert (answer.status_code, answer.json()) == (200, {"outcome": "owner_not_allowed"})
    swept = {entry["repo"] for entry in stage.server.entries() if entry.get("cause") == "sweep"}
    assert swept == {"acme/app", "acme/other"}


def claims(stage, name="acme/app", workflow="ralph.yml", branch="main", event="workflow_dispatch", **changes):
    repo = stage.site.repos[name]
    run = runs.ralph_run(repo, workflow, event, Token("alice"), {}, branch)
    return {k: v for k, v in (oidc.claims_of(stage.site, repo, run, stage.server.url) | changes).items() if v}


def swap(stage, proof):
    return post(stage, "/token", Authorization=f"Bearer {proof}")


def test_ralphs_workflow_gets_a_token_that_can_only_push_to_its_repository(stage):
    answer = swap(stage, oidc.signed(claims(stage)))

    secret = answer.json()["token"]
    pushes = {"contents": "write", "pull_requests": "write"}
    assert stage.site.tokens[secret] == Token("ralph-app[bot]", pushes, ("acme/app",))
    assert answer.headers["Cache-Control"] == "no-store"
    assert secret not in stage.server.log.read_text()


def signed(**changes):
    return lambda stage: oidc.signed(claims(stage, **changes))


def made_with(key, algorithm, kid=oidc.KEY_ID):
    return lambda stage: jwt.encode(claims(stage), key(stage), algorithm, headers={"kid": kid})


BAD_PROOFS = {
    "none at all": (lambda stage: "", 401, "Authorization"),
    "no JWT": (lambda stage: "a.b.c", 401, "not valid"),
    "forged": (made_with(lambda stage: stage.app.key, "RS256"), 401, "Signature verification failed"),
    "unknown key": (made_with(lambda stage: stage.app.key, "RS256", "other"), 401, "key is unknown"),
    "alg none": (made_with(lambda stage: None, "none"), 401, "RS256"),
    "alg HS256": (made_with(lambda stage: "k" * 32, "HS256"), 401, "RS256"),
    "expired": (signed(exp=int(time.time()) - 60), 401, "expired"),
    "never expires": (signed(exp=None), 401, "exp"),
    "wrong issuer": (signed(iss="https://issuer.example.com"), 401, "issuer"),
    "wrong audience": (signed(aud="https://ralph.example.com"), 401, "another server"),
    "no repository id": (signed(repository_id=None), 401, "lacks"),
    "wrong repository id": (signed(repository_id="1"), 403, "another repository"),
    "another repository's workflow": (signed(repository="acme/other"), 403, "Only the jobs in"),
    "not installed": (signed(name="acme/uninstalled"), 403, "not installed"),
    "owner not allowed": (signed(name="stranger/app"), 403, "RALPH_ALLOWED_OWNERS"),
    "wrong branch": (signed(branch="ralph/issue-1"), 403, "default branch"),
    "wrong workflow": (signed(workflow="ci.yml"), 403, "Only the jobs in"),
    "a called workflow": (signed(job_workflow_ref="a/b/.github/workflows/c.yml@v1"), 403, "Only the jobs in"),
    "a stranger's event": (signed(event="pull_request_target"), 403, "pull_request_target"),
}


def test_bad_oidc_tokens_get_nothing(stage):
    def writers():
        return [token for token in list(stage.site.tokens.values()) if "contents" in (token.permissions or {})]

    before = writers()
    for name, (proof, status, words) in BAD_PROOFS.items():
        answer = swap(stage, proof(stage))
        assert (answer.status_code, list(answer.json())) == (status, ["error"]), name
        assert words in answer.json()["error"], name
    assert writers() == before


def test_steer_passes_on_the_servers_reason_and_takes_an_outage_for_one(stage):
    site, repo = stage.site, stage.site.repos["acme/app"]

    def source(branch):
        run = runs.ralph_run(repo, "ralph.yml", "workflow_dispatch", Token("alice"), {}, branch)
        terms = Token(ACTIONS_LOGIN, {"id-token": "write"}, (repo.name,), run.id)
        env = {
            "RALPH_TOKEN_URL": f"{stage.server.url}/token",
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{site.url}{oidc.PATH}/request?api-version=2.0",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": site.issue_token(terms),
        }
        return push_token_source(env, RepoAddress.at(repo.name, site.api_url))

    assert source("main")() in site.tokens
    with pytest.raises(NotPermitted, match=r"RALPH_TOKEN_URL gives no token\. Only runs on the default branch"):
        source("topic")()
    site.before.append(lambda exchange: exchange.path.endswith("/access_tokens") and Response(status=502))
    try:
        with pytest.raises(Uncertain, match="503"):
            source("main")()
    finally:
        site.before.clear()


def test_unknown_keys_do_not_make_the_server_fetch_at_will_and_an_outage_is_no_refusal(stage):
    now, site = [0], stage.site
    issuer = Issuer(f"{site.url}{oidc.PATH}", lambda: now[0])
    good, unknown = signed()(stage), made_with(lambda stage: stage.app.key, "RS256", "other")(stage)
    site.traffic.clear()

    for _ in range(4):
        with pytest.raises(InvalidToken):
            issuer.verified(unknown)

    assert sum(exchange.path.endswith("/jwks") for exchange in site.traffic) == 1
    restarted, refused = Issuer(f"{site.url}{oidc.PATH}", lambda: now[0]), []
    site.before.append(
        lambda exchange: exchange.path.startswith(oidc.PATH) and (refused.append(1) or Response(status=503))
    )
    try:
        assert issuer.verified(good)["repository"] == "acme/app"
        for now[0] in (0, 1, 2, 60):
            with pytest.raises(Uncertain):
                restarted.verified(good)
    finally:
        site.before.clear()
    now[0] = 120
    assert (len(refused), restarted.verified(good)["repository"]) == (2, "acme/app")


def test_keys_that_cannot_be_parsed_count_as_an_outage(stage):
    issuer, fetches = Issuer(f"{stage.site.url}{oidc.PATH}", lambda: 0), []
    stage.site.before.append(
        lambda exchange: (exchange.path.endswith("/jwks") and (fetches.append(1) or Response("[]"))) or None
    )
    try:
        for _ in range(3):
            with pytest.raises(Uncertain):
                issuer.verified(signed()(stage))
    finally:
        stage.site.before.clear()
    assert len(fetches) == 1
