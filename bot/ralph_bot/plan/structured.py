"""A plan from the data of a JSON or YAML document, in any of its dialects, such as those of Task Master and beads."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from ralph_bot.errors import BadInput
from ralph_bot.model import validation_errors
from ralph_bot.plan import key_aliases
from ralph_bot.plan.goal import Goal, goal_of
from ralph_bot.plan.key_aliases import text_of, texts_of, value_of
from ralph_bot.plan.limits import check_count, check_nesting
from ralph_bot.plan.selection import ListedTask, select
from ralph_bot.plan.story import Plan, Story

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_LEFT_OUT_FLAGS = ("cancelled", "canceled", "deferred", "skipped", "optional")


def _story_list_key(document: dict[str, Any], name: str) -> str:
    named = [key for wanted in key_aliases.STORY_LIST for key in document if key_aliases.fold(key) == wanted]
    if not named:
        keys = ", ".join(f"`{key}`" for key in list(document)[:8]) or "none"
        raise BadInput(
            f"{name} has no stories. Put them in a list named `userStories`, `stories`, `features` or `tasks`. "
            f"The keys that it has: {keys}."
        )
    filled = [key for key in named if document[key]]
    # If there is another list, `acceptance_criteria` applies to the whole plan.
    filled = [key for key in filled if key_aliases.fold(key) != "acceptancecriteria"] or filled
    rich = [key for key in filled if isinstance(document[key], list) and isinstance(document[key][0], dict)]
    if len(rivals := rich or filled) > 1:
        raise BadInput(f"{name} has stories under both `{rivals[0]}` and `{rivals[1]}`. Put them in one list.")
    return (rivals or named)[0]


def path_to_stories(data: object, name: str) -> list[str]:
    """Return the keys that lead to the list of stories. Task Master has a tag first: `{"master": {"tasks": []}}`."""
    if not isinstance(data, dict):
        return []
    tags = _tags(data)
    if not tags or key_aliases.key_for(data, key_aliases.STORY_LIST):
        return [_story_list_key(data, name)]
    filled = [tag for tag in tags if tags[tag]] or list(tags)[:1]
    if len(filled) > 1 and "master" not in filled:
        raise BadInput(
            f"{name} has tasks under both `{filled[0]}` and `{filled[1]}`, and none under `master`. "
            "Move the tasks to build to the tag `master`."
        )
    tag = "master" if "master" in filled else filled[0]
    return [tag, _story_list_key(data[tag], name)]


def _tags(document: dict[str, Any]) -> dict[str, list[Any]]:
    lists = {tag: value_of(value, "tasks") for tag, value in document.items()}
    return {tag: tasks for tag, tasks in lists.items() if isinstance(tasks, list)}


def plan_from(data: object, name: str) -> tuple[Plan, list[ListedTask]]:
    """Return the plan, and every task in the document's list."""
    document = _storable(data, name, 1)
    document = document if isinstance(document, dict) else {"userStories": document}
    if (goal := _take_goal(document, name)) and not key_aliases.key_for(document, key_aliases.STORY_LIST):
        document["userStories"] = []
    *chosen, key = path_to_stories(document, name)
    tags = _tags(document) if chosen else {}
    other_tags = [f"{tag} (another tag)" for tag in tags if tag not in chosen and any(map(is_open, tags[tag]))]
    if chosen:
        document = {label: value for label, value in document.items() if label not in tags} | document[chosen[0]]
    entries = document.pop(key) or []
    if not (entries or goal):
        raise BadInput(f'{name} has no stories. Add at least one, such as {{"title": "Add a login page"}}.')
    if not isinstance(entries, list):
        raise BadInput(f"{name} must hold its stories as a list. Write `{key}` as [{{...}}, {{...}}].")
    check_count(len(entries), name)
    fields = _Fields(document, name)
    tasks = _tasks(entries, name)
    selected = select(tasks, name) if tasks else Plan(user_stories=[])
    subtasks = [each for story in selected.user_stories for each in _remove_subtasks_left_out(story)]
    epics = [task.story for task in tasks if task.is_epic and not (task.story.passes or task.left_out)]
    context = [fields.text("context"), *(f"Epic {epic.id}: {epic.title}\n{epic.description}" for epic in epics)]
    values = {
        "project": fields.text("project", "name", "title"),
        "branchName": fields.text("branchname") or None,
        "description": fields.text("description"),
        "context": "\n\n".join(part.strip() for part in context if part),
        "verifyCommand": fields.command("verifycommand", *key_aliases.VERIFY),
        "assumptions": texts_of(fields.take("assumptions")),
        "specs": texts_of(fields.take("specs")),
        "proposed": fields.take("proposed"),
        "leftOut": [*texts_of(fields.take("leftout")), *selected.left_out, *subtasks, *other_tags],
        "userStories": selected.user_stories,
        "measuredGoal": goal,
    }
    try:
        return Plan.model_validate(fields.rest(Plan) | values), tasks
    except ValidationError as error:
        raise BadInput(f"{name}: {'; '.join(validation_errors(error))}. Correct or remove that key.") from error


