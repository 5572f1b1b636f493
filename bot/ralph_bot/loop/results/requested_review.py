"""Applies the result of a review that a person has asked for. It is only posted, and decides nothing."""

from ralph_bot.loop.model.notices import Notice, PostedReview, Topic
from ralph_bot.loop.model.result import Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import ReviewRequest
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results.replies import stay_ready


def post_review(state: State, ticket: Ticket, request: ReviewRequest, received: Received) -> None:
    result = received.result
    review = PostedReview(
        commit=ticket.start,
        verdict=result.verdict,
        proof=result.proof,
        failure=result.head_check.failure if result.head_check else None,
        not_shown=result.not_shown,
    )
    state.queue_notice(Notice(key=f"review-{ticket.id}", topic=Topic.REVIEW, review=review))
    state.posted_findings = result.verdict.unmet if result.verdict else []
    if state.review_request == request:
        state.review_request = None
    stay_ready(state, [], received)
