"""Reads an agent's final message."""

import json
import re
from itertools import pairwise
from typing import Any

from pydantic import ValidationError

from ralph_bot.errors import BadInput
from ralph_bot.loop.result import Failure, Fault, Outcome, Report, Verdict
from ralph_bot.model import complaints
from ralph_bot.plan.story import Plan
from ralph_bot.text.inert import shortened

_PROMISE = re.compile(r"<promise>\s*(COMPLETE|FAILED)\b:?(.*?)</promise>", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*"')
_SYNONYMS = {"complete": "done", "completed": "done", "success": "done", "partial": "more", "continue": "more"}
# How models fill in a field that they have nothing to put in.
_NOTHING = re.compile(r"(?i)\s*(?:none|null|n/?a|not applicable|-)?\.?\s*")
_LISTS = ("decisions", "learnings", "assumptions")


def own_words(text: str, prompt: str) -> str:
    """The message without any echo of the prompt."""
    asked = [line.strip() for line in prompt.splitlines() if re.search(r"\w", line)]
    # An agent may print the prompt quoted, or in part. A marker on a line of its own is known by the line before it.
    echoes = {
        (before if _PROMISE.fullmatch(line) else "", line)
        for before, line in pairwise(["", *asked])
        if "<promise>" in line
    }
    own, previous = [], ""
    for line in text.replace(prompt.strip(), "").splitlines():
        if not any(before in previous and echo in line for before, echo in echoes):
            own.append(line)
        previous = line if re.search(r"\w", line) else previous
    return "\n".join(own)


def last_object(text: str, *keys: str) -> tuple[dict[str, Any], str] | None:
    """The last JSON object that has one of the keys, and the text before it."""
    decoder, found, position, failures = json.JSONDecoder(strict=False), None, 0, 0
    while failures < 1000 and (start := _OBJECT_START.search(text, position)):
        try:
            document, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position, failures = start.end(), failures + 1
            continue
        if any(key in document for key in keys):
            # JSON can spell half a surrogate pair, which nothing downstream could store.
            found = json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace")), start.start()
    return (found[0], text[: found[1]]) if found else None


def read_report(text: str, default: Outcome) -> Report:
    """A missing or half-valid report is no failure: what can be used is used."""
    fields, before = last_object(text, "outcome") or last_object(text, "verify", "weakening_reason") or ({}, text)
    outcome = str(fields.pop("outcome", None) or default).strip().lower()
    promises = _PROMISE.findall(text)
    if promises and promises[-1][0] == "FAILED":
        outcome, fields["summary"] = Outcome.FAILED, promises[-1][1].strip() or fields.get("summary", "")
    elif default is Outcome.MORE and outcome in (Outcome.DONE, Outcome.MORE):
        outcome = Outcome.DONE if promises else Outcome.MORE
    fields |= {name: [fields[name]] for name in _LISTS if isinstance(fields.get(name), str)}
    if isinstance(fields.get("notes"), list):
        fields["notes"] = "\n".join(map(str, fields["notes"]))
    try:
        report = Report.model_validate(fields)
    except ValidationError as error:
        spoilt = {fault["loc"][0] for fault in error.errors()}
        report = Report.model_validate({name: value for name, value in fields.items() if name not in spoilt})
    outcome = _SYNONYMS.get(outcome, outcome)
    # An outcome that Ralph does not know, such as "blocked", is not a claim of success.
    report.outcome = Outcome(outcome) if outcome in list(Outcome) else Outcome.FAILED
    prose = _PROMISE.sub("", before).strip().removesuffix("json").rstrip("`\n ")
    report.summary = report.summary or shortened(prose.rpartition("\n\n")[2][-2000:], 600)
    if _NOTHING.fullmatch(report.verify or ""):
        report.verify = None
    if _NOTHING.fullmatch(report.weakening_reason):
        report.weakening_reason = ""
    if report.outcome is Outcome.QUESTION:
        report.question = report.question or report.summary or report.notes
    return report


def read_planned(text: str) -> Plan | Failure | None:
    if (found := last_object(text, "userStories", "stories")) is None:
        return None
    document = found[0]
    stories = document.pop("stories", None) if "userStories" not in document else document["userStories"]
    if isinstance(stories, list):
        stories = [{"priority": n, **story} if isinstance(story, dict) else story for n, story in enumerate(stories, 1)]
    try:
        known = {field.alias for field in Plan.model_fields.values()}
        return Plan.model_validate(
            {key: value for key, value in document.items() if key in known} | {"userStories": stories}
        )
    except (ValidationError, BadInput) as error:
        detail = "\n".join(complaints(error)[:20]) if isinstance(error, ValidationError) else str(error)
        return Failure(fault=Fault.INVALID, message="The answer is not a valid plan.", detail=detail)


def read_verdict(text: str) -> Verdict | None:
    found = last_object(text, "unmet")
    try:
        return Verdict.model_validate(found[0]) if found else None
    except ValidationError:
        return None
