"""Which stories may run now, and in which order finished work reaches the branch."""

from ralph_bot.config import Config
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import AnyStep, BuildStep, GainStep, GoalStep, StepName
from ralph_bot.loop.model.ticket import Ticket, work_key
from ralph_bot.plan.expected_files import expected_files, overlap
from ralph_bot.plan.story import Story

MAX_CLASHES = 3


def is_serial(state: State) -> bool:
    """Return whether the loop runs one story at a time, because a story has clashed twice or several have clashed."""
    clashes = state.planning.clashes
    return len(clashes) >= MAX_CLASHES or len(set(clashes)) < len(clashes)


def width(state: State, config: Config) -> int:
    return 1 if is_serial(state) else config.parallel_stories


def has_room(state: State, config: Config) -> bool:
    """Return whether another ticket may be opened. A step that belongs to no story always runs alone."""
    tickets = state.tickets.values()
    return len(tickets) < config.parallel_stories and all(each.story and not each.is_cancelled for each in tickets)


def step_for(state: State, story: Story) -> AnyStep:
    if state.is_batch(story.id):
        return GainStep(story=story.id)
    return GoalStep(story=story.id) if state.plan and state.plan.open_ended else BuildStep(story=story.id)


def awaiting_integration(state: State, config: Config) -> list[Story]:
    """Return the stories whose finished work waits to be verified on the head, the first to finish first."""
    if config.parallel_stories == 1 or state.plan is None:
        return []
    running = {ticket.story for ticket in state.tickets.values()}
    finished = (saved.story for saved in state.work.values() if saved.step is StepName.STORY and saved.finished)
    stories = filter(None, (state.plan.story(name) for name in finished if name not in running))
    return [story for story in stories if state.standing(story) == "open"]


def under_way(state: State, config: Config) -> list[Story]:
    running = (state.plan.story(ticket.story) for ticket in state.tickets.values() if state.plan)
    return [*filter(None, running), *awaiting_integration(state, config)]


def may_run_beside(story: Story, others: list[Story]) -> bool:
    """Two stories of which the plan states no dependencies never overlap, nor do two that expect the same file."""
    return not any(
        story.id == other.id
        or (story.depends_on is None and other.depends_on is None)
        or overlap(expected_files(story), expected_files(other))
        for other in others
    )


def next_stories(state: State, config: Config) -> list[Story]:
    """Return the open stories that may all start now, by priority.

    A story of which the plan states no dependencies waits for every story before it.
    """
    if state.plan is None:
        return []
    busy, chosen = under_way(state, config), list[Story]()
    room = width(state, config) - sum(not ticket.is_integration for ticket in state.tickets.values())
    if is_serial(state) and busy:
        return []
    names, questions = {story.id for story in busy}, state.questions
    unfinished = [s for s in state.plan.in_order() if s.id in names or state.standing(s) in ("open", "blocked")]
    waiting = {story.id for story in unfinished}
    for story in unfinished:
        if len(chosen) >= room:
            break
        is_open = state.standing(story) == "open"
        is_met = story is unfinished[0] if story.depends_on is None else waiting.isdisjoint(story.depends_on)
        if is_open and is_met and story.id not in questions and may_run_beside(story, [*busy, *chosen]):
            chosen.append(story)
        if is_open and state.plan.proposed and state.plan.proposed.from_story == story.id:
            # The proposed gates apply only once this story has created the project.
            break
    return chosen


def has_stories_to_build(state: State, config: Config) -> bool:
    return bool(under_way(state, config) or next_stories(state, config))


def must_wait_its_turn(state: State, ticket: Ticket) -> bool:
    """Return whether another story was committed during the ticket's run, or is being verified to be the next."""
    overlapped = state.ledger[ticket.ledger_length :] if ticket.ledger_length is not None else []
    others = (other for other in state.tickets.values() if other.id != ticket.id and not other.is_cancelled)
    is_held = any(other.is_integration and state.head in (None, other.start) for other in others)
    return is_held or any(run.commit for run in overlapped)


def has_finished_work(state: State, story: Story) -> bool:
    saved = state.work.get(work_key(StepName.STORY, story.id))
    return saved is not None and saved.finished is not None
