"""The pull request's body."""

import re
from itertools import pairwise

from markdown_it import MarkdownIt

from ralph_bot.text.inert import inert, shortened
from ralph_bot.text.markers import BODY_END, BODY_START
from ralph_bot.text.page import Page

_DESCRIPTION = re.compile(r"(?i)descri|summary|what|change|overview|why|motivation")
_TESTING = re.compile(r"(?i)test|verif")
_ISSUE = re.compile(r"(?i)issue|ticket|related")
_TOO_LONG = 65_000


def pull_body(page: Page, current: str) -> str:
    """Ralph's section, with whatever people wrote around it left alone."""
    section = f"{BODY_START}\n{page.render('pull', vouching=page.render('vouching'))}\n{BODY_END}"
    before, started, rest = current.partition(BODY_START)
    _, ended, after = rest.partition(BODY_END)
    body = f"{before}{section}{after}" if started and ended else f"{current}\n\n{section}".lstrip()
    return body if len(body) <= _TOO_LONG or not current else current


def first_body(page: Page, template: str) -> str:
    return f"{pull_body(page, '')}\n\n{_filled(page, template)}".strip()[:_TOO_LONG]


def _filled(page: Page, template: str) -> str:
    """Answers go under the headings that ask for them. Boxes are attestations, and stay as they are."""
    lines = template.replace("\r\n", "\n").split("\n")
    tokens = MarkdownIt("commonmark").parse("\n".join(lines))
    answers = {
        _TESTING: "Ralph ran the quality gates on each commit. The table above has the results.",
        _ISSUE: f"#{page.state.issue}",
        _DESCRIPTION: f"{inert(shortened(page.state.brief.title, 200))} (#{page.state.issue}). Details are above.",
    }
    for opener, heading in pairwise(tokens):
        asks = next((pattern for pattern in answers if pattern.search(heading.content)), None)
        is_choice = re.search(r"(?i)type|kind|checklist|breaking", heading.content)
        if opener.type == "heading_open" and opener.map and asks and not is_choice:
            lines[opener.map[1] - 1] += f"\n\n{answers.pop(asks)}\n"
    return "\n".join(lines)
