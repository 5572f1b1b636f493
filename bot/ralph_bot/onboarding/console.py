"""Prints and prompts for `ralph init`."""

import getpass
import sys
import textwrap
from dataclasses import dataclass

from ralph_bot.errors import BadInput
from ralph_bot.text.sanitize.escape import plain


@dataclass(frozen=True)
class Console:
    may_ask: bool

    def say(self, text: str = "") -> None:
        # A command from a workflow may hold characters that the terminal's encoding lacks.
        encoding = sys.stdout.encoding or "utf-8"
        print(plain(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)

    def item(self, mark: str, text: str) -> None:
        margins = f"  {mark} ", " " * (len(mark) + 3)
        self.say(textwrap.TextWrapper(100, *margins, break_long_words=False, break_on_hyphens=False).fill(text))

    def ask(self, question: str) -> str:
        """Ask a question and return the answer. With --yes, return an empty string."""
        try:
            return input(plain(f"{question} ")).strip() if self.may_ask else ""
        except EOFError:
            self.say()
            raise BadInput("There is no terminal to ask in, so nothing was changed. Pass --yes to accept.") from None

    def ask_secretly(self, question: str) -> str:
        try:
            return getpass.getpass(f"{question} ").strip() if self.may_ask and sys.stdin.isatty() else ""
        except EOFError:
            return ""

    def offer(self, question: str) -> bool:
        """Ask about something optional. Only a typed yes accepts it, so --yes and the end of the input decline."""
        try:
            return self.ask(f"{question} [y/N]").lower() in ("y", "yes")
        except BadInput:
            return False

    def confirm(self, question: str) -> bool:
        return self.ask(f"{question} [Y/n]").lower() in ("", "y", "yes")
