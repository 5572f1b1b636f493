"""Reads an agent's final message: its JSON report, plan or verdict, and its `<promise>` markers."""

import json
import re
from bisect import bisect
from contextlib import suppress
from itertools import pairwise
from typing import Any

import json_repair
from pydantic import ValidationError

from ralph_bot.errors import BadInput
from ralph_bot.loop.model.pull_text import PullAnswer
from ralph_bot.loop.model.report import CriterionTests, Outcome, Report, ReviewFinding, ReviewVerdict
from ralph_bot.loop.model.result import Failure, Fault
from ralph_bot.model import validation_errors
from ralph_bot.plan.story import Plan
from ralph_bot.text.sanitize.escape import shortened

MAX_FINDINGS = 50
_MAX_CRITERIA = 100
# Each attempt to parse JSON can read the whole text. So only this many are made, and this many before any one key.
_MAX_STARTS, _STARTS_PER_KEY = 1000, 200
_OBJECT_START = re.compile(r'\{\s*"')
_SYNONYMS = {
    **dict.fromkeys(("complete", "completed", "finished", "success", "succeeded", "pass", "passed", "ok"), "done"),
    **dict.fromkeys(("partial", "continue"), "more"),
    "answered": "answer",
}
_LOOSE_OUTCOME = re.compile(r"""(?i)["']outcome["']\s*:\s*["'](done|more|failed|question|answer|partial|blocked)["']""")
_LONGEST_REPORT = 20_000
_CODE_SPAN = re.compile(r"\s*`([^`]+)`\s*")
# Matches what models write in a field when they have nothing to say.
_NOTHING = re.compile(r"(?i)\s*(?:none|null|n/?a|not applicable|-)?\.?\s*")
_PLAN_KEYS = ("userStories", "stories", "measuredGoal")
_LISTS = ("decisions", "learnings", "assumptions", "acceptanceCriteria", "pages")
# A marker's text ends at the next marker, so that many unclosed ones take linear time.
MARKER = re.compile(r"<promise>\s*+(COMPLETE|FAILED)\b:?((?:(?!</?promise>).)*+)</promise>", re.DOTALL)
_CONTEXT = 300
_SENTENCE_END = re.compile(r"[.!?][*_`\"')]*\s|\n")
_LATER = re.compile(r"(?i)(?:\b(?:will|shall|would|should|must|if|when|once|until|unless|going to)|['’]ll)\b(?! now)")
_DENIED = re.compile(r"(?i)\b(?:not|never|cannot)\b|n['’]t\b")
_SAYS = r"(?:output|emit|write|say|print|give|send|include|return|claim|use)(?: the)?[ `*\"']*$"
_FAILURE_NOT_MEANT = re.compile(
    rf"(?i)(?:(?:not|n['’]t|never)(?: yet)? |\b(?:if|unless)\b.*\b(?:will|would|ll) ){_SAYS}"
)
_SENTENCE_GOES_ON = re.compile(r"[`*_\"']*,? +[a-z]")


