"""Decides whether a writer has asked for something that a loop with a goal would otherwise refuse.

A request is a regular expression for a sentence. Naming a thing does not ask for it, and neither does forbidding it.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from markdown_it import MarkdownIt

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_NEGATION = re.compile(
    r"(?i)\b(?:no(?![-_]|\W?(?:cover|branch))|not|cannot|dont|never|nor|neither|without|avoid\w*|instead of"
    r"|rather than|out of scope|non-?goals?)\b|n['\u2019]t\b"
)
_VERDICT = re.compile(
    r"(?i)\b(?:forbid\w*|prohibit\w*|banned|disallowed|unacceptable|cheat\w*|refused|rejected|off.limits)\b"
    r"|(?:\bnot|n['\u2019]t|\bnever) (?:\w+ )?"
    r"(?:allowed|ok|okay|fine|accept\w*|permitted|wanted|count|option|fix|solution)\b"
)
_CONDITION = re.compile(r"(?i)^(?:if|where|wherever|when|for|unless)\b[^,]*,")
# What stands before the verb of an order or a permission.
_ORDER = r"(?:^|[,:] |\b(?:and|or|then|please|just|also|may|can|should|must|(?:free|fine|ok|okay|allowed|need) to) )"
# The words between a verb and its object. After one of those listed, another phrase has begun.
_GAP = (
    r" (?:(?!(?:to|so|until|while|that|which|from|in|for|of|by|then|and(?! (?:its|their|the|all) )) )[^\s,]+ ){0,5}\S*?"
)
_NO_FAULTS = r"(?!\w| (?:\w+ )?(?:errors?|warnings?|issues?|violations?|findings?|failures?|pass\w*|reports?)\b)"
_EDIT = "edit|change|update|modify|rewrite|extend|fix|enable|turn on|add|create|write"
_REPLACE = "migrate|convert|port|switch|replace|rename|move|upgrade|configure|set up"


def _either(verbs: str, thing: str) -> str:
    """Return the request for "VERB the THING", "the THING may be VERBed" and "VERBing the THING is fine"."""
    stem = "|".join(verb.removesuffix("e") for verb in verbs.split("|"))
    return (
        rf"{_ORDER}(?:{verbs}){_GAP}(?<!\w)(?:{thing}){_NO_FAULTS}|(?:{thing}).* (?:may|can|should|must) be (?:{stem})"
        rf"|(?:^|(?:{stem})\w?ing{_GAP})\W*(?:{thing}){_GAP}(?:is|are) (?:fine|ok|okay|allowed|acceptable)\b"
    )


def _any_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names)) or "(?!)"


TO_DROP_TESTS = _either("delete|remove|drop|skip|disable|xfail", r"tests|test_[\w.]+|test (?:file|case|suite)s?|test$")


def to_edit(files: Iterable[str], tools: Iterable[str] = ()) -> str:
    tool = _any_of(tools)
    settings = rf"(?:{tool})\S* (?:settings?|config\w*|options?|rules?|strict\w*|script|target)"
    migration = rf"{_ORDER}(?:{_REPLACE}) (?:\S+ ){{0,4}}(?:from|to|with) (?:{tool}){_NO_FAULTS}"
    return "|".join(
        (_either(f"{_EDIT}|{_REPLACE}", f"{_any_of(files)}|{settings}"), _either(_REPLACE, tool), migration)
    )


def words_of(marker: str) -> str:
    return r"\W*".join(re.findall(r"[^\W_]+", marker))


def to_suppress(marker: str) -> str:
    replace = rf"{_ORDER}(?:{_REPLACE}|change|turn) (?:\S+ ){{1,5}}(?:with|by|to|into) \W*{words_of(marker)}"
    add = _either("add|use|put|insert|mark", f"{words_of(marker)}|suppressions?")
    return f"{add}|{replace}|{_ORDER}(?:suppress|silence) "


def to_exclude(finding: str) -> str:
    """The sentence must have a word of the excluded path or rule, which the finding quotes as code."""
    words = set(re.findall(r"[^\W_]{3,}", " ".join(re.findall("`(.*?)`", finding)))) - {"src", "lib"}
    loosen = _either("exclude|omit|ignore|skip|disable|turn off|lower|relax", rf"(?:{_any_of(words)})\w*")
    return f"{loosen}|{_either('add|use', 'exclusions?')}"


def sentences_in(text: str) -> Iterator[str]:
    """Yield the sentences that forbid nothing. An item of a list is read with the line or heading above the list."""
    heading, lead, is_quoted = "", "", 0
    for opening, token in pairwise(_BLOCKS.parse(text)):
        is_quoted += {"blockquote_open": 1, "blockquote_close": -1}.get(opening.type, 0)
        if token.type != "inline" or is_quoted:
            continue
        sentences = re.split(r"[.!;](?: |$)|,? but ", " ".join(re.sub(r"[`*\"]|^\[[ xX]]", "", token.content).split()))
        if opening.type == "heading_open":
            heading, lead = token.content, ""
        elif not opening.level or token.content.endswith(":"):
            lead = sentences[-1]
        above = f"{heading} {lead if opening.level else ''}"
        if not (_NEGATION.search(above) or _VERDICT.search(above)):
            yield from (_CONDITION.sub("", each).strip()[:500] for each in sentences if not _VERDICT.search(each))


def is_asked_for(request: str, sentences: Iterable[str]) -> bool:
    matches = (re.search(request, sentence, re.IGNORECASE) for sentence in sentences)
    return any(found and not _NEGATION.search(found.string[: found.end()]) for found in matches)
