"""The pull request's body."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt

from ralph_bot.text.messages.comments import halt_text
from ralph_bot.text.messages.markers import BODY_END, BODY_START
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.sanitize.escape import defuse_closing, escape_markdown, shortened
from ralph_bot.text.sanitize.templates import MAX_BODY, Trusted

_DESCRIPTION = re.compile(r"(?i)descri|summary|what|change|overview|why|motivation")
_TESTING = re.compile(r"(?i)test|verif")
_ISSUE = re.compile(r"(?i)issue|ticket|related")
_TICKED = re.compile(r"(?m)^([ \t]*+(?:[-*+]|\d+[.)])[ \t]++)\[[xX]\]")
_TOO_LONG = 64_000
_LEAST_ROOM = 1000


def pull_body(view: LoopView, current: str) -> str:
    """Return the body with Ralph's section updated. The text that people wrote around it is kept."""
    # The last pair of markers: a stray one, left by an edit, must not make people's words part of the section.
    rest, _, after = current.rpartition(BODY_END)
    before, started, _ = rest.rpartition(BODY_START)
    if not started:
        before, after = f"{current}\n\n".lstrip(), ""
    room = min(MAX_BODY, _TOO_LONG - len(before) - len(after))
    if room < _LEAST_ROOM:
        return current
    why = Trusted(halt_text(view, view.state.halt).partition("\n")[0]) if view.state.halt else ""
    section = view.render("pull", room, checks=view.render("checks"), why=why)
    own_keyword = keyword if section.startswith(keyword := f"Closes #{view.state.issue}") else ""
    return f"{before}{BODY_START}\n{own_keyword}{defuse_closing(section.removeprefix(own_keyword))}\n{BODY_END}{after}"


def first_body(view: LoopView, template: str) -> str:
    return pull_body(view, f"{BODY_START}{BODY_END}\n\n{_filled(view, template)[: _TOO_LONG // 2]}".strip())


def _filled(view: LoopView, template: str) -> str:
    """Answer the template's headings. Its boxes are unticked, and its examples cannot close an issue."""
    lines = defuse_closing(_TICKED.sub(r"\1[ ]", template.replace("\r\n", "\n"))).split("\n")
    tokens = MarkdownIt("commonmark").parse("\n".join(lines))
    title, issue = escape_markdown(shortened(view.state.issue_text.title, 200)), f"#{view.state.issue}"
    tested = "The table above shows what Ralph ran, and the results."
    answers = {_TESTING: tested, _ISSUE: issue, _DESCRIPTION: f"{title} ({issue}). Details are above."}
    for opener, heading in pairwise(tokens):
        asks = next((pattern for pattern in answers if pattern.search(heading.content)), None)
        is_choice = re.search(r"(?i)type|kind|checklist|breaking", heading.content)
        if opener.type == "heading_open" and opener.map and asks and not is_choice:
            lines[opener.map[1] - 1] += f"\n\n{answers.pop(asks)}\n"
    return "\n".join(lines)