def without_prompt_echo(text: str, prompt: str) -> str:
    """Return the agent's message without any echo of the prompt."""
    asked = [line.strip() for line in prompt.splitlines() if re.search(r"\w", line)]
    # An agent may print the prompt quoted, or in part. A marker on a line of its own is known by the line before it.
    echoes = {
        (before if MARKER.fullmatch(line) else "", line)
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
    """Return the last JSON object that has one of the keys, and the text before it."""
    found = _last_object(text, keys)
    return (found[0], text[: found[1]]) if found else None


def _last_object(text: str, keys: tuple[str, ...]) -> tuple[dict[str, Any], int, int] | None:
    decoder, found, position = json.JSONDecoder(strict=False), None, 0
    for start in _object_starts(text, keys):
        if start < position:
            continue
        try:
            document, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        if any(key in document for key in keys):
            found = _storable(document), start, position
    return found


def _storable(document: Any) -> Any:
    """JSON can contain half a surrogate pair, which cannot be stored as UTF-8."""
    return json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace"))


def _object_starts(text: str, keys: tuple[str, ...]) -> list[int]:
    """Return the places where an object may begin. If there are many, return those just before the last keys."""
    starts = [found.start() for found in _OBJECT_START.finditer(text)]
    if len(starts) <= _MAX_STARTS:
        return starts
    near: set[int] = set()
    for key in reversed(list(re.finditer(rf'"(?:{"|".join(keys)})"\s*+:', text))[-_MAX_STARTS:]):
        index = bisect(starts, key.start())
        near.update(starts[max(0, index - _STARTS_PER_KEY) : index])
        if len(near) >= _MAX_STARTS:
            break
    return sorted(near)


def _last_report(text: str) -> tuple[dict[str, Any], str]:
    """Return the report's fields and the text before it. Invalid JSON counts too, or a failure could pass."""
    valid = _last_object(text, ("outcome",))
    end = valid[2] if valid else 0
    for outcome in list(_LOOSE_OUTCOME.finditer(text, end))[-1:]:
        start = f"\n{text}".rfind("\n{", end, outcome.start() + 1)
        if start >= 0 and not re.search(r"\n[\n}]", text[start : outcome.start()]):
            fields = _repaired(text[start : start + _LONGEST_REPORT])
            # The prompt's own examples have a placeholder for the question or the answer.
            if fields.get(outcome[1]) != "TEXT":
                return {**fields, "outcome": outcome[1]}, text[:start]
    return (valid[0], text[: valid[1]]) if valid else last_object(text, "verify", "weakening_reason") or ({}, text)


def _repaired(text: str) -> dict[str, Any]:
    """Return what can be read of the invalid report with which the text starts. It may be inside another object."""
    with suppress(RecursionError, ValueError, StopIteration):
        first = next(found for found in _listed(_storable(json_repair.loads(text))) if isinstance(found, dict))
        return next(found for found in (first, *first.values()) if isinstance(found, dict) and "outcome" in found)
    return {}


def read_report(text: str, default: Outcome) -> Report:
    """Read the agent's report. A missing or partly invalid report is no failure, and its valid fields are used."""
    fields, before = _last_report(text)
    given = promises(text)
    is_missing = not (fields or given)
    outcome = str(fields.pop("outcome", None) or default).strip().lower()
    outcome = _SYNONYMS.get(outcome, outcome)
    if given and given[-1][0] == "FAILED":
        outcome, fields["summary"] = Outcome.FAILED, given[-1][1].strip() or fields.get("summary", "")
    elif default is Outcome.MORE and outcome in (Outcome.DONE, Outcome.MORE):
        outcome = Outcome.DONE if given else Outcome.MORE
    fields |= {name: [fields[name]] for name in _LISTS if isinstance(fields.get(name), str)}
    for name, between in (("notes", "\n"), ("weakening_reason", " "), ("verify", " && ")):
        if isinstance(fields.get(name), list):
            fields[name] = between.join(map(str, fields[name]))
    fields["criteria"] = _criteria(fields.get("criteria"))
    # A review's answer has no outcome, so it is not among these fields.
    verdict, _ = last_object(text, "unmet") or ({}, "")
    fields["pull_request"] = _pull_answer(fields.get("pull_request") or verdict.get("pull_request"))
    try:
        report = Report.model_validate(fields)
    except ValidationError as error:
        invalid = {fault["loc"][0] for fault in error.errors()}
        report = Report.model_validate({name: value for name, value in fields.items() if name not in invalid})
    prose = MARKER.sub("", before).strip().removesuffix("json").rstrip("`\n ")
    summary = report.summary or shortened(prose.rpartition("\n\n")[2][-2000:], 600)
    verify = quoted[1] if (quoted := _CODE_SPAN.fullmatch(report.verify or "")) else report.verify
    return report.replace(
        # An outcome that Ralph does not know, such as "blocked", is not a claim of success.
        outcome=outcome if outcome in list(Outcome) else Outcome.FAILED,
        summary=summary,
        is_missing=is_missing,
        verify=None if _NOTHING.fullmatch(report.verify or "") else verify,
        weakening_reason="" if _NOTHING.fullmatch(report.weakening_reason) else report.weakening_reason,
        answer=report.answer or (report.summary or prose if outcome == Outcome.ANSWER else ""),
        question=report.question or (summary or report.notes if outcome == Outcome.QUESTION else ""),
    )


def _pull_answer(value: Any) -> PullAnswer | None:
    """Read each part that can be used. An empty text leaves its part as it is."""
    if not isinstance(value, dict):
        return None
    texts = {part: text for part in ("title", "template") if isinstance(text := value.get(part), str)}
    labels = None if value.get("labels") is None else list(map(str, _listed(value["labels"])))[:100]
    return PullAnswer(**{part: text for part, text in texts.items() if not _NOTHING.fullmatch(text)}, labels=labels)


def _criteria(value: Any) -> list[CriterionTests]:
    """Read the mapping from criteria to tests, also as `{"1": [...]}`. An entry with no number is left out."""
    if isinstance(value, dict):
        value = [value] if "criterion" in value else [{"criterion": key, "tests": value[key]} for key in value]
    entries = [entry for entry in _listed(value) if isinstance(entry, dict)][:_MAX_CRITERIA]
    return [
        CriterionTests(criterion=int(number[0]), tests=list(map(str, _listed(entry.get("tests"))))[:_MAX_CRITERIA])
        for entry in entries
        if (number := re.match(r"[0-9]{1,4}\b", str(entry.get("criterion"))))
    ]


def has_stories(text: str) -> bool:
    """Return whether the message ends with a plan, and not with a report on work that is done."""
    fields, _ = last_object(text, *_PLAN_KEYS, "outcome") or ({}, "")
    is_broken_plan = not fields and re.search(r'"userStories"\s*:\s*\[\s*[^\s\]]', text)
    return bool(
        fields.get("userStories") or (any(map(fields.get, _PLAN_KEYS)) and "outcome" not in fields) or is_broken_plan
    )


def read_learnings(text: str) -> list[str]:
    fields, _ = last_object(text, *_PLAN_KEYS) or ({}, "")
    return list(map(str, _listed(fields.get("learnings"))))


def read_planned(text: str) -> Plan | Failure | None:
    if (found := last_object(text, *_PLAN_KEYS)) is None:
        return None
    document = found[0]
    stories = document.pop("stories", []) if "userStories" not in document else document["userStories"]
    if isinstance(stories, list):
        stories = [{"priority": n, **story} if isinstance(story, dict) else story for n, story in enumerate(stories, 1)]
    try:
        known = {field.alias for field in Plan.model_fields.values()}
        return Plan.model_validate({key: document[key] for key in document if key in known} | {"userStories": stories})
    except (ValidationError, BadInput) as error:
        detail = "\n".join(validation_errors(error)[:20]) if isinstance(error, ValidationError) else str(error)
        return Failure(fault=Fault.INVALID, message="The answer is not a valid plan.", detail=detail)


def read_verdict(text: str) -> ReviewVerdict | None:
    """Read the review leniently, because a missing verdict costs another call."""
    if (found := last_object(text, "unmet")) is None:
        return None
    fields = found[0]
    try:
        return ReviewVerdict(
            summary=fields.get("summary") or "",
            confirmed=list(map(str, _listed(fields.get("confirmed")))),
            unmet=list(map(_finding, _listed(fields["unmet"])[:MAX_FINDINGS])),
            dismissed=_dismissed(fields.get("dismissed")),
            read=re.findall(r"\b[0-9a-f]{6}\b", str(fields.get("read"))),
        )
    except ValidationError:
        return None


def _dismissed(value: Any) -> dict[int, str]:
    """Read the dismissed warnings, also as `{"W1": REASON}`. One with no reason stays."""
    if isinstance(value, dict) and "warning" not in value:
        value = [{"warning": key, "reason": value[key]} for key in value]
    entries = (entry for entry in _listed(value) if isinstance(entry, dict) and entry.get("reason"))
    numbered = ((re.fullmatch(r"(?i)W?([0-9]{1,4})", str(each.get("warning"))), each["reason"]) for each in entries)
    return {int(number[1]): str(reason) for number, reason in numbered if number}


def _finding(item: Any) -> ReviewFinding:
    fields = item if isinstance(item, dict) else {"title": item}
    criteria, detail = _listed(fields.get("criteria")), fields.get("detail") or ""
    story = str(fields["story"]) if fields.get("story") else None
    title = fields.get("title") or next(iter(criteria), detail or None)
    command = " && ".join(map(str, _listed(fields.get("reproduce")))) or None
    known = {"story": story, "title": title, "criteria": criteria, "detail": detail, "reproduce": command}
    line = re.match(r"L?([0-9]{1,9})", str(fields.get("line")))
    return ReviewFinding.model_validate(known | {"path": str(fields.get("path") or ""), "line": line and line[1]})


def _listed(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [] if not value or _NOTHING.fullmatch(str(value)) else [value]


def promises(text: str) -> list[tuple[str, str]]:
    """Return the kind and the text of each marker that the agent gives, and does not merely mention."""
    return [(marker[1], marker[2]) for marker in MARKER.finditer(text) if not _is_mentioned(text, marker)]


def _is_mentioned(text: str, marker: re.Match[str]) -> bool:
    before = _SENTENCE_END.split(text[max(0, marker.start() - _CONTEXT) : marker.start()])[-1]
    goes_on = _SENTENCE_GOES_ON.match(text[marker.end() : marker.end() + _CONTEXT])
    # A failure often comes with words such as "cannot", and to overlook one would let a story pass.
    if marker[1] == "FAILED":
        return bool(_FAILURE_NOT_MEANT.search(before))
    return bool(goes_on or _LATER.search(before) or _DENIED.search(before))
