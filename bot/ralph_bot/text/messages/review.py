"""The review that `/ralph review` posts."""

from ralph_bot.loop.model.notices import PostedReview
from ralph_bot.loop.model.result import ReviewFinding
from ralph_bot.text.messages import evidence, markers
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.sanitize.escape import fenced, shortened, with_visible_characters
from ralph_bot.text.sanitize.templates import Trusted, post


def review_texts(
    view: LoopView, key: str, review: PostedReview, on_lines: bool, hears_replies: bool
) -> tuple[str, list[tuple[str, int, str]]]:
    """Return the body, and the path, line and text of each comment. Without `on_lines` the body has every finding."""
    comments, others = [], []
    for number, finding in enumerate(review.verdict.unmet if review.verdict else ()):
        if on_lines and finding.is_in_diff and finding.line and finding.reproduced is not False:
            text = markers.marked(f"{markers.FINDING}{key}-{number}", _finding_text(finding, 4000))
            comments.append((finding.path, finding.line, text))
        else:
            others.append(finding)
    body = view.render(
        "review", review=review, others=others, on_lines=len(comments), hears=hears_replies, shown=_finding_text
    )
    return markers.marked(key, body), comments


def _finding_text(finding: ReviewFinding, room: int) -> Trusted:
    # Escaping would break a command that someone copies, and GitHub acts on nothing in a code block.
    command = Trusted(fenced(with_visible_characters(shortened(finding.reproduce or "", room)), "sh"))
    return post("finding", finding=finding, evidence=evidence, command=command, room=room)
