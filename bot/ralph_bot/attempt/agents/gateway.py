"""Stands between a confined agent and its model: it adds the real key, and counts and limits what is spent."""

import json
import re
import secrets
import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import requests
import urllib3

from ralph_bot.attempt.agents.adapter import Route
from ralph_bot.attempt.agents.events import Json
from ralph_bot.attempt.agents.providers import certificate_problem, provider_session
from ralph_bot.attempt.agents.spending import Budget, ModelCall, Reply
from ralph_bot.attempt.confinement.connections import CONNECT_TIMEOUT, HttpConnection
from ralph_bot.config.hosts import GATEWAY_PORT
from ralph_bot.text.sanitize.secrets import Secrets

MAX_REQUEST_BYTES = 64_000_000
# For connecting, and for reading.
_TIMEOUTS = (CONNECT_TIMEOUT, 1800)
_DEFAULT_MAX_OUTPUT_TOKENS = 128_000
_VERSION = r"(?:/v\d\w*)?"
_GOOGLE_MODEL = r"/models/(?P<model>\w[\w.-]*)"
_PAID = re.compile(
    rf"{_VERSION}(?:/messages|/responses(?:/compact)?|/chat/completions|{_GOOGLE_MODEL}:(?:streamG|g)enerateContent)"
)
_FREE = {
    "POST": re.compile(rf"{_VERSION}(?:/messages/count_tokens|{_GOOGLE_MODEL}:countTokens)"),
    "GET": re.compile(rf"{_VERSION}/models(?:/\w[\w.-]*)?"),
}
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_OF_ONE_CONNECTION = (
    *("host", "connection", "keep-alive", "te", "upgrade", "expect", "transfer-encoding", "content-length"),
    *("accept-encoding", "content-encoding", "proxy-authorization", "cookie", "set-cookie", "location"),
)


