"""A plan from the data of a JSON or YAML document, in any of its dialects."""

import json
import re
from typing import Any

from pydantic import ValidationError

from ralph_bot.errors import BadInput
from ralph_bot.model import validation_errors
from ralph_bot.plan import key_aliases
from ralph_bot.plan.limits import check_count, check_nesting
from ralph_bot.plan.selection import Task, select
from ralph_bot.plan.story import Plan, Story
from ralph_bot.plan.trackers import edges_of, remove_subtasks_left_out, task_of, without_tags
from ralph_bot.plan.values import text_of, texts_of

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def story_list_key(document: dict[str, Any], name: str) -> str:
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


def plan_from(data: object, name: str) -> tuple[Plan, list[int]]:
    """Return the plan, and the index of each of its stories in the document's list."""
    data = _storable(data, name, 1)
    document = data if isinstance(data, dict) else {"userStories": data}
    document, other_tags = without_tags(document, name)
    key = story_list_key(document, name)
    entries = document.pop(key)
    if not entries:
        raise BadInput(f'{name} has no stories. Add at least one, such as {{"title": "Add a login page"}}.')
    if not isinstance(entries, list):
        raise BadInput(f"{name} must hold its stories as a list. Write `{key}` as [{{...}}, {{...}}].")
    check_count(len(entries), name)
    fields = _Fields(document, name)
    # Ralph decides these for itself, whatever a document says.
    for ignored in ("sourcefile", "openended"):
        fields.take(ignored)
    tasks = _tasks(entries, name)
    selection = select(tasks, name)
    subtasks = [each for story in selection.stories for each in remove_subtasks_left_out(story)]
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
        "leftOut": [*texts_of(fields.take("leftout")), *selection.left_out, *subtasks, *other_tags],
        "userStories": selection.stories,
    }
    try:
        return Plan.model_validate(fields.rest(Plan) | values), selection.positions
    except ValidationError as error:
        raise BadInput(f"{name}: {'; '.join(validation_errors(error))}. Correct or remove that key.") from error


def _tasks(entries: list[Any], name: str) -> list[Task]:
    # Reading an entry removes its keys.
    copies = [dict(entry) if isinstance(entry, dict) else entry for entry in entries]
    read = [_story(entry, f"{name}, story {position}") for position, entry in enumerate(copies, 1)]
    ids = key_aliases.numbered([values["id"] for values in read])
    last = max((values["priority"] for values in read if values["priority"] is not None), default=0)
    for values, story_id in zip(read, ids, strict=True):
        values["id"] = story_id
        if values["priority"] is None:
            values["priority"] = last = last + 1
    return [task_of(Story.model_validate(values), entry) for values, entry in zip(read, entries, strict=True)]


def _story(entry: object, where: str) -> dict[str, Any]:
    if not isinstance(entry, dict | str):
        raise BadInput(f'{where} is {json.dumps(entry)[:40]}. Write it as {{"title": "..."}}.')
    fields = _Fields(entry if isinstance(entry, dict) else {"title": entry}, where)
    description = fields.text("description")
    title = fields.text(*key_aliases.TITLE) or description.partition("\n")[0]
    if not title:
        raise BadInput(f"{where} has no title. Give it a `title` or a `description`.")
    dependencies = fields.take(*key_aliases.DEPENDENCIES)
    blockers = [target for kind, target in edges_of(dependencies) if kind == "blocks"]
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
        self.values, self.where = values, where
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
