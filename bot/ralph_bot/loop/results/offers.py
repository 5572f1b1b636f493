"""Records a diff for protected files, and queues the comment that offers it to a person."""

from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.result import Offer
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Ticket


def record_offer(state: State, ticket: Ticket, offer: Offer) -> None:
    """It is posted even if the attempt fails, because the gates may fail for lack of it."""
    if ticket.story:
        state.record(ticket.story).has_offer = True
    paths = "\n".join(offer.paths)
    is_new = state.notify(Topic.OFFER, offer.key, patch=offer.patch, diff=offer.diff, paths=paths, work=ticket.key)
    if is_new or offer.patch in state.offers:
        state.offers[offer.patch] = list(offer.paths)
