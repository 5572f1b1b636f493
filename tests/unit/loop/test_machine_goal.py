"""Whatever happens to a loop with a measured goal, it comes to rest, and what it says of the goal is true."""

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from ralph_bot.loop.model.facts import Check, Checks, IssuePlan, Push
from ralph_bot.loop.model.goal import Item, Reading
from ralph_bot.loop.model.report import ReviewFinding, ReviewVerdict
from ralph_bot.loop.model.result import Fault
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.readiness import missing_parts
from ralph_bot.plan.goal import Goal
from tests.rig.engine import GREEN, Loop, plan, story

# A commit is the set of what is wrong with it: files that `Remaining` lists, and whether `Done when` fails.
FILES, FAILS = frozenset("abcdefghi"), "fails"
GOALS = [Goal(remaining="list"), Goal(done_when="check"), Goal(remaining="list", done_when="check")]
COMMANDS = ["pause", "stop", "resume", "approve", "replan", "retry", "skip {}", "retry {}", "split {}", "do it"]
FAULTS = [Fault.GATE, Fault.NO_GAIN, Fault.UNPROVEN, Fault.LOST, Fault.UNVERIFIED, Fault.TIMEOUT]
ANY_TICKET = st.integers(0, 2)


class Machine(RuleBasedStateMachine):
    @initialize(
        goal=st.sampled_from(GOALS), stories=st.booleans(), width=st.sampled_from([1, 3]), approve=st.booleans()
    )
    def label(self, goal, stories, width, approve):
        self.stories, self.wrong = [story(1)] * stories, {"base": FILES | {FAILS}}
        self.loop = Loop(plan(*self.stories, measured_goal=goal), parallel_stories=width, approve_plan=approve)

    def has_tickets(self):
        return bool(self.loop.state.tickets)

    def pick(self, number):
        tickets = list(self.loop.state.tickets.values())
        return tickets[number % len(tickets)]

    def reading(self, wrong, is_gain=False):
        lines = self.loop.state.goal.lines
        items = [Item(name=name, is_file=True) for name in sorted(wrong & FILES)]
        figures = {"value": len(items), "start": len(FILES), "items": items} if lines.remaining else {}
        return Reading(is_done=FAILS not in wrong if lines.done_when else None, is_gain=is_gain, **figures)

    def finish(self, ticket):
        loop, wrong, fields = self.loop, self.wrong[ticket.start], {}
        if not ticket.step.is_read_only and (loop.status.startswith("stopped") or self.head != ticket.start):
            loop.fail(Fault.SUPERSEDED, story=ticket.story)
            return
        if ticket.step.kind == "gain":
            wrong = wrong - ({item.name for item in loop.state.goal.batches[ticket.story]} or {FAILS})
        if ticket.step.kind in ("gain", "measure"):
            fields["reading"] = self.reading(wrong, ticket.step.kind == "gain")
        loop.finish(story=ticket.story, **fields)
        self.wrong.setdefault(self.head, wrong)

    @property
    def head(self):
        return self.loop.facts.branch_head or "base"

    @precondition(has_tickets)
    @rule(numbers=st.lists(ANY_TICKET, min_size=1, max_size=4))
    def runs_go_well(self, numbers):
        for number in numbers:
            if self.has_tickets():
                self.finish(self.pick(number))

    @precondition(has_tickets)
    @rule(number=ANY_TICKET, fault=st.sampled_from(FAULTS), times=st.sampled_from([1, 5]))
    def runs_fail(self, number, fault, times):
        for _ in range(times):
            if self.has_tickets():
                self.loop.fail(fault, story=(ticket := self.pick(number)).story, has_patch=not ticket.step.is_read_only)

    @precondition(has_tickets)
    @rule(number=ANY_TICKET)
    def a_run_reports_a_problem(self, number):
        ticket = self.pick(number)
        fields = {
            "measure": {"reading": Reading(error="It failed.")},
            "review": {"verdict": ReviewVerdict(unmet=[ReviewFinding(title="Missing")])},
        }.get(ticket.step.kind, {"report": {"outcome": "question", "question": "Which?"}})
        self.loop.finish(commit=False, story=ticket.story, **fields)

    @rule(text=st.sampled_from(["A note.", *(f"/ralph {command}" for command in COMMANDS)]))
    def a_person_comments(self, text):
        goal = self.loop.state.goal
        self.loop.say(text.format(next(iter(goal.batches if goal else ()), "US-001")))

    @rule(goal=st.sampled_from([*GOALS, None]))
    def a_person_edits_the_goal(self, goal):
        edited = plan(*self.stories, measured_goal=goal) if goal or self.stories else None
        self.loop.see(issue_plan=IssuePlan(edited), issue_text=IssueText(title="Do", body=str(goal), source=str(goal)))

    @precondition(lambda self: self.loop.facts.branch_head)
    @rule(wrong=st.sampled_from([set(), {"a"}, {FAILS}, FILES]), rewrites=st.booleans())
    def a_person_pushes(self, wrong, rewrites):
        self.wrong[commit := f"by-hand-{len(self.wrong)}"] = frozenset(wrong)
        self.loop.move_branch(commit)
        self.loop.see(push=Push(history_kept=not rewrites))

    @rule(checks=st.sampled_from([GREEN, Checks((Check("ci", "failed", run=1, was_rerun=True),))]))
    def a_check_reports(self, checks):
        self.loop.see(checks=checks)

    @invariant()
    def each_batch_is_a_story(self):
        state = self.loop.state
        stories = {each.id for each in state.plan.user_stories if each.id.startswith("GOAL")} if state.plan else set()
        assert stories == set(state.goal.batches if state.goal else ())

    @invariant()
    def ready_is_true(self):
        state, wrong = self.loop.state, self.wrong[self.head]
        if state.status == "ready" and state.goal:
            assert not (state.goal.lines.done_when and FAILS in wrong)
            assert bool(state.goal.lines.remaining and wrong & FILES) == (
                "the rest of the goal" in missing_parts(state)
            )

    def teardown(self):
        """With a person who resumes it and runs that go well, the loop meets its goal."""
        if not hasattr(self, "loop"):
            return
        loop = self.loop.see(checks=GREEN)
        for _ in range(60):
            if self.has_tickets():
                self.finish(self.pick(0))
            elif loop.status == "awaiting_approval":
                loop.say("/ralph approve")
            elif loop.status == "stopped: nothing_to_do" and not (loop.state.goal and loop.state.goal.is_open):
                break
            elif loop.state.halt or (loop.state.goal and not loop.state.goal.is_met):
                loop.say("/ralph resume")
            else:
                break
        assert loop.status in ("ready", "stopped: nothing_to_do")
        assert loop.state.goal is None or loop.state.goal.is_met
        self.ready_is_true()


TestMachine = Machine.TestCase
TestMachine.settings = settings(max_examples=40, stateful_step_count=20)
