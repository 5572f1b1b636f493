"""What task trackers add to a list of tasks: Task Master's tags and subtasks, and the epics and edges of beads."""

from typing import Any

from ralph_bot.errors import BadInput
from ralph_bot.plan import key_aliases
from ralph_bot.plan.selection import Task
from ralph_bot.plan.story import Story
from ralph_bot.plan.values import text_of, value_of

_LEFT_OUT_FLAGS = ("cancelled", "canceled", "deferred", "skipped", "optional")


def without_tags(document: dict[str, Any], name: str) -> tuple[dict[str, Any], list[str]]:
    """Return the document with the chosen tag's keys at its top, and the other tags that have open tasks."""
    if (tag := chosen_tag(document, name)) is None:
        return document, []
    tags = _tags(document)
    others = [f"{other} (another tag)" for other in tags if other != tag and any(map(_is_open, tags[other]))]
    return {key: value for key, value in document.items() if key not in tags} | document[tag], others


def chosen_tag(document: dict[str, Any], name: str) -> str | None:
    """Return the tag to build, if the tasks are under tags, as in Task Master's `{"master": {"tasks": []}}`."""
    if key_aliases.key_for(document, key_aliases.STORY_LIST):
        return None
    tags = _tags(document)
    filled = [tag for tag in tags if tags[tag]] or list(tags)[:1]
    if len(filled) > 1 and "master" not in filled:
        raise BadInput(
            f"{name} has tasks under both `{filled[0]}` and `{filled[1]}`, and none under `master`. "
            "Move the tasks to build to the tag `master`."
        )
    return "master" if "master" in filled else next(iter(filled), None)


def _tags(document: dict[str, Any]) -> dict[str, list[Any]]:
    lists = {tag: value_of(value, "tasks") for tag, value in document.items()}
    return {tag: tasks for tag, tasks in lists.items() if isinstance(tasks, list)}


def task_of(story: Story, entry: object) -> Task:
    edges = edges_of(value_of(entry, *key_aliases.DEPENDENCIES))
    issue_type = text_of(value_of(entry, "issuetype")).lower()
    # beads omits an empty list, and gives a child the id of its parent and a number.
    if issue_type and story.depends_on is None:
        story.depends_on = []
    parents = [target for kind, target in edges if kind == "parentchild"]
    parent = parents[0] if parents else story.id.rpartition(".")[0] if issue_type else None
    subtask_ids = [_subtask_id(story, number, each) for number, each in enumerate(_subtasks(story), 1)]
    return Task(story, "" if story.passes else reason_left_out(entry), issue_type == "epic", parent, subtask_ids)


def edges_of(dependencies: object) -> list[tuple[str, str]]:
    """Return the kind and the target of each dependency. Only those of beads have a kind other than `blocks`."""
    if isinstance(dependencies, str):
        dependencies = dependencies.split(",")
    edges = []
    for each in dependencies if isinstance(dependencies, list) else [dependencies]:
        target = value_of(each, "dependsonid")
        kind = text_of(value_of(each, "dependencytype") if target is None else value_of(each, "type"))
        targets = (target, value_of(each, "id"), each)
        edges.append((key_aliases.fold(kind) or "blocks", next(filter(None, map(text_of, targets)), "")))
    return [(kind, target) for kind, target in edges if target]


def reason_left_out(entry: object) -> str:
    for key in key_aliases.DONE:
        if reason := key_aliases.reason_left_out(text_of(value_of(entry, key))):
            return reason
    return next((key for key in _LEFT_OUT_FLAGS if text_of(value_of(entry, key)).lower() == "true"), "")


def _is_open(entry: object) -> bool:
    return not (key_aliases.flag(text_of(value_of(entry, *key_aliases.DONE))) or reason_left_out(entry))


def _subtasks(story: Story) -> list[Any]:
    subtasks = value_of(story.model_extra, *key_aliases.SUBTASKS)
    return subtasks if isinstance(subtasks, list) else []


def _subtask_id(story: Story, position: int, subtask: object) -> str:
    own = text_of(value_of(subtask, "id")) or str(position)
    return f"{story.id}.{own}" if own.isdigit() else own


def remove_subtasks_left_out(story: Story) -> list[str]:
    """Remove them, because the agent is shown a story's subtasks. Return their names."""
    subtasks = _subtasks(story)
    reasons = [(_subtask_id(story, number, each), reason_left_out(each)) for number, each in enumerate(subtasks, 1)]
    subtasks[:] = [each for each in subtasks if not reason_left_out(each)]
    return [f"{subtask_id} ({reason})" for subtask_id, reason in reasons if reason]
