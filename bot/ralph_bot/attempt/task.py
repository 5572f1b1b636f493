"""What an attempt is asked to do, and the little that it needs to know of its loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import takewhile

from ralph_bot.config import Config
from ralph_bot.loop.model.goal import Reading
from ralph_bot.loop.model.report import Outcome, Report
from ralph_bot.loop.model.result import Proof
from ralph_bot.loop.model.state import Origin, State
from ralph_bot.loop.model.steps import BuildStep, StepName
from ralph_bot.loop.model.stories import StoryRecord
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.plan.goal import Goal
from ralph_bot.plan.story import Plan, Story
from ralph_bot.text.messages.commits import is_refactoring
from ralph_bot.text.prompts.builder import Material, build_prompt


@dataclass(frozen=True)
class Task:
    ticket: Ticket
    write_prompt: Callable[[Ticket, Config, Material], str]
    plan: Plan = field(default_factory=lambda: Plan(user_stories=[]))
    # The issue's title and text, and what a follow-up asks for.
    request: str = ""
    # The parts of that and of the plan that a writer wrote.
    writers_texts: tuple[str, ...] = ()
    # False until the story that creates the project is built.
    project_exists: bool = True
    # Whether edits to protected files can be offered to a person as a diff. A local run has no issue for that.
    can_offer: bool = False
    # The story's commits that the checks count as part of its change, oldest first.
    earlier_commits: tuple[str, ...] = ()
    # The branch's head, and the commits on it that Ralph made for any step but a merge.
    head: str | None = None
    own_commits: tuple[str, ...] = ()
    # Whether the issue, or a story with this title, asks for a change that keeps the behaviour.
    is_refactoring: Callable[[str], bool] = lambda title: False
    # Each story's last proof.
    proofs: Mapping[str, Proof] = field(default_factory=dict)
    # The plan's `verify` commands that an agent wrote, and no person.
    agent_commands: tuple[str, ...] = ()
    # The files that a person has deleted, and that the change must not bring back.
    deleted_paths: tuple[str, ...] = ()
    # The loop's measured goal, its last reading, and whether that is of the ticket's commit.
    goal: Goal | None = None
    reading: Reading | None = None
    is_start_measured: bool = False

    @property
    def story(self) -> Story | None:
        return self.plan.story(self.ticket.story)

    def as_built(self, report: Report) -> "Task":
        """Return the task of a first call that has done the work itself, which is now that of its one story."""
        plan = report.as_plan(self.request.partition("\n")[0])
        is_new_project = bool(plan.proposed and plan.proposed.from_story)
        built = replace(self, ticket=self.ticket.as_built(), plan=plan, project_exists=not is_new_project)
        return replace(built, goal=self.goal or plan.measured_goal)


def task_for(state: State, ticket: Ticket) -> Task:
    plan, record = state.plan or Plan(user_stories=[]), state.stories.get(ticket.story or "", StoryRecord())
    scaffold = plan.story(plan.proposed.from_story) if plan.proposed else None
    goal = state.goal
    return Task(
        ticket,
        partial(build_prompt, state),
        plan,
        request="\n".join([state.issue_text.title, state.issue_text.body, state.follow_up]),
        writers_texts=_writers_texts(state),
        project_exists=scaffold is None or state.standing(scaffold) in ("passed", "claimed"),
        can_offer=state.origin is not Origin.LOCAL,
        earlier_commits=_earlier_commits(state, ticket),
        head=state.head,
        own_commits=tuple(run.commit for run in state.current_runs if run.commit and run.step is not StepName.MERGE),
        is_refactoring=partial(is_refactoring, state),
        proofs={name: each.proof for name, each in state.stories.items() if each.proof},
        agent_commands=tuple(state.planning.agent_commands),
        deleted_paths=() if record.may_restore else tuple(state.target.deleted_paths),
        goal=goal.lines if goal else None,
        reading=goal.latest if goal else None,
        is_start_measured=goal is not None and goal.commit == state.tickets.get(ticket.id, ticket).start,
    )


def _writers_texts(state: State) -> tuple[str, ...]:
    issue, plan = state.issue_text, state.plan if state.planning.is_authored else None
    texts = (issue.title, issue.body, *((plan.description, plan.context) if plan else ()))
    return (*texts, state.follow_up) if issue.by_writer else (state.follow_up,)


def _earlier_commits(state: State, ticket: Ticket) -> tuple[str, ...]:
    """Return the story's commits since it last passed."""
    runs = [run for run in state.current_runs if run.commit and run.story == ticket.story]
    unfinished = [str(run.commit) for run in takewhile(lambda run: run.outcome is Outcome.MORE, reversed(runs))]
    return tuple(reversed(unfinished)) if isinstance(ticket.step, BuildStep) else ()
