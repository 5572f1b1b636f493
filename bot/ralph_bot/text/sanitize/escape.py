"""Makes other people's text harmless wherever Ralph writes it."""

import re

_BREAK = "\u200b"
_ANSI = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)")
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# Python calls these printable: fillers, joiners and variation selectors.
_BLANK = re.compile(
    "[⟦\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# The bounds are above GitHub's own for names, and keep the search linear.
_REFERENCE = r"(?:[\w.-]{1,100}+/[\w.-]{1,100}+)?\\?#\d|GH-\d|<?https?://\S{1,300}/(?:issues|pull)/\d"
_CLOSING = re.compile(rf"(?i)(?<![a-z0-9])(close[sd]?|fix(?:e[sd])?|resolve[sd]?)([\s:*_~]*+)(?=\[?(?:{_REFERENCE}))")
_SKIP_CI = re.compile(r"(?i)\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]")
_TRAILER = re.compile(r"(?im)^([ \t]*+(?:skip-checks|co-authored-by|signed-off-by|request-checks))(?=\s*:)")
# A mention, an entity that could spell one, a tag or marker, an image, a command.
_LIVE = re.compile(
    r"(?ai)(?<![a-z0-9])@(?=[\w&\\])|&(?=#|commat;|num;|lt;|excl;)|<(?=[a-z!/?])|!(?=\[)|(?<![\w/])/(?=ralph\b)"
)
# A code span, which is left alone, or a mention.
_MENTION = re.compile(r"(?a)`[^`\n]++`|(?<![A-Za-z0-9])(@[\w-]++(?:/[\w-]++)?)")
# The end of a link's text, or of the label that a definition gives to an address.
_LINK = re.compile(r"(?ms)\](?=\()|^[ \t>*+.)\d-]*+\[(?:[^\[\]\\]|\\.)*+\](?=:)")


def plain(text: str) -> str:
    """Remove colour codes and control characters."""
    return CONTROL.sub("", _ANSI.sub("", text))


def escape(text: str) -> str:
    """Make text safe for a comment. It reads the same, and triggers nothing on GitHub."""
    text = _TRAILER.sub(rf"\1{_BREAK}", _SKIP_CI.sub(r"(\1)", defuse_closing(plain(text))))
    return _LIVE.sub(rf"\g<0>{_BREAK}", text)


def escape_commit(text: str) -> str:
    """Make text safe for a commit message or a title. People search and copy those, so nothing invisible is added."""
    text = _TRAILER.sub(r'"\1"', _SKIP_CI.sub(r"(\1)", defuse_closing(plain(text))))
    return _MENTION.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], text)


def escape_markdown(text: str) -> str:
    """Also break each link, so that its address shows."""
    return _LINK.sub(rf"\g<0>{_BREAK}", escape(text))


def defuse_closing(text: str) -> str:
    """Stop keywords from closing issues. Joined text needs this again, since parts can form a new match."""
    return _CLOSING.sub(lambda match: f"{match[1]}{match[2] or ' '}issue ", text)


def one_line(text: str, limit: int = 200) -> str:
    """Return the text as one line, cut between two words if a space is near the limit."""
    line = " ".join(text.split())
    space = line.rfind(" ", max(limit - 25, limit // 2), limit)
    return f"{line[:space]}…" if len(line) > limit and space > 0 else shortened(line, limit)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - 1, 0)].rstrip() + "…"


def fenced(text: str, language: str = "") -> str:
    """Return a code block that its content cannot close."""
    # GitHub's parser counts only 255 of a fence's backticks, so a longer run in the text would close any fence.
    text = re.sub(r"`{254}(?=`)", r"\g<0> ", text)
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", text)), default=0))
    return f"{fence}{language}\n{text.strip(chr(10))}\n{fence}"


def with_visible_characters(text: str) -> str:
    """Spell out each character that shows as nothing or reorders text, and the bracket that marks such a spelling."""

    def is_visible(char: str) -> bool:
        return char in "\n\t" or (char.isprintable() and not _BLANK.match(char))

    return "".join(char if is_visible(char) else f"⟦U+{ord(char):04X}⟧" for char in text)


def log_line(line: str) -> str:
    """Make a line safe for a job's log. The runner treats a leading `::` and any `##[` as a command."""
    return "  | " + plain(line).replace("##[", "## [").replace("\n", "\n  | ")


def own_log_line(text: str) -> str:
    """Format one of Ralph's own log lines, which may name a story or quote an error."""
    return "ralph: " + one_line(plain(text), 1000).replace("##[", "## [")
