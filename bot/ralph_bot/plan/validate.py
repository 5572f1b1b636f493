"""Finds the errors that make a plan unusable, its weaknesses, and the open work that belongs to no story."""

import re
from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import accumulate
from typing import Any

from ralph_bot.errors import BadInput
from ralph_bot.plan import key_aliases
from ralph_bot.plan.checklist import choices_among, outer_boxes
from ralph_bot.plan.outline import Outline, outline_of
from ralph_bot.plan.story import Plan, Story
from ralph_bot.plan.wording import Label, gives_a_command, label_of, labelled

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
# A box that Markdown does not take for one: indented too far, in bold, in a table's cell or in a heading.
_MISPLACED_BOX = re.compile(r"(?:^\s*+(?:[-*+] |#+ )?|\| ?|--> - )\**(?:\[ \]|[⬜🔲])")
# A heading such as "Priority legend" or "Phase dependencies" is about the work, and does not list it.
_ABOUT_THE_WORK = re.compile(
    r"(?i)[^:—–]*\b(?:legend|key|levels|definitions?|guide|scale|dependencies|order|overview|summary|notes|strategy)\W*"
)
_FIELD = re.compile(r"[*_]*(?P<name>[^:*_`]{1,30})[*_]*:[*_]* (?P<value>.*)")
_PHASE_FIELDS = re.compile(
    r"(?i)purpose|objectives?|outcome|deliverables?|owner|duration|estimate|effort|timeline|due|deadline|scope|why"
    r"|checkpoint|prerequisites?|independent test"
)


def plan_errors(plan: Plan) -> list[str]:
    if not (plan.user_stories or plan.measured_goal):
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


def orphan_tasks(plan: Plan) -> list[str]:
    categories = {str((story.model_extra or {}).get("category")) for story in plan.user_stories}
    groups = {name for category in categories for name in (category, *category.split(" / "))}
    orphans = [text for text in _in_text(plan.context) if text[:100] not in groups]
    orphans += _in_keys(plan.model_extra or {}, is_plan=True)
    for story in plan.user_stories:
        # An open story's own keys are shown to its agent.
        orphans += _in_keys(story.model_extra or {}, is_plan=False) if story.passes else ()
    return orphans


def _in_text(context: str) -> list[str]:
    try:
        outline = outline_of(context, "The text around the stories")
    except BadInput:
        return []
    boxes = outer_boxes(outline, set())
    choices = choices_among(boxes, outline)
    tasks = [box.item for box in boxes if box.under is not Label.BACKGROUND and box.item not in choices]
    orphans = {item.line: item.text for item in tasks if not item.ticked}
    passed_over = {line for box in boxes for line in box.item.lines} | outline.comments
    passed_over.update(line for fence in outline.fences for line in fence.lines)
    orphans |= {line: text for line, text in _unboxed(outline) if line not in passed_over}
    return [orphans[line] for line in sorted(orphans)]


def _unboxed(outline: Outline) -> Iterator[tuple[int, str]]:
    section_lists_work = lists_work = False
    for line, text in enumerate(outline.lines):
        item = outline.items.get(line)
        if heading := outline.headings.get(line):
            is_work = heading.level > 1 and label_of(heading.text) is Label.WORK and not key_aliases.flag(heading.text)
            section_lists_work = lists_work = is_work and not _ABOUT_THE_WORK.fullmatch(heading.text[:200])
        elif not item and (found := labelled(text)):
            # The bullets under a label such as "**Deliverables:**" belong to it.
            lists_work = section_lists_work and (bool(found[1]) or found[0] is Label.WORK)
        is_task = item and (lists_work or (section_lists_work and gives_a_command(item.text)))
        if item and is_task and not text.startswith(" ") and not _describes(item.text):
            yield line, item.text
        elif _MISPLACED_BOX.search(text) and not text.lstrip().startswith(">"):
            yield line, text.strip()


def _describes(bullet: str) -> bool:
    """Return whether a bullet is a field, such as "Goal: …", or explains a priority, as in "High: …"."""
    if not (field := _FIELD.fullmatch(bullet)):
        return False
    if key_aliases.urgency(field["name"]) is not None:
        return not gives_a_command(field["value"])
    return label_of(field["name"]) not in (Label.OTHER, Label.WORK) or bool(_PHASE_FIELDS.fullmatch(field["name"]))


def _in_keys(keys: dict[str, Any], is_plan: bool) -> Iterator[str]:
    for key, entries in keys.items():
        is_named = is_plan and key_aliases.fold(key) in ("userstories", "stories", "tasks")
        for entry in entries if isinstance(entries, list) else ():
            if isinstance(entry, dict):
                flag = key_aliases.key_for(entry, key_aliases.DONE)
                title = key_aliases.key_for(entry, (*key_aliases.TITLE, "description"))
                if title and (key_aliases.flag(str(entry[flag])) is False if flag else is_named):
                    yield f"{key}: {entry[title]}"
            elif is_named:
                yield f"{key}: {entry}"
