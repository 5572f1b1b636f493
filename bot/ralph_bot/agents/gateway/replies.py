"""Reads the usage in a provider's reply, in the formats of Anthropic, OpenAI and Google."""

from typing import Any

from ralph_bot.agents.events import Event
from ralph_bot.agents.usage import Tokens

BYTES_PER_TOKEN = 4
_MAX_EVENT_BYTES = 50_000_000
_TEXT_KEYS = ("text", "delta", "content", "partial_json", "thinking", "arguments", "reasoning", "reasoning_content")


class Reply:
    """Follows one reply as it streams."""

    def __init__(self, is_stream: bool) -> None:
        self._is_stream = is_stream
        self._unread = bytearray()
        self._usage: dict[str, Any] = {}
        self._characters = 0
        self._has_failed = False
        self.model = ""

    def feed(self, chunk: bytes) -> None:
        self._unread += chunk
        if self._is_stream and b"\n" in chunk:
            *lines, self._unread = self._unread.split(b"\n")
            for line in lines:
                self._take_line(line)
        if len(self._unread) > _MAX_EVENT_BYTES:
            self._characters += len(self._unread)
            self._unread.clear()

    def close(self) -> None:
        if self._is_stream:
            self._take_line(self._unread)
        else:
            # Google's streams are a JSON list unless the request asks for server-sent events.
            document = Event.parse(self._unread.decode(errors="replace"))
            for event in list(document) or [document]:
                self._take(event)
        self._unread.clear()

    def _take_line(self, line: bytearray) -> None:
        if line.startswith(b"data:"):
            self._take(Event.parse(line[5:].decode(errors="replace")))

    def _take(self, event: Event) -> None:
        self._characters += _text_length(event.value)
        self._has_failed |= bool(event["error"] or event["response"]["error"]) or event["type"].text == "error"
        for part in (event, event["message"], event["response"]):
            self.model = part["model"].text or part["modelVersion"].text or self.model
            # The counts are cumulative, and a later event may leave some out.
            usage = part["usage"] or part["usageMetadata"]
            self._usage |= {name: value.value for name, value in usage.items() if value}

    @property
    def cost_usd(self) -> float:
        """Return the cost if the provider states one, as OpenRouter does."""
        return Event(self._usage)["cost"].amount

    def tokens(self, request_bytes: int, is_complete: bool) -> Tokens:
        """Return the provider's count. Where a reply was cut short or has no count, estimate it from the sizes."""
        counted = _counted(Event(self._usage))
        if (is_complete and counted.input) or (self._has_failed and not self._characters):
            return counted
        output = max(counted.output, self._characters // BYTES_PER_TOKEN)
        return Tokens(
            counted.input or request_bytes // BYTES_PER_TOKEN, output, counted.cache_read, counted.cache_write
        )


def _counted(usage: Event) -> Tokens:
    if usage["promptTokenCount"]:
        sent = usage["promptTokenCount"].count + usage["toolUsePromptTokenCount"].count
        output = usage["candidatesTokenCount"].count + usage["thoughtsTokenCount"].count
        return Tokens(sent, output, usage["cachedContentTokenCount"].count)
    if usage["prompt_tokens"]:
        cached = usage["prompt_tokens_details"]["cached_tokens"].count
        return Tokens(usage["prompt_tokens"].count, usage["completion_tokens"].count, cached)
    # Anthropic counts cached tokens beside the input, and OpenAI's Responses API counts them as part of it.
    read, written = usage["cache_read_input_tokens"].count, usage["cache_creation_input_tokens"].count
    cached = read or usage["input_tokens_details"]["cached_tokens"].count
    return Tokens(usage["input_tokens"].count + read + written, usage["output_tokens"].count, cached, written)


def _text_length(value: Any, key: str = "") -> int:
    if isinstance(value, dict):
        return sum(_text_length(item, name) for name, item in value.items())
    if isinstance(value, list):
        return sum(_text_length(item, key) for item in value)
    return len(value) if isinstance(value, str) and key in _TEXT_KEYS else 0
