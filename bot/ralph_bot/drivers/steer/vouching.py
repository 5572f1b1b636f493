"""Gives a text as it stood when a writer vouched for it, by adding the label or by linking to it."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from ralph_bot.github.client import Client
from ralph_bot.github.link_reader import LinkedIssue, read_histories
from ralph_bot.github.models import Post
from ralph_bot.text.sanitize.hidden import visible, without_invisibles


def is_unchanged_since(post: Post, moment: datetime) -> bool:
    # GitHub's times are whole seconds, so an edit in that very second may be the later one.
    return post.moment[0] < moment


class EarlierTexts:
    """`accepted` holds the texts that the loop has already, by address. An author can delete the edit history."""

    def __init__(self, client: Client, posts: Iterable[tuple[Post, datetime]], accepted: Mapping[str, str]) -> None:
        self._accepted = accepted
        edited = [post for post, at in posts if post.created_at < at and not is_unchanged_since(post, at)]
        self._histories = read_histories(client, [post for post in edited if post.url not in accepted])

    def at(self, post: Post, moment: datetime) -> str | None:
        """Return the text without hidden text, or None if the post is newer or its text then is unknown."""
        if is_unchanged_since(post, moment):
            return visible(post.body)
        if post.url in self._accepted:
            return self._accepted[post.url]
        before = [revision.text for revision in self._histories.get(post.node, ()) if revision.at < moment]
        return visible(before[-1]) if before and before[-1] else None


def title_at(issue: LinkedIssue, moment: datetime) -> str:
    later = [title for title, at in issue.renames if at >= moment]
    if later and len(later) == len(issue.renames) and issue.has_earlier_renames:
        return ""
    return without_invisibles(later[0] if later else issue.title)
