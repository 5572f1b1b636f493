"""Counts what one run of an agent spends at the gateway, and admits a request only while something is left."""

import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ralph_bot.attempt.agents.events import Json
from ralph_bot.attempt.agents.faults import ProviderError
from ralph_bot.attempt.agents.usage import Cost, Details, Tokens, price
from ralph_bot.config.keys import Price
from ralph_bot.loop.model.result import Failure, Fault, Usage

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
    """Reads the usage in one reply as it streams, in the formats of Anthropic, OpenAI and Google."""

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
            document = Json.parse(self._unread.decode(errors="replace"))
            for event in list(document) or [document]:
                self._take(event)
        self._unread.clear()

    def _take_line(self, line: bytearray) -> None:
        if line.startswith(b"data:"):
            self._take(Json.parse(line[5:].decode(errors="replace")))

    def _take(self, event: Json) -> None:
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
        return Details(self._counts(), self._conditions, Json(self._usage)["cost"].amount)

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
        counts = Json(self._counts())
        counted = Tokens(*(counts[f"{name}_tokens"].count for name in vars(Tokens())))
        if (is_complete and counted.input) or (self._has_failed and not self._characters):
            return counted
        output = max(counted.output, self._characters // BYTES_PER_TOKEN)
        return replace(counted, input=counted.input or request_bytes // BYTES_PER_TOKEN, output=output)


def _text_length(value: Any, key: str = "") -> int:
    if isinstance(value, dict):
        return sum(_text_length(item, name) for name, item in value.items())
    if isinstance(value, list):
        return sum(_text_length(item, key) for item in value)
    return len(value) if isinstance(value, str) and key in _TEXT_KEYS else 0


class _Charge(NamedTuple):
    model: str
    tokens: Tokens = Tokens()
    cost: Cost = Cost(0, "provider")
    is_estimate: bool = False


@dataclass(eq=False)
class ModelCall:
    """One request to the model."""

    model: str
    request_bytes: int
    max_output_tokens: int
    # None until the provider has accepted the request.
    reply: Reply | None = None

    def most(self, prices: Mapping[str, Price]) -> _Charge:
        tokens = Tokens(self.request_bytes, self.max_output_tokens)
        return _Charge(self.model, tokens, price([self.model], tokens, prices))

    def charge(self, prices: Mapping[str, Price], is_complete: bool) -> _Charge:
        if self.reply is None:
            return _Charge(self.model)
        tokens = self.reply.tokens(self.request_bytes, is_complete)
        cost = price([self.reply.model, self.model], tokens, prices, self.reply.details)
        return _Charge(self.model or self.reply.model, tokens, cost, not (is_complete and cost.source == "provider"))


class Budget:
    def __init__(self, budget_usd: float | None, budget_tokens: int | None, prices: Mapping[str, Price]) -> None:
        self._budget_usd, self._budget_tokens, self._prices = budget_usd, budget_tokens, prices
        self._changed = threading.Condition()
        self._charges: list[_Charge] = []
        self._running: list[ModelCall] = []
        self._is_closed = False
        # By `time.monotonic`.
        self.first_refused_at: float | None = None
        # This is set whenever the usage changes.
        self.has_changed = True

    def admit(self, call: ModelCall) -> bool:
        """Wait while the running requests could spend what is left, so that only one request can pass the budget."""
        with self._changed:
            while not (self._is_closed or self._reaches_a_budget(self._charges)):
                if not self._reaches_a_budget([*self._charges, *(other.most(self._prices) for other in self._running)]):
                    self._running.append(call)
                    return True
                self._changed.wait()
            if not self._is_closed:
                self.first_refused_at = self.first_refused_at or time.monotonic()
            return False

    def accept(self, call: ModelCall, reply: Reply) -> None:
        with self._changed:
            call.reply = reply
            self.has_changed = True

    def settle(self, call: ModelCall, is_complete: bool) -> None:
        charge = call.charge(self._prices, is_complete)
        with self._changed:
            self._running.remove(call)
            self._charges.append(charge)
            self.has_changed = True
            self._changed.notify_all()

    def close(self, seconds: float) -> None:
        """Admit nothing more, and give the replies that have begun some time to end."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running, seconds)

    def failure(self) -> Failure:
        """Say which budget made it refuse a request."""
        message = ProviderError.out_of_budget(self._budget_usd).message
        if self._reaches_token_budget(self._charges):
            used = f"the {self._budget_tokens:,} tokens that max_tokens leaves for this call"
            message = f"The agent was stopped when it had used {used}."
        return Failure(fault=Fault.TURN_LIMIT, message=message)

    def _reaches_a_budget(self, charges: list[_Charge]) -> bool:
        usd = sum(charge.cost.usd for charge in charges)
        return (self._budget_usd is not None and usd >= self._budget_usd) or self._reaches_token_budget(charges)

    def _reaches_token_budget(self, charges: list[_Charge]) -> bool:
        tokens = sum(charge.tokens.input + charge.tokens.output for charge in charges)
        return self._budget_tokens is not None and tokens >= self._budget_tokens

    def usage(self, agent: str, model: str | None) -> Usage:
        """Return the usage so far, with an estimate for the replies that are under way."""
        with self._changed:
            charges = [*self._charges, *(call.charge(self._prices, is_complete=False) for call in self._running)]
        total = sum((charge.tokens for charge in charges), Tokens())
        largest = max(charges, key=lambda charge: charge.tokens.input, default=_Charge(""))
        return Usage(
            agent=agent,
            model=model or largest.model,
            input_tokens=total.input,
            output_tokens=total.output,
            peak_context_tokens=largest.tokens.input or None,
            cost_usd=sum(charge.cost.usd for charge in charges),
            cost_is_estimate=any(charge.cost.usd and charge.is_estimate for charge in charges),
            cost_is_assumed=any(charge.cost.usd and charge.cost.source == "assumed" for charge in charges),
            from_gateway=True,
        )
