"""The status comment, the notices and the replies about lessons."""

from collections.abc import Sequence

from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.text.messages import markers
from ralph_bot.text.messages.attempts import attempts_before
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.sanitize.escape import fenced, with_visible_characters
from ralph_bot.text.sanitize.templates import MAX_BODY, Trusted, post


def halt_text(view: LoopView, halt: Halt, is_brief: bool = False) -> Trusted:
    """Return why the loop has halted, and how to continue. A brief text leaves the rest to the halt's notice."""
    return view.render("halt", halt=halt, attempts=attempts_before(view.state, halt), is_brief=is_brief)


def next_text(view: LoopView) -> Trusted:
    if (halt := view.state.halt) is None:
        return view.render("next")
    # The detail of these two is the cause itself.
    has_notice = halt.reason.status is Status.NEEDS_HELP and halt.reason not in (Reason.BAD_CONFIG, Reason.BAD_PLAN)
    return halt_text(view, halt, is_brief=has_notice)


def status_text(view: LoopView) -> Trusted:
    return view.render("epic" if view.state.epic else "status", next=next_text(view))


def status_comment(view: LoopView) -> str:
    return markers.marked(markers.STATUS, status_text(view))


def notice_comment(view: LoopView | None, notice: Notice) -> str:
    """Render a notice. `view` is None on an issue that has no loop."""
    if view is None:
        return markers.marked(notice.key, post("no_loop", topic=notice.topic, values=notice.values))
    if notice.topic is Topic.ANSWER:
        body = view.render("answer", values=notice.values, next=next_text(view))
    elif notice.halt:
        body = view.render("notice", topic=notice.topic, values=notice.values, text=halt_text(view, notice.halt))
    elif notice.topic is Topic.OFFER:
        body = _offer_text(view, notice)
    elif notice.topic is Topic.PLAN:
        body = view.render("plan")
    else:
        body = view.render("notice", topic=notice.topic, values=notice.values, text=view.render("checks"))
    return markers.marked(notice.key, body)


def _offer_text(view: LoopView, notice: Notice) -> Trusted:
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


def lessons_text(lessons: Sequence[Lesson], proposed: int) -> Trusted:
    """`proposed` is the number of this loop's lessons that wait for its merge."""
    shown = list(lessons)
    while len(text := post("lessons", lessons=shown, total=len(lessons), proposed=proposed)) > MAX_BODY:
        shown = shown[len(shown) // 4 + 1 :]
    return text


def forgotten_text(numbers: Sequence[int], last_number: int) -> Trusted:
    """A lesson that is gone already counts as deleted, because an earlier try may have died before its reply."""
    deleted = [number for number in numbers if 0 < number <= last_number]
    return post("forgotten", deleted=deleted, unknown=[number for number in numbers if number not in deleted])
