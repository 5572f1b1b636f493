"""The gateway, over real HTTP, between this test and a model on loopback."""

import json
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from uuid import UUID

import pytest

from ralph_bot.attempt.agents.adapter import Route
from ralph_bot.attempt.agents.faults import api_error
from ralph_bot.attempt.agents.gateway import MAX_REQUEST_BYTES, Gateway
from ralph_bot.attempt.agents.protocol import Request
from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.attempt.agents.spending import Budget, Reply
from ralph_bot.attempt.agents.usage import Tokens
from ralph_bot.errors import BadInput
from tests.rig.certificates import company_certificate
from tests.rig.laptop import wait_until
from tests.rig.model import INPUT, OUTPUT, Refusal, scripted_model
from tests.rig.servers import running, web_server

KEY = "made-up-key-for-the-gateway"
ASKED = {"model": "claude-sonnet-4-5", "max_tokens": 4000, "stream": True}


class Client:
    def __init__(self, stack, url, usd=None, tokens=None, prices=None, env=None, route=None):
        env = {"KEY": KEY, **(env or {})}
        self.gateway = Gateway(route or Route(url, ("KEY",)), env, Budget(usd, tokens, prices or {}))
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), self._serve)
        server.daemon_threads, self._stack = True, stack
        self._address = stack.enter_context(running(server)).server_address
        stack.callback(self.gateway.close)

    def _serve(self, connection, *_):
        with suppress(ConnectionError):
            self.gateway.serve(connection)

    def send(self, path="/v1/messages", body=ASKED, method="POST", headers=None):
        connection = HTTPConnection(*self._address, timeout=60)
        self._stack.callback(connection.close)
        connection.request(method, path, json.dumps(body), headers or {"x-api-key": self.gateway.dummies["KEY"]})
        return connection.getresponse()

    def status(self, *arguments, **options):
        response = self.send(*arguments, **options)
        response.read()
        return response.status

    @property
    def usage(self):
        return self.gateway.budget.usage("claude", None)


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def model(stack):
    return stack.enter_context(scripted_model())


@pytest.mark.parametrize(
    ("path", "header", "scheme"),
    [
        ("/v1/messages?beta=true", "x-api-key", ""),
        ("/v1/responses", "authorization", "Bearer "),
        ("/v1/chat/completions", "authorization", "Bearer "),
        ("/v1beta/models/gemini-2.5-pro:streamGenerateContent?alt=sse", "x-goog-api-key", ""),
    ],
)
def test_it_adds_the_key_and_counts_each_providers_reply(stack, model, path, header, scheme):
    client = Client(stack, model.url)

    reply = client.send(path, headers={header: scheme + client.gateway.dummies["KEY"]}).read()

    (request,) = model.requests
    assert b"Finished." in reply
    assert request.startswith(path) and f"{header}: {scheme}{KEY}\n" in request and "dummy" not in request
    assert ('"include_usage": true' in request) == ("chat" in path)
    assert (client.usage.input_tokens, client.usage.output_tokens) == (INPUT, OUTPUT)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"path": "/v1/files"}, 404),
        ({"path": "/v1/messages/batches"}, 404),
        ({"path": "/v1/files/../messages"}, 404),
        ({"path": "/v1/models/../files", "method": "GET"}, 404),
        ({"path": "/v1/messages", "method": "DELETE"}, 404),
        ({"path": "@other.test/v1/messages"}, 404),
        ({"headers": {"x-api-key": "someone-elses"}}, 401),
        ({"path": "/v1/messages?key=someone-elses"}, 401),
        ({"body": ASKED | {"background": True}}, 400),
        ({"body": "not a request"}, 400),
        ({"headers": {"content-length": str(MAX_REQUEST_BYTES + 1)}}, 413),
    ],
)
def test_nothing_but_a_model_request_with_this_runs_key_is_forwarded(stack, options, status):
    provider = stack.enter_context(web_server())
    client = Client(stack, provider.url)

    assert (client.status(**options), provider.requests) == (status, [])
    assert client.status("/v1/models", method="GET") == 200


def test_a_providers_error_costs_nothing_and_does_not_give_the_key_away(stack, model):
    model.script = [Refusal(307, ("moved",) * 3, f"Bad key: {KEY}", {"x-key": KEY, "location": "/v1/responses"})]
    client = Client(stack, model.url)

    response = client.send()

    shown = f"{response.headers}{response.read().decode()}"
    assert "Bad key" in shown and KEY not in shown
    assert (response.status, len(model.requests), client.usage.tokens) == (307, 1, 0)


