"""Who may steer, and which of their words count."""

from dataclasses import replace

from ralph_bot.config import Config
from ralph_bot.forge.looking import body_revisions
from ralph_bot.forge.view import IssueView, Post, Revision
from ralph_bot.loop.facts import Labelling, Remark
from ralph_bot.loop.state import State
from ralph_bot.loop.ticket import Brief
from ralph_bot.model import digest
from ralph_bot.repo.git import ACTIONS_BOT
from ralph_bot.steer.session import Session
from ralph_bot.text.hidden import visible, without_invisibles
from ralph_bot.text.markers import key_of
from ralph_bot.text.slash import split_commands

_ANCHORS = {"comment": "issuecomment-", "review": "pullrequestreview-", "thread": "discussion_r"}
_UNSURE = "unsure"


class Trust:
    def __init__(self, session: Session, view: IssueView, state: State | None, config: Config) -> None:
        self._session, self._view, self._state = session, view, state
        self._bots = {f"{name.lower().removesuffix('[bot]')}[bot]" for name in config.trusted_bots}
        self._identities = {ACTIONS_BOT.name, view.viewer, *(state.identities if state else ())}

    def is_writer(self, login: str) -> bool | None:
        """None if the look-up failed. That denies, and the next wake-up asks again."""
        if not login or login.endswith("[bot]"):
            return login.lower() in self._bots
        known = self._session.writers
        if login not in known:
            if (answer := self._session.repository.can_write(login)) is None:
                return None
            known[login] = answer
        return known[login]

    def own_key(self, post: Post) -> str | None:
        """The key of one of Ralph's own comments."""
        return key_of(post.body) if post.author in self._identities else None

    def labelling(self) -> Labelling | None:
        event = self._view.labelled
        if event is None:
            return None
        accepted = self._state is not None and self._state.label_event == event.id
        return Labelling(event.id, event.actor, event.at, accepted or self.is_writer(event.actor))

    def brief(self, labelling: Labelling | None) -> tuple[Brief, bool]:
        """The issue as a writer last vouched for it, and whether a later edit is being ignored."""
        view, state = self._view, self._state
        if labelling is None or not labelling.by_writer:
            return state.brief if state else Brief(title="", body=""), False
        source = digest(view.title, view.body, labelling.event)
        if state and state.brief.source == source:
            return state.brief, False
        answers: list[bool | None] = []

        def vouched(revisions: list[Revision], original: str) -> str:
            for revision in reversed(revisions):
                # GitHub's times are whole seconds, so an edit in the label's own second may be the later one.
                answers.append(revision.at < labelling.at or self.is_writer(revision.editor))
                if answers[-1]:
                    return revision.text
            return original

        body = view.body
        if view.edited_at and view.edited_at >= labelling.at:
            # The oldest revision is the text as first written, unless its author has deleted it from the history.
            revisions = body_revisions(self._session.client, view)
            first = [revision.text for revision in revisions[:1] if revision.at <= view.created_at]
            body = vouched(revisions, first[0] if first else "")
            if state and not any(revision.at >= labelling.at and revision.text == body for revision in revisions):
                body = state.brief.body if state.label_event == labelling.event else body
        title = vouched([rename for _, rename in view.renames], view.renames[0][0]) if view.renames else view.title
        answers.append(by_writer := self.is_writer(view.author))
        brief = Brief(
            title=without_invisibles(title),
            body=visible(body),
            by_writer=bool(by_writer),
            source=_UNSURE if None in answers else source,
        )
        return brief, None not in answers and (title != view.title or brief.body != visible(view.body))

    def remarks(self) -> tuple[Remark, ...]:
        """Those not yet heard. One whose author could not be looked up is left for the next wake-up."""
        heard = self._state.heard if self._state else {}
        remarks = []
        for post in self._view.posts:
            if self.own_key(post) or heard.get(post.key, ("",))[0] == digest(post.body):
                continue
            if self._state is None and self._view.labelled is None and "/ralph" not in post.body.lower():
                continue
            if (by_writer := self.is_writer(post.author)) is not None:
                remarks.append(self._remark(post, by_writer))
        return tuple(remarks)

    def _remark(self, post: Post, by_writer: bool) -> Remark:
        remark = _bare(post, by_writer)
        if not by_writer:
            return remark
        commands, text = split_commands(visible(post.body))
        includes = {
            command.argument: replace(_bare(other, False), text=visible(other.body))
            for command in commands
            for other in self._view.posts
            if command.verb == "include"
            and command.argument.endswith((f"#{_ANCHORS[other.kind]}{other.id}", f"#r{other.id}"))
        }
        return replace(remark, text=text, commands=commands, includes=includes)


def _bare(post: Post, by_writer: bool) -> Remark:
    return Remark(
        key=post.key,
        author=post.author,
        by_writer=by_writer,
        at=post.moment,
        fingerprint=digest(post.body),
        text="",
        url=post.url,
        on_pull=post.on_pull,
        requests_changes=post.requests_changes,
        spot=post.spot,
    )
