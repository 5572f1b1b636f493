"""The pull request's body, before people's edits."""

import re

from ralph_bot.text.messages.comments import halt_text
from ralph_bot.text.messages.markers import BODY_END, BODY_START
from ralph_bot.text.messages.pull_template import filled_template
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.sanitize.escape import defuse_closing
from ralph_bot.text.sanitize.templates import MAX_BODY, Trusted

# No one else's text can stand at the start of the section.
_OWN_KEYWORDS = re.compile(r"(?:(?:Closes|Part of) [\w./-]*#\d+\. ?)+")


def pull_body(view: LoopView, template: str, room: int = MAX_BODY) -> str:
    """Return Ralph's section, and below it the repository's template."""
    filled = filled_template(view, template)[: MAX_BODY // 2]
    why = Trusted(halt_text(view, view.state.halt).partition("\n")[0]) if view.state.halt else ""
    section = view.render("pull", min(room, MAX_BODY - len(filled)), checks=view.render("checks"), why=why)
    own_keyword = found[0] if (found := _OWN_KEYWORDS.match(section)) else ""
    section = Trusted(own_keyword + defuse_closing(section.removeprefix(own_keyword)))
    return f"{BODY_START}\n{section}\n{BODY_END}\n\n{filled}".strip()
