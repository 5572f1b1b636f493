"""Decides which headings of a Markdown plan are stories."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

from ralph_bot.plan.checklist import outer_boxes
from ralph_bot.plan.labels import Label, label_of, labelled
from ralph_bot.plan.outline import Heading, Outline

_DONE = r"(?:\[[xX]\]|✅|[(\[](?:done|completed?)[)\]])"
# Between two words, as in "Show ✅ beside paid orders", it is a part of the title.
_NOT_A_WORD = rf"(?!(?<=[^\W\d] )(?:{_DONE}|\[ \]) (?!done\b|completed?\b)[^\W\d])"
DONE_MARK = re.compile(_NOT_A_WORD + _DONE, re.IGNORECASE)
OPEN_MARK = re.compile(rf"{_NOT_A_WORD}\[ \]", re.IGNORECASE)
_MARK = re.compile(rf"{DONE_MARK.pattern}|{OPEN_MARK.pattern}", re.IGNORECASE)
_NUMBER = r"\d{1,6}(?:\.\d{1,6}){0,5}[a-z]?"
_THEN = r"(?:(?P<mark> ?[:：]|[.)](?!\d)| [—–-])\s*|\s+|$)(?P<title>.*)"
KEYED = re.compile(
    r"(?:(?:user )?story:? |task:? )?[\[*]{0,2}"
    rf"(?P<id>(?P<family>[a-z][a-z0-9]{{0,11}}(?:-[a-z]{{1,12}})?-|us){_NUMBER})"
    rf"[\]*]{{0,2}}{_THEN}",
    re.IGNORECASE,
)
_NAMED = re.compile(rf"(?P<family>(?:user )?[^\W\d]{{1,20}}) ?#?(?P<id>{_NUMBER})?{_THEN}", re.IGNORECASE)
_NUMBERED = re.compile(rf"(?P<id>{_NUMBER})(?P<family>){_THEN}")
_STORY_WORDS = ("us", "us-", "story", "user story", "story-", "task", "task-", "feature")


class _Form(IntEnum):
    """Ranks the forms of a heading. The stronger wins, so numbered steps under `US-001` belong to that story."""

    PLAIN = 0
    NUMBERED = 1
    NAMED = 2
    KEYED = 3


@dataclass(frozen=True, eq=False)
class StoryHeading:
    heading: Heading
    form: _Form
    family: str
    id: str | None
    title: str


def story_headings(outline: Outline) -> list[StoryHeading]:
    candidates = [found for heading in outline.headings.values() if (found := _candidate(heading))]
    family_size = Counter((each.form, each.family) for each in candidates)
    proven = [each for each in candidates if _is_story(outline, each, family_size[each.form, each.family])]
    strongest = max((each.form for each in proven), default=_Form.PLAIN)
    weaker = [each for each in proven if each.form is not strongest and each.family in _STORY_WORDS]
    proven = _innermost([each for each in proven if each.form is strongest])
    if strongest is _Form.PLAIN and len(proven) < 2:
        return []
    if len(proven) == 1 and family_size[strongest, proven[0].family] == 1 and _is_a_section(outline, proven[0]):
        return _innermost(weaker)
    # A story that lacks criteria is still one if it is written like those that have them.
    families = {(each.form, each.family) for each in proven if each.family}
    places = {(each.heading.parent, each.heading.level) for each in proven}
    chosen = {each.heading for each in (*proven, *weaker)}
    for each in candidates:
        is_sibling = (each.heading.parent, each.heading.level) in places
        if (each.form, each.family) in families or (is_sibling and (each.id or _has_criteria(outline, each.heading))):
            chosen.add(each.heading)
    inner = {each.heading for each in proven}
    picked = [each for each in candidates if each.heading in chosen and inner.isdisjoint(each.heading.ancestors())]
    return _innermost(picked)


def _is_a_section(outline: Outline, only: StoryHeading) -> bool:
    """Return whether a heading such as "UTF-8 support" or "1.0 release" only looks as if it had an id."""
    heading = only.heading
    if only.family in _STORY_WORDS or _has_criteria(outline, heading):
        return False
    boxes = outer_boxes(outline, set(range(heading.line, heading.end)))
    return any(box.under is not Label.BACKGROUND for box in boxes)


def _candidate(heading: Heading) -> StoryHeading | None:
    text = re.sub(r"^[^\w\[]+", "", " ".join(_MARK.sub("", heading.text).replace("**", "").split()))
    if match := KEYED.fullmatch(text):
        return StoryHeading(heading, _Form.KEYED, match["family"].lower(), match["id"], match["title"] or text)
    if (match := _NAMED.fullmatch(text)) and (match["id"] or match["mark"]) and match["title"]:
        if label_of(text[: match.start("title")]) is Label.OTHER or match["family"].lower() in _STORY_WORDS:
            return StoryHeading(heading, _Form.NAMED, match["family"].lower(), match["id"], match["title"])
        return None
    if (match := _NUMBERED.fullmatch(text)) and match["title"]:
        # "2. Goals" is a section, but "2.1 Filter by priority" is a story.
        label = label_of(match["title"])
        is_section = label is not Label.OTHER and (label is not Label.WORK or len(match["title"].split()) < 3)
        return None if is_section else StoryHeading(heading, _Form.NUMBERED, "", match["id"], match["title"])
    return StoryHeading(heading, _Form.PLAIN, "", None, text) if text and label_of(text) is Label.OTHER else None


def _is_story(outline: Outline, candidate: StoryHeading, family_size: int) -> bool:
    heading = candidate.heading
    is_story_word = candidate.family in _STORY_WORDS
    if candidate.form is _Form.PLAIN:
        return _has_criteria(outline, heading)
    if is_story_word and candidate.id and (family_size > 1 or candidate.form is _Form.KEYED):
        return True
    if candidate.form is _Form.NAMED and family_size < 2:
        # Alone, "Feature: dark mode" over prose and criteria is the title of an ordinary issue.
        is_title = heading.level == 1 or _has_criteria(outline, heading)
        if not is_story_word or (is_title and not candidate.id):
            return False
    return bool(outline.boxes(heading.body, heading.end)) or _has_criteria(outline, heading)


def _has_criteria(outline: Outline, heading: Heading) -> bool:
    for line in range(heading.body, heading.end):
        if inner := outline.headings.get(line):
            if label_of(inner.text) is Label.CRITERIA:
                return True
        elif line not in outline.literal and (found := labelled(outline.lines[line])) and found[0] is Label.CRITERIA:
            return True
    return False


def _innermost(candidates: list[StoryHeading]) -> list[StoryHeading]:
    outer = {ancestor for each in candidates for ancestor in each.heading.ancestors()}
    return [each for each in candidates if each.heading not in outer]
