"""Quotes the reporter's follow-ups and what the issue and its notes link to. Links in linked texts are not followed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.drivers.steer.trust import EarlierTexts, Trust, is_unchanged_since, title_at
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
    reference_to,
    references_in,
)
from ralph_bot.loop.model.facts import Facts
from ralph_bot.loop.model.links import MAX_LINKS, Attachment, LinkedMaterial, Omission, Quote, QuotedMaterial, Unread
from ralph_bot.loop.model.state import State
from ralph_bot.loop.notes import CHARS_PER_TOKEN, note_text
from ralph_bot.loop.rules.plan import material_source
from ralph_bot.model import digest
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
        self.material = QuotedMaterial()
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


def read_linked_material(snapshot: Snapshot, state: State, facts: Facts) -> LinkedMaterial:
    vouched_at = facts.labelling.at if facts.labelling and not state.is_review_only else state.started_at
    return _Reader(snapshot, state, vouched_at).read(material_source(state, facts, snapshot.config))


class _Reader:
    def __init__(self, snapshot: Snapshot, state: State, labelled_at: datetime) -> None:
        self._session, self._snapshot, self._state, self._labelled_at = snapshot.session, snapshot, state, labelled_at
        # A new label vouches for everything as it stands then, so nothing of the earlier reading is kept.
        fresh = LinkedMaterial(label_event=state.label_event, parent=snapshot.view.parent)
        self._earlier = state.linked if state.linked.label_event == state.label_event else fresh
        self._accepted = {quote.url: quote.text for quote in self._earlier.quotes}
        self._outsiders = set(self._earlier.outsiders)
        self._budget = snapshot.config.token_budget * CHARS_PER_TOKEN
        self._own = Quotes(self._budget // 2, self._budget // 2)
        # Each link, with the time at which a writer vouched for it. The first ones get the budget first.
        self._links: dict[RepoLink, datetime] = {}

    def read(self, source: str) -> LinkedMaterial:
        state, view, address = self._state, self._snapshot.view, self._session.address
        posts = {post.key: post for post in view.posts}
        for note in reversed(state.inbox.notes):
            post = posts.get(note.key)
            at = max(post.moment[0], self._labelled_at) if post and not note.quoted else self._labelled_at
            self._take(references_in(note.text, address), post.node if post else view.node, at)
        for text in (state.issue_text.title, state.issue_text.body):
            self._take(references_in(text, address), view.node, self._labelled_at)
        if self._snapshot.facts.edit_ignored:
            self._own.leave_out("edit", f"{address.url}/issues/{view.number}", Omission.ISSUE_EDITED)
        self._read_outsiders_comments()
        self._take([reference_to(url, address) for url in self._relatives()], view.node, self._labelled_at)

        room = self._budget - sum(quote.size for quote in self._own.material.quotes)
        links_source, links = digest(list(self._links.items()), room), self._earlier.links
        if links_source != self._earlier.links_source:
            quoter = _LinkQuoter(self._session, self._snapshot.trust, state, Quotes(room, self._budget // 4))
            links = quoter.quote(self._links, self._accepted)
        changes = {"source": source, "links_source": links_source, "links": links, "conversation": self._own.material}
        kept = {"outsiders": sorted(self._outsiders), "not_downloaded": state.linked.not_downloaded}
        return self._earlier.model_copy(update=changes | kept)

    def _relatives(self) -> list[str]:
        """Return the addresses of the parent issue, and of the issues that have become stories."""
        # An agent's plan could name any issue, and no writer would have vouched for that.
        stories = self._state.plan.user_stories if self._state.plan and self._state.planning.is_authored else []
        numbers = [story.id.removeprefix("GH-") for story in stories if re.fullmatch(r"GH-[1-9]\d{0,8}", story.id)]
        return [*filter(None, [self._earlier.parent]), *(f"{self._session.address.url}/issues/{n}" for n in numbers)]

    def _take(self, references: list[Reference], holder: str, vouched_at: datetime) -> None:
        view, plan = self._snapshot.view, self._state.plan
        self._own.attach(references, holder)
        for each in references:
            is_here = isinstance(each, IssueLink) and each.number in (view.number, view.pull and view.pull.facts.number)
            is_the_plan = isinstance(each, FileLink) and plan is not None and each.path == plan.source_file
            if isinstance(each, RepoLink) and not (is_here or is_the_plan):
                self._links.setdefault(each, vouched_at)
            elif isinstance(each, OtherLink) and each.kind == "link":
                self._own.leave_out("link", each.url, Omission.ELSEWHERE)

    def _read_outsiders_comments(self) -> None:
        view, inbox = self._snapshot.view, self._state.inbox
        notes = {note.key: note for note in inbox.notes}
        for post in view.posts:
            if (note := notes.get(post.key)) and note.quoted and note.text != note_text(visible(post.body)):
                self._own.leave_out("edit", post.url, Omission.EDITED)
            elif not note and post.key in inbox.left_out:
                self._own.leave_out("comment", post.url, Omission.OVER_BUDGET)
        others = [post for post in view.posts if post.key in inbox.seen and post.key not in notes and post.body.strip()]
        others = [post for post in others if self._is_outsiders(post)]
        by_reporter = [post for post in others if post.author and post.author == view.author]
        texts = EarlierTexts(self._session.client, [(post, self._labelled_at) for post in by_reporter], self._accepted)
        for post in others:
            if not post.author or post.author != view.author:
                self._own.leave_out("comment", post.url, Omission.OUTSIDER)
            elif post.created_at >= self._labelled_at:
                self._own.leave_out("comment", post.url, Omission.AFTER_LABEL)
            else:
                self._quote_follow_up(post, texts.at(post, self._labelled_at))

    def _quote_follow_up(self, post: Post, text: str | None) -> None:
        if not is_unchanged_since(post, self._labelled_at):
            self._own.leave_out("comment" if text is None else "edit", post.url, Omission.EDITED)
        heading = f"Comment by {post.author}, who opened this issue"
        if text and self._own.add(Quote(url=post.url, heading=heading, text=text), "comment"):
            self._take(references_in(text, self._session.address), post.node, self._labelled_at)

    def _is_outsiders(self, post: Post) -> bool:
        for login in (post.author, post.editor or post.author):
            if login in self._outsiders:
                return post.key not in self._state.inbox.applied
            if (is_writer := self._snapshot.trust.is_writer(login)) is False:
                self._outsiders.add(login)
            if not is_writer:
                return is_writer is False
        return False


@dataclass
class _LinkQuoter:
    session: Session
    trust: Trust
    state: State
    quotes: Quotes
    _looked_up: dict[str, bool | None] = field(default_factory=dict)

    def quote(self, links: Mapping[RepoLink, datetime], accepted: Mapping[str, str]) -> QuotedMaterial:
        """`links` has the time at which a writer vouched for each. Descriptions get the budget before comments."""
        # A log that is full of hexadecimal words must not crowd out real links.
        ordered = sorted(links, key=_is_guess)
        for link in ordered[MAX_LINKS:]:
            if not _is_guess(link):
                self.quotes.leave_out("link", link.url, Omission.TOO_MANY_LINKS)
        found = read_links(self.session.client, ordered[:MAX_LINKS])
        authors_posts = [
            (post, links[link])
            for link, issue in found.items()
            if isinstance(issue, LinkedIssue)
            for post in (issue.description, *issue.comments)
            if post.author == issue.description.author
        ]
        texts = EarlierTexts(self.session.client, authors_posts, accepted)
        quoted = []
        for link, target in found.items():
            if isinstance(target, Omission):
                if not _is_guess(link):
                    self.quotes.leave_out("link", link.url, target)
            elif isinstance(target, str):
                self._quote_object(link, target)
            elif isinstance(link, IssueLink) and self._quote_description(target, links[link], texts):
                if link.comment:
                    self._quote_comments(link, target, links[link], texts)
                else:
                    quoted.append((link, target))
        for link, issue in quoted:
            self._quote_comments(link, issue, links[link], texts)
        return self.quotes.material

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
            self.quotes.add(Quote(url=link.url, heading=heading, text=without_invisibles(text)), "link")
        else:
            self.quotes.leave_out("link", link.url, Omission.NOT_FOUND)

    def _quote_description(self, issue: LinkedIssue, at: datetime, texts: EarlierTexts) -> bool:
        post = issue.description
        if not is_unchanged_since(post, at) and self._is_writers(post):
            title, text = without_invisibles(issue.title), visible(post.body)
        elif (earlier := texts.at(post, at)) is not None:
            title, text = title_at(issue, at), earlier
            if not is_unchanged_since(post, at) or title != without_invisibles(issue.title):
                self.quotes.leave_out("edit", post.url, Omission.LINKED_LATER)
        else:
            self.quotes.leave_out("link", post.url, Omission.LINKED_LATER)
            return False
        heading = f"{'Pull request' if issue.is_pull else 'Issue'} #{issue.number} by {_name(post)}, {issue.state}"
        story = self.state.plan.story(f"GH-{issue.number}") if self.state.plan else None
        # A story has its issue's text already, unless an edit has been accepted since.
        is_newer = not is_unchanged_since(post, self.state.started_at) and text == visible(post.body)
        is_a_story = story is not None and story.title == title and not is_newer
        if not (is_a_story or self.quotes.add(Quote(url=post.url, heading=heading, title=title, text=text), "link")):
            return False
        self.quotes.attach(references_in(text, self.session.address), post.node)
        return True

    def _quote_comments(self, link: IssueLink, issue: LinkedIssue, at: datetime, texts: EarlierTexts) -> None:
        posts = [post for post in issue.comments if link.comment in ("", post.key)]
        if issue.has_more_comments and not (link.comment and posts):
            self.quotes.leave_out("link", link.url, Omission.TOO_MANY_COMMENTS)
        elif link.comment and not posts:
            self.quotes.leave_out("link", link.url, Omission.NOT_FOUND)
        for post in posts:
            if self.trust.own_key(post) or not (text := self._accepted_text(post, issue, at, texts)):
                continue
            quote = Quote(url=post.url, heading=f"Comment by {_name(post)} on #{issue.number}", text=text)
            if self.quotes.add(quote, "comment"):
                self.quotes.attach(references_in(text, self.session.address), post.node)

    def _accepted_text(self, post: Post, issue: LinkedIssue, at: datetime, texts: EarlierTexts) -> str | None:
        is_authors = bool(post.author) and post.author == issue.description.author
        if (is_authors and is_unchanged_since(post, at)) or (is_writers := self._is_writers(post)):
            return visible(post.body)
        if not is_authors:
            reason = Omission.UNKNOWN_AUTHOR if is_writers is None else Omission.LINKED_OUTSIDER
            self.quotes.leave_out("comment", post.url, reason)
            return None
        text = texts.at(post, at)
        self.quotes.leave_out("comment" if text is None else "edit", post.url, Omission.LINKED_LATER)
        return text

    def _is_writers(self, post: Post) -> bool | None:
        return self._is_writer(post.author) and self._is_writer(post.editor or post.author)

    def _is_writer(self, login: str) -> bool | None:
        if login in self.session.writers or login.endswith("[bot]"):
            return self.trust.is_writer(login)
        if login not in self._looked_up and len(self._looked_up) < MAX_LOOK_UPS:
            self._looked_up[login] = self.trust.is_writer(login)
        return self._looked_up.get(login)


def _is_guess(link: RepoLink) -> bool:
    return isinstance(link, CommitLink) and link.is_bare


def _name(post: Post) -> str:
    return post.author or "a deleted account"
