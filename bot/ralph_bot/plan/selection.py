"""Chooses the stories among the tasks that a file lists, and makes each dependency name a story."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ralph_bot.errors import BadInput
from ralph_bot.grouping import grouped
from ralph_bot.plan import key_aliases
from ralph_bot.plan.limits import check_nesting
from ralph_bot.plan.story import Plan, Story


@dataclass(eq=False)
class ListedTask:
    story: Story
    # Why it is not built, such as "cancelled". Empty if it is built.
    left_out: str = ""
    is_epic: bool = False
    parent: str | None = None
    subtask_ids: list[str] = field(default_factory=list)

    @property
    def is_story(self) -> bool:
        return not (self.left_out or self.is_epic)


def select(tasks: Sequence[ListedTask], name: str, removed_ids: Collection[str] = ()) -> Plan:
    """Return the plan of the tasks that are stories. `removed_ids` are of those that the reader has left out."""
    graph = _Graph(tasks, name)
    needs = {task: graph.dependencies(task) for task in tasks}
    for task in tasks:
        reasons = (each.left_out for each in (task, *graph.ancestors(task)) if not each.story.passes)
        task.left_out = "" if task.story.passes else next(filter(None, reasons), "")
    _leave_out_waiting(needs)
    left_out = [f"{_name(task.story)} ({reason})" for task in tasks if (reason := graph.reason_to_report(task))]
    if not (built := [task for task in tasks if task.is_story]):
        raise BadInput(f"{name} has no stories to build. Left out: {', '.join(left_out[:5]) or 'its epics'}. Add one.")
    gone = {*graph.tasks, *removed_ids} - {task.story.id for task in built}
    for task in built:
        if task.story.depends_on is not None or needs[task]:
            task.story.depends_on = [story_id for story_id in needs[task] if story_id not in gone]
    return Plan(user_stories=[task.story for task in built], left_out=left_out)


def _name(story: Story) -> str:
    """An id such as `US-002` may be one that Ralph made, which the author would not find in the file."""
    return f'{story.id} "{story.title[:60]}"' if story.id.startswith("US-") else story.id


def _leave_out_waiting(needs: dict[ListedTask, list[str]]) -> None:
    """Leave out what depends on a postponed task. A cancelled task will never be built, so nothing waits for it."""
    dependents = grouped((story_id, task) for task, names in needs.items() for story_id in names)
    postponed = [task for task in needs if key_aliases.is_postponed(task.left_out)]
    while postponed:
        story_id = postponed.pop().story.id
        for task in dependents[story_id]:
            if not (task.left_out or task.story.passes):
                task.left_out = f"depends on {story_id}"
                postponed.append(task)


class _Graph:
    def __init__(self, tasks: Sequence[ListedTask], name: str) -> None:
        self.name = name
        self.tasks = {task.story.id: task for task in tasks}
        self.owners = {subtask: task.story.id for task in tasks for subtask in task.subtask_ids}
        self.descendants = grouped((above.story.id, task.story.id) for task in tasks for above in self.ancestors(task))

    def ancestors(self, task: ListedTask) -> Iterator[ListedTask]:
        seen = {task.story.id}
        while task.parent in self.tasks and task.parent not in seen:
            task = self.tasks[task.parent]
            seen.add(task.story.id)
            check_nesting(len(seen), self.name)
            yield task

    def reason_to_report(self, task: ListedTask) -> str:
        has_tasks = self.descendants[task.story.id] or task.story.depends_on
        is_empty_epic = task.is_epic and not (task.story.passes or has_tasks)
        return task.left_out or ("an epic with no tasks" if is_empty_epic else "")

    def dependencies(self, task: ListedTask) -> list[str]:
        """Return what the task waits for, with what its epics wait for outside themselves."""
        own_id, epics = task.story.id, [parent.story for parent in self.ancestors(task) if parent.is_epic]
        seen = {epic.id for epic in epics}
        # A task does not wait for its own subtasks.
        own = (name for name in task.story.depends_on or [] if name in self.tasks or self.owners.get(name) != own_id)
        names = list(self._resolved(own, seen))
        for epic in (epic for epic in epics if epic.depends_on):
            inside = set(self.descendants[epic.id])
            outside = (name for name in epic.depends_on or [] if name not in inside)
            names += (name for name in self._resolved(outside, seen) if name not in inside)
        return list(dict.fromkeys(names))

    def _resolved(self, names: Iterable[str], seen_epics: set[str]) -> Iterator[str]:
        """Replace a subtask with its task, and an open epic with all that it holds or waits for."""
        pending = list(names)[::-1]
        while pending:
            name = pending.pop()
            task = self.tasks.get(name)
            if task is None or not task.is_epic:
                yield name if task else self.owners.get(name, name)
            elif name not in seen_epics and not task.story.passes:
                seen_epics.add(name)
                pending += [*self.descendants[name], *(task.story.depends_on or [])][::-1]
