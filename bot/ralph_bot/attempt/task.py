"""What an attempt is asked to do, and the little that it needs to know of its loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from ralph_bot.config import Config
from ralph_bot.loop.model.result import CriterionTests, Outcome, Proof
from ralph_bot.loop.model.state import Origin, State
from ralph_bot.loop.model.steps import BuildStep, WarningsStep
from ralph_bot.loop.model.stories import StoryRecord
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.plan.story import Plan, Story
from ralph_bot.text.prompts.builder import Material, build_prompt


@dataclass(frozen=True)
class Task:
    ticket: Ticket
    write_prompt: Callable[[Config, Material], str]
    plan: Plan = field(default_factory=lambda: Plan(user_stories=[]))
    # The issue's title and text, and what a follow-up asks for.
    request: str = ""
    # False until the story that creates the project is built.
    project_exists: bool = True
    # Whether edits to protected files can be offered to a person as a diff. A local run has no issue for that.
    can_offer: bool = False
    # The story's commits that the checks count as part of its change, oldest first.
    earlier_commits: tuple[str, ...] = ()
    # Each story's last proof, and the tests that this story's agent has named for its criteria.
    proofs: Mapping[str, Proof] = field(default_factory=dict)
    criteria: tuple[CriterionTests, ...] = ()
    # The plan's `verify` commands that an agent wrote, and no person.
    agent_commands: tuple[str, ...] = ()
    # The files that a person has deleted, and that the change must not bring back.
    deleted_paths: tuple[str, ...] = ()

    @property
    def story(self) -> Story | None:
        return self.plan.story(self.ticket.story)


def task_for(state: State, ticket: Ticket) -> Task:
    plan, record = state.plan or Plan(user_stories=[]), state.stories.get(ticket.story or "", StoryRecord())
    scaffold = plan.story(plan.proposed.from_story) if plan.proposed else None
    return Task(
        ticket,
        partial(build_prompt, state, ticket),
        plan,
        request="\n".join([state.issue_text.title, state.issue_text.body, state.follow_up]),
        project_exists=scaffold is None or state.standing(scaffold) in ("passed", "claimed"),
        can_offer=state.origin is not Origin.LOCAL,
        earlier_commits=_earlier_commits(state, ticket),
        proofs={name: each.proof for name, each in state.stories.items() if each.proof},
        criteria=tuple(record.criteria),
        agent_commands=tuple(state.planning.agent_commands),
        deleted_paths=() if record.may_restore else tuple(state.target.deleted_paths),
    )


def _earlier_commits(state: State, ticket: Ticket) -> tuple[str, ...]:
    """Return the story's commits since it last passed. A fix of its warnings includes the one that passed."""
    if not isinstance(ticket.step, BuildStep | WarningsStep):
        return ()
    commits: list[str] = []
    for run in reversed([run for run in state.current_runs if run.commit and run.story == ticket.story]):
        if (run.outcome is not Outcome.MORE or run.fixes_warnings) and (commits or isinstance(ticket.step, BuildStep)):
            break
        commits.insert(0, str(run.commit))
    return tuple(commits)
