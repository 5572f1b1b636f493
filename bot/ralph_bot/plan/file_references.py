"""Finds the repository files that an issue names as its plan or as specifications."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from ralph_bot.plan.outline import outline_of

MAX_SPECS = 10

_SUFFIX = r"\.(?:md|markdown|txt|rst|jsonl?|ndjson|ya?ml)"
_PATH = rf"(?P<path>(?:[\w.@%+:-]{{0,100}}/){{0,20}}[\w.@%+-]{{1,100}}{_SUFFIX})(?![\w/-]|\.\w)"
_QUOTED = rf"(?:\[[^\]\n]{{0,200}}\]\()?[`\"'<]?{_PATH}"
_LABELLED = re.compile(rf"(?i)(?:- |#+ )?\**(?:plan|prd)(?: file)?\**\s?[:：]\** *{_QUOTED}[`\"'>).]*$")
_ASKED = re.compile(
    r"(?i)(?:^|[.!:,] )(?:please )?(?:(?:implement|build|follow|execute|complete|finish|work (?:through|on|from)) "
    r"(?:(?:all )?(?:the |this )?(?:plan|prd|stories|tasks|checklist):? )?(?:(?:in|at|from) )?"
    rf"|(?:the )?(?:plan|prd|stories|tasks) (?:is|are|lives?) (?:(?:in|at) )?){_QUOTED}"
)
_ALONE = re.compile(rf"(?i){_QUOTED}[`\"'>).]*")
_ANY = re.compile(rf"(?i)(?<![\w./@%+:-]){_PATH}")
_SPECIFICATION = re.compile(r"(?i)(?<![a-z])(?:spec(?:s|ifications?)?|design|rfcs?|prd|adrs?)(?![a-z])")


@dataclass(frozen=True)
class NamedPlan:
    path: str
    # True if it is named on a `Plan:` line, and not in a sentence that may mean something else.
    is_certain: bool


def named_plans(title: str, body: str, repo: str) -> list[NamedPlan]:
    outline = outline_of(body, "The issue")
    lines = [title, *(text.strip() for line, text in enumerate(outline.lines) if line not in outline.literal)]
    labelled = [_LABELLED.match(line) for line in lines]
    asked = [_ALONE.fullmatch(body.strip()), *(_ASKED.search(line) for line in lines)]
    for matches, is_certain in ((labelled, True), (asked, False)):
        if paths := [path for match in matches if match and (path := _inside(match["path"], repo))]:
            return [NamedPlan(path, is_certain) for path in dict.fromkeys(paths)]
    return []


def named_specs(text: str, repo: str) -> list[str]:
    paths = (_inside(match["path"], repo) for match in _ANY.finditer(text))
    return list(dict.fromkeys(path for path in paths if path and _SPECIFICATION.search(path)))[:MAX_SPECS]


def _inside(written: str, repo: str) -> str | None:
    """Return a path from the repository's root, given either as a path or as a link to the file on GitHub."""
    if ":" in written:
        link = re.fullmatch(rf"(?i)https?://[^/]+/{re.escape(repo)}/blob/[^/]+/(.+)", written)
        written = unquote(link[1]) if link else ""
    parts = [part for part in written.split("/") if part not in ("", ".")]
    return "/".join(parts) if parts and ".." not in parts and written.isprintable() else None
