"""Reads the usage in a provider's reply, in the formats of Anthropic, OpenAI and Google."""

from contextlib import suppress
from typing import Any

from ralph_bot.attempt.agents.events import Event
from ralph_bot.attempt.agents.usage import Details, Tokens

BYTES_PER_TOKEN = 4
_MAX_EVENT_BYTES = 50_000_000
_TEXT_KEYS = ("text", "delta", "content", "partial_json", "thinking", "arguments", "reasoning", "reasoning_content")
# For each format: a field of its usage that the later ones lack, and the extractor in genai-prices that reads it.
_FORMATS = (
    ("promptTokenCount", "google", "default"),
    ("prompt_tokens", "openai", "chat"),
    ("input_tokens_details", "openai", "responses"),
    ("", "anthropic", "default"),
)
_CONDITIONS = ("service_tier", "speed")


class Reply:
    """Follows one reply as it streams."""

    def __init__(self, is_stream: bool) -> None:
        self._is_stream = is_stream
        self._unread = bytearray()
        self._usage: dict[str, Any] = {}
        self._conditions: dict[str, str] = {}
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
            self._conditions |= {name: text for name in _CONDITIONS if (text := usage[name].text or part[name].text)}

    @property
    def details(self) -> Details:
        return Details(self._counts(), self._conditions, Event(self._usage)["cost"].amount)

    def _counts(self) -> dict[str, Any]:
        import genai_prices

        # The extractors require these, but a reply that is cut short may lack them.
        usage = dict.fromkeys(("input_tokens", "output_tokens", "completion_tokens"), 0) | self._usage
        provider, flavor = next(found for name, *found in _FORMATS if not name or name in usage)
        with suppress(ValueError):
            reply = {"usage": usage, "usageMetadata": usage}
            return vars(genai_prices.extract_usage(reply, provider_id=provider, api_flavor=flavor).usage)
        return {}

    def tokens(self, request_bytes: int, is_complete: bool) -> Tokens:
        """Return the provider's count. Where a reply was cut short or has no count, estimate it from the sizes."""
        counts = Event(self._counts())
        counted = Tokens(*(counts[f"{name}_tokens"].count for name in vars(Tokens())))
        if (is_complete and counted.input) or (self._has_failed and not self._characters):
            return counted
        output = max(counted.output, self._characters // BYTES_PER_TOKEN)
        return Tokens(
            counted.input or request_bytes // BYTES_PER_TOKEN, output, counted.cache_read, counted.cache_write
        )


def _text_length(value: Any, key: str = "") -> int:
    if isinstance(value, dict):
        return sum(_text_length(item, name) for name, item in value.items())
    if isinstance(value, list):
        return sum(_text_length(item, key) for item in value)
    return len(value) if isinstance(value, str) and key in _TEXT_KEYS else 0
