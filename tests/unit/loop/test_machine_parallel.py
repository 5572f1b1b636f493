"""With several tickets open, and results that are lost, doubled and reordered, the loop keeps its promises.

No story is committed twice, every commit was verified on its parent, no work is lost and no limit is passed.
"""

from datetime import timedelta
from itertools import combinations

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from ralph_bot.attempt.publish.publisher import why_deferred
from ralph_bot.drivers.steer.publisher import GitHubPublisher
from ralph_bot.loop import limits
from ralph_bot.loop.model.facts import IssuePlan, Run
from ralph_bot.loop.model.result import Fault, Received, Result, Usage
from ralph_bot.loop.model.steps import StoryStep
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.results.absorb import absorb
from tests.rig.engine import Loop, independent, plan, story

ENDED = (Run("run", started=True, ended=True),)
PLANS = [
    independent(5),
    plan(
        story(1, depends_on=[], files=["a.py"]),
        story(2, depends_on=[]),
        story(3, depends_on=[], files=["a.py"]),
        story(4, depends_on=["US-002"]),
        story(5, depends_on=[]),
        story(6),
    ),
]
LIMITS = [
    {},
    {"max_iterations": 4},
    {"max_cost_usd": 6, "max_cost_usd_per_call": 2},
    {"max_cost_usd_per_day": 12},
    {"max_calls_per_hour": 4},
]
COMMANDS = ["pause", "stop", "resume", "resume", "replan", "skip US-002", "split US-003", "why is it so?"]
FAULTS = [Fault.GATE, Fault.GATE, Fault.UNVERIFIED, Fault.RATE_LIMIT, Fault.TIMEOUT, Fault.SETUP]
ROUNDING = 1e-6
# Which of the open tickets, and how much of its budget its agent spends.
ANY_TICKET, ANY_SHARE = st.integers(0, 3), st.sampled_from([0.02, 0.02, 1])


def attempts(state):
    return sum(record.attempts for record in state.stories.values())


class Watched(Loop):
    """Checks each ticket as it is opened, and records each commit."""

    def __init__(self, *arguments, **config):
        self.opened, self.committed = {}, []
        # The titles of the stories whose work has arrived and is not committed, and of those whose work is finished.
        self.has_work, self.is_finished = set(), set()
        super().__init__(*arguments, **config)

    def decide(self):
        super().decide()
        for ticket in self.state.tickets.values():
            if ticket.id not in self.opened:
                self.opened[ticket.id] = ticket
                self._check_new_ticket(ticket)

    def _check_new_ticket(self, ticket):
        state = self.state
        assert state.halt is None and ticket.start == (self.facts.branch_head or "base")
        assert len(state.tickets) <= self.config.parallel_stories
        if not isinstance(ticket.step, StoryStep):
            return
        built = state.plan.story(ticket.story)
        assert ticket.story not in state.questions
        assert not {each.id for each in state.stories_that_are("open", "blocked")} & set(built.depends_on or ())
        if built.title in self.has_work:
            assert ticket.change or ticket.saved_work.starts_clean, "saved work was not given to the next run"
        if built.title in self.is_finished:
            assert ticket.saved_work.finished, "finished work was treated as unfinished"
            # At width 1 the same run verifies the work, and calls the agent only if the patch no longer applies.
            assert not ticket.may_use_agent or self.config.parallel_stories == 1, "an agent got finished work"

    def deliver(self, ticket, share=0.02, fault=None, outcome="done"):
        """Do as `steer` does: take in what has happened, and then publish the result."""
        self.runs.pop(ticket.id, None)
        self.decide()
        state, builds = self.state, not (ticket.step.is_read_only or ticket.step.name == "plan")
        fields = {"story": ticket.story, "usage": Usage(agent="paid", cost_usd=share * ticket.reserved_usd)}
        publisher = GitHubPublisher(None, self.config, state, self.facts.branch_head, [])
        if builds and not fault and outcome == "done" and (why := why_deferred(state, ticket, publisher)):
            fault = why.fault
        commits = builds and not fault and outcome == "done"
        if commits:
            assert ticket.start == (self.facts.branch_head or "base"), "the commit was verified on another head"
        if isinstance(ticket.step, StoryStep):
            self._record(state.plan.story(ticket.story).title, commits, fault)
        if fault:
            self.fail(fault, has_patch=builds and fault is not Fault.CONFLICT, **fields)
            if ticket.is_integration and ticket.saved_work.start != ticket.start:
                assert attempts(self.state) <= attempts(state), "a clash counted towards a split"
        elif not builds:
            self.finish(plan=self._answer(ticket), **fields)
        else:
            self.finish(commits, report={"outcome": outcome, "question": "Which?"}, has_patch=not commits, **fields)

    def _record(self, title, commits, fault):
        if commits:
            assert title not in self.committed, "the story was committed twice"
            self.committed.append(title)
        (self.has_work.discard if commits else self.has_work.add)(title)
        if fault in (Fault.SUPERSEDED, Fault.OUT_OF_TURN, Fault.UNVERIFIED):
            self.is_finished.add(title)
        else:
            self.is_finished.discard(title)

    def _answer(self, ticket):
        """A new plan has the same stories in the opposite order, where their dependencies allow that."""
        if ticket.step.name == "plan":
            stories = self.state.plan.user_stories
            return plan(*(each.model_copy(update={"priority": len(stories) - n}) for n, each in enumerate(stories)))
        # The parts start afresh.
        for titles in (self.has_work, self.is_finished):
            titles.discard(self.state.plan.story(ticket.story).title)
        return plan(*(story(number, title=f"Part {number} of {ticket.id}") for number in (1, 2)))


