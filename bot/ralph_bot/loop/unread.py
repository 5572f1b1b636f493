"""Words the list of what was not read. The prompt, the status comment and the pull request all show it."""

from collections import Counter
from dataclasses import dataclass

from ralph_bot.loop.model.links import MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS, MAX_LINKS, Omission, Unread

_INCLUDE = "To pass one on, comment `/ralph include` and its link."
_COPY = "Copy what matters into a comment of your own."
_LINK_AGAIN = "To have one read, link to it in a new comment."
_RAISE = "Raise `token_budget`, or copy what matters into a comment of your own."
# The reason, and what someone with write access can do about it.
_WORDS = {
    Omission.ISSUE_EDITED: (
        "Made after the label, by someone without write access",
        "To adopt it, remove the `ralph` label and add it again.",
    ),
    Omission.AFTER_LABEL: ("Written by the reporter after the label", _INCLUDE),
    Omission.EDITED: ("Edited after it was accepted, by someone without write access", _INCLUDE),
    Omission.OUTSIDER: ("Written by someone without write access", _INCLUDE),
    Omission.LINKED_LATER: (
        "Written or edited by someone without write access after the link was accepted",
        _LINK_AGAIN,
    ),
    Omission.LINKED_OUTSIDER: ("Written on a linked issue by someone without write access", _COPY),
    Omission.UNKNOWN_AUTHOR: ("Ralph could not check whether the author has write access", _COPY),
    Omission.ELSEWHERE: ("Not an issue, pull request, commit or file of this repository", _COPY),
    Omission.NOT_FOUND: ("Not found, or not text", "Correct the link. For a file, use its permalink."),
    Omission.UNAVAILABLE: ("GitHub did not answer the request", _LINK_AGAIN),
    Omission.TOO_MANY_LINKS: (f"Beyond the limit of {MAX_LINKS} links", _LINK_AGAIN),
    Omission.TOO_MANY_COMMENTS: ("Only its first comments were read", _COPY),
    Omission.OVER_BUDGET: ("No room within the token budget", _RAISE),
    Omission.SHORTENED: ("Too long, so only its beginning was read", _RAISE),
    Omission.OTHER_HOST: ("Not on one of GitHub's attachment hosts", "Attach it to a comment."),
    Omission.TOO_MANY_FILES: (f"Beyond the limit of {MAX_ATTACHMENTS} attachments", "Attach it to a new comment."),
    Omission.TOO_LARGE: (f"Larger than {MAX_ATTACHMENT_BYTES // 1_000_000} MB", "Attach a smaller one to a comment."),
    Omission.FILE_TYPE: ("Not a PNG, JPEG, GIF or WebP image, or a text file", "Attach it in one of those forms."),
    Omission.NO_PERMISSION: (
        "The `work` job may not read issues and pull requests",
        "Run `ralph init` again, or give that job `issues: read` and `pull-requests: read` in "
        "`.github/workflows/ralph.yml`.",
    ),
    Omission.NEEDS_BROWSER: (
        "It was removed, or GitHub gives it only to a signed-in browser",
        "Paste its text into a comment, or attach it again if it is an image.",
    ),
    Omission.DOWNLOAD_FAILED: ("The download failed", "The next iteration tries again."),
}


@dataclass(frozen=True)
class UnreadGroup:
    reason: str
    remedy: str
    shown: list[Unread]
    not_shown: int


def unread_groups(unread: list[Unread], most: int) -> list[UnreadGroup]:
    """Group by reason, and show at most `most` items in all. The largest groups are the ones that are cut."""
    members = {reason: found for reason in Omission if (found := [each for each in unread if each.reason is reason])}
    shown = {}
    for index, reason in enumerate(sorted(members, key=lambda reason: len(members[reason]))):
        shown[reason] = members[reason][: max(1, most // (len(members) - index))]
        most -= len(shown[reason])
    return [UnreadGroup(*_WORDS[key], shown[key], len(found) - len(shown[key])) for key, found in members.items()]


def unread_summary(unread: list[Unread]) -> str:
    """Return a sentence such as `1 image was not seen, and 2 links and 1 comment were not read.`"""
    counts = Counter(each.kind for each in unread)
    images, others = {"image": counts["image"]}, {kind: counts[kind] for kind in ("file", "link", "comment", "edit")}
    clauses = []
    for kinds, verb in ((images, "seen"), (others, "read")):
        if parts := [f"{count} {kind}{'s' * (count != 1)}" for kind, count in kinds.items() if count]:
            listed = " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
            clauses.append(f"{listed} {'was' if sum(kinds.values()) == 1 else 'were'} not {verb}")
    return f"{', and '.join(clauses)}."
