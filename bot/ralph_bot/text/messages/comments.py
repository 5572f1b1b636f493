"""The status comment, the notices, a requested review and the replies about lessons."""

from collections.abc import Sequence

from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.loop.model.notices import Notice, PostedReview, Topic
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.text.messages import markers
from ralph_bot.text.messages.attempts import attempts_before
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.sanitize.escape import with_visible_characters
from ralph_bot.text.sanitize.templates import MAX_BODY, Trusted, post, prompt


def halt_text(view: LoopView, halt: Halt, is_brief: bool = False) -> Trusted:
    """Return why the loop has halted, and how to continue. A brief text leaves the rest to the halt's notice."""
    return view.render("halt", halt=halt, attempts=attempts_before(view.state, halt), is_brief=is_brief)


def explain(halt: Halt) -> tuple[str, str]:
    """Return the cause of a halt as plain text, and what to do about it on a laptop."""
    cause, _, advice = prompt("halt", "text.messages", halt=halt, view=None).rpartition("\n")
    return cause.strip(), advice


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
        diff = notice.values["diff"]
        body = view.render("offer", values=notice.values, has_invisible=with_visible_characters(diff) != diff)
    elif notice.topic is Topic.PLAN:
        body = view.render("plan")
    else:
        body = view.render("notice", topic=notice.topic, values=notice.values, text=view.render("checks"))
    return markers.marked(notice.key, body)


def review_texts(
    view: LoopView, key: str, review: PostedReview, on_lines: bool, hears_replies: bool
) -> tuple[str, list[tuple[str, int, str]]]:
    """Return the body, and the path, line and text of each comment. Without `on_lines` the body has every finding."""
    comments, others = [], []
    for number, finding in enumerate(review.verdict.unmet if review.verdict else ()):
        if on_lines and finding.is_in_diff and finding.line and finding.reproduced is not False:
            text = markers.marked(f"{markers.FINDING}{key}-{number}", view.render("finding", finding=finding))
            comments.append((finding.path, finding.line, text))
        else:
            others.append(finding)
    body = view.render("review", review=review, others=others, on_lines=len(comments), hears=hears_replies)
    return markers.marked(key, body), comments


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
