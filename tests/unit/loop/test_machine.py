"""Whatever happens in whatever order, the loop keeps its promises.

Events only wake Ralph, so a dropped event is a change with no wake-up after it, a doubled one is two wake-ups,
and reordering is any wake-up coming later. Results are data, so old ones are also delivered again.
"""

from dataclasses import replace
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from ralph_bot.loop import limits
from ralph_bot.loop.model.facts import Check, Checks, Labelling, Push, Run
from ralph_bot.loop.model.report import ReviewFinding, ReviewVerdict
from ralph_bot.loop.model.result import Failure, Fault, HeadCheck, Proof, Received, Result, Usage
from ralph_bot.loop.model.steps import ReviewStep, StepName, StoryStep
from ralph_bot.loop.results.absorb import absorb
from tests.rig.engine import GREEN, PASSED, Loop

RUNNING = (Run("run", started=True, ended=False),)
PENDING = Checks((Check("ci", "pending"),))
COMMANDS = ["pause", "stop", "resume", "resume 2", "approve", "replan", "retry", "skip US-002", "split US-001", "do it"]
COMMANDS += ["skip review", "retry US-001"]
NO_CI = Checks()
BUG = ReviewFinding(title="Zero crashes", reproduce="./zero", reproduced=True)


class Watched(Loop):
    """Checks each decision as it is made."""

    def __init__(self, *arguments, **config):
        self.tickets, self.delivered, self.checks_by_head = {}, [], {}
        # What the runs have really shown, kept apart from the state so that it can judge the state.
        self.passed_on, self.failed_on, self.bug_passed_on = set(), set(), set()
        self.has_bug = self.has_verdict = False
        self.reverted = set()
        super().__init__(*arguments, **config)

    def absorb(self, received):
        result, ticket = received.result, self.state.tickets[received.result.ticket]
        if not result.failure and result.report.outcome not in ("question", "failed"):
            commit, check = received.commit or ticket.start, result.head_check or HeadCheck()
            review = ticket.step if isinstance(ticket.step, ReviewStep) else ReviewStep()
            if result.head_fails and review.runs_gates:
                self.failed_on.add(commit)
            elif result.gates or check.gates or (received.commit and result.proof) or review.recheck:
                self.passed_on.add(commit)
                self.failed_on.discard(commit)
            elif review.runs_gates:
                self.failed_on.discard(commit)
            if any(bug.reproduced is False for bug in check.bugs):
                self.bug_passed_on.add(commit)
            if isinstance(ticket.step, ReviewStep) and result.verdict and not result.head_fails:
                self.has_verdict = True
                if BUG in result.verdict.unmet and not self.state.stories_that_are("open"):
                    self.has_bug = True
                    self.bug_passed_on.discard(commit)
        super().absorb(received)

    def was_told(self, *commands):
        return any(
            each.by_writer and any(f"{c.verb} {c.argument}".strip() in commands for c in each.commands)
            for each in self.facts.comments
        )

    def decide(self):
        before = self.state
        self.lazy_facts["checks"] = self.checks_by_head.get(self.facts.branch_head, PENDING)
        super().decide()
        state, ticket = self.state, self.state.ticket
        if self.lazy_facts["checks"] == GREEN:
            self.passed_on.add(self.facts.branch_head)
        if before.head != state.head == self.facts.branch_head and not self.was_told("retry US-001", "replan"):
            self.reverted |= self.lazy_facts["push"].reverted & before.stories.keys()
        if ticket and ticket.id not in self.tickets:
            self._check_new_ticket(before, ticket)
        if state.status == "ready":
            assert state.head == self.facts.branch_head == self.facts.pull.head
            assert self.checks_by_head.get(state.head) in (GREEN, NO_CI)
            assert state.head in self.passed_on - self.failed_on
            assert not self.has_bug or state.head in self.bug_passed_on
            assert self.has_verdict or self.was_told("skip review")
            assert not any(note.is_unread or note.needs_answer for note in state.inbox.notes)
            assert not state.stories_that_are("open", "claimed", "blocked")

    def _check_new_ticket(self, before, ticket):
        state, config = self.state, self.config
        assert before.ticket is None or self.lazy_facts["runs"] != RUNNING, "two tickets are open"
        self.tickets[ticket.id] = ticket
        self.lazy_facts["runs"] = RUNNING
        assert state.halt is None
        assert ticket.story not in self.reverted or self.was_told("retry US-001", "split US-001", "replan")
        if ticket.may_use_agent:
            assert state.cost_usd < limits.cost_cap(state, config)
            assert isinstance(ticket.step, ReviewStep) or state.iterations < limits.iteration_cap(state, config)


