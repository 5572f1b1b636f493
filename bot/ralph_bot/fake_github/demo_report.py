"""Prints the progress and the result of `ralph demo`."""

import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.markdown import Markdown
from rich.panel import Panel
from rich.spinner import Spinner
from rich.text import Text

from ralph_bot.fake_github.app_server import AppServer
from ralph_bot.fake_github.demo_setup import DemoOptions
from ralph_bot.fake_github.models import Issue, WorkflowRun
from ralph_bot.fake_github.runner import Runner
from ralph_bot.github.repo_address import RELAY_WORKFLOW, SWEEP_WORKFLOW, WORKFLOW
from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Status
from ralph_bot.loop.model.target import default_branch_name
from ralph_bot.store.git_ref import STATE_REFS, read_state, read_summary, state_ref
from ralph_bot.text.messages import numbers
from ralph_bot.text.sanitize.escape import plain
from ralph_bot.text.streams import unfiltered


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
            "pull_request": {"draft": pull.pull.draft, "title": pull.title, "body": pull.body}
            if pull and pull.pull
            else None,
        }


class Timeline:
    def __init__(self, runner: Runner, quiet: bool, server: AppServer | None = None) -> None:
        self._runner, self._quiet, self._server = runner, quiet, server
        self._entries_seen = 0
        self._console = Console(file=unfiltered(sys.stdout), quiet=quiet, highlight=False, markup=False)
        self._started = time.monotonic()
        # A line for each run that is under way, by its id.
        self._running: dict[int, Spinner] = {}
        self._has_ended = False

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        """Show the runs that are under way, in a terminal. Runs that the demo's end cuts short are not reported."""
        live = Live(console=self._console, transient=True, get_renderable=lambda: Group(*self._running.copy().values()))
        try:
            with live if self._console.is_terminal else nullcontext():
                yield
        finally:
            self._has_ended = True

    def introduce(self, options: DemoOptions) -> None:
        self._console.print("Ralph, against a local fake GitHub", style="bold")
        if options.is_scripted:
            self._console.print("The agent is scripted, not a model. It breaks a gate and CI once, on purpose.")
            self._console.print("Two stories run at once, and race for the branch.")
        if options.repo:
            self._console.print(f"Working on a clone of what is committed in {options.repo}.")
        if self._server:
            self._console.print(f"Signed webhooks go to `ralph serve`, under gunicorn at {self._server.url}.")
        self._console.print()

    def invite(self, tokens: dict[str, str]) -> None:
        """Print how to reach the fake GitHub, unwrapped for copying. With --json, use standard error."""
        site, repo = self._runner.site, self._runner.repo
        example = f"""curl -H "Authorization: Bearer {tokens["maintainer"]}" -d '{{"body": "/ralph status"}}'"""
        lines = [
            f"API URL: {site.api_url}",
            f"Repository: {repo.name}",
            *([f"App server: {self._server.url}"] if self._server else []),
            *(f"{login.capitalize()} token: {token}" for login, token in tokens.items()),
            f"Try: {example} {site.api_url}/repos/{repo.name}/issues/1/comments",
            "Ctrl+C stops the fake GitHub.\n",
        ]
        print("\n".join(lines), file=sys.stderr if self._quiet else sys.stdout, flush=True)

    def execute(self, run: WorkflowRun) -> None:
        runner = self._runner
        if is_ci := any(ci.workflow == run.workflow for ci in runner.ci):
            what = f"CI on {run.commit[:7]}{', run again' if run.attempt > 1 else ''}"
        else:
            step = runner.step_of(run)
            what = " ".join(filter(None, step)) if step else f"wake-up ({run.event})"
        self._running[run.id] = Spinner("dots", Text(f"{what}…"), style="green")
        runner.execute(run)
        del self._running[run.id]
        if self._has_ended:
            return
        if is_ci:
            self._line(what, run.conclusion or "", good=run.conclusion != "failure")
        elif run.workflow != RELAY_WORKFLOW:
            self._report(run, what)

    def follow_server(self) -> None:
        """Print the tasks in which the server changed something, and its failures."""
        entries = self._server.entries()[self._entries_seen :] if self._server else []
        self._entries_seen += len(entries)
        for entry in entries:
            what = f"server ({entry.get('cause', 'sweep')})"
            if entry["level"] == "error":
                self._line(what, entry.get("error", entry["message"]), good=False)
            elif entry["message"].startswith("#"):
                self._line(what, entry["message"], good=None)

    def _report(self, run: WorkflowRun, what: str) -> None:
        outcome = DemoResult(self._runner, number=int(run.inputs.get("issue", 1)))
        ledger = outcome.state.ledger if outcome.state else []
        if done := next((entry for entry in ledger if entry.ticket == run.inputs.get("ticket")), None):
            self._line(what, *_described(done))
        else:
            self._line(what, outcome.status or "no loop here", good=None)
        if run.conclusion == "failure":
            print(plain(run.log[-3000:]), file=sys.stderr)

    def _line(self, what: str, result: str, good: bool | None) -> None:
        style = {True: "green", False: "red", None: "cyan"}[good]
        clock = (f"{time.monotonic() - self._started:5.1f}s  ", "dim")
        subject = (f"{what:<{34 if self._server else 28}}", "bold")
        self._console.print(Text.assemble(clock, subject, " ", (plain(result), style)), soft_wrap=True)

    def conclude(self, outcome: DemoResult) -> None:
        console = self._console
        console.print()
        for number, comment in enumerate(outcome.comments):
            title = "Comment" if number else "Status comment"
            console.print(Panel(_rendered(comment), title=title, title_align="left"))
        if (issue := outcome.pull) and issue.pull:
            title = f"{'Draft pull' if issue.pull.draft else 'Pull'} request #{issue.number}: {issue.title}"
            console.print(Panel(_rendered(issue.body), title=Text(plain(title)), title_align="left"))
        if outcome.git_log:
            console.print(Panel(Text(plain(outcome.git_log)), title="git log", title_align="left"))
        if outcome.kept:
            console.print(f"Repository: {self._runner.repo.storage.path}\nLogs: {self._runner.site.folder / 'logs'}")
        console.print(f"Status: {outcome.status or 'not started'}", style="bold")


def _described(done: Iteration) -> tuple[str, bool | None]:
    """Return the result in words, and whether it is good. Work that waits for the new head is neither good nor bad."""
    if done.failure and done.failure.is_only_deferred:
        return f"{done.failure.message} The work is saved.", None
    if done.failure:
        return done.failure.message, False
    parts = (numbers.gates(done.gates), f"commit {done.commit[:7]}" if done.commit else done.summary or done.outcome)
    again = "verified again with no agent" if done.story and not done.agent_ran else ""
    return ", ".join(filter(None, (again, *parts))), True


def _rendered(body: str) -> Markdown:
    """Convert a comment for the terminal, which shows neither HTML nor task lists."""
    body = re.sub(r"(?s)<details><summary>(Ledger.*?)</summary>.*?</details>", r"\1", body)
    body = re.sub(r"<!--.*?-->|</?(?:details|summary|sub)>", "", body).replace("- [x]", "- ☑").replace("- [ ]", "- ☐")
    return Markdown(re.sub(r"(?m)^(\*\*.*)\n(?=\*\*)", r"\1  \n", plain(body)))