class _Refused(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message


class Gateway:
    def __init__(self, route: Route, env: Mapping[str, str], budget: Budget) -> None:
        """`env` has the real keys, and says how this machine reaches the network. Raises BadInput."""
        self.route, self.budget = route, budget
        self.session = provider_session(route.url.strip(), env)
        self.upstream = urlsplit(route.url.strip().rstrip("/"))
        # The address that the CLI is given.
        self.base_url = self.upstream._replace(scheme="http", netloc=f"127.0.0.1:{GATEWAY_PORT}").geturl()
        # Each run has dummy keys of its own, by the name of the variable.
        self.dummies = {name: f"sk-ralph-dummy-{secrets.token_hex(16)}" for name in route.key_names}
        self.keys = {self.dummies[name]: env[name].strip() for name in route.key_names}
        self.redact = Secrets(self.keys).redact
        self.responses: set[requests.Response] = set()

    def serve(self, connection: socket.socket) -> None:
        _GatewayConnection(self, connection)

    def close(self) -> None:
        """End the requests that are still under way, so that the provider stops generating."""
        self.budget.close(seconds=2)
        for response in list(self.responses):
            with suppress(OSError, ValueError, RuntimeError):
                response.raw.shutdown()
        self.session.close()


class _GatewayConnection(HttpConnection[Gateway]):
    protocol_version = "HTTP/1.1"

    def _handle(self) -> None:
        try:
            body, (path, _, query) = self._body(), self.path.partition("?")
            prefix = self.owner.upstream.path
            route = path.removeprefix(prefix) if path.startswith(prefix) else ""
            headers = self._headers_with_key(query)
            if self.command == "POST" and (paid := _PAID.fullmatch(route)):
                self._call_model(paid, headers, body)
            elif self.command in _FREE and _FREE[self.command].fullmatch(route):
                self._forward(headers, body, None)
            else:
                raise _Refused(404, "Ralph's gateway forwards only requests to the model.")
        except _Refused as refusal:
            error = {"type": "gateway_error", "code": refusal.status, "message": refusal.message}
            headers = {"content-type": "application/json", "connection": "close"}
            self._send_whole(refusal.status, headers, json.dumps({"type": "error", "error": error}).encode())

    do_GET = do_POST = do_HEAD = do_PUT = do_PATCH = do_DELETE = _handle

    def _body(self) -> bytes:
        if (length := self.stated_length()) is None:
            raise _Refused(411, "Ralph's gateway needs a Content-Length.")
        if length > MAX_REQUEST_BYTES:
            raise _Refused(413, f"Ralph's gateway takes requests of up to {MAX_REQUEST_BYTES // 10**6} MB.")
        return self.rfile.read(length)

    def _headers_with_key(self, query: str) -> dict[str, str]:
        """Someone else's key is refused, because the provider would keep the request where its owner can read it."""
        keys, foreign = self.owner.keys, _Refused(401, "Ralph's gateway accepts only this run's dummy key.")
        given = {name.lower(): value for name, value in self.headers.items()}
        headers = {name: value for name, value in given.items() if name not in _OF_ONE_CONNECTION}
        if keys and {"key", "access_token", "$key"} & parse_qs(query).keys():
            raise foreign
        for name in headers.keys() & (_KEY_HEADERS if keys else ()):
            if (dummy := headers[name].removeprefix("Bearer ")) not in keys:
                raise foreign
            headers[name] = headers[name].replace(dummy, keys[dummy])
        return headers | dict(self.owner.route.headers) | {"accept-encoding": "identity"}

    def _call_model(self, route: re.Match[str], headers: dict[str, str], body: bytes) -> None:
        asked = Json.parse(body.decode(errors="replace"))
        if not isinstance(asked.value, dict) or asked["background"]:
            raise _Refused(400, "Ralph's gateway needs a JSON request whose reply it can count.")
        if route[0].endswith("/completions") and asked["stream"] and not asked["stream_options"]["include_usage"]:
            body = json.dumps(asked.value | {"stream_options": {"include_usage": True}}).encode()
        limits = (asked[name] for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
        most = max(limit.count for limit in (*limits, asked["generationConfig"]["maxOutputTokens"]))
        most = (most or _DEFAULT_MAX_OUTPUT_TOKENS) * max(1, asked["n"].count)
        call = ModelCall(route["model"] or asked["model"].text[:200], len(body), most)
        if not self.owner.budget.admit(call):
            # A 429 would make the CLI retry.
            raise _Refused(403, "This run has spent its budget.")
        self._forward(headers, body, call)

    def _forward(self, headers: dict[str, str], body: bytes, call: ModelCall | None) -> None:
        gateway, is_complete, response = self.owner, False, None
        try:
            response = self._send_upstream(headers, body)
            gateway.responses.add(response)
            shown = {n: gateway.redact(v) for n, v in response.headers.items() if n.lower() not in _OF_ONE_CONNECTION}
            if call and response.status_code < 300:
                reply = Reply("event-stream" in response.headers.get("content-type", ""))
                gateway.budget.accept(call, reply)
                self._stream(response, shown, reply)
                is_complete = True
            else:
                # A provider may repeat the key in an error.
                text = gateway.redact(response.content.decode(errors="replace"))
                self._send_whole(response.status_code, shown, text.encode())
        except (urllib3.exceptions.HTTPError, requests.RequestException):
            self.close_connection = True
        finally:
            if call:
                gateway.budget.settle(call, is_complete)
            if response is not None:
                gateway.responses.discard(response)
                response.close()
        if is_complete:
            self._write(b"0\r\n\r\n")

    def _send_upstream(self, headers: dict[str, str], body: bytes) -> requests.Response:
        gateway = self.owner
        url = f"{gateway.upstream.scheme}://{gateway.upstream.netloc}{self.path}"
        try:
            prepared = requests.Request(self.command, url, headers, data=body).prepare()
            # A redirect could take the key to another host.
            return gateway.session.send(prepared, stream=True, allow_redirects=False, timeout=_TIMEOUTS)
        except (requests.exceptions.InvalidHeader, UnicodeError):
            raise _Refused(401, "The key holds a line break or a character that no key has.") from None
        except OSError as error:
            # A CLI would retry after a 502, which cannot help with a certificate.
            status, cause = (400, why) if (why := certificate_problem(error)) else (502, type(error).__name__)
            raise _Refused(status, f"Ralph's gateway cannot reach {gateway.upstream.hostname} ({cause}).") from None

    def _stream(self, response: requests.Response, headers: dict[str, str], reply: Reply) -> None:
        """The whole reply is read even if the agent hangs up, because its usage comes last."""
        self._send_head(response.status_code, headers | {"transfer-encoding": "chunked"})
        while chunk := response.raw.read1(1 << 16, decode_content=True):
            self._write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            reply.feed(chunk)
        reply.close()

    def _send_whole(self, status: int, headers: dict[str, str], body: bytes) -> None:
        self._send_head(status, headers | {"content-length": str(len(body))})
        self._write(b"" if self.command == "HEAD" else body)

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        with suppress(OSError):
            self.end_headers()

    def _write(self, data: bytes) -> None:
        try:
            self.wfile.write(data)
        except OSError:
            self.close_connection = True
