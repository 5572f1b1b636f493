"""`decide` and `absorb` with no GitHub and no git: valid defaults, of which each test changes a fact or two.

loop = Loop(stories=2, max_iterations=5)    # has settled: a ticket for US-001 is open
loop.finish()                               # the step went well
loop.fail(Fault.GATE, "error: boom")
loop.say("/ralph resume")
loop.see(issue_open=False)
assert (loop.status, loop.step) == ("stopped: issue_closed", "story US-002")
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from ralph_bot.config import Config
from ralph_bot.loop.model.facts import Check, Checks, Comment, Facts, IssuePlan, Labelling, OtherLoops, Pull, Push, Run
from ralph_bot.loop.model.report import Report, ReviewVerdict
from ralph_bot.loop.model.result import Failure, Fault, GateResult, HeadCheck, Received, Result, Usage
from ralph_bot.loop.model.steps import FailedCheck, FirstStep, ReviewStep
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.preview import touches_pages
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.loop.rules.decide import settle
from ralph_bot.loop.rules.moves import RepoChange
from ralph_bot.loop.rules.new_loop import begin
from ralph_bot.loop.schedule import must_wait_its_turn
from ralph_bot.model import digest
from ralph_bot.plan.story import Plan, Story
from ralph_bot.project.path_kinds import is_product
from ralph_bot.text.commands import split_commands

START = datetime(2026, 1, 5, 9, tzinfo=UTC)
GREEN = Checks((Check("ci", "passed"),))
PASSED = [GateResult(name="test", verdict="passed")]


def story(number, **changes):
    fields = {"id": f"US-{number:03}", "title": f"Story {number}", "acceptance_criteria": ["It is there"]}
    return Story(**{**fields, "priority": number, **changes})


def plan(*stories, **changes):
    return Plan(user_stories=list(stories), **changes)


def two_more_stories():
    return plan(story(101), story(102))


def independent(count, **changes):
    return plan(*(story(number, depends_on=[]) for number in range(1, count + 1)), **changes)


class Loop:
    """`stories` is a count, a Plan, or None for prose. Other keywords are configuration."""

    def __init__(self, stories=1, facts=None, **config):
        self.config = Config(**{"checks_grace": 0, **config})
        self.now = START
        authored = plan(*map(story, range(1, stories + 1))) if isinstance(stories, int) else stories
        self.facts = Facts(
            **{
                "issue": 1,
                "issue_text": IssueText(title="Add the feature", body="Please."),
                "base_branch": "main",
                "base_head": "base",
                "config_commit": "base",
                "labelling": Labelling("label-1", "alice", START, True),
                "starts_ci": True,
                **(facts or {}),
            }
        )
        # The answers to what `decide` asks to see, by their field in Facts.
        self.lazy_facts = {
            "issue_plan": IssuePlan(authored),
            "runs": (Run("run", started=True, ended=False),),
            "other_loops": OtherLoops(),
            "push": Push(),
            "merge_base": "base",
            "checks": GREEN,
            "red_on_base": frozenset(),
            "failure_logs": (FailedCheck(name="ci", excerpt="error: boom"),),
        }
        # The runs of a ticket, by its id, where they differ from `lazy_facts["runs"]`.
        self.runs = {}
        # What the gates say of a step that goes well. An empty list stands for a repository with no gates.
        self.gates = PASSED
        self.state = begin(self.facts, self.now)
        # Every notice that was posted, in order.
        self.notices = []
        # All that the moves have changed in the repository's record.
        self.repo = RepoChange()
        self._ids = 0
        self.settle()

    @property
    def status(self):
        return f"{self.state.status}: {self.state.halt.reason}" if self.state.halt else str(self.state.status)

    @property
    def step(self):
        """The open tickets, oldest first. One that only verifies a story on a new head is "verify US-001"."""
        tickets = self.state.tickets.values()
        return ", ".join(f"verify {each.story}" if each.is_integration else each.key for each in tickets) or None

    @property
    def ticket(self):
        """The only open ticket, or None."""
        assert len(self.state.tickets) <= 1, self.step
        return next(iter(self.state.tickets.values()), None)

    def ticket_of(self, story):
        return next(ticket for ticket in self.state.tickets.values() if story in (None, ticket.story))

    def decide(self):
        """Only decide, as a `steer` does that dies before its effects."""

        def load_fact(fact, state, facts):
            return replace(facts, **{fact.name.lower(): self.lazy_facts[fact.name.lower()]})

        facts = replace(self.facts, runs=dict.fromkeys(self.state.tickets, self.lazy_facts["runs"]) | self.runs)
        settled = settle(self.state, facts, self.config, self.now, load_fact)
        self.state, self.moves, self.repo = settled.state, settled.moves, self.repo.then(settled.repo)
        self.facts = replace(self.facts, repo_pause=settled.facts.repo_pause)

    def settle(self):
        """Decide, and do what `steer` would: open the pull request and post the notices."""
        for _ in range(2):
            self.decide()
            pull = self.facts.pull
            if (
                self.state.head
                and self.facts.branch_head
                and (pull is None or pull.number <= self.state.target.pull_floor)
            ):
                self.facts = replace(self.facts, pull=Pull(self.state.target.pull_floor + 2, "open", self.state.head))
            fresh = [notice for notice in self.state.outbox.notices if notice.key not in self.facts.posted]
            self.notices += fresh
            posted = {notice.key: (self.now, self._next_id()) for notice in fresh}
            self.facts = replace(self.facts, posted=self.facts.posted | posted)
        return self

    def see(self, **changes):
        """Change some facts or sights, and settle."""
        self.lazy_facts |= {name: value for name, value in changes.items() if name in self.lazy_facts}
        self.facts = replace(
            self.facts, **{name: value for name, value in changes.items() if name not in self.lazy_facts}
        )
        return self.settle()

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        return self.settle()

    def write(self, text, key=None, author="alice", by_writer=True, **changes):
        """A comment, or with its key an edit, that Ralph has not yet looked at."""
        self.now += timedelta(seconds=1)
        commands, rest = split_commands(text)
        number = self._next_id()
        key = key or f"comment-{number}"
        comment = Comment(key, author, by_writer, (self.now, number), digest(text), rest, commands=commands, **changes)
        others = [other for other in self.facts.comments if other.key != key]
        self.facts = replace(self.facts, comments=(*others, comment), comment_keys=self.facts.comment_keys | {key})
        return key

    def say(self, text, **changes):
        key = self.write(text, **changes)
        self.settle()
        return key

    def move_branch(self, commit):
        pull = self.facts.pull
        moved = replace(pull, head=commit, conflicts=False) if pull and pull.state == "open" else pull
        self.facts = replace(self.facts, branch_head=commit, pull=moved)

    def finish(self, commit=True, files=("file",), report=None, has_patch=False, story=None, builds=False, **fields):
        """The result of the story's ticket, or of the oldest. `report` is a dict; the rest are fields of Result."""
        ticket = self.ticket_of(story)
        # A first call returns stories, unless the test has it build.
        only_reads = ticket.step.is_read_only or (isinstance(ticket.step, FirstStep) and not builds)
        if commit and not only_reads and must_wait_its_turn(self.state, ticket):
            return self.fail(Fault.OUT_OF_TURN, story=story, report=report, **fields)
        self.now += timedelta(minutes=1)
        made = f"commit-{self._next_id()}" if commit and not only_reads else None
        defaults = {"agent_ran": ticket.may_use_agent, "tree": made and digest(made).ljust(40, "0")}
        if fields.get("agent_ran", ticket.may_use_agent):
            defaults["usage"] = Usage(agent="scripted")
        if isinstance(ticket.step, ReviewStep):
            defaults["verdict"] = ReviewVerdict(unmet=[]) if ticket.may_use_agent else None
            fixed = [bug.replace(reproduced=False) for bug in ticket.step.bugs]
            defaults["head_check"] = HeadCheck(gates=self.gates if ticket.step.runs_gates else [], bugs=fixed)
        elif only_reads:
            defaults["plan"] = two_more_stories()
        elif made:
            defaults["gates"] = self.gates
        if builds and has_patch:
            defaults["tree"] = "0" * 40
        result = Result(ticket=ticket.id, report=Report(**(report or {})), **{**defaults, **fields})
        files = list(files) if made or has_patch else []
        code = any(map(is_product, files))
        saved = ticket.id.rjust(40, "0") if has_patch else None
        received = Received(result=result, at=self.now, commit=made, files=files, saved=saved, changes_code=code)
        self.absorb(received.replace(changes_pages=touches_pages(self.config, files)))
        if made:
            self.move_branch(made)
        return self.settle()

    def absorb(self, received):
        self.state = absorb(self.state, received)

    def fail(self, fault=Fault.GATE, detail="", retry_at=None, has_patch=True, **fields):
        """With `has_patch` False, the attempt also changed nothing."""
        failure = Failure(fault=fault, message=f"It failed: {fault}.", detail=detail, retry_at=retry_at)
        return self.finish(commit=False, has_patch=has_patch, failure=failure, **fields)

    def run_out(self):
        """Let every step go well until no ticket is open."""
        while self.state.tickets:
            self.finish()
        return self

    def _next_id(self):
        self._ids += 1
        return self._ids
