"""Finds the errors that make a plan unusable, and the weaknesses that deserve a warning."""

import re
from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate

from ralph_bot.plan.orphan_tasks import orphan_tasks
from ralph_bot.plan.story import Plan, Story

MAX_CRITERIA = 12
MAX_STORY_CHARS = 6000
# With the rest of its sentence, the list must fit a warning in a comment.
MAX_LEFT_OUT_CHARS = 200
_VAGUE = re.compile(
    r"\b(?:works?|working|functions?|behaves?) (?:correctly|properly|well|fine|as (?:expected|intended))\b"
    r"|\b(?:good|great|nice|better) (?:ux|user experience|performance)\b|\blooks? (?:good|nice|right)\b"
    r"|\bhandles? (?:all )?edge cases\W*$|\b(?:user.friendly|intuitive|easily|easy to use|fast enough)\b"
    r"|^(?:it|everything) works\W*$",
    re.IGNORECASE,
)


def plan_errors(plan: Plan) -> list[str]:
    if not plan.user_stories:
        return ["The plan has no stories. Add at least one."]
    counts = Counter(story.id for story in plan.user_stories)
    duplicates = [f"The id {name} is used {n} times. Give each story its own." for name, n in counts.items() if n > 1]
    return duplicates or list(_dependency_errors(plan))


def _dependency_errors(plan: Plan) -> Iterator[str]:
    needs = {story.id: story.depends_on or [] for story in plan.user_stories}
    for story in plan.user_stories:
        for name in () if story.passes else needs[story.id]:
            if name not in needs:
                yield f"{story.id} depends on {name}, which is not in the plan. Correct the id or remove it."
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        circle = " → ".join(reversed(error.args[1]))
        yield f"These stories have a circular dependency: {circle}. Remove one of the dependencies."


def plan_warnings(plan: Plan, iteration_cap: int) -> list[str]:
    stories = [story for story in plan.user_stories if not story.passes]
    warnings = []
    if len(stories) > iteration_cap:
        advice = "Raise `max_iterations`."
        warnings.append(f"{len(stories)} stories are open, but the cap is {iteration_cap} iterations. {advice}")
    if bare := [story.id for story in stories if not story.acceptance_criteria]:
        named = ", ".join(bare[:10]) + (f" and {len(bare) - 10} more" if len(bare) > 10 else "")
        verb = "has" if len(bare) == 1 else "have"
        warnings.append(f"{named} {verb} no acceptance criteria. Say how to check the work.")
    return warnings + unbuilt_warnings(plan) + [warning for story in stories for warning in _weaknesses(story)]


def unbuilt_warnings(plan: Plan) -> list[str]:
    warnings = left_out_warnings(plan)
    if orphans := orphan_tasks(plan):
        warnings.append(
            f'Open items outside every open story ({len(orphans)}, the first "{orphans[0][:80]}") will not be built. '
            "If they are tasks, write them like the other stories."
        )
    return warnings


def left_out_warnings(plan: Plan) -> list[str]:
    if not plan.left_out:
        return []
    count = max(1, sum(size <= MAX_LEFT_OUT_CHARS for size in accumulate(len(name) + 2 for name in plan.left_out)))
    more = f" and {len(plan.left_out) - count} more" if count < len(plan.left_out) else ""
    return [f"These tasks are left out: {', '.join(plan.left_out[:count])}{more}. To have one built, edit the plan."]


def _weaknesses(story: Story) -> Iterator[str]:
    criteria = story.acceptance_criteria
    if vague := next((criterion for criterion in criteria if _VAGUE.search(criterion)), None):
        yield f'{story.id} has a vague criterion: "{vague[:80]}". Say what can be observed.'
    size = len(story.description) + sum(map(len, criteria))
    if len(criteria) > MAX_CRITERIA or size > MAX_STORY_CHARS:
        yield f"{story.id} looks too large for one iteration ({len(criteria)} criteria, {size:,} characters). Split it."
