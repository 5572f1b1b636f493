"""The values about a loop that the message templates use."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import takewhile

from ralph_bot.config import Config
from ralph_bot.loop import limits, readiness, schedule
from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.links import Unread
from ralph_bot.loop.model.result import Usage
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.stories import StoryRecord
from ralph_bot.loop.model.ticket import Ticket, work_key
from ralph_bot.loop.unread import UnreadGroup, unread_groups, unread_summary
from ralph_bot.loop.waits import Period, wait_period
from ralph_bot.plan.expected_files import expected_files
from ralph_bot.plan.story import Story
from ralph_bot.plan.validate import plan_warnings
from ralph_bot.text import goal
from ralph_bot.text.messages import evidence, numbers, runs
from ralph_bot.text.messages.attention import MAX_SHOWN, Point, attention_points
from ralph_bot.text.messages.commits import is_bug_fix
from ralph_bot.text.messages.triage import Triage, triage
from ralph_bot.text.sanitize.templates import MAX_BODY, Trusted, post

# Models degrade beyond about this many tokens of context.
LARGE_CONTEXT = 100_000
_GOAL_LINE = re.compile(r"(?im)^\W{0,12}(?:done when|remaining|measure)\W{1,8}`")


@dataclass(frozen=True)
class Row:
    story: Story
    standing: str
    record: StoryRecord
    # Its open ticket.
    ticket: Ticket | None
    # Whether its finished work waits to be verified again.
    is_waiting: bool

    @property
    def files(self) -> list[str]:
        return expected_files(self.story)


def story_rows(state: State) -> list[Row]:
    tickets, rows = {ticket.story: ticket for ticket in state.tickets.values()}, []
    for story in state.plan.in_order() if state.plan else []:
        if state.is_batch(story.id):
            continue
        standing, record = state.standing(story), state.stories.get(story.id) or StoryRecord()
        is_waiting = standing == "open" and story.id not in tickets and schedule.has_finished_work(state, story)
        rows.append(Row(story, standing, record, tickets.get(story.id), is_waiting))
    return rows


@dataclass(frozen=True)
class LoopView:
    state: State
    config: Config
    repo_url: str = ""
    pull: int | None = None
    starts_ci: bool = True
    # Whether the repository has no server, so that only a job or the sweep's schedule can wake a loop.
    uses_schedule: bool = False
    now: datetime | None = None
    merge_is_blocked: bool = False
    # The run of each open ticket, where it is known.
    run_urls: Mapping[str, str] = field(default_factory=dict)

    goal_text = goal

    def render(self, template: str, room: int = MAX_BODY, **values: object) -> Trusted:
        """Render in as much detail as fits GitHub's limit. `width` limits each title, and `most` the rows."""
        for width, most in ((200, 2000), (80, 2000), (60, 300), (40, 100), (40, 10)):
            values |= {"numbers": numbers, "evidence": evidence, "runs": runs, "width": width, "most": most}
            text = post(template, view=self, state=self.state, **values)
            if len(text) <= room:
                return text
        return Trusted(text[:room])

    @property
    def rows(self) -> list[Row]:
        return story_rows(self.state)

    def remark_on(self, row: Row) -> Trusted:
        return post("story", view=self, state=self.state, row=row)

    def window(self, most: int) -> list[Row]:
        """Return at most `most` rows, starting just before the first story that has not passed."""
        rows = self.rows
        first = next((index for index, row in enumerate(rows) if not row.story.passes), 0)
        start = max(0, min(first - 5, len(rows) - most))
        return rows[start : start + most]

    @property
    def why_serial(self) -> str:
        """Say why stories are built one at a time, although `parallel_stories` allows more."""
        stories = self.state.stories_that_are("open")
        if self.config.parallel_stories == 1 or len(stories) < 2:
            return ""
        if schedule.is_serial(self.state):
            return "stories that were built at the same time have clashed repeatedly"
        return "" if any(story.depends_on is not None for story in stories) else "the plan states no dependencies"

    @property
    def ignores_goal(self) -> bool:
        text = self.state.issue_text
        return not (text.by_writer or self.state.is_pull) and bool(_GOAL_LINE.search(text.body))

    @property
    def passed(self) -> int:
        return len(self.state.stories_that_are("passed"))

    @property
    def is_ready_to_merge(self) -> bool:
        return readiness.is_ready_to_merge(self.state, self.config)

    @property
    def missing(self) -> list[str]:
        return readiness.missing_parts(self.state)

    @property
    def built_children(self) -> list[str]:
        return readiness.built_children(self.state)

    @property
    def waits_for_review(self) -> bool:
        is_built = self.state.head is not None and not self.state.stories_that_are("open", "blocked")
        return is_built and readiness.needs_review(self.state, self.config)

    @property
    def bugs(self) -> list[str]:
        return [bug.title for bug in readiness.standing_bugs(self.state)]

    @property
    def rewritten_claims(self) -> list[str]:
        return [story.id for story in self.state.stories_that_are("claimed") if self.state.was_rewritten(story.id)]

    @property
    def cap(self) -> int:
        return limits.iteration_cap(self.state, self.config)

    @property
    def budget(self) -> float:
        return limits.cost_cap(self.state, self.config)

    @property
    def usages(self) -> list[Usage]:
        return [iteration.usage for iteration in self.state.ledger if iteration.agent_ran]

    @property
    def last(self) -> Iteration | None:
        return self.state.ledger[-1] if self.state.ledger else None

    @property
    def last_is_saved(self) -> bool:
        saved = self.last and self.state.work.get(work_key(self.last.step, self.last.story))
        return bool(saved and saved.change)

    @property
    def blocked_hosts(self) -> list[str]:
        return runs.blocked_hosts(self.state, self.config.allowed_hosts)

    @property
    def wait_period(self) -> Period | None:
        """Return the period in which a job waits for the loop, if that is now."""
        period = wait_period(self.state, self.config)
        return period if period and self.now and period.covers(self.now) else None

    @property
    def last_gated(self) -> Iteration | None:
        return next((iteration for iteration in reversed(self.state.current_runs) if iteration.gates), None)

    @property
    def _untold(self) -> list[Iteration]:
        """Return the runs since the previous ready notice, the newest first."""
        ledger = self.state.current_runs
        return [*ledger[-1:], *takewhile(lambda run: not run.ready_at, reversed(ledger[:-1]))]

    @property
    def feedback(self) -> Iteration | None:
        """Return the last `feedback` run, unless a story has run since or an earlier ready notice has told of it."""
        steps = (StepName.FEEDBACK, StepName.STORY)
        run = next((run for run in self._untold if run.step in steps and not run.failure), None)
        return run if run and run.step is StepName.FEEDBACK else None

    @property
    def upkeep(self) -> list[Iteration]:
        """Return the merges and repairs since the previous ready notice, if there was one."""
        untold, steps = self._untold, (StepName.MERGE, StepName.REPAIR)
        was_ready = len(untold) < len(self.state.current_runs)
        return [run for run in reversed(untold) if was_ready and run.commit and run.step in steps]

    @property
    def triage(self) -> Triage:
        return triage(self.state)

    @property
    def short_summary(self) -> str:
        """Return the review's summary, or if it is long as many of its sentences as are quick to read."""
        summary = self.state.review.summary or ""
        # With the table's rows, the whole pull request should stay within 150 words.
        most = max(35, 60 - 8 * len(self.rows))
        if len(words := summary.split()) <= most:
            return summary
        start = " ".join(words[:most])
        return f"{start[: start.rfind('. ') + 1] or start} …"

    @property
    def has_config(self) -> bool:
        """Return whether the repository's configuration could be read. If not, `config` holds only the defaults."""
        return self.state.halt is None or self.state.halt.reason is not Reason.BAD_CONFIG

    @property
    def has_gates(self) -> bool:
        plan = self.state.plan
        return self.config.has_blocking_gate or bool(plan and plan.proposed and plan.proposed.gates)

    @property
    def warnings(self) -> list[str]:
        return plan_warnings(self.state.plan, self.cap) if self.state.plan else []

    @property
    def attention(self) -> tuple[list[Point], list[Point]]:
        """Return the points that the pull request shows at once, and those that it collapses."""
        points = attention_points(self.state)
        return points[:MAX_SHOWN], points[MAX_SHOWN:]

    @property
    def bug_fixes(self) -> list[Row]:
        """Return the stories that fix a bug, and have their test's output from before and after."""
        found = {name for name, fixed in self.state.review.built.items() if any(each.reproduced for each in fixed)}
        rows = [row for row in self.rows if row.story.passes and row.record.proof and row.record.proof.before]
        return [row for row in rows if row.story.id in found or is_bug_fix(self.state, row.story.title)]

    @property
    def assumptions(self) -> list[str]:
        return [*(self.state.plan.assumptions if self.state.plan else []), *self.state.assumptions]

    @property
    def oversized(self) -> list[Iteration]:
        return [run for run in self.state.ledger if (run.usage.peak_context_tokens or 0) > LARGE_CONTEXT]

    @property
    def open_count(self) -> int:
        return len(self.state.stories_that_are("open"))

    @property
    def unread(self) -> list[Unread]:
        return self.state.linked.unread()

    @property
    def unread_summary(self) -> str:
        return unread_summary(self.unread)

    def unread_groups(self, most: int) -> list[UnreadGroup]:
        # A remedy is Ralph's own text, and escaping would break a command that someone copies from it.
        return [replace(group, remedy=Trusted(group.remedy)) for group in unread_groups(self.unread, most)]

    def commit(self, sha: str) -> str:
        is_linked = self.repo_url and re.fullmatch(r"[\w-]+", sha)
        return Trusted(f"[`{sha[:7]}`]({self.repo_url}/commit/{sha[:12]})") if is_linked else sha[:7]
