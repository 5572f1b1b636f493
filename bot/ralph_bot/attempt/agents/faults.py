"""Classifies a provider's errors, and finds when to try again."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from ralph_bot.loop.model.result import Fault

# Providers report these under several statuses, so the message is checked before the status.
_BY_WORDS = (
    (Fault.NO_CREDIT, r"credit balance|insufficient[_ ](quota|credits?|balance|funds)|out of credits"),
    (Fault.OVERFLOW, r"prompt is too long|context[_ ](length|window)|input token count.*exceeds"),
    (Fault.CREDENTIALS, r"API key (not valid|expired)|(invalid|incorrect) (x-)?api[-_ ]key"),
    (Fault.RATE_LIMIT, r"reached your .{0,30}usage limit"),
)
_BY_STATUS = {
    401: Fault.CREDENTIALS,
    402: Fault.NO_CREDIT,
    403: Fault.CREDENTIALS,
    # The model or the base URL does not exist, so another attempt would fail too.
    404: Fault.AGENT_MISSING,
    413: Fault.OVERFLOW,
    429: Fault.RATE_LIMIT,
}
_IMPLIED = (
    (429, r"(rate|usage) limit|too many requests"),
    (401, r"unauthori[sz]ed|(not |un)authenticated|authentication (required|failed)|API key is (invalid|required)"),
)
_UNREACHABLE = re.compile(
    r"(?i)ECONN|ENOTFOUND|ETIMEDOUT|EAI_AGAIN|fetch failed|error sending request|stream disconnected|overloaded"
    r"|(unable to|cannot|could not) connect|connection (error|refused|reset|failed)|timed out"
)
_NO_TOOLS = re.compile(r"(?i)does not support tools")
_CERTIFICATE = re.compile(
    r"(?i)certificate.verif\w+.failed|self.signed.cert|unable.to.(?:get|verify).{0,20}(?:issuer|cert|leaf)"
    r"|invalid peer certificate"
)
TRUST_CERTIFICATE = (
    "If your company issues it, add the company's root certificate to the system's store, or name a readable PEM file "
    "in NODE_EXTRA_CA_CERTS (for Codex, CODEX_CA_CERTIFICATE). Otherwise check `base_url`."
)
_WAIT = re.compile(r"(?i)(?:try again|retry|reset) (?:in|after) ((?:[\d.]+ ?[a-z]+[ ,]*)+)")
_DATE = re.compile(r"access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC")
_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|[dhms])")
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_LONGEST_WAIT = 366 * 86400


@dataclass(frozen=True)
class ProviderError:
    fault: Fault
    # The CLI's or the provider's own words.
    said: str = ""
    retry_at: datetime | None = None
    # If set, this replaces the fault's usual message.
    message: str = ""

    @classmethod
    def out_of_turns(cls, turns: int | None) -> "ProviderError":
        return cls(Fault.TURN_LIMIT, message=f"The agent was stopped after {turns or 'too many'} turns (max_turns).")

    @classmethod
    def out_of_budget(cls, usd: float | None) -> "ProviderError":
        amount = f"the ${usd:.2f} that" if usd else "what"
        message = f"The agent was stopped when it had spent {amount} the max_cost_usd settings allow for this call."
        return cls(Fault.TURN_LIMIT, message=message)


def api_error(status: int, said: str, retry_at: datetime | None = None) -> ProviderError:
    """Classify a CLI's error event. Never pass it a tool's output. A status of 0 means unknown."""
    said = said[:4000]
    if _NO_TOOLS.search(said):
        message = "The model cannot call tools, so it cannot edit files. Set `model` to one that can."
        return ProviderError(Fault.AGENT_MISSING, said, message=message)
    if status < 500 and _CERTIFICATE.search(said):
        message = f"The certificate of the model's provider is not trusted. {TRUST_CERTIFICATE}"
        return ProviderError(Fault.AGENT_MISSING, said, message=message)
    fault = next((fault for fault, words in _BY_WORDS if re.search(words, said, re.IGNORECASE)), None)
    is_outage = status >= 500 or status == 408 or (not status and _UNREACHABLE.search(said))
    by_status = Fault.OUTAGE if is_outage else _BY_STATUS.get(status, Fault.AGENT)
    return ProviderError(fault or by_status, said, retry_at or _stated_wait(said))


def error_from_text(said: str) -> ProviderError:
    """Classify an error that a CLI reports only as text."""
    return api_error(next((status for status, words in _IMPLIED if re.search(words, said, re.IGNORECASE)), 0), said)


def after(seconds: float) -> datetime | None:
    return datetime.now(UTC) + timedelta(seconds=min(seconds, _LONGEST_WAIT)) if seconds > 0 else None


def _stated_wait(said: str) -> datetime | None:
    """Return the time at which a wait such as "try again in 1m30s" ends."""
    if date := _DATE.search(said):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{date[1]}T{date[2]}Z")
    amounts = _AMOUNT.findall(wait[1].lower()) if (wait := _WAIT.search(said)) else []
    return after(sum(float(amount) * _SECONDS[unit] for amount, unit in amounts))
