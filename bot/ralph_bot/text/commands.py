"""Finds `/ralph` commands in a comment."""

import difflib
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from markdown_it import MarkdownIt

from ralph_bot.loop.model.facts import Command
from ralph_bot.loop.notes import is_thanks
from ralph_bot.text.sanitize.spans import spans

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_LINE = re.compile(r"(?i)(?P<name>[/@][a-z]{4,7})(?:[\s:,]++(?P<rest>.*))?")
_HTML_QUOTE = re.compile(r"(?i)<(/?)(?:blockquote|pre|code)\b")
_POLITE = re.compile(r"(?i)(?:,? ?\b(?:please|(?:right |for )?now|immediately|thanks)){1,3}$")
_STORY = r"(?:story )?`?(?P<argument>[^\s`]+)`?"
_THE_WORK = r"(?:it|this|work(?:ing)?|the loop)?"
# As a request, "can you review the error handling?" would adopt the pull request and might change it.
_REVIEW = re.compile(
    r"(?i)^(?:(?:can|could|would|will) you |please,? )*(?:(?:do|give (?:it|this|me)) (?:a|another) )?(?:code |re-?)?"
    r"review(?=[ .!?,:]|$)"
)
_ALL_LOOPS = re.compile(r"(?i)all(?: (?:the )?(?:loops|issues|work))?|everything")
# What may follow each verb. Anything longer is a request in words, such as "stop using tabs".
_GRAMMAR = {
    "status": "",
    "help": "",
    "pause": _THE_WORK,
    "stop": _THE_WORK,
    "each": r"(?:child(?: issue)?|children|(?:sub-?)?(?:issue|task)s?|one|of (?:them|these))?",
    "approve": r"(?:it|this|(?:the |this )?plan)?",
    "replan": r"(?P<argument>.+)?",
    "review": r"(?P<argument>.+)?",
    # Words that could be a request, as in "ignore the lint errors", are its argument.
    "ignore": r"(?:(?:this|that|it|me)(?: comment| one)?)?(?: ?[,;:.(@—–-].*)?|(?P<argument>.+)",
    "resume": rf"{_THE_WORK}|(?:with |for )?\+?(?P<argument>[1-9][0-9]{{0,3}})(?: more)?(?: iterations?)?",
    "retry": rf"(?:{_STORY})?",
    "skip": _STORY,
    "split": _STORY,
    "update": r"(?:it|this|(?:the |this )?(?:branch|pr|pull request))?",
    "base": r"(?:branch )?`?(?P<argument>\w[\w./+-]{0,200})`?",
    "include": r"<?(?P<argument>[^\s#<>]+#[^\s#<>]+)>?",
    "report": r"(?:(?:--)?since (?P<argument>[0-9][0-9TZ:+./ -]{0,30}))?",
    "lessons": "",
    "forget": r"lessons? (?P<argument>#?[0-9]{1,9}(?:(?:,? and |, ?| )#?[0-9]{1,9}){0,49})",
}
# Too many ordinary words, such as "rebase", "export" and "format", are close to the verbs that are left out.
_SUGGESTED = [verb for verb in _GRAMMAR if verb not in ("base", "update", "report", "lessons", "forget")]
_COMMENT_LINK = re.compile(r"(?i)https?://[^\s#<>()]{1,300}#(?:issuecomment-|discussion_r|pullrequestreview-|r)\d+")
_AROUND_A_LINK = re.compile(r"(?i)\[[^\[\]]{0,200}\]\(\0\)|<?\0>?")
_LEAD_IN = re.compile(r"(?i)(?:[\s,;:.!—–-]|and\b)*+")
_BEFORE_A_REMARK = re.compile(r"(?i)[,;:.!] | [—–-]+ | (?=because )")
_ID = r"(?>`?(?:[a-z][a-z0-9-]{0,24})?\d[\d.]{0,12}[a-z]?`?)"
_STORIES = re.compile(rf"(?i)(retry|skip|split) (?:story |stories )?({_ID}(?:(?:,? and |, ?| ){_ID}){{0,49}})\.?")
_SYNONYMS = {
    **dict.fromkeys(("continue", "start", "go", "restart", "unpause"), "resume"),
    **dict.fromkeys(("cancel", "abort", "halt", "kill"), "stop"),
    **dict.fromkeys(("accept", "lgtm"), "approve"),
    **dict.fromkeys(("reports", "reprot", "overview"), "report"),
    "lesson": "lessons",
    **dict.fromkeys(("epic", "foreach", "for-each"), "each"),
}


def split_commands(text: str) -> tuple[tuple[Command, ...], str]:
    """Return a comment's commands, and its text without them. Quotes, lists and code hold no commands."""
    if "/" not in text and "@" not in text:
        return (), text
    lines = text.split("\n")
    found = {number: commands for number in _own_lines(text, lines) if (commands := _on_line(lines[number]))}
    if not found:
        return (), text
    rest = "\n".join(line for number, line in enumerate(lines) if number not in found).strip()
    return tuple(command for commands in found.values() for command in commands), rest


