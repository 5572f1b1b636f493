"""Collects quoted material within a budget, with its attachments and what had to be left out."""

from typing import Literal

from ralph_bot.github.references import OtherLink, Reference, Upload
from ralph_bot.loop.model.links import Attachment, Material, Omission, Quote, Unread

CUT = "\n[The rest is left out for length.]"
# A quote is left out if it would have to be cut to less than this.
_SHORTEST_CUT = 400
Kind = Literal["link", "comment", "edit"]


class Quotes:
    def __init__(self, room: int, longest: int) -> None:
        """`room` is the number of characters for all quotes, and `longest` for the text of one."""
        self.material = Material()
        self.room, self._longest = room, longest

    def add(self, quote: Quote, kind: Kind) -> bool:
        """Add the quote, or as much of it as fits. Return False if there is no room for it."""
        if any(other.url == quote.url for other in self.material.quotes):
            return True
        fits = min(self._longest, self.room - (quote.size - len(quote.text)))
        if len(quote.text) > fits:
            if fits < _SHORTEST_CUT:
                self.leave_out(kind, quote.url, Omission.OVER_BUDGET)
                return False
            quote = quote.replace(text=quote.text[: fits - len(CUT)] + CUT)
        if quote.text.endswith(CUT):
            self.leave_out(kind, quote.url, Omission.SHORTENED)
        self.material.quotes.append(quote)
        self.room -= quote.size
        return True

    def leave_out(self, kind: Kind, url: str, reason: Omission) -> None:
        self.material.unread.append(Unread(kind=kind, url=url, reason=reason))

    def attach(self, references: list[Reference], holder: str) -> None:
        """Record the uploads among the references, and list the images that are on other hosts."""
        for each in references:
            if isinstance(each, Upload):
                self.material.attachments.append(Attachment(kind=each.kind, url=each.url, holder=holder))
            elif isinstance(each, OtherLink) and each.kind == "image":
                self.material.unread.append(Unread(kind="image", url=each.url, reason=Omission.OTHER_HOST))
