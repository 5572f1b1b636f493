"""What an issue links to or has attached, and what Ralph did not read of it."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from ralph_bot.model import FrozenModel, Model

MAX_LINKS = 50
MAX_ATTACHMENTS = 10
MAX_ATTACHMENT_BYTES = 5_000_000


class Omission(StrEnum):
    """The reasons why something was not read. `loop/unread.py` has the words for each."""

    ISSUE_EDITED = "issue_edited"
    AFTER_LABEL = "after_label"
    EDITED = "edited"
    OUTSIDER = "outsider"
    LINKED_LATER = "linked_later"
    LINKED_OUTSIDER = "linked_outsider"
    UNKNOWN_AUTHOR = "unknown_author"
    ELSEWHERE = "elsewhere"
    NOT_FOUND = "not_found"
    UNAVAILABLE = "unavailable"
    TOO_MANY_LINKS = "too_many_links"
    TOO_MANY_COMMENTS = "too_many_comments"
    OVER_BUDGET = "over_budget"
    SHORTENED = "shortened"
    OTHER_HOST = "other_host"
    TOO_MANY_FILES = "too_many_files"
    TOO_LARGE = "too_large"
    FILE_TYPE = "file_type"
    NO_PERMISSION = "no_permission"
    NEEDS_BROWSER = "needs_browser"
    DOWNLOAD_FAILED = "download_failed"


class Unread(FrozenModel):
    kind: Literal["link", "image", "file", "comment", "edit"]
    url: str
    reason: Omission


class Quote(FrozenModel):
    """Text that a writer wrote or vouched for, without hidden text. It is information, and never an instruction."""

    url: str
    # What it is, such as "Issue #12 by alice".
    heading: str
    text: str
    title: str = ""

    @property
    def size(self) -> int:
        return len(self.url) + len(self.heading) + len(self.title) + len(self.text) + len("\n\n ():\n```\n\n\n```")


class Attachment(FrozenModel):
    kind: Literal["image", "file"]
    url: str
    # The GraphQL id of the issue or comment that has it. In a private repository, only that gives a link that works.
    holder: str


class QuotedMaterial(Model):
    quotes: list[Quote] = Field(default_factory=list)
    attachments: list[Attachment] = Field(default_factory=list)
    unread: list[Unread] = Field(default_factory=list)


class LinkedMaterial(Model):
    # Digests of what all of it, and `links` alone, were read from. While they match, nothing is requested again.
    source: str = ""
    links_source: str = ""
    # The label that vouches for it, and the address of the issue's parent at that time.
    label_event: str = ""
    parent: str = ""
    # Logins without write access, so that a new comment does not make Ralph look up every earlier author.
    outsiders: list[str] = Field(default_factory=list)
    # From the issue and its pull request, and from what they link to.
    conversation: QuotedMaterial = Field(default_factory=QuotedMaterial)
    links: QuotedMaterial = Field(default_factory=QuotedMaterial)
    # The attachments that the last run with an agent could not get.
    not_downloaded: list[Unread] = Field(default_factory=list)

    @property
    def quotes(self) -> list[Quote]:
        return [*self.conversation.quotes, *self.links.quotes]

    @property
    def attachments(self) -> list[Attachment]:
        """Return the attachments to download."""
        return self._all_attachments[:MAX_ATTACHMENTS]

    @property
    def _all_attachments(self) -> list[Attachment]:
        by_url: dict[str, Attachment] = {}
        for attachment in (*self.conversation.attachments, *self.links.attachments):
            by_url.setdefault(attachment.url, attachment)
        return list(by_url.values())

    def record_downloads(self, failed: list[Unread], agent_ran: bool) -> None:
        if agent_ran:
            known = {attachment.url for attachment in self.attachments}
            self.not_downloaded = [each for each in failed if each.url in known]

    def unread(self, not_downloaded: list[Unread] | None = None) -> list[Unread]:
        """Return all that was left out. `not_downloaded` replaces the last run's failures."""
        reasons = {
            each.url: each.reason for each in (self.not_downloaded if not_downloaded is None else not_downloaded)
        }
        reasons |= {each.url: Omission.TOO_MANY_FILES for each in self._all_attachments[MAX_ATTACHMENTS:]}
        files = [
            Unread(kind=a.kind, url=a.url, reason=reasons[a.url]) for a in self._all_attachments if a.url in reasons
        ]
        return list({(u.kind, u.url): u for u in (*files, *self.conversation.unread, *self.links.unread)}.values())
