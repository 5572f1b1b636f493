"""Issues, pull requests and comments in the fake GitHub, as people see and change them."""

import re
from dataclasses import dataclass

from ralph_bot.fake_github import issues, pulls
from ralph_bot.fake_github.models import TimelineEvent, Token
from ralph_bot.loop.model.target import default_branch_name
from ralph_bot.store.git_ref import read_state, state_ref
from ralph_bot.text.messages.markers import key_of

# alice is an admin, bob can write, tina can triage, and mallory is an outsider.
ROLES = {"alice": "admin", "bob": "write", "tina": "triage"}


def unread(github, texts):
    """Return Ralph's comments among these that the test has not read. The status comment does not count."""
    own = [text for text in texts if text.author.endswith("[bot]") and key_of(text.body) not in (None, "status")]
    return [text for text in own if text.id not in github.comments_read]


def _read(github, texts):
    """Mark the unread comments as read, and return them without markers, hosts or commit ids."""
    new = unread(github, texts)
    github.comments_read.update(text.id for text in new)
    return [steady(github, text.body.partition("\n")[2]) for text in new]


def steady(github, text):
    """What differs from run to run is taken out: a link keeps its words, and a commit becomes COMMIT."""
    text = re.sub(rf"\]\({re.escape(github.site.url)}[^)]*\)", "]", text)
    return re.sub(r"\[`[0-9a-f]{7}`\]", "COMMIT", text)


@dataclass
class Comment:
    place: "Conversation"
    text: object

    @property
    def reactions(self):
        return [content for content, _ in self.text.reactions]

    @property
    def url(self):
        place = self.place
        return f"{place.github.site.url}/{place.repo.name}/issues/{place.number}#issuecomment-{self.text.id}"

    def edit(self, body, by=None):
        with self.place.github.acting():
            issues.change_comment(self.place.repo, Token(by or self.text.author), self.text.id, body)

    def delete(self):
        self.edit(None)


class Conversation:
    def __init__(self, github, raw):
        self.github, self.repo, self.raw, self.number = github, github.repo, raw, raw.number

    def comment(self, body, by="alice"):
        with self.github.acting():
            return Comment(self, issues.comment(self.repo, Token(by), self.raw, body))

    def edit(self, *, title=None, body=None, state=None, by="alice"):
        with self.github.acting():
            issues.edit_issue(self.repo, Token(by), self.raw, title, body, state)

    def close(self):
        self.edit(state="closed")

    def reopen(self):
        self.edit(state="open")

    @property
    def body(self):
        return self.raw.body

    def _own(self):
        return [
            (key_of(text.body), text.body.partition("\n")[2])
            for text in self.raw.comments
            if text.author.endswith("[bot]")
        ]

    @property
    def notices(self):
        """Ralph's comments here other than the status comment, without their markers."""
        return [body for key, body in self._own() if key != "status"]

    def hear(self):
        """What Ralph has said here since the test last listened, as one text."""
        return "\n---\n".join(_read(self.github, self.raw.comments))


class Issue(Conversation):
    def label(self, name="ralph", by="alice", present=True):
        with self.github.acting():
            issues.set_label(self.repo, Token(by), self.raw, name, present)

    def unlabel(self, name="ralph", by="alice"):
        self.label(name, by, present=False)

    def add_sub_issue(self, child, by="alice"):
        with self.github.acting():
            self.raw.sub_issues.append(child.number)
            event = TimelineEvent(self.repo.next_id(), "sub_issue_added", by, self.repo.now(), str(child.number))
            self.raw.timeline.append(event)

    def delete_revision(self, index):
        """Delete a revision's text. The history still shows who edited and when."""
        with self.github.acting():
            self.raw.edits[index] = (issues.DELETED, *self.raw.edits[index][1:])

    @property
    def state(self):
        commit = self.repo.refs.get(state_ref(self.number))
        return read_state(self.repo.storage.objects, commit).state if commit else None

    @property
    def status(self):
        """Such as "ready", or "needs_help: max_iterations"; None with no loop."""
        state = self.state
        return state and (f"{state.status}: {state.halt.reason}" if state.halt else str(state.status))

    @property
    def status_comment(self):
        (only,) = [body for key, body in self._own() if key == "status"]
        return only

    @property
    def branch(self):
        return state.target.branch if (state := self.state) else default_branch_name(self.number)

    @property
    def head(self):
        return self.repo.head(self.branch)

    @property
    def commits(self):
        """Subjects of the branch's own commits, oldest first."""
        span = f"{self.repo.head(self.state.target.base)}..{self.head}"
        return (
            self.repo.storage.git("log", "--reverse", "--first-parent", "--format=%s", span).splitlines()
            if self.head
            else []
        )

    @property
    def changed_files(self):
        return self.repo.storage.git.paths(
            "diff", "--name-only", f"{self.repo.head(self.state.target.base)}...{self.head}"
        )

    def file(self, path):
        data = self.repo.storage.objects.file(self.head, path)
        return data if data is None else data.decode()

    @property
    def pull_requests(self):
        return [
            PullRequest(self.github, raw)
            for raw, pull in self.repo.pulls()
            if pull.branch == self.branch and not pull.fork
        ]

    @property
    def pull_request(self):
        return self.pull_requests[-1] if self.pull_requests else None


class PullRequest(Conversation):
    @property
    def is_ready(self):
        return self.raw.is_open and not self.raw.pull.draft

    @property
    def reviewers(self):
        return self.raw.pull.reviewers

    @property
    def threads(self):
        return self.raw.pull.threads

    def review(self, verdict="COMMENT", body="", comments=(), by="alice"):
        """`comments` are (path, line, text), and for a range its first line."""
        inline = [pulls.Inline(*comment) for comment in comments]
        with self.github.acting():
            return Comment(self, pulls.review(self.repo, Token(by), self.number, verdict, body, inline))

    def hear_in(self, thread):
        return "\n---\n".join(_read(self.github, thread.comments))

    def reply(self, thread, body, by="alice"):
        with self.github.acting():
            return Comment(self, pulls.reply(self.repo, Token(by), self.raw, thread, body))

    def queue(self, is_queued=True, by="alice"):
        with self.github.acting():
            self.raw.pull.is_queued = is_queued
            self.repo.announce("enqueued" if is_queued else "dequeued", Token(by), self.raw)

    def merge(self, by="alice"):
        with self.github.acting():
            pulls.merge(self.repo, Token(by), self.number)
