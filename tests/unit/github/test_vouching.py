"""A label vouches only for what the writer could see."""

from datetime import datetime

import pytest

from ralph_bot.drivers.steer.trust import is_unchanged_since
from ralph_bot.github.issue_reader import post_from

DRAFTED, LABELLED, SUBMITTED = (f"2026-01-05T{hour}:00:00Z" for hour in (10, 11, 12))


@pytest.mark.parametrize(("kind", "field"), [("review", "submittedAt"), ("thread", "publishedAt")])
@pytest.mark.parametrize("edited_at", [None, DRAFTED])
def test_a_review_that_was_pending_at_the_label_is_not_vouched_for(kind, field, edited_at):
    node = dict.fromkeys(("author", "editor", "body", "reactionGroups"))
    node |= {"id": "N_1", "fullDatabaseId": "1", "url": "", "createdAt": DRAFTED, "lastEditedAt": edited_at}
    posts = [post_from(kind, {**node, field: at}, True) for at in (DRAFTED, SUBMITTED)]
    assert [is_unchanged_since(post, datetime.fromisoformat(LABELLED)) for post in posts] == [True, False]
