"""Adds up what a run used, and prices it where the CLI does not."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from operator import add
from typing import Any, Literal

from ralph_bot.config.keys import Price
from ralph_bot.loop.model.result import Usage

# For a model with no known price. It is above that of the models that the CLIs choose by themselves.
ASSUMED_PRICE = Price(input=20, output=100, cache_read=2, cache_write=25)


@dataclass(frozen=True)
class Tokens:
    # Input includes what was read from the cache and written to it.
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(add, astuple(self), astuple(other)))


@dataclass(frozen=True)
class Cost:
    usd: float
    source: Literal["configured", "provider", "listed", "assumed"]


@dataclass(frozen=True)
class Details:
    """What a provider's reply says about its price, besides the tokens."""

    # In the names of genai-prices: further counts, such as web searches, and conditions, such as the service tier.
    counts: Mapping[str, Any] = field(default_factory=dict)
    conditions: Mapping[str, str] = field(default_factory=dict)
    # OpenRouter states the cost itself.
    usd: float = 0


class Meter:
    def __init__(self, model: str, prices: Mapping[str, Price]) -> None:
        self.model, self._prices = model, prices
        self.reported_cost = 0.0
        self.peak_context = 0
        # For each model: its tokens, and the number of requests that they took.
        self._used: dict[str, tuple[Tokens, int]] = {}

    def add_request(self, tokens: Tokens, model: str = "") -> None:
        before, requests = self._used.get(model or self.model, (Tokens(), 0))
        self._used[model or self.model] = before + tokens, requests + 1
        self.peak_context = max(self.peak_context, tokens.input)

    def set_totals(self, totals: Mapping[str, Tokens]) -> None:
        """Replace the running counts with the CLI's final totals for each model, if it gives any."""
        requests = {model: count for model, (_, count) in self._used.items()}
        self._used = {model: (tokens, requests.get(model, 1)) for model, tokens in totals.items()} or self._used

    def _costs(self) -> list[Cost]:
        """Some prices rise with the size of one request, so the average request is priced, not the sum."""
        return [
            price([model], tokens, self._prices, requests=requests)
            for model, (tokens, requests) in self._used.items()
            # A CLI that names no model may still know what it costs.
            if (tokens.input or tokens.output) and (model or not self.reported_cost)
        ]

    @property
    def has_only_listed_prices(self) -> bool:
        """Otherwise the CLI's own figure is not what Ralph charges."""
        return all(cost.source == "listed" for cost in self._costs())

    def usage(self, agent: str) -> Usage:
        used = {model: tokens for model, (tokens, _) in self._used.items() if tokens.input or tokens.output}
        total, costs = sum(used.values(), Tokens()), self._costs()
        usd, is_assumed = sum(cost.usd for cost in costs), any(cost.source == "assumed" for cost in costs)
        is_reported = self.reported_cost > (usd if is_assumed else 0) and (is_assumed or self.has_only_listed_prices)
        return Usage(
            agent=agent,
            model=self.model or max(used, key=lambda model: used[model].input, default=""),
            input_tokens=total.input if used else None,
            output_tokens=total.output if used else None,
            peak_context_tokens=self.peak_context or None,
            cost_usd=self.reported_cost if is_reported else usd if used else None,
            cost_is_estimate=bool(usd) and not is_reported,
            cost_is_assumed=is_assumed and not is_reported,
        )


def configured_price(model: str, prices: Mapping[str, Price]) -> Price | None:
    """A CLI may put a provider before the model's name, or the size of its context after it."""
    name = _bare_name(model)
    return prices.get(model) or next((price for key, price in prices.items() if _bare_name(key) == name), None)


def _bare_name(model: str) -> str:
    return model.rpartition("/")[2].partition("[")[0]


def price(
    names: Sequence[str], tokens: Tokens, prices: Mapping[str, Price], details: Details | None = None, requests: int = 1
) -> Cost:
    """Price the tokens of a model that has any of these names. An unknown price is never taken as zero."""
    read, details = min(tokens.cache_read, tokens.input), details or Details()
    tokens = Tokens(tokens.input, tokens.output, read, min(tokens.cache_write, tokens.input - read))
    for name in names:
        if configured := configured_price(name, prices):
            return Cost(_at(configured, tokens), "configured")
    if details.usd:
        return Cost(details.usd, "provider")
    for name in names:
        # Some providers' further counts contradict their totals.
        for counts in (details.counts, {}):
            with suppress(LookupError, ValueError):
                return Cost(_listed(name, tokens, requests, counts, details.conditions), "listed")
    return Cost(_at(ASSUMED_PRICE, tokens), "assumed")


def _at(price: Price, tokens: Tokens) -> float:
    cached = ((price.cache_read, tokens.cache_read), (price.cache_write, tokens.cache_write))
    difference = sum((rate - price.input) * count for rate, count in cached if rate is not None)
    return (price.input * tokens.input + price.output * tokens.output + difference) / 1e6


def _listed(
    model: str, tokens: Tokens, requests: int, counts: Mapping[str, Any], conditions: Mapping[str, str]
) -> float:
    import genai_prices

    average = {f"{name}_tokens": count // requests for name, count in vars(tokens).items()}
    provider = model.rpartition("/")[0].partition("/")[0] or ("aws" if "anthropic." in model else None)
    usage = genai_prices.Usage(**{**counts, **average})
    found = genai_prices.calc_price(usage, _bare_name(model), provider_id=provider, price_context=conditions)
    return float(found.total_price) * requests
