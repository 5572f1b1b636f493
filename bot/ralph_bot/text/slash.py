"""Finds `/ralph` commands in a comment."""

import difflib
import re

from markdown_it import MarkdownIt

from ralph_bot.loop.facts import Command

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_LINE = re.compile(r"(?i)\s*/ralph(?:[\s:,]+(?P<rest>.*?))?\s*")
_STORY = r"`?(?P<argument>[^\s`]+?)`?"
# What may follow each verb. Anything longer is a request in words, such as "stop using tabs".
_GRAMMAR = {
    "status": "",
    "help": "",
    "pause": "",
    "stop": "",
    "approve": "",
    "replan": r"(?:(?P<argument>.+))?",
    "ignore": r".*",
    "resume": r"(?:(?:with |for )?\+?(?P<argument>[1-9]\d{0,3})(?: more)?(?: iterations?)?)?",
    "retry": rf"(?:{_STORY})?",
    "skip": _STORY,
    "split": _STORY,
    "include": r"<?(?P<argument>\S+#\S+?)>?",
}
_SYNONYMS = {"continue": "resume", "start": "resume", "go": "resume", "cancel": "stop", "abort": "stop"}


def split_commands(text: str) -> tuple[tuple[Command, ...], str]:
    """The commands in visible text, and the text without them. Quotes, lists and code hold none."""
    if "/ralph" not in text.lower():
        return (), text
    lines = text.split("\n")
    commands, taken = [], set()
    for token in _BLOCKS.parse(text):
        if token.type != "inline" or token.level != 1 or not token.map:
            continue
        open_span = False
        for number in range(*token.map):
            if not open_span and (match := _LINE.fullmatch(lines[number])):
                commands += _parse(match["rest"] or "help")
                taken.add(number)
            open_span ^= len(re.findall(r"`+", lines[number])) % 2 == 1
    return tuple(commands), "\n".join(line for number, line in enumerate(lines) if number not in taken).strip()


def _parse(words: str) -> list[Command]:
    first, _, rest = " ".join(words.split()).partition(" ")
    verb = first.lower().rstrip(".!,:")
    polite = re.sub(r"(?i),? ?\b(?:please|now|thanks)$", "", rest.rstrip(".!"))
    if verb in _GRAMMAR and (match := re.fullmatch(_GRAMMAR[verb], polite, re.IGNORECASE)):
        argument = match.groupdict().get("argument") or ""
        if verb == "replan" and argument:
            return [Command("replan"), Command("say", rest)]
        return [Command(verb, argument)]
    near = _SYNONYMS.get(verb) or next(iter(difflib.get_close_matches(verb, _GRAMMAR, n=1, cutoff=0.75)), None)
    if near and (not polite or (near != "ignore" and re.fullmatch(_GRAMMAR[near], polite, re.IGNORECASE))):
        return [Command("suggest", near)]
    if verb in ("resume", "approve", "pause", "include") and len(polite.split()) < 3:
        return [Command("suggest", verb)]
    return [Command("say", words)]
