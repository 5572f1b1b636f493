"""The structure of a Markdown text, by line: headings, list items, boxes and code."""

import re
from dataclasses import dataclass, field

from markdown_it import MarkdownIt
from markdown_it.token import Token

from ralph_bot.plan.limits import MAX_NESTING, check_nesting

# The parser silently drops text beyond `maxNesting`, so that is set above Ralph's own limit.
_PARSER = MarkdownIt("commonmark", {"maxNesting": 2 * MAX_NESTING + 10}).disable(["inline", "reference"])
# A terminal's colours, or a zero-width space, before a heading or a box would hide it.
_PASTED = re.compile(r"\x1b\[[0-9;]{0,20}m|[\u200b\ufeff]")
_TYPED_BULLET = re.compile(r"^([ \t]*)(?:[•◦▪‣●·–・][ \t\u3000]*|[-*+]\u3000|[-*+](?=\[.?\] )|(?=\[[ xX]\] |[☐☑☒] ))")
_BOX = re.compile(
    r"(?:\[(?P<mark> {0,3}| ?[xXхХｘＸ×✓✔✅~/?!>*_o-] ?)\]|(?P<sign>[☐☑☒]))"
    r"(?P<optional>\\?\*(?=\s|\d+\.))?(?:\s+|(?=[^\s(\[:]))(?=\S)"
)
_STRUCK = re.compile(r"(?:\S{1,12} )?~~[^~]+~~(?: ?[(—–:-].*)?")
# With the Cyrillic and full-width letters that look like an x.
_TICKS = frozenset("xXхХｘＸ×✓✔✅☑☒")
_WIDE_BOX = re.compile(r"^([ \t]*[-*+] )［[ \u3000]?([xXｘＸ]?)］ ?")
# For the parser, `<details>` or `<br>` opens a block of HTML, which swallows the list under it.
_LAYOUT = re.compile(r"(?i) ?</?(?:details|summary|div|p|br|hr|img|a|center)\b(?:(?!-->|</?pre\b).)*>")
_LABEL_LIKE = re.compile(r"\*\*|__|[^\s:][^:]{0,30}:(?:\s|$)")
_BOLD_ID = re.compile(r"\*\*(\[?[A-Za-z]{1,12}-\d+\b[^*]*)\*\*([^*]*)")
# `###US-001`, and the `US-001: …` that is left of a heading copied from a rendered page.
_TIGHT_HEADING = re.compile(r"^(#{2,6})(?=[A-Za-z]{1,12}-\d)")
_ID_HEADING = re.compile(r"(?:#{1,6} |\*\*).{0,12}[A-Za-z]-\d")
_BARE_HEADING = re.compile(r"^(?=[A-Z]{2,12}-\d{1,6}: \S)")
_BOLD_LEVEL = 7


@dataclass(eq=False)
class Block:
    """A heading's section, or a list item."""

    line: int
    # The line after the heading itself, or after the item's first paragraph. Then the line after the whole block.
    body: int
    end: int
    # The heading or that paragraph, on one line and without a box.
    text: str = ""

    @property
    def lines(self) -> range:
        return range(self.line, self.end)

    @property
    def body_lines(self) -> range:
        return range(self.body, self.end)


@dataclass(eq=False)
class Heading(Block):
    level: int = _BOLD_LEVEL
    parent: "Heading | None" = None

    def ancestors(self) -> list["Heading"]:
        return [self.parent, *self.parent.ancestors()] if self.parent else []


@dataclass(eq=False)
class Item(Block):
    # None: it has no box.
    ticked: bool | None = None
    # Why it is not built: "optional" for Kiro's `[ ]*`, or "struck out".
    left_out: str = ""


@dataclass(frozen=True)
class Fence:
    language: str
    # The lines between the fences.
    lines: range


@dataclass
class Outline:
    lines: list[str]
    headings: dict[int, Heading] = field(default_factory=dict)
    items: dict[int, Item] = field(default_factory=dict)
    fences: list[Fence] = field(default_factory=list)
    # Lines of code, quotes and HTML, in which nothing is a task or a label.
    literal: set[int] = field(default_factory=set)
    comments: set[int] = field(default_factory=set)
    # The boxes that are not built, and every line of them. They are not among `items`.
    left_out: list[Item] = field(default_factory=list)
    left_out_lines: set[int] = field(default_factory=set)
    # The line of a code fence or comment that is never closed, and so swallows the rest.
    unclosed: int | None = None

    def boxes(self, lines: range) -> list[Item]:
        return [item for line in lines if (item := self.items.get(line)) and item.ticked is not None]

    def is_hidden(self, line: int) -> bool:
        return line in self.comments or line in self.left_out_lines

    def text(self, lines: list[int] | range) -> str:
        text = "\n".join(self.lines[line] for line in lines if not self.is_hidden(line))
        return re.sub(r"\n{3,}", "\n\n", text).strip("\n")