def _take_goal(document: dict[str, Any], name: str) -> Goal | None:
    """Remove the goal's keys. One that holds no text, and a `target` with no `measure`, are the author's own."""
    keys = {field: key_aliases.key_for(document, [key_aliases.fold(field)]) for field in Goal.model_fields}
    commands = {field: key for field, key in keys.items() if key and isinstance(document[key], str)}
    commands.pop("target", None)
    if "measure" in commands and (target := keys["target"]):
        commands["target"] = target
    texts = {field: text_of(document.pop(key)).replace("\xa0", " ") for field, key in commands.items()}
    return goal_of({field: re.sub(r"^`([^`]+)`$", r"\1", text) for field, text in texts.items()}, name)


def _tasks(entries: list[Any], name: str) -> list[ListedTask]:
    read = [_story(entry, f"{name}, story {position}") for position, entry in enumerate(entries, 1)]
    ids = key_aliases.numbered([values["id"] for values in read])
    last = max((values["priority"] for values in read if values["priority"] is not None), default=0)
    for values, story_id in zip(read, ids, strict=True):
        values["id"] = story_id
        if values["priority"] is None:
            values["priority"] = last = last + 1
    return [_task_of(Story.model_validate(values), entry) for values, entry in zip(read, entries, strict=True)]


def _story(entry: object, where: str) -> dict[str, Any]:
    if not isinstance(entry, dict | str):
        raise BadInput(f'{where} is {json.dumps(entry)[:40]}. Write it as {{"title": "..."}}.')
    fields = _Fields(entry if isinstance(entry, dict) else {"title": entry}, where)
    description = fields.text("description")
    title = fields.text(*key_aliases.TITLE) or description.partition("\n")[0]
    if not title:
        raise BadInput(f"{where} has no title. Give it a `title` or a `description`.")
    dependencies = fields.take(*key_aliases.DEPENDENCIES)
    blockers = [target for kind, target in _edges_of(dependencies) if kind == "blocks"]
    criteria = texts_of(fields.take(*key_aliases.CRITERIA)) or texts_of(fields.take("steps"))
    values = {
        "id": fields.text("id"),
        "title": " ".join(title.split()),
        "description": description,
        "acceptanceCriteria": criteria or texts_of(fields.take("teststrategy")),
        "priority": fields.priority(),
        "passes": fields.done(),
        "notes": fields.text("notes"),
        "dependsOn": None if dependencies is None else blockers,
        "verify": fields.command(*key_aliases.VERIFY),
    }
    return fields.rest(Story) | values


