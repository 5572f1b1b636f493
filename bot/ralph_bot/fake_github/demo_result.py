"""Reads the result of a demo from the fake GitHub."""

from collections import Counter
from typing import Any

from ralph_bot.fake_github.models import Issue
from ralph_bot.fake_github.runner import Runner
from ralph_bot.github.repo_address import SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.target import default_branch_name
from ralph_bot.store.git_ref import STATE_REFS, read_state, read_summary, state_ref


class DemoResult:
    """Describes the loop of one issue, by default the first."""

    def __init__(self, runner: Runner, kept: bool = False, number: int = 1) -> None:
        self._runner, self._repo, self.kept, self.number = runner, runner.repo, kept, number
        commit = self._repo.refs.get(state_ref(number))
        self.state: State | None = read_state(self._repo.storage.objects, commit).state if commit else None

    @property
    def status(self) -> Status | None:
        return self.state.status if self.state else None

    @property
    def is_live(self) -> bool:
        """Return whether any loop still needs the sweep."""
        messages = self._repo.storage.git("for-each-ref", "--format=%(contents)%00", f"{STATE_REFS}*").split("\0")
        return any(summary and summary.live for summary in map(read_summary, messages))

    @property
    def pull(self) -> Issue | None:
        branch = default_branch_name(self.number)
        return next((i for i, pull in reversed(self._repo.pulls()) if pull.branch == branch and not pull.fork), None)

    @property
    def comments(self) -> list[str]:
        issue = self._repo.issues.get(self.number)
        texts = [text for place in (issue, self.pull) if place for text in place.comments]
        return [text.body for text in sorted(texts, key=lambda text: text.id)]

    @property
    def git_log(self) -> str:
        head = self._repo.head(default_branch_name(self.number))
        git = self._repo.storage.git
        return git("log", "--format=%h %s", "--stat=72", f"{self._repo.head()}..{head}") if head else ""

    def as_json(self) -> dict[str, Any]:
        stories = self.state.plan.in_order() if self.state and self.state.plan else []
        requests = Counter(call.token.run for call in self._runner.site.traffic if call.token and call.is_api)
        pull = self.pull
        return {
            "status": self.status,
            "branch": default_branch_name(self.number),
            "remote": str(self._repo.storage.path) if self.kept else None,
            "stories": [{"id": story.id, "title": story.title, "passes": story.passes} for story in stories],
            "runs": [
                {
                    "event": run.event,
                    "step": run.step,
                    "api_requests": requests[run.id],
                    "seconds": round(run.seconds, 2),
                }
                for run in self._repo.runs
                if run.workflow in (WORKFLOW, SWEEP_WORKFLOW)
            ],
            "comments": self.comments,
            "pull_request": {"draft": pull.pull.draft, "body": pull.body} if pull and pull.pull else None,
        }
