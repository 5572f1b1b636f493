"""Changes to the plan: a new one, a split story, stories from a review."""

from ralph_bot.loop.model.result import Finding
from ralph_bot.loop.model.state import State, StoryRecord, Topic
from ralph_bot.plan.story import Plan, Story


def adopt(state: State, plan: Plan) -> None:
    """Take a new plan. Stories that passed stay, whatever the new plan says of them."""
    old = state.plan
    passed = state.stories_that_are("passed")
    taken = {story.id for story in (*passed, *plan.user_stories)}
    kept = []
    for story in passed:
        if old and (twin := _twin(story, old, plan)):
            twin.passes, twin.verify = True, twin.verify or story.verify
        else:
            kept.append(story)
    records = {story.title: state.stories[story.id] for story in passed if story.id in state.stories}
    for story in kept:
        if plan.story(story.id):
            story.id = _free_id(story.id, taken)
    plan.user_stories = [*kept, *plan.user_stories]
    # Gates that have begun to bind are frozen.
    if old and old.proposed and state.head:
        plan.proposed = old.proposed
    if old and old.fingerprint() == plan.fingerprint() and state.plan_approved:
        return
    # A story that is skipped, or that the new plan leaves as it was, keeps its history.
    same = {(story.title, story.description, *story.acceptance_criteria) for story in plan.user_stories}
    for story in state.stories_that_are("open", "claimed", "blocked", "skipped"):
        unchanged = (story.title, story.description, *story.acceptance_criteria) in same
        if story.id in state.stories and (unchanged or state.standing(story) == "skipped"):
            records[story.title] = state.stories[story.id]
    state.stories = {story.id: records[story.title] for story in plan.user_stories if story.title in records}
    state.plan, state.plan_notice = plan, ""
    # A plan that leaves nothing to build has nothing to approve.
    state.plan_approved = not state.stories_that_are("open")
    state.notices = [notice for notice in state.notices if notice.topic is not Topic.PLAN]
    state.planned_stories = max(state.planned_stories, len(state.stories_that_are("open")))
    state.review.due = True


def _twin(story: Story, old: Plan, new: Plan) -> Story | None:
    """A line added to a checklist changes the ids below it, so stories of one title are paired in order."""
    before = [each.id for each in old.user_stories if each.title == story.title]
    after = [each for each in new.user_stories if each.title == story.title]
    if len(before) == len(after):
        return after[before.index(story.id)]
    return next((each for each in after if each.id == story.id), None)


def split(state: State, parent: Story, parts: list[Story]) -> None:
    """Put the parts where the story stood. The last inherits its `verify` command."""
    assert state.plan
    taken = {story.id for story in state.plan.user_stories}
    previous: list[str] = []
    for number, part in enumerate(parts, 1):
        part.id = _free_id(f"{parent.id}.{number}", taken)
        part.priority, part.passes = parent.priority, False
        part.depends_on = None if parent.depends_on is None else [*parent.depends_on, *previous]
        previous = [part.id]
        state.stories[part.id] = StoryRecord(was_split=True, tried=state.record(parent.id).tried[-1:])
    parts[-1].verify = parent.verify or parts[-1].verify
    position = state.plan.user_stories.index(parent)
    state.plan.user_stories[position : position + 1] = parts
    del state.stories[parent.id]
    for story in state.plan.user_stories:
        if story.depends_on and parent.id in story.depends_on:
            story.depends_on = [parts[-1].id if name == parent.id else name for name in story.depends_on]
    if state.plan.proposed and state.plan.proposed.from_story == parent.id:
        state.plan.proposed.from_story = parts[-1].id


def add_story(state: State, finding: Finding) -> None:
    assert state.plan
    stories = state.plan.user_stories
    stories.append(
        Story(
            id=_free_id(
                f"R-{sum(story.id.startswith('R-') for story in stories) + 1}", {story.id for story in stories}
            ),
            title=finding.title,
            description=finding.detail,
            acceptance_criteria=finding.criteria or [finding.title],
            priority=max(story.priority for story in stories) + 1,
        )
    )


def reopen(state: State, story: Story, why: str) -> None:
    story.passes, story.notes = False, why
    record = state.record(story.id)
    record.standing, record.confirmed_by_review = "open", False
    record.attempts += 1
    record.tried.append(why.partition("\n")[0])


def _free_id(wanted: str, taken: set[str]) -> str:
    while wanted in taken:
        wanted += "b"
    taken.add(wanted)
    return wanted