def test_requests_that_are_sent_at_once_pass_the_budget_by_at_most_one(stack, model):
    client = Client(stack, model.url, tokens=10_000)

    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(lambda _: client.status(), range(12)))

    assert sorted(statuses) == [200] * 4 + [403] * 8
    assert (len(model.requests), client.usage.tokens) == (4, 4 * (INPUT + OUTPUT))


class InTwoParts(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
        self.wfile.write(b'data: {"message": {"usage": {"input_tokens": 500}}}\n\n')
        self.server.may_finish.wait(60)
        self.wfile.write(b'data: {"usage": {"output_tokens": 70}}\n\n')


def test_a_reply_streams_and_is_counted_whole_although_the_agent_hangs_up(stack):
    provider = stack.enter_context(web_server(handler=InTwoParts))
    provider.may_finish = threading.Event()
    client = Client(stack, provider.url)

    response = client.send()
    assert b"input_tokens" in response.readline()
    wait_until(lambda: client.usage.input_tokens == 500)
    response.close()
    provider.may_finish.set()

    wait_until(lambda: client.usage.output_tokens == 70)


@pytest.mark.parametrize(
    ("is_stream", "text", "is_complete", "tokens"),
    [
        (False, '{"usage": {"prompt_tokens": 9, "completion_tokens": 2}}', True, Tokens(9, 2)),
        (False, '[{"usageMetadata": {"promptTokenCount": 9, "thoughtsTokenCount": 3}}]', True, Tokens(9, 3)),
        (
            True,
            'data:{"usage": {"input_tokens": 1, "cache_creation_input_tokens": 8}}\r\n',
            True,
            Tokens(9, 0, 0, 8),
        ),
        (True, 'data: {"type": "error", "error": {"type": "overloaded_error"}}\n', True, Tokens()),
        (True, 'data: {"delta": "eight ch"}\ndata: {"del', False, Tokens(100, 2)),
        (True, 'data: {"choices": [{"delta": {"content": "eight ch"}}]}\n', True, Tokens(100, 2)),
    ],
)
def test_usage_is_read_from_a_reply_or_else_estimated_from_its_size(is_stream, text, is_complete, tokens):
    reply = Reply(is_stream)
    for byte in text.encode():
        reply.feed(bytes([byte]))
    reply.close()

    assert reply.tokens(400, is_complete) == tokens


def test_a_base_url_with_no_scheme_is_refused():
    with pytest.raises(BadInput, match="Correct `base_url`"):
        Gateway(Route("localhost:11434/v1", ()), {}, Budget(None, None, {}))


@pytest.mark.parametrize(
    "name", ["NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"]
)
def test_it_trusts_the_certificates_that_a_cli_would(stack, tmp_path, name):
    tls, root = company_certificate(tmp_path)
    env = {"CURL_CA_BUNDLE": str(tmp_path / "missing.pem"), name: str(root.parent if "DIR" in name else root)}
    assert Client(stack, stack.enter_context(scripted_model(tls)).url, env=env).status() == 200


def test_it_trusts_the_systems_store(stack, tmp_path, monkeypatch):
    tls, root = company_certificate(tmp_path)
    # This moves OpenSSL's default store. The gateway's own variables do not name it.
    monkeypatch.setenv("SSL_CERT_FILE", str(root))
    assert Client(stack, stack.enter_context(scripted_model(tls)).url).status() == 200


@pytest.mark.parametrize("is_for_another_host", [False, True])
def test_a_certificate_that_it_does_not_trust_is_no_outage(stack, tmp_path, is_for_another_host):
    tls, root = company_certificate(tmp_path, "127.0.0.9" if is_for_another_host else "127.0.0.1")
    model = stack.enter_context(scripted_model(tls))

    response = Client(stack, model.url, env={"SSL_CERT_FILE": str(root)} if is_for_another_host else {}).send()

    problem = api_error(response.status, response.read().decode())
    assert (problem.fault, model.requests) == ("agent_missing", [])
    assert "NODE_EXTRA_CA_CERTS" in problem.message


def test_copilots_requests_share_one_interaction_id_for_each_run(stack, model, tmp_path):
    env = {"COPILOT_GITHUB_TOKEN": KEY}
    for run in ("first", "second"):
        route = AGENTS["copilot"].route(Request("", tmp_path, tmp_path / run, env, model="claude-sonnet-4.5"))
        client = Client(stack, None, env=env, route=replace(route, url=model.url))
        headers = {"authorization": f"Bearer {client.gateway.dummies['COPILOT_GITHUB_TOKEN']}"}
        assert [client.status("/chat/completions", headers=headers) for _ in range(2)] == [200, 200]

    ids = [UUID(request.partition("x-interaction-id: ")[2][:36]) for request in model.requests]
    assert ids[0] == ids[1] != ids[2] == ids[3]
