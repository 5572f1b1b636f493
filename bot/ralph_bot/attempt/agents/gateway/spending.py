"""Counts what one run of an agent spends, and admits a request only while something is left."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from ralph_bot.attempt.agents.gateway.replies import Reply
from ralph_bot.attempt.agents.usage import Cost, Tokens, price
from ralph_bot.config.keys import Price
from ralph_bot.loop.model.result import Usage


@dataclass(eq=False)
class Call:
    """One request to the model."""

    model: str
    request_bytes: int
    max_output_tokens: int
    # None until the provider has accepted the request.
    reply: Reply | None = None

    def most(self, prices: Mapping[str, Price]) -> "_Charge":
        tokens = Tokens(self.request_bytes, self.max_output_tokens)
        return _Charge(self.model, tokens, price([self.model], tokens, prices))

    def charge(self, prices: Mapping[str, Price], is_complete: bool) -> "_Charge":
        if self.reply is None:
            return _Charge(self.model)
        tokens = self.reply.tokens(self.request_bytes, is_complete)
        cost = price([self.reply.model, self.model], tokens, prices, self.reply.details)
        return _Charge(self.model or self.reply.model, tokens, cost, not (is_complete and cost.source == "provider"))


@dataclass(frozen=True)
class _Charge:
    model: str
    tokens: Tokens = field(default_factory=Tokens)
    cost: Cost = field(default_factory=lambda: Cost(0, "provider"))
    is_estimate: bool = False


class Spending:
    def __init__(self, budget_usd: float | None, budget_tokens: int | None, prices: Mapping[str, Price]) -> None:
        self._budget_usd, self._budget_tokens, self._prices = budget_usd, budget_tokens, prices
        self._changed = threading.Condition()
        self._charges: list[_Charge] = []
        self._running: list[Call] = []
        self._is_closed = False
        # By `time.monotonic`.
        self.first_refused_at: float | None = None
        # This rises whenever the usage changes.
        self.version = 0

    def admit(self, call: Call) -> bool:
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

    def accept(self, call: Call, reply: Reply) -> None:
        with self._changed:
            call.reply = reply
            self.version += 1

    def settle(self, call: Call, is_complete: bool) -> None:
        charge = call.charge(self._prices, is_complete)
        with self._changed:
            self._running.remove(call)
            self._charges.append(charge)
            self.version += 1
            self._changed.notify_all()

    def close(self, seconds: float) -> None:
        """Admit nothing more, and give the replies that have begun some time to end."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._running, seconds)

    @property
    def is_out_of_tokens(self) -> bool:
        return self._reaches_token_budget(self._charges)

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
        total, usd = sum((charge.tokens for charge in charges), Tokens()), sum(charge.cost.usd for charge in charges)
        largest = max(charges, key=lambda charge: charge.tokens.input, default=_Charge(""))
        return Usage(
            agent=agent,
            model=model or largest.model,
            input_tokens=total.input,
            output_tokens=total.output,
            peak_context_tokens=largest.tokens.input or None,
            cost_usd=usd,
            cost_is_estimate=any(charge.cost.usd and charge.is_estimate for charge in charges),
            cost_is_assumed=any(charge.cost.usd and charge.cost.source == "assumed" for charge in charges),
            was_confined=True,
            from_gateway=True,
        )
