"""Finds what a Markdown text links to, as GitHub would show it. Code holds no links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import Literal
from urllib.parse import unquote, urljoin

from markdown_it import MarkdownIt

from ralph_bot.github.attachment_hosts import asset_of, is_attachment
from ralph_bot.github.repo_address import RepoAddress

MAX_URL = 2000
# With emphasis, `__init__.py` in a bare address would lose its underscores.
MARKDOWN = MarkdownIt("commonmark").enable("table").disable("emphasis")
_AUTOLINK = re.compile(
    r"""(?P<url>https?://[^\s<>"]++)
    |(?<![^\W_])(?<![/.-])(?:(?P<repo>[\w.-]{1,100}+/[\w.-]{1,100}+)?\#|GH-)(?P<number>[1-9]\d{0,8})(?![^\W_])
    |(?<![\w/.@\#=:-])(?=\d*+[a-f])(?=[a-f]*+\d)(?P<sha>[0-9a-f]{7,40})(?![\w/-]|\.\w)""",
    re.VERBOSE,
)
_COMMIT = re.compile(r"/(?:commit|pull/\d+/commits)/(?P<sha>[0-9a-f]{7,40})/?")
_ISSUE = re.compile(r"/(?:issues|pull)/(?P<number>[1-9]\d{0,8})(?:/(?:files|changes|commits))?/?")
_FILE = re.compile(r"/blob/(?P<revision>\w[\w.-]*)/(?P<path>.+)")
_COMMENT = re.compile(r"(?P<anchor>issuecomment-|pullrequestreview-|discussion_r|r)(?P<id>\d+)")
_LINES = re.compile(r"L(\d{1,7})(?:C\d+)?(?:-L(\d{1,7})(?:C\d+)?)?")
_POST_KINDS = {"issuecomment-": "comment", "pullrequestreview-": "review", "discussion_r": "thread", "r": "thread"}


@dataclass(frozen=True)
class IssueLink:
    """An issue or a pull request of this repository."""

    url: str = field(compare=False)
    number: int
    # The key of the one comment that the link points at, if any.
    comment: str = ""


@dataclass(frozen=True)
class CommitLink:
    url: str = field(compare=False)
    sha: str
    # A word that only looks like a commit's id is no link, unless that commit exists.
    is_bare: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class FileLink:
    url: str = field(compare=False)
    revision: str
    path: str
    lines: tuple[int, int] | None = None


@dataclass(frozen=True)
class Upload:
    url: str
    kind: Literal["image", "file"]


@dataclass(frozen=True)
class OtherLink:
    url: str
    kind: Literal["image", "link"]


RepoLink = IssueLink | CommitLink | FileLink
Reference = RepoLink | Upload | OtherLink


def references_in(markdown: str, address: RepoAddress) -> list[Reference]:
    """Return each reference once, in the order of the text."""
    found: list[Reference] = []
    for kind, value in _parts(MARKDOWN.render(markdown)):
        if kind == "text":
            found += (_autolink(match, address) for match in _AUTOLINK.finditer(value))
        elif url := _absolute(value, address):
            found.append(reference_to(url, address, is_image=kind == "src"))
    return list(dict.fromkeys(found))


def image_addresses(html: str) -> list[str]:
    return [value for kind, value in _parts(html) if kind == "src"]


def only_issue(text: str, address: RepoAddress) -> IssueLink | None:
    """Return the issue that the text names, if the text is nothing but that reference."""
    match = _AUTOLINK.fullmatch(text.strip().strip("<>").rstrip("."))
    link = _autolink(match, address) if match else None
    return link if isinstance(link, IssueLink) and not link.comment else None


def with_short_references(text: str, address: RepoAddress) -> str:
    """Write each reference to an issue or a pull request as `#5`, or as `owner/name#5` in another repository."""
    url = rf"{re.escape(address.server_url)}/([\w.-]+/[\w.-]+)/(?:issues|pull)/(\d+)(?:[/#?][\w/#?=-]*)?"
    text = re.sub(url, r"\1#\2", text, flags=re.IGNORECASE)
    return re.sub(rf"(?i)(?<![\w/.-])(?:{re.escape(address.repo)}#|GH-)(?=\d)", "#", text)


def reference_to(url: str, address: RepoAddress, is_image: bool = False) -> Reference:
    url = url[:MAX_URL]
    if is_attachment(url, address.server_url):
        return Upload(url, "image" if is_image or asset_of(url, address.server_url) else "file")
    if is_image:
        return OtherLink(url, "image")
    page, _, anchor = url.partition("#")
    path = page.partition("?")[0][len(address.url) :] if page.lower().startswith(address.url.lower()) else ""
    if commit := _COMMIT.fullmatch(path):
        return CommitLink(url, commit["sha"])
    if issue := _ISSUE.fullmatch(path):
        post = _COMMENT.fullmatch(anchor)
        return IssueLink(url, int(issue["number"]), f"{_POST_KINDS[post['anchor']]}-{post['id']}" if post else "")
    if file := _FILE.fullmatch(path):
        ends = sorted(int(end) for end in lines.groups(lines[1])) if (lines := _LINES.fullmatch(anchor)) else None
        return FileLink(url, file["revision"], unquote(file["path"]), (max(1, ends[0]), ends[1]) if ends else None)
    return OtherLink(url, "link")


def _autolink(match: re.Match[str], address: RepoAddress) -> Reference:
    if match["sha"]:
        return CommitLink(f"{address.url}/commit/{match['sha']}", match["sha"], is_bare=True)
    if match["number"]:
        return reference_to(f"{address.server_url}/{match['repo'] or address.repo}/issues/{match['number']}", address)
    # The punctuation of the sentence is no part of the address.
    url = match["url"][:MAX_URL].rstrip("?!.,:;*_~'")
    while url.endswith(")") and url.count(")") > url.count("("):
        url = url[:-1].rstrip("?!.,:;*_~'")
    return reference_to(url, address)


def _absolute(written: str, address: RepoAddress) -> str | None:
    try:
        url = urljoin(f"{address.url}/issues/", written.strip())
    except ValueError:
        return None
    is_on_this_page = not written.strip() or written.startswith("#")
    return url if url.lower().startswith(("http://", "https://")) and not is_on_this_page else None


def _parts(html: str) -> Iterator[tuple[str, str]]:
    parser = _LinkCollector()
    # HTMLParser fails on a marked section that it does not know. GitHub shows none of them.
    parser.feed(html.replace("<![", "&lt;!["))
    parser.close()
    yield from parser.parts


class _LinkCollector(HTMLParser):
    """Collects each `href`, each `src`, and each `text` in which GitHub would make links."""

    _NO_AUTOLINKS = ("a", "code", "pre")

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[tuple[str, str]] = []
        self._depth = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._depth += tag in self._NO_AUTOLINKS
        wanted = {"a": "href", "img": "src", "video": "src"}.get(tag)
        self.parts += [(name, value) for name, value in attrs if name == wanted and value]

    def handle_endtag(self, tag: str) -> None:
        self._depth = max(0, self._depth - (tag in self._NO_AUTOLINKS))

    def handle_data(self, data: str) -> None:
        if not self._depth:
            self.parts.append(("text", data))
