"""The comment that offers a diff for protected files."""

from ralph_bot.loop.model.notices import Notice
from ralph_bot.messages.view import LoopView
from ralph_bot.sanitize.escape import fenced, with_visible_characters
from ralph_bot.sanitize.templates import Trusted


def offer_text(view: LoopView, notice: Notice) -> Trusted:
    """Escaping would change what the diff says. It needs none, because GitHub acts on nothing in a code block."""
    values = notice.values
    shown = with_visible_characters(values["diff"])
    return view.render(
        "offer",
        values=values,
        paths=values["paths"].split("\n"),
        diff=Trusted(fenced(shown, "diff")),
        has_invisible=shown != values["diff"],
    )