class Machine(RuleBasedStateMachine):
    @initialize(
        stories=st.sampled_from([None, 1, 2]),
        cap=st.sampled_from([2, 5, 20]),
        approve=st.booleans(),
        gates=st.sampled_from([PASSED, []]),
    )
    def label(self, stories, cap, approve, gates):
        self.loop = Watched(stories, {"starts_ci": False}, max_iterations=cap, max_cost_usd=10, approve_plan=approve)
        self.loop.gates = gates
        self.notes = {}

    def is_running(self):
        return self.loop.ticket is not None and self.loop.lazy_facts["runs"] == RUNNING

    def deliver(self, finish):
        """As `steer` does: hear what has happened, then absorb."""
        loop = self.loop
        ticket = loop.ticket
        loop.decide()
        if loop.ticket != ticket:
            return
        loop.delivered.append(ticket)
        if loop.state.status == "stopped" or loop.state.head not in (None, ticket.start):
            loop.fail(Fault.SUPERSEDED, has_patch=not ticket.step.is_read_only)
        else:
            finish()

    @rule()
    def wake(self):
        self.loop.settle()

    @rule()
    def wake_and_die_before_acting(self):
        self.loop.decide()

    @rule(seconds=st.sampled_from([30, 700, 8000]))
    def time_passes(self, seconds):
        self.loop.now += timedelta(seconds=seconds)

    @precondition(is_running)
    @rule(cost=st.sampled_from([0.1, 4]))
    def the_step_goes_well(self, cost):
        self.deliver(lambda: self.loop.finish(usage=Usage(cost_usd=cost)))

    @precondition(is_running)
    @rule(checks=st.sampled_from([GREEN, NO_CI, PENDING]))
    def every_step_goes_well(self, checks):
        while self.is_running():
            self.deliver(self.loop.finish)
        self.loop.checks_by_head[self.loop.facts.branch_head] = checks

    @precondition(is_running)
    @rule(outcome=st.sampled_from(["done", "more", "failed", "question"]), unmet=st.booleans())
    def the_agent_changes_nothing(self, outcome, unmet):
        verdict = ReviewVerdict(unmet=[ReviewFinding(title="Missing")] if unmet else [])
        self.deliver(lambda: self.loop.finish(commit=False, report={"outcome": outcome}, verdict=verdict))

    @precondition(lambda self: self.is_running() and isinstance(self.loop.ticket.step, StoryStep))
    @rule()
    def the_story_is_proven(self):
        self.deliver(lambda: self.loop.finish(proof=Proof(verdict="proven", command="make test")))

    @precondition(lambda self: self.is_running() and isinstance(self.loop.ticket.step, ReviewStep))
    @rule(what=st.sampled_from(["no verdict", "a bug", "the bug stands", "a red gate", "a regression"]))
    def the_review_step_finds(self, what):
        ticket = self.loop.ticket
        red = Failure(fault=Fault.GATE, message="The gate failed.") if ticket.step.runs_gates else None
        fields = {
            "no verdict": {"verdict": None},
            "a bug": {"verdict": ReviewVerdict(unmet=[BUG]) if ticket.may_use_agent else None},
            "the bug stands": {"head_check": HeadCheck(bugs=ticket.step.bugs)},
            "a red gate": {"head_check": HeadCheck(failure=red)},
            "a regression": {"regressions": dict.fromkeys(ticket.step.recheck, "boom")},
        }
        self.deliver(lambda: self.loop.finish(**fields[what]))

    @precondition(is_running)
    @rule(fault=st.sampled_from(list(Fault)))
    def the_step_fails(self, fault):
        self.deliver(lambda: self.loop.fail(fault))

    @precondition(is_running)
    @rule(runs=st.sampled_from([(), (Run("run", started=True, ended=True),)]))
    def the_run_is_lost(self, runs):
        self.loop.lazy_facts["runs"] = runs

    @precondition(lambda self: self.loop.delivered)
    @rule(data=st.data())
    def an_old_result_arrives_again(self, data):
        old = data.draw(st.sampled_from(self.loop.delivered))
        received = Received(result=Result(ticket=old.id, agent_ran=True), at=self.loop.now, commit="again")
        assert absorb(self.loop.state, received) == self.loop.state

    @rule(requests_changes=st.booleans(), edit=st.booleans())
    def a_note_is_written(self, requests_changes, edit):
        text = f"Note of {self.loop.now}"
        key = max(self.notes) if edit and self.notes else None
        self.notes[self.loop.write(text, key, requests_changes=requests_changes)] = text

    @rule(command=st.sampled_from(COMMANDS), by_writer=st.booleans())
    def a_command_is_written(self, command, by_writer):
        self.loop.write(f"/ralph {command}", by_writer=by_writer)

    @precondition(lambda self: self.loop.facts.branch_head)
    @rule(rewrites=st.booleans(), checks=st.sampled_from([GREEN, NO_CI, PENDING]))
    def a_person_pushes(self, rewrites, checks):
        self.push(Push(history_kept=not rewrites), checks)

    @precondition(lambda self: any(record.commit for record in self.loop.state.stories.values()))
    @rule(data=st.data(), checks=st.sampled_from([GREEN, NO_CI, PENDING]))
    def a_person_reverts(self, data, checks):
        built = [name for name, record in self.loop.state.stories.items() if record.commit]
        story = frozenset({data.draw(st.sampled_from(built))})
        self.push(Push(edited=story, reverted=story), checks)

    def push(self, push, checks):
        self.loop.lazy_facts["push"] = push
        self.loop.move_branch(commit := f"by-hand-{self.loop._next_id()}")
        self.loop.checks_by_head[commit] = checks

    @rule(verdict=st.sampled_from(["passed", "failed", "pending", "held"]), was_rerun=st.booleans())
    def a_check_reports(self, verdict, was_rerun):
        checks = GREEN if verdict == "passed" else Checks((Check("ci", verdict, run=1, was_rerun=was_rerun),))
        self.loop.checks_by_head[self.loop.facts.branch_head] = checks

    @rule()
    def the_label_is_toggled(self):
        loop = self.loop
        labelling = None if loop.facts.labelling else Labelling(f"label-{loop._next_id()}", "alice", loop.now, True)
        loop.facts = replace(loop.facts, labelling=labelling)

    @invariant()
    def no_note_is_delivered_as_new_twice(self):
        state = self.loop.state
        issue_plan = (StepName.PLAN, StepName.STORY, StepName.REPAIR, StepName.FEEDBACK)
        real = {run.ticket for run in state.ledger if run.agent_ran and run.step in issue_plan and not run.failure}
        new = [(note.key, note.text) for name in real for note in self.loop.tickets[name].notes if not note.read]
        assert len(new) == len(set(new))

    def teardown(self):
        """Left alone, with every run ending one way or another, it comes to rest and has said why."""
        if not hasattr(self, "loop"):
            return
        loop = self.loop.settle()
        for _ in range(60):
            if not loop.state.is_live:
                break
            if self.is_running():
                self.deliver(loop.finish)
            else:
                loop.wait(8000)
        state = loop.state
        assert not state.is_live
        assert state.halt or state.status in ("ready", "awaiting_approval")
        if state.status == "needs_help":
            assert any(notice.halt == state.halt for notice in loop.notices)

        kept = {note.key: note for note in state.inbox.notes}
        for key, text in self.notes.items():
            assert kept[key].text == text
            shown = any((key, text) == (note.key, note.text) for ticket in loop.delivered for note in ticket.notes)
            assert shown or not kept[key].read


TestMachine = Machine.TestCase
TestMachine.settings = settings(max_examples=100, stateful_step_count=40)
