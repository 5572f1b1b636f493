"""Decides which headings of a Markdown plan are stories."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from enum import IntEnum

from ralph_bot.plan.checklist import choices_among, outer_boxes
from ralph_bot.plan.outline import Heading, Outline
from ralph_bot.plan.wording import Label, gives_a_command, is_explanatory_title, label_of, labelled, only_states_facts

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
_FIELDS = (Label.CRITERIA, Label.PRIORITY, Label.DEPENDENCIES, Label.VERIFY, Label.STATUS)
# Names of standards, and numbers such as those in "404 page" and "3D view".
_TERM = re.compile(
    r"(?i)(?:utf|ucs|iso|sha|md|crc|aes|rsa|tls|http|ipv|rfc|pep|ieee|wcag|gpt|x)-[1-9].*|[1-9]\d{2,}|\dd"
)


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
    # Whether a colon, a full stop or a dash follows the id.
    has_mark: bool = False
    # Whether it seems only to explain, though its title does not say so.
    asks_for_nothing: bool = False


def story_headings(outline: Outline) -> list[StoryHeading]:
    candidates = [found for heading in outline.headings.values() if (found := _candidate(heading))]
    family_size = Counter((each.form, each.family) for each in candidates)
    proven = [each for each in candidates if _is_story(outline, each, family_size[each.form, each.family])]
    strongest = max((each.form for each in proven), default=_Form.PLAIN)
    weaker = [each for each in proven if each.form is not strongest and each.family in _STORY_WORDS]
    proven = _innermost([each for each in proven if each.form is strongest])
    if strongest is _Form.PLAIN and len(proven) < 2:
        return []
    if proven and _are_sections(outline, proven, family_size):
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
    return _without_explanations(outline, _innermost(picked), inner)


def _are_sections(outline: Outline, found: list[StoryHeading], family_size: Counter[tuple[_Form, str]]) -> bool:
    """Return whether headings such as "UTF-8 support" or "1.0 release" only look as if they had ids."""
    if any(each.family in _STORY_WORDS or _has_criteria(outline, each.heading) for each in found):
        return False
    everywhere = outer_boxes(outline, set())
    # A template may number its fields.
    if everywhere and len(choices_among(everywhere, outline)) == len(everywhere):
        return True
    others = [each for each in found if not _TERM.fullmatch(each.id or "") or (each.has_mark and not each.family)]
    if not others and not any(each.has_mark for each in found):
        return True
    if any(family_size[each.form, each.family] > 1 or (each.has_mark and len(found) > 1) for each in others):
        return False
    boxes = outer_boxes(outline, {line for each in found for line in each.heading.lines})
    return any(box.under is not Label.BACKGROUND for box in boxes)


def _without_explanations(outline: Outline, picked: list[StoryHeading], proven: set[Heading]) -> list[StoryHeading]:
    """Remove the numbered sections that only explain, such as "1. Why" before sections that have boxes."""
    lines = [heading.line for heading in proven]
    middle = range(min(lines, default=0), max(lines, default=0))
    stories = []
    for each in picked:
        heading = each.heading
        prose = outline.text(heading.body_lines)
        has_field = any((found := labelled(line)) and found[0] in _FIELDS for line in prose.split("\n"))
        is_story = each.form is not _Form.NUMBERED or heading in proven or has_field
        if is_story or _MARK.search(heading.text) or gives_a_command(f"{each.title}\n{prose}"):
            stories.append(each)
        elif not is_explanatory_title(each.title):
            stories.append(replace(each, asks_for_nothing=heading.line not in middle and only_states_facts(prose)))
    return stories


def _candidate(heading: Heading) -> StoryHeading | None:
    text = re.sub(r"^[^\w\[]+", "", " ".join(_MARK.sub("", heading.text).replace("**", "").split()))

    def found(form: _Form, match: re.Match[str]) -> StoryHeading:
        title = match["title"] or text
        return StoryHeading(heading, form, match["family"].lower(), match["id"], title, bool(match["mark"]))

    if match := KEYED.fullmatch(text):
        return found(_Form.KEYED, match)
    if (match := _NAMED.fullmatch(text)) and (match["id"] or match["mark"]) and match["title"]:
        is_story = label_of(text[: match.start("title")]) is Label.OTHER or match["family"].lower() in _STORY_WORDS
        return found(_Form.NAMED, match) if is_story else None
    if (match := _NUMBERED.fullmatch(text)) and match["title"]:
        # "2. Goals" is a section, but "2.1 Filter by priority" is a story.
        label = label_of(match["title"])
        is_section = label is not Label.OTHER and (label is not Label.WORK or len(match["title"].split()) < 3)
        return None if is_section else found(_Form.NUMBERED, match)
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
    return bool(outline.boxes(heading.body_lines)) or _has_criteria(outline, heading)


def _has_criteria(outline: Outline, heading: Heading) -> bool:
    for line in heading.body_lines:
        if inner := outline.headings.get(line):
            if label_of(inner.text) is Label.CRITERIA:
                return True
        elif line not in outline.literal and (found := labelled(outline.lines[line])) and found[0] is Label.CRITERIA:
            return True
    return False


def _innermost(candidates: list[StoryHeading]) -> list[StoryHeading]:
    outer = {ancestor for each in candidates for ancestor in each.heading.ancestors()}
    return [each for each in candidates if each.heading not in outer]