class Machine(RuleBasedStateMachine):
    @initialize(stories=st.sampled_from(PLANS), width=st.integers(2, 4), config=st.sampled_from(LIMITS))
    def label(self, stories, width, config):
        self.loop = Watched(stories, parallel_stories=width, review=False, **config)

    def has_tickets(self):
        return bool(self.loop.state.tickets)

    def pick(self, number):
        tickets = list(self.loop.state.tickets.values())
        return tickets[number % len(tickets)]

    @precondition(has_tickets)
    @rule(numbers=st.lists(ANY_TICKET, min_size=1, max_size=3), share=ANY_SHARE)
    def runs_go_well(self, numbers, share):
        for number in numbers:
            if self.has_tickets():
                self.deliver(self.pick(number), share)

    @precondition(has_tickets)
    @rule(number=ANY_TICKET, share=ANY_SHARE, fault=st.sampled_from(FAULTS))
    def a_run_fails(self, number, share, fault):
        ticket = self.pick(number)
        self.deliver(ticket, share, fault if ticket.may_use_agent else Fault.GATE)

    @rule(fault=st.sampled_from([Fault.GATE, Fault.CONFLICT]))
    def stories_finish_until_one_clashes(self, fault):
        while self.has_tickets():
            if clashing := next((each for each in self.loop.state.tickets.values() if each.is_integration), None):
                self.deliver(clashing, fault=fault)
                break
            self.deliver(self.pick(0))

    @precondition(has_tickets)
    @rule(number=ANY_TICKET)
    def an_agent_asks(self, number):
        ticket = self.pick(number)
        if isinstance(ticket.step, StoryStep) and ticket.may_use_agent and self.deliver(ticket, outcome="question"):
            loop = self.loop
            if ticket.story in loop.state.questions and not loop.state.status.is_over:
                assert "Which?" in str(loop.notices), "the question was not posted at once"

    def deliver(self, ticket, *arguments, **result):
        """Return whether the ticket was still open. An earlier wake-up may have found its run lost."""
        self.loop.decide()
        if is_open := ticket.id in self.loop.state.tickets:
            self.loop.deliver(ticket, *arguments, **result)
        return is_open

    @precondition(has_tickets)
    @rule(number=ANY_TICKET, runs=st.sampled_from([(), ENDED]))
    def a_dispatch_or_a_result_is_lost(self, number, runs):
        self.loop.runs[self.pick(number).id] = runs

    @rule(data=st.data())
    def a_result_arrives_again_or_after_its_run_was_given_up(self, data):
        if closed := [name for name in self.loop.opened if name not in self.loop.state.tickets]:
            result = Result(ticket=data.draw(st.sampled_from(closed)), agent_ran=True)
            assert absorb(self.loop.state, Received(result=result, at=self.loop.now, commit="again")) == self.loop.state

    @rule(seconds=st.sampled_from([0, 200, 4000]))
    def wake(self, seconds):
        self.loop.wait(seconds)

    @rule(text=st.sampled_from(["A note.", *(f"/ralph {command}" for command in COMMANDS)]))
    def a_person_comments(self, text):
        self.loop.write(text)

    @rule(width=st.integers(1, 4))
    def a_person_changes_the_width(self, width):
        self.loop.config = self.loop.config.model_copy(update={"parallel_stories": width})

    @rule()
    def a_person_adds_a_story_that_renumbers_the_others(self):
        loop = self.loop
        earlier = loop.lazy_facts["issue_plan"].plan.user_stories
        if all(each.depends_on == [] for each in earlier):
            titles = [f"Added {len(earlier)}", *(each.title for each in earlier)]
            edited = plan(*(story(n, title=title, depends_on=[]) for n, title in enumerate(titles, 1)))
            loop.see(issue_plan=IssuePlan(edited), issue_text=IssueText(title="Add the feature", body=titles[0]))

    @precondition(lambda self: self.loop.facts.branch_head)
    @rule()
    def a_person_pushes(self):
        self.loop.move_branch(f"by-hand-{self.loop._next_id()}")

    @invariant()
    def only_independent_stories_overlap(self):
        state = self.loop.state
        tickets = list(state.tickets.values())
        assert sum(ticket.is_integration for ticket in tickets) <= 1
        for pair in combinations(tickets, 2):
            one, other = (state.plan.story(ticket.story) for ticket in pair)
            assert one.id != other.id and (one.depends_on, other.depends_on) != (None, None)
            assert not (one.model_extra.get("files") and other.model_extra.get("files"))

    @invariant()
    def no_limit_is_passed(self):
        state, config, now = self.loop.state, self.loop.config, self.loop.now
        calls = sum(ticket.may_use_agent for ticket in state.tickets.values())
        may_spend = sum(ticket.budget_usd for ticket in state.tickets.values())
        today = sum(run.usage.cost_usd or 0 for run in state.ledger if run.at.date() == now.date())
        assert state.iterations + calls <= limits.iteration_cap(state, config)
        assert state.cost_usd + may_spend <= limits.cost_cap(state, config) + ROUNDING
        assert today + may_spend <= (config.max_cost_usd_per_day or float("inf")) + ROUNDING
        assert len(limits.recent_calls(state, now)) + calls <= config.max_calls_per_hour

    @invariant()
    def no_work_is_lost(self):
        state = self.loop.state
        for each in state.stories_that_are("open", "blocked"):
            assert each.title not in self.loop.has_work or state.work[f"story {each.id}"].change in state.saved_commits

    def teardown(self):
        """With a person who resumes it and runs that go well, the loop ends ready with each story committed."""
        if not hasattr(self, "loop"):
            return
        loop = self.loop.settle()
        for _ in range(100):
            if self.has_tickets():
                self.deliver(self.pick(0))
            elif loop.state.halt and loop.state.halt.until:
                loop.wait((loop.state.halt.until - loop.now) / timedelta(seconds=1))
            elif loop.state.halt:
                loop.say("/ralph resume")
            else:
                break
            self.no_limit_is_passed()
        assert loop.status == "ready"
        assert sorted(loop.committed) == sorted(each.title for each in loop.state.stories_that_are("passed"))
        assert not loop.state.stories_that_are("open", "claimed", "blocked")


TestMachine = Machine.TestCase
TestMachine.settings = settings(max_examples=50, stateful_step_count=25)
