"""Quotes the issues, pull requests, commits and files that a loop's text links to. Their own links are not followed."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal

from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.trust import Trust
from ralph_bot.drivers.steer.vouching import EarlierTexts, is_unchanged_since, title_at
from ralph_bot.github.link_reader import LinkedIssue, read_links
from ralph_bot.github.models import Post
from ralph_bot.github.references import (
    CommitLink,
    FileLink,
    IssueLink,
    OtherLink,
    Reference,
    RepoLink,
    Upload,
    references_in,
)
from ralph_bot.loop.model.links import MAX_LINKS, Attachment, Material, Omission, Quote, Unread
from ralph_bot.loop.model.state import State
from ralph_bot.text.sanitize.hidden import visible, without_invisibles

# Each look-up of a person's permission is a request.
MAX_LOOK_UPS = 20
CUT = "\n[The rest is left out for length.]"
# A quote is left out if it would have to be cut to less than this.
_SHORTEST_CUT = 400
Kind = Literal["link", "comment", "edit"]


class Quotes:
    """Collects quoted material within a budget, with its attachments and what had to be left out."""

    def __init__(self, room: int, longest: int) -> None:
        """`room` is the number of characters for all quotes, and `longest` for the text of one."""
        self.material = Material()
        self.room, self._longest = room, longest

    def add(self, quote: Quote, kind: Kind) -> bool:
        """Add the quote, or as much of it as fits. Return False if there is no room for it."""
        if any(other.url == quote.url for other in self.material.quotes):
            return True
        fits = min(self._longest, self.room - (quote.size - len(quote.text)))
        if len(quote.text) > fits:
            if fits < _SHORTEST_CUT:
                self.leave_out(kind, quote.url, Omission.OVER_BUDGET)
                return False
            quote = quote.replace(text=quote.text[: fits - len(CUT)] + CUT)
        if quote.text.endswith(CUT):
            self.leave_out(kind, quote.url, Omission.SHORTENED)
        self.material.quotes.append(quote)
        self.room -= quote.size
        return True

    def leave_out(self, kind: Kind, url: str, reason: Omission) -> None:
        self.material.unread.append(Unread(kind=kind, url=url, reason=reason))

    def attach(self, references: list[Reference], holder: str) -> None:
        """Record the uploads among the references, and list the images that are on other hosts."""
        for each in references:
            if isinstance(each, Upload):
                self.material.attachments.append(Attachment(kind=each.kind, url=each.url, holder=holder))
            elif isinstance(each, OtherLink) and each.kind == "image":
                self.material.unread.append(Unread(kind="image", url=each.url, reason=Omission.OTHER_HOST))


class LinkQuoter:
    def __init__(self, session: Session, trust: Trust, state: State, quotes: Quotes) -> None:
        self._session, self._trust, self._state, self._quotes = session, trust, state, quotes
        self._looked_up: dict[str, bool | None] = {}

    def quote(self, links: Mapping[RepoLink, datetime], accepted: Mapping[str, str]) -> Material:
        """`links` has the time at which a writer vouched for each. Descriptions get the budget before comments."""
        # A log that is full of hexadecimal words must not crowd out real links.
        ordered = sorted(links, key=_is_guess)
        for link in ordered[MAX_LINKS:]:
            if not _is_guess(link):
                self._quotes.leave_out("link", link.url, Omission.TOO_MANY_LINKS)
        found = read_links(self._session.client, ordered[:MAX_LINKS])
        issues = [
            (link, it) for link, it in found.items() if isinstance(link, IssueLink) and isinstance(it, LinkedIssue)
        ]
        authors_posts = [
            (post, links[link])
            for link, issue in issues
            for post in (issue.description, *issue.comments)
            if post.author == issue.description.author
        ]
        texts = EarlierTexts(self._session.client, authors_posts, accepted)
        quoted = []
        for link, target in found.items():
            if isinstance(target, Omission):
                if not _is_guess(link):
                    self._quotes.leave_out("link", link.url, target)
            elif isinstance(target, str):
                self._quote_object(link, target)
            elif isinstance(link, IssueLink) and self._quote_description(target, links[link], texts):
                if link.comment:
                    self._quote_comments(link, target, links[link], texts)
                else:
                    quoted.append((link, target))
        for link, issue in quoted:
            self._quote_comments(link, issue, links[link], texts)
        return self._quotes.material

    def _quote_object(self, link: RepoLink, text: str) -> None:
        heading = "The message of a commit, without its diff"
        if isinstance(link, FileLink):
            heading = "A file"
            if link.lines:
                heading = f"Lines {link.lines[0]} to {link.lines[1]} of a file"
                text = "\n".join(text.split("\n")[link.lines[0] - 1 : link.lines[1]])
            elif link.path.lower().endswith((".md", ".markdown")):
                text = visible(text)
        if text.strip():
            self._quotes.add(Quote(url=link.url, heading=heading, text=without_invisibles(text)), "link")
        else:
            self._quotes.leave_out("link", link.url, Omission.NOT_FOUND)

    def _quote_description(self, issue: LinkedIssue, at: datetime, texts: EarlierTexts) -> bool:
        post = issue.description
        if not is_unchanged_since(post, at) and self._is_writers(post):
            title, text = without_invisibles(issue.title), visible(post.body)
        elif (earlier := texts.at(post, at)) is not None:
            title, text = title_at(issue, at), earlier
            if not is_unchanged_since(post, at) or title != without_invisibles(issue.title):
                self._quotes.leave_out("edit", post.url, Omission.LINKED_LATER)
        else:
            self._quotes.leave_out("link", post.url, Omission.LINKED_LATER)
            return False
        heading = f"{'Pull request' if issue.is_pull else 'Issue'} #{issue.number} by {_name(post)}, {issue.state}"
        story = self._state.plan.story(f"GH-{issue.number}") if self._state.plan else None
        # A story has its issue's text already, unless an edit has been accepted since.
        is_newer = not is_unchanged_since(post, self._state.started_at) and text == visible(post.body)
        is_a_story = story is not None and story.title == title and not is_newer
        if not (is_a_story or self._quotes.add(Quote(url=post.url, heading=heading, title=title, text=text), "link")):
            return False
        self._quotes.attach(references_in(text, self._session.address), post.node)
        return True

    def _quote_comments(self, link: IssueLink, issue: LinkedIssue, at: datetime, texts: EarlierTexts) -> None:
        posts = [post for post in issue.comments if link.comment in ("", post.key)]
        if issue.has_more_comments and not (link.comment and posts):
            self._quotes.leave_out("link", link.url, Omission.TOO_MANY_COMMENTS)
        elif link.comment and not posts:
            self._quotes.leave_out("link", link.url, Omission.NOT_FOUND)
        for post in posts:
            if self._trust.own_key(post) or not (text := self._accepted_text(post, issue, at, texts)):
                continue
            quote = Quote(url=post.url, heading=f"Comment by {_name(post)} on #{issue.number}", text=text)
            if self._quotes.add(quote, "comment"):
                self._quotes.attach(references_in(text, self._session.address), post.node)

    def _accepted_text(self, post: Post, issue: LinkedIssue, at: datetime, texts: EarlierTexts) -> str | None:
        is_authors = bool(post.author) and post.author == issue.description.author
        if (is_authors and is_unchanged_since(post, at)) or (is_writers := self._is_writers(post)):
            return visible(post.body)
        if not is_authors:
            reason = Omission.UNKNOWN_AUTHOR if is_writers is None else Omission.LINKED_OUTSIDER
            self._quotes.leave_out("comment", post.url, reason)
            return None
        text = texts.at(post, at)
        self._quotes.leave_out("comment" if text is None else "edit", post.url, Omission.LINKED_LATER)
        return text

    def _is_writers(self, post: Post) -> bool | None:
        return self._is_writer(post.author) and self._is_writer(post.editor or post.author)

    def _is_writer(self, login: str) -> bool | None:
        if login in self._session.writers or login.endswith("[bot]"):
            return self._trust.is_writer(login)
        if login not in self._looked_up and len(self._looked_up) < MAX_LOOK_UPS:
            self._looked_up[login] = self._trust.is_writer(login)
        return self._looked_up.get(login)


def _is_guess(link: RepoLink) -> bool:
    return isinstance(link, CommitLink) and link.is_bare


def _name(post: Post) -> str:
    return post.author or "a deleted account"
