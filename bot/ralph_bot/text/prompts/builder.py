"""The prompt for a ticket. What never changes comes first, so that providers can cache it."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from ralph_bot.config import Config
from ralph_bot.config.keys import ALWAYS_PROTECTED
from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.loop.model.links import Unread
from ralph_bot.loop.model.result import Conflict, Failure
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import FirstStep, GainStep, StepName
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.notes import CHARS_PER_TOKEN
from ralph_bot.loop.schedule import under_way
from ralph_bot.loop.unread import unread_groups, unread_summary
from ralph_bot.plan.story import Plan, Story
from ralph_bot.text import goal as goal_text
from ralph_bot.text.prompts.memory import lessons_in_play, select_memory
from ralph_bot.text.sanitize.templates import prompt

NEARBY_STORIES = 40
PATCH_EXCERPT = 6000
# Work that no longer applies must be written again, and the prompt is its only copy.
UNAPPLIED_PATCH_EXCERPT = 100_000
MAX_GOAL = 200_000
HISTORY_SHARE = 0.33
# A goal may take hundreds of iterations, so each gets only the last progress entry and this much of the learnings.
GOAL_HISTORY = 2500
_TOOL_SETTINGS = "settings and hooks of agents, editors, shells and git (.mcp.json, .vscode/, .envrc, .husky/ etc.)"
_TYPECHECK = re.compile(r"(?i)^typ(?:es?|ing) |\b(?:type.?check\w*|check.types|tsc|mypy|(?:based)?pyright)\b")


@dataclass(frozen=True)
class Material:
    """What the prompt takes from the repository."""

    agents_md: str = ""
    # The paths of the other files that instruct agents.
    instruction_files: list[str] = field(default_factory=list)
    # The patterns of the files that are kept in Git LFS.
    lfs: list[str] = field(default_factory=list)
    has_submodules: bool = False
    guidance: str = ""
    # By name in .ralph/prompts/ without the suffix: `story` replaces, `story.extra` and `all.extra` extend.
    overrides: dict[str, str] = field(default_factory=dict)
    specs: list[str] = field(default_factory=list)
    # The lessons whose files exist, and the files that the branch changes, by which they are chosen.
    lessons: list[Lesson] = field(default_factory=list)
    changed_paths: list[str] = field(default_factory=list)
    patch: str = ""
    patch_applied: bool = False
    # The patch is in the work tree, apart from its conflicts.
    patch_conflicts: bool = False
    earlier_patches: list[str] = field(default_factory=list)
    conflicts: list[Conflict] = field(default_factory=list)
    # For `merge`: the gates' output on a merge with no conflicts. For `review`: the diff.
    output: str = ""
    # The files that hold the rest of a large diff.
    diff_parts: list[Path] = field(default_factory=list)
    # How `setup` fails on the commit that the agent starts from.
    broken_setup: Failure | None = None
    # The files that hold the issue's attachments, by address, and the attachments that could not be saved.
    attachments: dict[str, Path] = field(default_factory=dict)
    not_downloaded: list[Unread] = field(default_factory=list)


def build_prompt(state: State, ticket: Ticket, config: Config, material: Material) -> str:
    if isinstance(ticket.step, GainStep):
        latest = state.model_copy(update={"progress": state.progress[state.progress.rfind("\n## ") + 1 :]})
        return _render(latest, ticket, config, material, GOAL_HISTORY)
    if not state.plan or len(state.plan.user_stories) <= NEARBY_STORIES:
        return _render(state, ticket, config, material, None)
    # A long plan would otherwise fill the whole budget with history, and pay for it at every story.
    without_history = len(_render(state, ticket, config, material, 0))
    return _render(state, ticket, config, material, int(without_history * HISTORY_SHARE))


def _render(state: State, ticket: Ticket, config: Config, material: Material, history_room: int | None) -> str:
    plan, step = state.plan, ticket.step.name
    story = None if state.is_batch(ticket.story) else state.story(ticket.story)
    stories = [each for each in plan.in_order() if not state.is_batch(each.id)] if plan else []
    sees_everything = step in (StepName.PLAN, StepName.REVIEW)
    shown = stories if sees_everything else _nearby(stories, story)
    goal = _goal(state)
    goal_room = MAX_GOAL if sees_everything else config.token_budget * CHARS_PER_TOKEN
    touched = [*material.changed_paths, *(conflict.path for conflict in material.conflicts)]
    lessons = material.lessons and lessons_in_play(material.lessons, state, ticket, touched, material.patch)
    values = {
        "state": state,
        "ticket": ticket,
        "step": step,
        "config": config,
        "material": material,
        "plan": plan,
        "protected": ", ".join([*ALWAYS_PROTECTED, _TOOL_SETTINGS, *config.protected_paths]),
        "goal": goal[:goal_room],
        "goal_left_out": max(0, len(goal) - goal_room),
        "goal_text": goal_text,
        "story": story,
        "criteria": _criteria(story, config) if story else [],
        "details": _own_keys(story) if story else "",
        "stories": shown,
        "stories_left_out": len(stories) - len(shown),
        "memory": select_memory(material.agents_md, state, ticket.notes, config, history_room, lessons),
        "unread": state.linked.unread(material.not_downloaded),
        "unread_summary": unread_summary,
        "unread_groups": unread_groups,
        "patch_excerpt": PATCH_EXCERPT if material.patch_applied else UNAPPLIED_PATCH_EXCERPT,
        "earlier_patch_excerpt": UNAPPLIED_PATCH_EXCERPT // max(1, len(material.earlier_patches)),
        "built_by_others": {each.id for each in under_way(state, config) if each is not story and not each.passes},
    }
    overrides, is_first = material.overrides, isinstance(ticket.step, FirstStep)
    parts = (
        overrides.get(step, "").strip() or prompt("first" if is_first else step, **values),
        *(overrides.get(name) for name in ("story", "story.extra") if is_first),
        overrides.get("all.extra"),
        overrides.get(f"{step}.extra"),
        prompt("answer", **values),
        ticket.pull_form and prompt("pull_request", **values),
        prompt("situation", **values),
    )
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _goal(state: State) -> str:
    """Return the goal. For an author's plan, leave out the stories, which the prompt lists separately."""
    plan = state.plan
    if not (plan and state.planning.is_authored):
        return state.issue_text.body
    # The agent may read these tasks in the plan's file.
    names = ", ".join(plan.left_out[:NEARBY_STORIES])
    left_out = names and f"The plan leaves these tasks out. Do not build them, and do not ask for them: {names}."
    return "\n\n".join(filter(None, (plan.description, plan.context, _own_keys(plan), left_out)))


def _own_keys(part: Plan | Story) -> str:
    """Format what an author wrote under keys that Ralph does not know, such as `steps` or `nonGoals`."""
    lines = [
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in (part.model_extra or {}).items()
        if value not in (None, "", [], {})
    ]
    return "\n".join(lines)


def _criteria(story: Story, config: Config) -> list[str]:
    gates = config.quality_gates.items()
    wanted = any(gate.blocking and _TYPECHECK.search(f"{name} {gate.cmd}") for name, gate in gates)
    is_there = any(re.search(r"(?i)type.?check", criterion) for criterion in story.acceptance_criteria)
    return [*story.acceptance_criteria, *(["Typecheck passes"] if wanted and not is_there else [])]


def _nearby(stories: list[Story], story: Story | None) -> list[Story]:
    position = stories.index(story) if story else len(stories)
    start = max(0, min(position - NEARBY_STORIES // 2, len(stories) - NEARBY_STORIES))
    return stories[start : start + NEARBY_STORIES]
