"""Reads what an issue's text says about other issues: which are on its task list, and which block which."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ralph_bot.github.references import MARKDOWN, with_short_references
from ralph_bot.github.repo_address import RepoAddress

_ISSUE = r"(?<![\w/.-])(?a:[\w-]{1,100}+/(?!\.+#)[\w.-]{1,100}+)?#[1-9]\d{0,8}+\b"
_KIND = r"(?:(?:issues?|prs?|pull requests?) )?"
_LIST = rf"{_ISSUE}(?:(?: ?\([^()#]{{0,100}}\))?(?:[\s,&+/]|\band\b){{1,8}}{_KIND}{_ISSUE}){{0,50}}"
_PHRASE = r"(?:blocked[ -]?(?:by|on)|(?P<depends>depends) (?:up)?on)\b"
_BLOCKED = re.compile(
    rf"(?P<no>(?:\bnot|n['’]t|\bno longer|\bwas|\bwere|\bpreviously|\bformerly) )?"
    rf"(?:(?P<subject>{_ISSUE}),? (?:which )?(?:is |(?=depends)))?\b{_PHRASE}[\s:：]*+"
    rf"(?!no(?:ne|thing)?\b)(?:[\w'’-]{{1,30}}+ ){{0,6}}?\(?(?P<blockers>{_LIST})",
    re.IGNORECASE,
)
_HEADING = re.compile(rf"\W*{_PHRASE}\W*", re.IGNORECASE)
_FIRST = re.compile(rf"\W{{0,8}}?{_KIND}({_LIST})", re.IGNORECASE)
# "Add tests for #12" is a task of its own.
_PREPOSITION = r"\b(?:for|in|of|to|on|by|from|with|see|like|after|before) "
_LAST = re.compile(rf"(?!.*{_PREPOSITION}{_ISSUE})[^#]*?({_ISSUE})\W*", re.IGNORECASE)
_BOX = re.compile(r"\[([ xX])\] +")


@dataclass
class Relations:
    """Each issue is written as `#5`, or as `owner/name#5` if it is in another repository."""

    # The issues on the task list, and whether each is ticked.
    listed: dict[str, bool] = field(default_factory=dict)
    # The issues that block each issue. The empty key stands for the issue whose text it is.
    blockers: dict[str, list[str]] = field(default_factory=dict)

    @property
    def own_blockers(self) -> list[str]:
        return [each for each in dict.fromkeys(self.blockers.get("", ())) if each not in self.listed]


def relations_in(markdown: str, address: RepoAddress, in_epic: bool = False) -> Relations:
    """The words "depends on" are often meant loosely, so they count only `in_epic`: in an epic or its child."""
    found, heading = Relations(), None
    # The issue that each enclosing list item or table row is about.
    subjects: list[str] = []
    for nesting, line in _lines(markdown, address):
        if nesting:
            subjects = [*subjects, ""] if nesting > 0 else subjects[:-1]
            continue
        box = _BOX.match(line) if subjects else None
        text, is_ticked = (line[box.end() :], box[1] != " ") if box else (line, False)
        first, blockers = _FIRST.match(text), []
        if first and heading:
            blockers = [("", first[1], heading)]
        elif not (heading := _HEADING.fullmatch(text)):
            if subjects and (named := first or (box and _LAST.fullmatch(_BLOCKED.sub(r"\g<subject>", text)[-300:]))):
                issues = re.findall(_ISSUE, named[1])
                subjects[-1] = subjects[-1] or issues[0]
                found.listed |= dict.fromkeys(issues if box else (), is_ticked)
            blockers = [(each["subject"], each["blockers"], each) for each in _BLOCKED.finditer(text) if not each["no"]]
        for subject, names, phrase in blockers:
            if not is_ticked and (in_epic or not phrase["depends"]):
                subject = subject or next(filter(None, reversed(subjects)), "")
                found.blockers.setdefault(subject, []).extend(re.findall(_ISSUE, names))
    return found


def _lines(markdown: str, address: RepoAddress) -> Iterator[tuple[int, str]]:
    """Yield each line without code and formatting, 1 where a list item or a table row begins, and -1 where it ends."""
    for token in MARKDOWN.parse(markdown) if re.search(r"#\d|GH-\d|/\d", markdown) else ():
        if token.tag in ("li", "tr"):
            yield token.nesting, ""
        text, is_in_link = "", False
        for part in token.children or ():
            is_in_link = (is_in_link or part.type == "link_open") and part.type != "link_close"
            shown = part.content if part.type == "text" and not is_in_link else "\n" if part.tag == "br" else ""
            text += f"{part.attrGet('href')} " if part.type == "link_open" else shown
        text = re.sub(r"~~[^~]*+~~|\*+|\b_+|(?<!_)_++\b", "", text)
        yield from ((0, " ".join(line.split())) for line in with_short_references(text, address).splitlines())
