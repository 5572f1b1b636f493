"""A model on loopback that follows a script, in the four wire formats that the agent CLIs speak."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# What every reply says that it used. The cached tokens are part of the input.
INPUT, CACHED, OUTPUT = 3000, 1000, 40


@dataclass(frozen=True)
class Refusal:
    status: int
    # The error's name at Anthropic, at OpenAI and at Google.
    names: tuple[str, str, str]
    message: str
    headers: dict = field(default_factory=dict)
    details: dict = field(default_factory=dict)

    def body(self, wire):
        if wire is _anthropic:
            return {"type": "error", "error": {"type": self.names[0], "message": self.message}}
        if wire is _google:
            return {"error": {"code": self.status, "status": self.names[2], "message": self.message}}
        return {"error": {"type": self.names[1], "code": self.names[1], "message": self.message, **self.details}}


BAD_KEY = Refusal(401, ("authentication_error", "invalid_api_key", "UNAUTHENTICATED"), "That key is unknown.")
TOO_FAST = Refusal(
    429, ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"), "Slow down.", {"retry-after": "1"}
)
# In a script: the request is never answered.
SILENCE = object()


def subscription_limit(resets_at):
    limit = {"status": "rejected", "reset": str(resets_at), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    names = ("rate_limit_error", "usage_limit_reached", "RESOURCE_EXHAUSTED")
    return Refusal(429, names, "The plan is used up.", headers, {"plan_type": "plus", "resets_at": resets_at})


@dataclass
class Model:
    """Makes each call in turn, whether or not the tool is on offer, and then says `final`."""

    url: str = ""
    # Pairs of a tool's name and its arguments; a Refusal in place of a pair answers that request and its retries.
    script: list = field(default_factory=list)
    final: str = "Finished."
    # The headers and the body of each request, as text.
    requests: list = field(default_factory=list)
    # Fields that replace those of each reply's usage, in the Messages and Responses formats.
    usage: dict = field(default_factory=dict)

    def move_after(self, body):
        """The conversation so far says which call is next, so retries and side requests do no harm."""
        made = sum(f"step_{n}_" in body for n in range(len(self.script)))
        return made, self.script[made] if made < len(self.script) else None


def _anthropic(model, call_id, call, text):
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    if call:
        block = {"type": "tool_use", "id": call_id, "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": model, "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}}
    yield {"type": "message_stop"}


def _responses(model, call_id, call, text):
    if call:
        item = {"type": "function_call", "call_id": call_id, "name": call[0], "arguments": json.dumps(call[1])}
        if "." in call[0]:
            item["namespace"], item["name"] = call[0].split(".")
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    usage["input_tokens_details"] = {"cached_tokens": CACHED}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": "response", "model": model, "usage": usage}}


def _chat(model, call_id, call, text):
    delta = {"role": "assistant", "content": None if call else text}
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        delta["tool_calls"] = [{"index": 0, "id": call_id, "type": "function", "function": function}]
    usage = {"prompt_tokens": INPUT, "completion_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED}
    choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}
    chunk = {"id": "chat", "object": "chat.completion.chunk", "created": 1, "model": model}
    yield chunk | {"choices": [choice], "usage": usage}


def _google(model, call_id, call, text):
    part = {"functionCall": {"id": call_id, "name": call[0], "args": call[1]}} if call else {"text": text}
    usage = {"promptTokenCount": INPUT, "cachedContentTokenCount": CACHED, "candidatesTokenCount": OUTPUT}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": usage | {"totalTokenCount": INPUT + OUTPUT},
    }


def _with_usage(event, fields):
    for part in (event, event.get("message", {}), event.get("response", {})):
        part.get("usage", {}).update(fields)
    return event


_WIRES = {"/messages": _anthropic, "/responses": _responses, "/completions": _chat, ":streamGenerateContent": _google}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        wire = next((wire for end, wire in _WIRES.items() if self.path.partition("?")[0].endswith(end)), None)
        if wire is None:
            self.send_error(404)
            return
        model.requests.append(f"{self.path}\n{self.headers}{body}")
        number, move = model.move_after(body)
        if move is SILENCE:
            # Until the CLI hangs up.
            self.rfile.read(1)
            return
        if isinstance(move, Refusal):
            self._send(move.status, {"content-type": "application/json", **move.headers}, json.dumps(move.body(wire)))
            return
        events = wire(json.loads(body).get("model"), f"step_{number}_call", move, model.final)
        events = [_with_usage(event, model.usage) for event in events]
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events
        )
        self._send(200, {"content-type": "text/event-stream"}, stream + ("data: [DONE]\n\n" if wire is _chat else ""))

    def _send(self, status, headers, text):
        self.send_response(status)
        for name, value in (headers | {"content-length": len(text.encode())}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def scripted_model(tls=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.model = Model(f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.model
        finally:
            server.shutdown()
