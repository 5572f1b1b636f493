"""Makes GitHub show what the state says. Each effect compares first, so all are safe to repeat."""

from dataclasses import dataclass, replace

from ralph_bot.drivers.steer.snapshot import Snapshot
from ralph_bot.github.client import GitHubError, NotPermitted, RateLimited, Uncertain
from ralph_bot.github.models import PullView
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.loop import readiness
from ralph_bot.loop.model.facts import Facts
from ralph_bot.loop.model.notices import Notice, PostedReview, Topic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.text.messages import markers
from ralph_bot.text.messages.comments import notice_comment, review_texts, status_comment
from ralph_bot.text.messages.commits import uses_conventional_commits
from ralph_bot.text.messages.pull_edits import PullEditor
from ralph_bot.text.messages.view import LoopView

STATUS_LABELS = {status: f"ralph:{status.replace('_', '-')}" for status in Status}


@dataclass
class Effects:
    snapshot: Snapshot
    state: State
    facts: Facts
    # Whether something was created. The next round must read it, to use it or to remove a duplicate.
    created: bool = False

    def __post_init__(self) -> None:
        self.session, pull = self.snapshot.session, self.facts.pull
        number = pull.number if pull and pull.number > self.state.target.pull_floor else None
        view = LoopView(self.state, self.snapshot.config, self.session.address.url, number, self.facts.starts_ci)
        view = replace(view, merge_is_blocked=bool(pull and pull.blocked))
        self.loop_view = replace(view, uses_schedule=self.session.uses_schedule, now=self.snapshot.now)

    @property
    def _editor(self) -> PullEditor:
        view = self.snapshot.view
        return PullEditor(self.loop_view, view.pull_template, uses_conventional_commits(view.recent_subjects))

    def open_pull(self) -> None:
        state, pull, config = self.state, self.facts.pull, self.snapshot.config
        exists = pull is not None and (pull.state == "open" or pull.number > state.target.pull_floor)
        wanted = state.head and (config.open_pr == "first_commit" or state.check_wait)
        refused = state.halt is not None and state.halt.reason in (Reason.NOT_PERMITTED, Reason.BAD_CONFIG)
        if exists or state.is_adopted or not wanted or refused or state.status.is_over:
            return
        try:
            self.session.pulls.open(state.target, *self._editor.first_text())
        except GitHubError as error:
            if error.status not in (404, 422):
                raise
            raise NotPermitted(f"Ralph cannot open the pull request. {error}. Fix that.") from error
        self.created = True

    def show(self) -> None:
        """Apply every effect but opening the pull request and dispatching. One that fails does not stop the others."""
        failures: list[GitHubError] = []
        steps = [self._post_notices]
        # A pull request that Ralph only reviews is left as it is.
        if not self.state.is_review_only:
            steps = [self._rerun_failed_jobs, self._update_pull, self._update_status_comment, *steps, self._set_label]
        for step in (self._cancel_runs, self._react, *steps, self.snapshot.remove_duplicates):
            try:
                step()
            except RateLimited:
                raise
            except GitHubError as error:
                failures.append(error)
        if failures:
            # A temporary error comes first, because it may explain the others.
            raise next((failure for failure in failures if isinstance(failure, Uncertain)), failures[0])

    def _cancel_runs(self) -> None:
        for ticket in self.state.tickets.values():
            for run in self.facts.runs.get(ticket.id, ()) if ticket.is_cancelled else ():
                if run.id and not run.ended:
                    self.session.actions.cancel(run.id)

    def _react(self) -> None:
        view, state = self.snapshot.view, self.state
        changes = [] if "EYES" in view.reactions else [(view.node, "EYES", True)]
        read = {note.key: note.read for note in state.inbox.notes}
        for post in view.posts:
            if (post.key in read or post.key in state.inbox.applied) and "EYES" not in post.reactions:
                changes.append((post.node, "EYES", True))
            # An edited note is unread again, so its rocket reaction is removed.
            if post.key in read and read[post.key] != ("ROCKET" in post.reactions):
                changes.append((post.node, "ROCKET", read[post.key]))
        # A locked conversation takes no reactions, and that is no reason to halt.
        with self.session.logging_refusal("No reactions.", NotPermitted):
            self.session.comments.react(changes)

    def _rerun_failed_jobs(self) -> None:
        check_wait, checks = self.state.check_wait, self.facts.checks
        if check_wait and checks and self.state.status is Status.AWAITING_CHECKS:
            due = {check.run for check in checks.reported if check.verdict == "failed" and not check.was_rerun}
            for run in check_wait.reruns.keys() & due:
                self.session.actions.rerun_failed_jobs(run)

    def _update_pull(self) -> None:
        pull, state = self.snapshot.view.pull, self.state
        # An adopted pull request's text, and whether it is a draft, are its author's.
        if pull is None or pull.facts.state != "open" or state.head is None or state.is_adopted:
            return
        with self.session.logging_refusal("The pull request's labels were not changed."):
            self._label_pull(pull)
        title, body = self._editor.text(pull.title, pull.body)
        if _differs(body, pull.body) or title != pull.title:
            self.session.pulls.edit(pull.facts.number, body, None if title == pull.title else title)
        check_wait = state.check_wait if state.status is Status.AWAITING_CHECKS else None
        if pull.facts.draft and check_wait and check_wait.undraft:
            self.session.pulls.mark_ready(pull.node)

    def _label_pull(self, pull: PullView) -> None:
        allowed = self.facts.pull_form.allowed_labels if self.facts.pull_form else []
        added, removed = self._editor.label_changes(pull.body, pull.labels, allowed)
        # GitHub would create a label that does not exist.
        known = set(map(str.lower, self.snapshot.view.labels))
        if not known.issuperset(map(str.lower, added)):
            known = RepoSettings(self.session.client).labels()
        for label in added:
            if label.lower() in known:
                self.session.comments.add_label(pull.facts.number, label)
            else:
                self.session.log(f"The label {label} in `allowed_labels` does not exist. Create it, or correct that.")
        for label in removed:
            self.session.comments.remove_label(pull.facts.number, label)

    def _update_status_comment(self) -> None:
        body = status_comment(self.loop_view)
        existing = self.snapshot.own.get(markers.STATUS)
        if not existing:
            self.created = True
            self.session.comments.create(self.state.issue, body)
        elif _differs(body, existing[0].body):
            self.session.comments.edit(existing[0], body)

    def _post_notices(self) -> None:
        """Post the notices. Each is posted after its other effects, so those are repeated until it exists."""
        for notice in self.state.outbox.notices:
            is_outdated = notice.topic is Topic.READY and self.state.status is not Status.READY
            if notice.key in self.snapshot.own or is_outdated:
                continue
            if notice.topic is Topic.READY:
                self._request_reviews()
            elif notice.topic is Topic.HALT and readiness.must_be_a_draft(self.state, self.snapshot.config):
                self._convert_to_draft()
            if notice.review:
                self._post_review(notice.key, notice.review)
            else:
                self._post(notice)

    def _post_review(self, key: str, review: PostedReview) -> None:
        comments, number, pull = self.session.comments, self.loop_view.pull or self.state.issue, self.facts.pull
        # The relay cannot dispatch for a fork, and does not run for a pull request with conflicts.
        hears = not self.session.uses_schedule or (pull is not None and not pull.conflicts)
        self.created = True
        try:
            comments.review(number, *review_texts(self.loop_view, key, review, True, hears), review.commit)
        except GitHubError as error:
            if not (error.status == 422 and error.is_refusal):
                raise
            # GitHub refuses the whole review for one line that its diff lacks, or after a force push.
            comments.review(number, *review_texts(self.loop_view, key, review, False, hears))

    def _convert_to_draft(self) -> None:
        pull = self.snapshot.view.pull
        # A draft would leave the merge queue, where a person has put it.
        stays = self.state.is_adopted or (pull and pull.facts.in_merge_queue)
        if pull and pull.facts.state == "open" and not (pull.facts.draft or stays):
            # Some plans have no drafts, and the notice must be posted all the same.
            with self.session.logging_refusal("The pull request cannot be a draft."):
                self.session.pulls.convert_to_draft(pull.node)

    def _request_reviews(self) -> None:
        if pull := self.snapshot.view.pull:
            if pull.facts.draft and not self.state.is_adopted:
                self.session.pulls.mark_ready(pull.node)
            for login in dict.fromkeys([self.state.labeller, *self._reviewers()]):
                if login not in ("", pull.author) and not login.endswith("[bot]"):
                    self.session.pulls.request_review(pull.facts.number, login)

    def _reviewers(self) -> list[str]:
        """Return the writers who have asked for changes since the loop was last announced as ready."""
        announced = [
            posts[0].created_at for key, posts in self.snapshot.own.items() if key.startswith(f"{Topic.READY}-")
        ]
        since = max(announced, default=self.state.started_at)
        notes = {note.key for note in self.state.inbox.notes if not note.quoted}
        asked = [post for post in self.snapshot.view.posts if post.requests_changes or post.position]
        return [post.author for post in asked if post.key in notes and post.moment[0] >= since]

    def _post(self, notice: Notice) -> None:
        comments, loop_view = self.session.comments, self.loop_view
        body = notice_comment(loop_view, notice)
        self.created = True
        if notice.thread and any(post.thread == notice.thread for post in self.snapshot.view.posts):
            if notice.resolve:
                comments.resolve(notice.thread)
            comments.reply(notice.thread, body)
        else:
            comments.create(((notice.on_pull or notice.thread) and loop_view.pull) or self.state.issue, body)

    def _set_label(self) -> None:
        wanted, labels = STATUS_LABELS[self.state.status], self.facts.labels
        if wanted not in labels:
            self.session.comments.add_label(self.state.issue, wanted)
        for label in labels.intersection(STATUS_LABELS.values()) - {wanted}:
            self.session.comments.remove_label(self.state.issue, label)


def _differs(ours: str, theirs: str) -> bool:
    return ours.replace("\r\n", "\n").strip() != theirs.replace("\r\n", "\n").strip()
