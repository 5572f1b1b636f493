"""The status comment and the notices."""

from ralph_bot.loop.model.state import Notice, Topic
from ralph_bot.loop.model.status import Halt
from ralph_bot.messages import markers
from ralph_bot.messages.view import Page
from ralph_bot.sanitize.templates import Trusted, post


def halt_text(page: Page, halt: Halt) -> Trusted:
    """Why the loop has halted, and the way on."""
    return page.render("halt", halt=halt)


def next_text(page: Page) -> Trusted:
    return halt_text(page, page.state.halt) if page.state.halt else page.render("next")


def status_text(page: Page) -> Trusted:
    return page.render("status", next=next_text(page))


def status_comment(page: Page) -> str:
    return markers.marked(markers.STATUS, status_text(page))


def notice_comment(page: Page | None, notice: Notice) -> str:
    """`page` is None on an issue that has no loop."""
    if page is None:
        return markers.marked(notice.key, post("no_loop", topic=notice.topic, values=notice.values))
    if notice.topic is Topic.ANSWER:
        body = page.render("answer", values=notice.values, next=next_text(page))
    elif notice.halt:
        body = page.render("notice", topic=notice.topic, values=notice.values, text=halt_text(page, notice.halt))
    elif notice.topic is Topic.PLAN:
        body = page.render("plan")
    else:
        body = page.render("notice", topic=notice.topic, values=notice.values, text=page.render("checks"))
    return markers.marked(notice.key, body)
