"""Reads the reporter's follow-ups, and finds the links and attachments in the issue and its notes."""

import re
from datetime import datetime

from ralph_bot.drivers.steer.linked_quotes import LinkQuoter, Quotes
from ralph_bot.drivers.steer.session import Session
from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.drivers.steer.vouching import EarlierTexts, is_unchanged_since
from ralph_bot.github.models import Post
from ralph_bot.github.references import FileLink, IssueLink, OtherLink, Reference, RepoLink, reference_to, references_in
from ralph_bot.loop.model.facts import Facts
from ralph_bot.loop.model.links import LinkedMaterial, Omission, Quote
from ralph_bot.loop.model.state import State
from ralph_bot.loop.note_budget import CHARS_PER_TOKEN
from ralph_bot.loop.note_filter import note_text
from ralph_bot.loop.rules.links import material_source
from ralph_bot.model import digest
from ralph_bot.text.sanitize.hidden import visible


def read_linked_material(session: Session, snapshot: Snapshot, state: State, facts: Facts) -> LinkedMaterial:
    assert facts.labelling, "the rule asks only while the issue has its label"
    return _Reader(session, snapshot, state, facts.labelling.at).read(material_source(state, facts, snapshot.config))


class _Reader:
    def __init__(self, session: Session, snapshot: Snapshot, state: State, labelled_at: datetime) -> None:
        self._session, self._snapshot, self._state, self._labelled_at = session, snapshot, state, labelled_at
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
            quoter = LinkQuoter(self._session, self._snapshot.trust, state, Quotes(room, self._budget // 4))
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