class _Fields:
    """Hands out an object's keys one by one. The keys that remain are the author's own."""

    def __init__(self, values: dict[str, Any], where: str) -> None:
        self.values, self.where = dict(values), where
        self.keys = {key_aliases.fold(key): key for key in reversed(values)}

    def take(self, *spellings: str) -> Any:
        key = next((self.keys.pop(wanted) for wanted in spellings if wanted in self.keys), None)
        return None if key is None else self.values.pop(key)

    def text(self, *spellings: str) -> str:
        return text_of(self.take(*spellings))

    def command(self, *spellings: str) -> str | None:
        value = self.take(*spellings)
        commands = [] if isinstance(value, bool) else [each.replace("\xa0", " ") for each in texts_of(value)]
        if len(commands) > 1:
            # Without parentheses, `a; b` would hide a failure of a, and `cd` would affect the next command.
            commands = [f"({each})" if re.search(r"[;|&]|^cd ", each) else each for each in commands]
        return " && ".join(commands) or None

    def priority(self) -> int | None:
        if not (text := self.text("priority")):
            return None
        if (rank := key_aliases.urgency(text)) is None:
            raise BadInput(f"{self.where} has the priority `{text[:40]}`. Use a whole number, high, medium or low.")
        return rank

    def done(self) -> bool:
        key = next((wanted for wanted in key_aliases.DONE if wanted in self.keys), "")
        text = self.text(key) if key else ""
        if (done := key_aliases.flag(text)) is None and key != "status" and not key_aliases.reason_left_out(text):
            raise BadInput(f"{self.where} has `{key}` set to `{text[:40]}`. Use true or false.")
        return bool(done)

    def rest(self, model: type[Plan] | type[Story]) -> dict[str, Any]:
        """Ralph sets the model's other fields, such as `sourceFile`, for itself, whatever a document says."""
        reserved = {key_aliases.fold(field) for field in model.model_fields}
        return {key: value for key, value in self.values.items() if key_aliases.fold(key) not in reserved}


def _storable(value: Any, name: str, depth: int) -> Any:
    """Return a deep copy within the nesting limit, without NUL characters or half surrogate pairs."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list | dict):
        check_nesting(depth, name)
    if isinstance(value, list):
        return [_storable(item, name, depth + 1) for item in value]
    if isinstance(value, dict):
        return {_storable(key, name, depth): _storable(item, name, depth + 1) for key, item in value.items()}
    return value


def _task_of(story: Story, entry: object) -> ListedTask:
    edges = _edges_of(value_of(entry, *key_aliases.DEPENDENCIES))
    issue_type = text_of(value_of(entry, "issuetype")).lower()
    # beads omits an empty list, and gives a child the id of its parent and a number.
    if issue_type and story.depends_on is None:
        story.depends_on = []
    parents = [target for kind, target in edges if kind == "parentchild"]
    parent = parents[0] if parents else story.id.rpartition(".")[0] if issue_type else None
    return ListedTask(
        story, _reason_left_out(entry), issue_type == "epic", parent, [name for name, _ in _subtasks(story)]
    )


def _edges_of(dependencies: object) -> list[tuple[str, str]]:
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


def _reason_left_out(entry: object) -> str:
    for key in key_aliases.DONE:
        if reason := key_aliases.reason_left_out(text_of(value_of(entry, key))):
            return reason
    return next((key for key in _LEFT_OUT_FLAGS if text_of(value_of(entry, key)).lower() == "true"), "")


def is_open(entry: object) -> bool:
    return not (key_aliases.flag(text_of(value_of(entry, *key_aliases.DONE))) or _reason_left_out(entry))


def _subtasks(story: Story) -> Iterator[tuple[str, object]]:
    subtasks = value_of(story.model_extra, *key_aliases.SUBTASKS)
    for position, subtask in enumerate(subtasks if isinstance(subtasks, list) else [], 1):
        own = text_of(value_of(subtask, "id")) or str(position)
        yield f"{story.id}.{own}" if own.isdigit() else own, subtask


def _remove_subtasks_left_out(story: Story) -> list[str]:
    """Remove them, because the agent is shown a story's subtasks. Return their names."""
    names = [f"{name} ({reason})" for name, each in _subtasks(story) if (reason := _reason_left_out(each))]
    if names:
        subtasks = value_of(story.model_extra, *key_aliases.SUBTASKS)
        subtasks[:] = [each for each in subtasks if not _reason_left_out(each)]
    return names
