"""Changes to the plan: a new one, a split story, stories from a review."""

from collections import defaultdict
from difflib import get_close_matches
from itertools import product

from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.report import ReviewFinding
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.stories import StoryRecord
from ralph_bot.loop.model.ticket import work_key
from ralph_bot.loop.results.goal_results import set_goal
from ralph_bot.plan.expected_files import inherit_files
from ralph_bot.plan.story import Plan, Story


def adopt(state: State, plan: Plan, by_agent: bool = False) -> None:
    """Replace the plan. Stories that have passed are kept, and only a person can drop one that is skipped."""
    if by_agent:
        set_goal(state, plan.measured_goal, is_proposed=True)
    plan.measured_goal = None
    plan.user_stories += [story for story in state.stories_that_are("open", "skipped") if state.is_batch(story.id)]
    old, settled = state.plan, state.stories_that_are("passed", *(["skipped"] if by_agent else []))
    successors = match_stories(old, plan)
    taken, kept = {story.id for story in (*settled, *plan.user_stories)}, []
    for story in settled:
        if successor := successors.get(story.id):
            successor.passes, successor.verify = story.passes, successor.verify or story.verify
        else:
            name = _free_id(story.id, taken) if plan.story(story.id) else story.id
            kept.append(successors.setdefault(story.id, story.model_copy(update={"id": name})))
    plan.user_stories = [*kept, *plan.user_stories]
    # Proposed gates cannot change once there is a commit that had to pass them.
    if old and old.proposed and state.head:
        plan.proposed = old.proposed
    if old and old.fingerprint() == plan.fingerprint() and state.planning.approved:
        return
    _carry_over(state, plan, successors)
    state.plan, state.planning.notice, state.planning.clashes = plan, "", []
    # A plan that leaves nothing to build has nothing to approve.
    state.planning.approved = not (state.stories_that_are("open") or (state.goal and state.goal.is_open))
    state.outbox.notices = [notice for notice in state.outbox.notices if notice.topic is not Topic.PLAN]
    state.planning.most_stories = max(state.planning.most_stories, len(state.stories_that_are("open")))
    state.review.due, state.review.was_fixed = True, False


def _carry_over(state: State, plan: Plan, successors: dict[str, Story]) -> None:
    """Move each story's record and saved work to its id in the new plan."""
    records, work = {}, {key: saved for key, saved in state.work.items() if saved.story is None}
    matched = {story.id for story in successors.values()}
    unmatched = [story for story in plan.user_stories if story.id not in matched]
    for story in state.plan.user_stories if state.plan else []:
        successor = successors.get(story.id)
        is_same = successor is not None and _content(successor) == _content(story)
        # A story that was edited gets its attempts back, unless it has passed or is skipped.
        if successor and story.id in state.stories and (is_same or state.standing(story) in ("passed", "skipped")):
            records[successor.id] = state.stories[story.id]
        saved = state.work.get(work_key(StepName.STORY, story.id))
        if saved and (successor := successor or _retitled(story, unmatched)):
            unmatched = [other for other in unmatched if other is not successor]
            saved.story, saved.finished = successor.id, saved.finished if is_same else None
            work[work_key(StepName.STORY, successor.id)] = saved
    state.stories, state.work = records, work


def _retitled(story: Story, candidates: list[Story]) -> Story | None:
    """Find the story after an edit to its title. The id alone is not enough: a checklist's ids are positions."""
    has_details = bool(story.description or story.acceptance_criteria)
    same_details = (new for new in candidates if has_details and _content(new)[1:] == _content(story)[1:])
    by_title = {new.title: new for new in candidates}
    similar = (by_title[title] for title in get_close_matches(story.title, by_title, n=1, cutoff=0.7))
    return next((new for new in same_details if new.id == story.id), None) or next(similar, None)


