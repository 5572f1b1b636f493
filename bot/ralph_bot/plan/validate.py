"""What makes a plan unusable, and what only makes it weak."""

from collections import Counter

from ralph_bot.plan.story import Plan


def plan_errors(plan: Plan) -> list[str]:
    if not plan.user_stories:
        return ["The plan has no stories. Add at least one."]
    counts = Counter(story.id for story in plan.user_stories)
    return [
        f"The id {name} is used {count} times. Give each story its own." for name, count in counts.items() if count > 1
    ]


def plan_warnings(plan: Plan, iteration_cap: int) -> list[str]:
    stories = [story for story in plan.user_stories if not story.passes]
    warnings = [f"{story.id} has no acceptance criteria." for story in stories if not story.acceptance_criteria]
    if len(stories) > iteration_cap:
        warnings.append(f"{len(stories)} stories are open, but the cap is {iteration_cap} iterations.")
    return warnings