def _own_lines(text: str, lines: list[str]) -> Iterator[int]:
    """Yield the numbers of the lines that are ordinary paragraph text."""
    depth = 0
    for token in _BLOCKS.parse(text):
        if token.type == "html_block":
            depth = max(0, depth + sum(-1 if closes else 1 for closes in _HTML_QUOTE.findall(token.content)))
        if token.type != "inline" or token.level != 1 or not token.map or depth:
            continue
        code = [span for span in spans("\n".join(lines[slice(*token.map)])) if span.kind == "code"][::-1]
        offset = 0
        for number in range(*token.map):
            while code and code[-1].end <= offset:
                code.pop()
            if not code or code[-1].start >= offset:
                yield number
            offset += len(lines[number]) + 1


def _on_line(line: str) -> list[Command]:
    match = _LINE.fullmatch(line.strip())
    if match is None:
        return []
    name, words = match["name"].lower(), match["rest"] or ""
    if name == "/ralph":
        spaced = " ".join(words.split())
        return _included(spaced) or _with_a_remark(spaced) or _parse(words or "help")
    if name == "@ralph" or (name[0] == "/" and _nearest(name, ["/ralph"])):
        meant = _parse(words)[0]
        if meant.verb != "say":
            return [meant if meant.verb == "suggest" else Command("suggest", meant.verb)]
    return []


def _included(words: str) -> list[Command]:
    """Parse `include` with links to comments. Such a line is never a request: no agent could open the link."""
    verb, _, rest = re.sub(r"(?i)^please,? ", "", words).partition(" ")
    links = _COMMENT_LINK.findall(rest) if verb.lower().rstrip(":") == "include" else []
    if not links:
        return []
    remark = " ".join(_AROUND_A_LINK.sub("", _COMMENT_LINK.sub("\0", rest)).split())
    remark = _POLITE.sub("", _LEAD_IN.sub("", remark, count=1))
    return [*(Command("include", link) for link in links), *([] if is_thanks(remark) else [Command("say", remark)])]


def _with_a_remark(words: str) -> list[Command]:
    """Parse a command with a remark, as in "stop, this is wrong" or "retry US-002: use SQLite", or a list."""
    cuts = [(cut.start(), cut.end()) for cut in islice(_BEFORE_A_REMARK.finditer(words), 50)]
    for end, start in [(len(words), len(words)), *reversed(cuts)]:
        remark = [] if is_thanks(words[start:]) else [Command("say", words[start:])]
        if listed := _STORIES.fullmatch(words[:end]):
            names = [name.strip("`.") for name in re.findall(_ID, listed[2], re.IGNORECASE)]
            return [*(Command(listed[1].lower(), name) for name in names), *remark]
        if cuts and end == cuts[0][0] and _parse(words)[0].verb == "say":
            meant = _parse(words[:end])[0]
            # "approve, but drop the cache" asks for another plan.
            if meant.verb.removesuffix(" all") in ("stop", "pause", "resume", "skip review") or (
                meant.verb == "approve" and not remark
            ):
                return [meant, *remark]
    return []


def _parse(words: str) -> list[Command]:
    first, _, rest = re.sub(r"(?i)^please,? ", "", _REVIEW.sub("review", " ".join(words.split()))).partition(" ")
    verb = first.lower().rstrip(".!?,:")
    bare = _POLITE.sub("", rest.rstrip(".!? "))
    if verb in ("pause", "resume") and _ALL_LOOPS.fullmatch(bare):
        return [Command(f"{verb} all")]
    if verb == "skip" and bare.lower() in ("review", "the review"):
        return [Command("skip review")]
    if verb in _GRAMMAR and (match := re.fullmatch(_GRAMMAR[verb], bare, re.IGNORECASE)):
        argument = match.groupdict().get("argument") or ""
        if verb == "ignore" and verb != first.lower():
            return [Command("ignore")]
        if verb == "replan" and argument:
            return [Command("replan"), Command("say", rest)]
        return [Command(verb, argument)]
    near = _SYNONYMS.get(verb) or _nearest(verb, _SUGGESTED)
    if near in ("stop", "pause", "resume") and _ALL_LOOPS.fullmatch(bare):
        return [Command("suggest", "resume all" if near == "resume" else "pause all")]
    takes_words = near in ("ignore", "replan", "review")
    if near and (not bare or (not takes_words and re.fullmatch(_GRAMMAR[near], bare, re.IGNORECASE))):
        return [Command("suggest", near)]
    if verb in ("resume", "approve", "pause", "status", "include") and len(bare.split()) < 3:
        return [Command("suggest", verb)]
    return [Command("say", words)]


def _nearest(word: str, known: Iterable[str]) -> str | None:
    return next(iter(difflib.get_close_matches(word[:40], known, n=1, cutoff=0.72)), None)
