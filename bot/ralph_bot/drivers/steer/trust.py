"""Decides who may steer a loop, and which of their text is used."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from ralph_bot.config import Config
from ralph_bot.drivers.steer.session import Session
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.github.client import Client
from ralph_bot.github.issue_reader import body_revisions
from ralph_bot.github.link_reader import LinkedIssue, read_histories
from ralph_bot.github.models import IssueView, Post, Revision
from ralph_bot.loop.model.facts import Command, Comment, Labelling
from ralph_bot.loop.model.state import CHOICE_LABELS, PLAN_FIRST_LABEL, State
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.notes import is_thanks
from ralph_bot.loop.rules.comments import UNVERIFIED
from ralph_bot.loop.rules.new_loop import starting_request
from ralph_bot.model import digest
from ralph_bot.store.chores import MEASUREMENTS
from ralph_bot.text.commands import split_commands
from ralph_bot.text.messages.markers import FINDING, key_of
from ralph_bot.text.sanitize.hidden import visible, without_invisibles

_ANCHORS = {"comment": "issuecomment-", "review": "pullrequestreview-", "thread": "discussion_r"}
_UNSURE = "unsure"


class Trust:
    def __init__(self, session: Session, view: IssueView, state: State | None, config: Config) -> None:
        self._session, self._view = session, view
        # A pull request that Ralph only reviews has yet to be vouched for, like one with no loop.
        self._state = None if state and state.is_review_only else state
        self._bots = {f"{name.lower().removesuffix('[bot]')}[bot]" for name in config.trusted_bots}
        self._identities = {ACTIONS_BOT.name, view.viewer, *(state.identities if state else ())}

    def is_writer(self, login: str) -> bool | None:
        """Return None if the look-up fails. That counts as no, and the next event asks again."""
        if not login or login.endswith("[bot]"):
            return login.lower() in self._bots
        known = self._session.writers
        if login not in known:
            if (answer := self._session.repository.can_write(login)) is None:
                return None
            known[login] = answer
        return known[login]

    def is_writers(self, post: Post) -> bool | None:
        """Return whether a writer wrote the post, and also made its last edit."""
        return self.is_writer(post.author) and self.is_writer(post.editor or post.author)

    def own_key(self, post: Post) -> str | None:
        """Return the marker's key if the post is one of Ralph's own comments."""
        return key_of(post.body) if post.author in self._identities else None

    def _is_chore(self) -> bool:
        """Return whether Ralph opened the issue, with a text from the configuration."""
        view, state = self._view, self._state
        if view.number in MEASUREMENTS or (state and state.issue_text.by_writer and view.author in self._identities):
            return True
        chores = self._session.refs.record.chores.values() if view.author.endswith("[bot]") else ()
        return any(chore.is_issue(view.number, view.author, key_of(view.body)) for chore in chores)

    def _chore_owner(self) -> str:
        """Return the writer who last changed the configuration, and who therefore hears about a chore's issue."""
        paths = () if self._view.number in MEASUREMENTS else self._view.config_files
        editors = (login for path in paths for login in self._session.repository.editors_of(path))
        return next((login for login in editors if not login.endswith("[bot]") and self.is_writer(login)), "")

    def labelling(self) -> Labelling | None:
        event = self._view.labelled
        if event is None:
            return None
        accepted = self._state is not None and self._state.label_event == event.id
        if self._state is None and event.actor == self._view.author and self._is_chore():
            return Labelling(event.id, self._chore_owner(), event.at, True)
        # Ralph adds the label itself for a writer's request, which then vouches for the issue as it stood.
        state, is_ours = self._state, event.actor in self._identities
        if state and accepted and state.labeller != event.actor and (is_ours or state.child_of):
            return Labelling(event.id, state.labeller, state.started_at, True)
        if state is None and is_ours and (request := starting_request(self.comments(), event.at)):
            return Labelling(event.id, request.author, request.at[0], True)
        by_writer = accepted or self.is_writer(event.actor)
        if state is None and not by_writer and (found := self._session.refs.vouching_epic(self._view.number)):
            # The queue is in the order of these times, so the children keep their epic's order.
            parent, epic = found
            earlier = timedelta(microseconds=list(epic.open_children)[::-1].index(self._view.number))
            return Labelling(event.id, epic.by, epic.at - earlier, True, parent)
        return Labelling(event.id, event.actor, event.at, by_writer)

    def is_open(self) -> bool:
        """Return whether the issue counts as open. Only a writer's reopening starts or resumes a loop."""
        view, state = self._view, self._state
        needs_writer = state is None or (state.halt is not None and state.halt.reason is Reason.ISSUE_CLOSED)
        return view.is_open and (view.reopened_by is None or not needs_writer or bool(self.is_writer(view.reopened_by)))

    def pull_reopened_by_outsider(self) -> bool:
        """Return whether someone without write access reopened the closed pull request, or opened another."""
        pull, halt = self._view.pull, self._state.halt if self._state else None
        if not (pull and pull.facts.state == "open" and halt and halt.reason is Reason.PULL_CLOSED):
            return False
        return not self.is_writer(pull.author if pull.reopened_by is None else pull.reopened_by)

    def labels(self, from_epic: Iterable[str]) -> frozenset[str]:
        """Return the labels in lower case. A triage user cannot lift plan approval, or choose an agent or model."""
        labels = {label.lower() for label in self._view.labels}
        for change in {change.label: change for change in self._view.label_changes}.values():
            chooses = change.added and change.label.startswith(CHOICE_LABELS)
            lifts = not change.added and change.label == PLAN_FIRST_LABEL
            if (chooses or lifts) and not self.is_writer(change.actor):
                (labels.discard if chooses else labels.add)(change.label)
        chosen = tuple(kind for kind in CHOICE_LABELS if any(label.startswith(kind) for label in labels))
        return frozenset(labels).union(label for label in from_epic if not label.startswith(chosen))

    def issue_text(self, labelling: Labelling | None) -> tuple[IssueText, bool]:
        """Return the text that a writer last wrote or accepted, and whether a later edit is being ignored."""
        view, state = self._view, self._state
        if labelling is None or not labelling.by_writer:
            return state.issue_text if state else IssueText(title="", body=""), False
        source = digest(view.title, view.body, labelling.event)
        if state and state.issue_text.source == source:
            return state.issue_text, False
        answers: list[bool | None] = []

        def accepted_text(revisions: list[Revision], original: str) -> str:
            for revision in reversed(revisions):
                # GitHub's times are whole seconds, so an edit in the label's own second may be the later one.
                answers.append(revision.at < labelling.at or self.is_writer(revision.editor))
                if answers[-1]:
                    return revision.text
            return original

        body = view.body
        if view.edited_at and view.edited_at >= labelling.at:
            revisions = body_revisions(self._session.client, view)
            # The oldest revision is the text as first written.
            original = revisions[0].text if revisions and revisions[0].at <= view.created_at else ""
            body = accepted_text(revisions, original)
            # An author can delete revisions, so the text accepted before is kept unless a writer has edited since.
            by_later_edit = any(revision.at >= labelling.at and revision.text == body for revision in revisions)
            if state and state.label_event == labelling.event and not (by_later_edit and (body or not view.body)):
                body = state.issue_text.body
        title = accepted_text([each for _, each in view.renames], view.renames[0][0] if view.renames else view.title)
        answers.append(by_writer := self._is_chore() or self.is_writer(view.author))
        issue_text = IssueText(
            title=without_invisibles(title),
            body=visible(body),
            by_writer=bool(state and state.issue_text.by_writer) if by_writer is None else by_writer,
            source=_UNSURE if None in answers else source,
        )
        return issue_text, None not in answers and (title != view.title or issue_text.body != visible(view.body))

    def comments(self) -> tuple[Comment, ...]:
        """Return the comments that the loop has not processed. Only a writer's comment has any text."""
        seen = self._state.inbox.seen if self._state else {}
        comments = []
        for post in self._view.posts:
            if self.own_key(post) or seen.get(post.key, ("",))[0] == digest(post.body):
                continue
            if self._state is None and self._view.labelled is None and "/ralph" not in post.body.lower():
                continue
            by_writer = self.is_writers(post)
            if by_writer is None:
                comments.append(replace(_comment_of(post, False), fingerprint=UNVERIFIED))
            else:
                comments.append(self._comment(post) if by_writer else _comment_of(post, False))
        return tuple(comments)

    def _comment(self, post: Post) -> Comment:
        commands, text = split_commands(visible(post.body))
        if post.position and post.first_line and "```suggestion" in text:
            text += f"\n\nThe suggestion replaces lines {post.first_line} to {post.position.line}."
        includes = {
            command.argument: _comment_of(other, False, visible(other.body))
            for command in commands
            for other in self._view.posts
            if command.verb == "include"
            and command.argument.endswith((f"#{_ANCHORS[other.kind]}{other.id}", f"#r{other.id}"))
        }
        if any(command.verb == "say" and not is_thanks(command.argument) for command in commands):
            answered = {other.url: _comment_of(other, False, visible(other.body)) for other in self._answered(post)}
            commands, includes = (*(Command("include", url) for url in answered), *commands), includes | answered
        return replace(_comment_of(post, True, text), commands=commands, includes=includes)

    def _answered(self, reply: Post) -> list[Post]:
        """Return the finding or outsiders' comments that a reply answers: its thread's first, and the one before it."""
        thread = [post for post in self._view.posts if reply.thread and post.thread == reply.thread]
        earlier = thread[: thread.index(reply)] if thread else []
        earlier = [post for post in earlier if (self.own_key(post) or FINDING).startswith(FINDING)]
        return [post for post in (*earlier[:1], *earlier[1:][-1:]) if not self.is_writers(post)]


def _comment_of(post: Post, by_writer: bool, text: str = "") -> Comment:
    return Comment(
        key=post.key,
        author=post.author,
        by_writer=by_writer,
        at=post.moment,
        fingerprint=digest(post.body),
        text=text,
        url=post.url,
        on_pull=post.on_pull,
        requests_changes=post.requests_changes,
        position=post.position,
    )


def is_unchanged_since(post: Post, moment: datetime) -> bool:
    # GitHub's times are whole seconds, so an edit in that very second may be the later one.
    return post.moment[0] < moment


class EarlierTexts:
    """Gives a text as it stood when a writer vouched for it, by adding the label or by linking to it.

    `accepted` holds the texts that the loop has already, by address. An author can delete the edit history.
    """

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
