"""Makes the commits that `steer` pushes to the target branch, and has GitHub sign them where that is needed."""

import re
from dataclasses import dataclass
from functools import cached_property

from ralph_bot.attempt.publish.publisher import BRANCH_MOVED
from ralph_bot.config import Config
from ralph_bot.drivers.steer.session import Session
from ralph_bot.errors import BadInput
from ralph_bot.git.command import ACTIONS_BOT, Identity
from ralph_bot.github.client import ignoring
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.github.repository import Repository
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.text.messages.commits import CommitStyle, uses_conventional_commits

_REFUSAL = re.compile(r"(?i)verified signatures?|must be signed")
_INSTALLATION_TOKEN = "ghs_"


@dataclass
class GitHubPublisher:
    session: Session
    config: Config
    # The loop and its branch before the commit, and the subjects of the default branch's last commits.
    loop: State
    branch_head: str | None
    recent_subjects: list[str]
    # What GitHub answered to an earlier push of this change.
    must_sign: bool = False
    was_refused: bool = False

    @cached_property
    def _signs(self) -> bool:
        """A rule on the base blocks the merge, and not the push, so no refusal would show it."""
        if self.must_sign or self.config.sign_commits:
            return True
        if self.branch_head and any(iteration.commit == self.branch_head for iteration in self.loop.ledger):
            # Ralph decided this for its last commit, and following that saves a request.
            self.session.mirror.fetch(self.branch_head)
            return self.session.mirror.objects.is_signed(self.branch_head)
        with ignoring(403, 404):
            return RepoSettings(self.session.client).ruleset_requires_signatures(self.loop.target.base)
        return False

    @property
    def _signer(self) -> Repository:
        """GitHub signs for an App and for GITHUB_TOKEN. So the job's token stands in for a personal one."""
        is_app = self.session.push_remote.token.startswith(_INSTALLATION_TOKEN)
        return Repository(self.session.push_client if is_app else self.session.client)

    @cached_property
    def _author(self) -> Identity:
        # A sign-off must name the author, and the author of a signed commit is whoever asks GitHub for it.
        return Identity(*self._signer.committer()) if self.config.sign_off and self._signs else ACTIONS_BOT

    @property
    def style(self) -> CommitStyle:
        return CommitStyle(self.config, uses_conventional_commits(self.recent_subjects), str(self._author))

    def reason_not_to_commit(self, state: State, ticket: Ticket) -> str:
        has_moved = self.branch_head != state.head or state.head not in (None, ticket.start)
        # The loop may have started over since, and then the ticket's starting commit is on a deleted branch.
        has_moved = has_moved or (state.head is None and ticket.is_cancelled)
        return "GitHub refused the push." if self.was_refused else BRANCH_MOVED if has_moved else ""

    def commit(self, state: State, tree: str, parents: list[str], message: str) -> str:
        if state.ledger and state.ledger[-1].step is StepName.STORY:
            tree = self.with_plan_updated(tree, state)
        mirror = self.session.mirror
        commit = mirror.objects.commit(tree, parents, message, self._author)
        if not self._signs:
            return commit
        # The API makes a commit only from objects that GitHub has, so the unsigned one is first pushed to its own ref.
        mirror.swap({(staging := f"refs/ralph-staging/{commit}"): (None, commit)})
        try:
            signed = self._signer.signed_commit(tree, parents, message)
        finally:
            mirror.swap({staging: (commit, None)})
        mirror.objects.fetch(mirror.remote, signed, options=["--depth=2"])
        return signed

    def with_plan_updated(self, tree: str, state: State) -> str:
        """Return the tree with the passed stories ticked in the plan's file, if the plan came from one."""
        objects, plan = self.session.mirror.objects, state.plan
        if not (plan and (path := plan.source_file)) or (data := objects.file(tree, path)) is None:
            return tree
        # It is slow to import, and most plans are not in a file.
        from ralph_bot.plan.write_back import write_back

        # Notes stay in the state, because they would clutter the pull request's diff.
        stories = [story.model_copy(update={"notes": ""}) for story in plan.user_stories]
        skipped = {story.id for story in state.stories_that_are("skipped")}
        try:
            ticked = write_back(data, path, plan.model_copy(update={"user_stories": stories}), skipped)
        except BadInput:
            # Someone has broken the file on the branch. The state has the plan, and the story's work must not be lost.
            return tree
        changes = objects.changes(tree, objects.with_files(tree, {path: ticked})) if ticked != data else []
        return objects.edited_tree(tree, ((c.path, c.old_mode, c.new_blob) for c in changes)) if changes else tree


def asks_for_signatures(refusal: Exception) -> bool:
    return bool(_REFUSAL.search(str(refusal)))
