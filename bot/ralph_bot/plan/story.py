"""A plan and its stories, in the shape of prd.json."""

from heapq import heappop, heappush

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from ralph_bot.grouping import grouped
from ralph_bot.model import Model, digest
from ralph_bot.plan.goal import Goal


class _Camel(Model):
    # Keys of the author's own are kept.
    model_config = ConfigDict(alias_generator=to_camel, extra="allow")


class Story(_Camel):
    id: str
    title: str
    description: str = ""
    acceptance_criteria: list[str] = Field(default_factory=list)
    priority: int = 1
    passes: bool = False
    notes: str = ""
    # None means that the plan does not say. An empty list means that the story has no dependencies.
    depends_on: list[str] | None = None
    verify: str | None = None


class ProposedGates(_Camel):
    """What the planner offers a repository that has no gates of its own."""

    setup: str | None = None
    gates: dict[str, str] = Field(default_factory=dict)
    # The story that creates the project. None means that the project exists, and the gates apply at once.
    from_story: str | None = None


class Plan(_Camel):
    project: str = ""
    branch_name: str | None = None
    description: str = ""
    # Text around the stories: goals, non-goals, success criteria.
    context: str = ""
    user_stories: list[Story]
    verify_command: str | None = None
    assumptions: list[str] = Field(default_factory=list)
    specs: list[str] = Field(default_factory=list)
    # The tasks that the file lists and that are not built, each with the reason: "3 (cancelled)".
    left_out: list[str] = Field(default_factory=list)
    proposed: ProposedGates | None = None
    # The file in the repository that holds this plan, and whose boxes the commits tick.
    source_file: str | None = None
    # A bare PROMPT.md: its one story repeats until the agent promises that it is complete.
    open_ended: bool = False
    # A loop moves this into its own state. Authors use a plain `goal` key for prose.
    measured_goal: Goal | None = None

    def story(self, story_id: str | None) -> Story | None:
        return next((story for story in self.user_stories if story.id == story_id), None)

    def in_order(self) -> list[Story]:
        """Return the stories by priority, lowest number first, but each after the open stories that it depends on.

        Ties keep the author's order.
        """
        stories = sorted(self.user_stories, key=lambda story: story.priority)
        return _after_dependencies(stories) if any(story.depends_on for story in stories) else stories

    @property
    def names_the_work(self) -> bool:
        """Stories or a figure say what to work on. `Done when` alone leaves that to the planner, as prose does."""
        return bool(self.user_stories or (self.measured_goal and self.measured_goal.wanted))

    @property
    def totals(self) -> str:
        count, done = len(self.user_stories), sum(story.passes for story in self.user_stories)
        totals = f"{count} {'story' if count == 1 else 'stories'}, {done} done"
        return f"{totals}, and a goal to measure." if self.measured_goal else f"{totals}."

    def as_json(self) -> str:
        """Return the plan as prd.json, without empty keys."""
        optional = ("context", "assumptions", "specs", "left_out", "open_ended")
        empty = {name for name in optional if not getattr(self, name)}
        keys = self.measured_goal.model_dump(by_alias=True, exclude_none=True) if self.measured_goal else {}
        flat = self.model_copy(update={"measured_goal": None, **keys})
        return flat.model_dump_json(by_alias=True, exclude_none=True, exclude=empty, indent=2) + "\n"

    def fingerprint(self) -> str:
        return digest(self.model_dump_json())


def _after_dependencies(stories: list[Story]) -> list[Story]:
    unfinished = {story.id for story in stories if not story.passes}
    waits_for = [set() if story.passes else unfinished.intersection(story.depends_on or ()) for story in stories]
    dependents = grouped((name, index) for index, names in enumerate(waits_for) for name in names)
    ready, ordered = [index for index, names in enumerate(waits_for) if not names], []
    while ready:
        ordered.append(story := stories[heappop(ready)])
        for index in dependents.pop(story.id, ()):
            waits_for[index].remove(story.id)
            if not waits_for[index]:
                heappush(ready, index)
    # The stories of a cycle come last. Validation refuses such a plan.
    return ordered + [story for story, names in zip(stories, waits_for, strict=True) if names]