def match_stories(old: Plan | None, new: Plan) -> dict[str, Story]:
    """Return the story in the new plan for each id in the old one. No two ids get the same story.

    A line added to a checklist changes the ids below it, so stories are matched by their content and then by
    their title. Stories that are alike are matched in order, or by id if their number has changed.
    """
    found: dict[str, Story] = {}
    for key in (_content, lambda story: (story.title,)):
        groups: dict[tuple[str, ...], tuple[list[Story], list[Story]]] = defaultdict(lambda: ([], []))
        for side, plan, done in ((0, old, set(found)), (1, new, {story.id for story in found.values()})):
            for story in (story for story in (plan.user_stories if plan else []) if story.id not in done):
                groups[key(story)][side].append(story)
        for before, after in groups.values():
            pairs = zip(before, after, strict=False) if len(before) == len(after) else product(before, after)
            found |= {one.id: other for one, other in pairs if len(before) == len(after) or one.id == other.id}
    return found


def _content(story: Story) -> tuple[str, ...]:
    return story.title, story.description, *story.acceptance_criteria


def split(state: State, parent: Story, parts: list[Story]) -> None:
    """Replace a story with its parts. The last part inherits its `verify` command."""
    assert state.plan
    taken = {story.id for story in state.plan.user_stories}
    previous: list[str] = []
    for number, part in enumerate(parts, 1):
        part.id = _free_id(f"{parent.id}.{number}", taken)
        part.priority, part.passes = parent.priority, False
        part.depends_on = None if parent.depends_on is None else [*parent.depends_on, *previous]
        inherit_files(part, parent)
        previous = [part.id]
        state.stories[part.id] = StoryRecord(was_split=True, tried=state.record(parent.id).tried[-1:])
    parts[-1].verify = parent.verify or parts[-1].verify
    position = state.plan.user_stories.index(parent)
    state.plan.user_stories[position : position + 1] = parts
    del state.stories[parent.id]
    if parent.id in state.review.built:
        state.review.built |= {part.id: [] for part in parts}
    state.work.pop(work_key(StepName.STORY, parent.id), None)
    for story in state.plan.user_stories:
        if story.depends_on and parent.id in story.depends_on:
            story.depends_on = [parts[-1].id if name == parent.id else name for name in story.depends_on]
    if state.plan.proposed and state.plan.proposed.from_story == parent.id:
        state.plan.proposed.from_story = parts[-1].id


def add_fix(state: State, findings: list[ReviewFinding]) -> None:
    """Add one story for all the findings. Its first attempt must pass every command that reproduced a bug."""
    assert state.plan
    stories, taken = state.plan.user_stories, {story.id for story in state.plan.user_stories}
    commands = list(dict.fromkeys(str(finding.reproduce) for finding in findings if finding.reproduced))
    # A command may end in a comment or a here-document, so its bracket closes on a new line.
    verify = " && ".join(f"({command}\n)" for command in commands) if commands[1:] else next(iter(commands), None)
    story = Story(
        id=_free_id(f"R-{sum(name.startswith('R-') for name in taken) + 1}", taken),
        title=f"Fix the review's {len(findings)} findings" if findings[1:] else findings[0].title,
        description="\n\n".join(_described(finding, with_title=len(findings) > 1) for finding in findings),
        acceptance_criteria=[criterion for finding in findings for criterion in finding.criteria or [finding.title]],
        priority=max((story.priority for story in stories), default=0) + 1,
        verify=verify,
    )
    stories.append(story)
    state.review.built[story.id] = findings
    if verify:
        state.planning.agent_commands.append(verify)
    # One bug has no parts, so its story is blocked instead of split.
    state.record(story.id).was_split = bool(verify) and len(findings) == 1


def _described(finding: ReviewFinding, with_title: bool) -> str:
    shown = f"This command reproduces it:\n$ {finding.reproduce}\n{finding.output}" if finding.reproduced else ""
    return "\n\n".join(filter(None, (f"### {finding.title}" if with_title else "", finding.detail, shown))).strip()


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
