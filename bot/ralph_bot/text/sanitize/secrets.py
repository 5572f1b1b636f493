"""Finds and hides secret values."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from urllib.parse import quote

# A shorter value could be an ordinary word, and would cause harmless changes to be refused.
MIN_LENGTH = 8
_SECRET_NAME = re.compile(r"(?i)(?:^|_)(?:key|token|secret|password|credentials?)$")


class Secrets:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._names = {form: name for name, value in values.items() for form in _forms(value.strip())}
        forms = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, forms))) if forms else None

    @classmethod
    def of(cls, environment: Mapping[str, str], named: Iterable[str] = ()) -> "Secrets":
        """Collect the named variables, and any long value in a variable that is named like a secret."""
        names = {*named, *likely_secrets(environment)}
        return cls({name: value for name, value in environment.items() if name in names})

    def redact(self, text: str) -> str:
        return self._pattern.sub("***", text) if self._pattern else text

    def found_in(self, data: bytes) -> set[str]:
        """Return the names of the secrets that the data contains."""
        return {name for form, name in self._names.items() if form.encode(errors="replace") in data}

    def __bool__(self) -> bool:
        return self._pattern is not None


def likely_secrets(environment: Mapping[str, str]) -> set[str]:
    """Return the names of the variables that are named like a secret and have a long value."""
    long = (name for name, value in environment.items() if len(value) >= 16 and not value.startswith("/"))
    return set(filter(_SECRET_NAME.search, long))


def _forms(value: str) -> set[str]:
    if len(value) < MIN_LENGTH:
        return set()
    raw = value.encode(errors="replace")
    # Base64 spells a value in three ways, by its offset in the encoded text; the edges depend on its neighbours.
    encoded = {base64.b64encode(b"\0" * shift + raw).decode()[4 if shift else 0 : -4] for shift in range(3)}
    lines = {line for line in value.splitlines() if len(line) >= 32 and not line.startswith("-----")}
    forms = {value, quote(raw, safe=""), json.dumps(value)[1:-1], raw.hex(), *encoded, *lines}
    return {form for form in forms if len(form) >= MIN_LENGTH}
