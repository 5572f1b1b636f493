"""The prompt for a ticket. What never changes comes first, so that providers can cache it."""

from dataclasses import dataclass, field

from ralph_bot.config import Config
from ralph_bot.loop.state import State
from ralph_bot.loop.ticket import Step, Ticket
from ralph_bot.plan.story import Story
from ralph_bot.text.context import synthesise
from ralph_bot.text.render import prompt

NEARBY_STORIES = 40
PATCH_EXCERPT = 6000


@dataclass(frozen=True)
class Material:
    """What the prompt takes from the repository."""

    agents_md: str = ""
    guidance: str = ""
    # By name in .ralph/prompts/ without the suffix: `story` replaces, `story.extra` and `all.extra` extend.
    overrides: dict[str, str] = field(default_factory=dict)
    specs: list[str] = field(default_factory=list)
    patch: str = ""
    patch_applied: bool = False
    conflicts: list[str] = field(default_factory=list)
    # For `merge`: the gates' output on a merge with no conflicts. For `review`: the diff.
    output: str = ""


def build_prompt(state: State, ticket: Ticket, config: Config, material: Material) -> str:
    plan = state.plan
    story = plan.story(ticket.story) if plan else None
    stories = plan.in_order() if plan else []
    shown = stories if ticket.step.is_read_only and ticket.step is not Step.SPLIT else _nearby(stories, story)
    criteria = list(story.acceptance_criteria) if story else []
    has_typecheck = any("type" in name.lower() or name in ("mypy", "tsc") for name in config.quality_gates)
    if story and has_typecheck and not any("typecheck" in criterion.lower() for criterion in criteria):
        criteria.append("Typecheck passes")
    values = {
        "state": state,
        "ticket": ticket,
        "config": config,
        "material": material,
        "plan": plan,
        "story": story,
        "criteria": criteria,
        "stories": shown,
        "stories_left_out": len(stories) - len(shown),
        "context": synthesise(material.agents_md, state.learnings, state.progress, ticket.notes, config),
        "patch_excerpt": PATCH_EXCERPT,
    }
    overrides = material.overrides
    parts = (
        overrides.get(ticket.step) or prompt(ticket.step, **values),
        overrides.get("all.extra"),
        overrides.get(f"{ticket.step}.extra"),
        prompt("answer", **values),
        prompt("situation", **values),
    )
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _nearby(stories: list[Story], story: Story | None) -> list[Story]:
    position = stories.index(story) if story else len(stories)
    start = max(0, min(position - NEARBY_STORIES // 2, len(stories) - NEARBY_STORIES))
    return stories[start : start + NEARBY_STORIES]
