"""Explains a failure that names a variable which the process was not given."""

import re
from collections.abc import Container, Mapping, Sequence

from ralph_bot.attempt.confinement.mirrors import destinations_in
from ralph_bot.attempt.variables import GITHUB_TOKENS

_ABOUT_A_VARIABLE = r"(?i:\benv|variable|unset|unbound|not (?:set|defined)|undefined|missing|required|KeyError)"


class Withheld:
    def __init__(self, shell: Mapping[str, str], given: Mapping[str, str], key_for_secrets: str) -> None:
        self._given, self._key = set(given), key_for_secrets
        changed = (name for name, value in shell.items() if value and len(name) > 2 and given.get(name) != value)
        self._signs = {name: _sign_of(name, given.get(name)) for name in sorted(changed)}

    def named_in(self, command: str | None, output: str, but: Container[str] = ()) -> tuple[str, ...]:
        text = f"{command or ''}\n{output}"
        return tuple(name for name, sign in self._signs.items() if name not in but and re.search(sign, text))

    def advice(self, names: Sequence[str]) -> str:
        what = ", ".join(f"the password in {name}" if name in self._given else name for name in names)
        how = f"To pass a variable, name it in `pass_env`, or in `{self._key}` if it holds a secret."
        never = " Your own GitHub token is never passed: give a separate token another name."
        return f"Ralph withheld {what}, which your shell has. {how}{never if set(names) & set(GITHUB_TOKENS) else ''}"


def _sign_of(name: str, without_login: str | None) -> str:
    """Return a pattern for what a program says when it misses the variable, or the login that the variable held."""
    word = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
    if without_login is not None:
        return "|".join([word, *(re.escape(found.host) for found in destinations_in(without_login))])
    # A short name, such as DEBUG or PORT, is also an ordinary word in a log.
    return word if "_" in name or len(name) >= 8 else rf"(?m)\$\{{?{word}|^(?=.*{word}).*{_ABOUT_A_VARIABLE}"
