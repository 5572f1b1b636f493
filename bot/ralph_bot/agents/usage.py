"""Adds up what a run used, and prices it where the CLI does not."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from operator import add

from ralph_bot.loop.model.result import Usage


@dataclass(frozen=True)
class Tokens:
    # Input includes what was read from the cache and written to it.
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(add, astuple(self), astuple(other)))


class Meter:
    def __init__(self, model: str) -> None:
        self.model = model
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

    def usage(self, agent: str) -> Usage:
        used = {model: use for model, use in self._used.items() if use[0].input or use[0].output}
        total = sum((tokens for tokens, _ in used.values()), Tokens())
        estimate = None
        if used and not self.reported_cost:
            prices = [price(model, tokens, requests) for model, (tokens, requests) in used.items()]
            estimate = sum(prices) or None
        return Usage(
            agent=agent,
            model=self.model or max(used, key=lambda model: used[model][0].input, default=""),
            input_tokens=total.input if used else None,
            output_tokens=total.output if used else None,
            peak_context_tokens=self.peak_context or None,
            cost_usd=self.reported_cost or estimate,
            cost_is_estimate=estimate is not None,
        )


def price(model: str, tokens: Tokens, requests: int = 1) -> float:
    """Return the cost according to genai-prices, or 0 if the model is not on its list."""
    import genai_prices

    # Some prices rise with the size of one request, so the average request is priced, not the sum.
    cache_read = min(tokens.cache_read, tokens.input)
    usage = genai_prices.Usage(
        input_tokens=tokens.input // requests,
        output_tokens=tokens.output // requests,
        cache_read_tokens=cache_read // requests,
        cache_write_tokens=min(tokens.cache_write, tokens.input - cache_read) // requests,
    )
    provider, _, name = model.rpartition("/")
    try:
        found = genai_prices.calc_price(usage, name, provider_id=provider.partition("/")[0] or None)
    except (LookupError, ValueError):
        return 0
    return float(found.total_price) * requests
