"""Counts what one run of an agent spends, and admits a request only while something is left."""

import threading
import time
from dataclasses import dataclass

from ralph_bot.agents.gateway.replies import Reply
from ralph_bot.agents.usage import Tokens, price
from ralph_bot.loop.model.result import Usage


@dataclass(eq=False)
class Call:
    """One request to the model."""

    model: str
    request_bytes: int
    max_output_tokens: int
    # None until the provider has accepted the request.
    reply: Reply | None = None

    @property
    def most(self) -> "_Charge":
        tokens = Tokens(self.request_bytes, self.max_output_tokens)
        return _Charge(self.model, tokens, price(self.model, tokens))

    def charge(self, is_complete: bool) -> "_Charge":
        if self.reply is None:
            return _Charge(self.model, Tokens(), 0)
        tokens = self.reply.tokens(self.request_bytes, is_complete)
        usd = self.reply.cost_usd or price(self.reply.model, tokens) or price(self.model, tokens)
        return _Charge(self.model or self.reply.model, tokens, usd, not (is_complete and self.reply.cost_usd))


@dataclass(frozen=True)
class _Charge:
    model: str
    tokens: Tokens
    usd: float
    is_estimate: bool = False


class Spending:
    def __init__(self, budget_usd: float | None, budget_tokens: int | None) -> None:
        self._budget_usd, self._budget_tokens = budget_usd, budget_tokens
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
                if not self._reaches_a_budget([*self._charges, *(running.most for running in self._running)]):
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
        charge = call.charge(is_complete)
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
        is_out_of_money = self._budget_usd is not None and sum(charge.usd for charge in charges) >= self._budget_usd
        return is_out_of_money or self._reaches_token_budget(charges)

    def _reaches_token_budget(self, charges: list[_Charge]) -> bool:
        tokens = sum(charge.tokens.input + charge.tokens.output for charge in charges)
        return self._budget_tokens is not None and tokens >= self._budget_tokens

    def usage(self, agent: str, model: str | None) -> Usage:
        """Return the usage so far, with an estimate for the replies that are under way."""
        with self._changed:
            charges = [*self._charges, *(call.charge(is_complete=False) for call in self._running)]
        total, usd = sum((charge.tokens for charge in charges), Tokens()), sum(charge.usd for charge in charges)
        largest = max(charges, key=lambda charge: charge.tokens.input, default=_Charge("", Tokens(), 0))
        return Usage(
            agent=agent,
            model=model or largest.model,
            input_tokens=total.input,
            output_tokens=total.output,
            peak_context_tokens=largest.tokens.input or None,
            # Tokens that cost nothing are those of a model with no known price.
            cost_usd=usd if usd or not total.input else None,
            cost_is_estimate=any(charge.usd and charge.is_estimate for charge in charges),
            was_confined=True,
            from_gateway=True,
        )