def outline_of(text: str, name: str) -> Outline:
    written = _PASTED.sub("", text).split("\n")
    tidy = [_TYPED_BULLET.sub(r"\1- ", line.replace("\xa0", " ")).rstrip() for line in written]
    tidy = [_WIDE_BOX.sub(lambda box: f"{box[1]}[{box[2] or ' '}] ", line) for line in tidy]
    outline = Outline(tidy, literal={number for number, line in enumerate(tidy) if _LAYOUT.fullmatch(line)})
    meant = ["" if number in outline.literal else _TIGHT_HEADING.sub(r"\1 ", line) for number, line in enumerate(tidy)]
    if not any(map(_ID_HEADING.match, meant)):
        meant = [_BARE_HEADING.sub("###### ", line) for line in meant]
    tokens = _PARSER.parse("\n".join(meant))
    depth = quotes = 0
    for index, token in enumerate(tokens):
        if token.tag in ("ul", "ol", "blockquote"):
            depth += token.nesting
            quotes += token.nesting if token.tag == "blockquote" else 0
            check_nesting(depth, name)
        if not token.map or (quotes and not (quotes == 1 and token.type == "blockquote_open")):
            continue
        first, end = token.map
        if token.type in ("fence", "code_block", "html_block", "blockquote_open"):
            outline.literal.update(range(first, end))
            if not depth and _is_unclosed(token, tidy[end - 1]):
                outline.unclosed = first
            outline.lines[first:end] = [line.rstrip() for line in written[first:end]]
            if token.type == "fence" and not depth:
                language = token.info.strip().lower().partition(" ")[0]
                outline.fences.append(Fence(language, range(first + 1, first + 1 + token.content.count("\n"))))
            elif token.content.lstrip().startswith("<!--") and token.content.rstrip().endswith("-->"):
                outline.comments.update(range(first, end) if token.type == "html_block" else ())
        elif token.type == "heading_open" and not depth:
            outline.headings[first] = Heading(first, end, len(tidy), tokens[index + 1].content, int(token.tag[1]))
        elif token.type == "inline" and not depth and (bold := _BOLD_ID.fullmatch(tidy[first])):
            outline.headings.setdefault(first, Heading(first, first + 1, len(tidy), bold[1] + bold[2]))
        elif token.type == "list_item_open" and first not in outline.left_out_lines:
            _add_item(outline, token, tokens[index + 1 : index + 3])
    _nest(outline)
    return outline


def _is_unclosed(token: Token, last_line: str) -> bool:
    if token.type == "fence":
        return not last_line.lstrip().startswith(token.markup)
    return token.type == "html_block" and token.content.lstrip().startswith("<!--") and "-->" not in token.content


def _add_item(outline: Outline, token: Token, following: list[Token]) -> None:
    assert token.map
    first, end = token.map
    item = outline.items[first] = Item(first, first + 1, end)
    outline.lines[first] = re.sub(r"^(\s*)[*+](?=\s)", r"\1-", outline.lines[first])
    # A label typed straight under a list continues its last item for the parser, but not for its author.
    item.end = next((line for line in range(first + 1, end) if _LABEL_LIKE.match(outline.lines[line])), end)
    if following[0].type not in ("paragraph_open", "heading_open") or not following[1].map:
        return
    item.body = min(following[1].map[1], item.end)
    item.text = " ".join(line.strip() for line in following[1].content.split("\n")[: item.body - following[1].map[0]])
    if box := _BOX.match(item.text):
        item.ticked = (box["sign"] or box["mark"]).strip() in _TICKS
        item.text = item.text[box.end() :]
        outline.lines[first] = outline.lines[first].replace("[X]", "[x]", 1)
        if box["optional"] or (not item.ticked and _STRUCK.fullmatch(item.text)):
            item.left_out = "optional" if box["optional"] else "struck out"
            outline.left_out.append(outline.items.pop(first))
            outline.left_out_lines.update(item.lines)


def _nest(outline: Outline) -> None:
    above: list[Heading] = []
    for heading in outline.headings.values():
        while above and above[-1].level >= heading.level:
            above.pop().end = heading.line
        heading.parent = above[-1] if above else None
        above.append(heading)
