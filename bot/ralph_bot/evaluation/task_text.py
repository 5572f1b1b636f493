"""The text that describes a past change to an agent, and whether it says enough."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property

from ralph_bot.attempt.workspace.checkout import Checkout
from ralph_bot.git.objects import Changed
from ralph_bot.github.client import Client
from ralph_bot.github.link_reader import LinkedIssue, read_links
from ralph_bot.github.references import only_issue
from ralph_bot.onboarding.connection import find_token, known_address
from ralph_bot.project.path_kinds import is_code, is_test
from ralph_bot.text.sanitize.hidden import visible

_CLOSED = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(\S*\d)")
_LEADS_TO_THE_ANSWER = re.compile(
    r"(?im)https?://\S*(?:github|/(?:commits?|pull|issues|merge_requests)/)\S*"
    r"| ?\(#\d+\)|(?<=commit )[0-9a-f]{7,64}\b|^[\w-]+-by: .*"
)
# A test can depend on the wording of a message as it does on a name.
_NAME_OR_STRING = (re.compile(r"[^\W\d]\w{2,}"), re.compile(r"""(?<=["'`])\w[^"'`\n]{7,200}(?=["'`])"""))


class TaskTexts:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout

    def of(self, commit: str) -> str:
        """Return the issue that the commit closes, or else its message."""
        fields = self._checkout.git.raw("log", "-1", "--no-show-signature", "--format=%cI%x00%(trailers)%x00%B", commit)
        date, trailers, message = fields.decode(errors="replace").split("\0")
        text = self._closed_issue(message, datetime.fromisoformat(date)) or message.replace(trailers.strip(), "")
        return _LEADS_TO_THE_ANSWER.sub("", text).strip()

    def _closed_issue(self, message: str, committed_at: datetime) -> str | None:
        """The commit vouches for the issue as it was then. A later edit could say anything, or give the answer."""
        if not ((named := _CLOSED.findall(message)) and (client := self._client)):
            return None
        links = [link for text in named if (link := only_issue(text, client.address))]
        for issue in read_links(client, links).values():
            if isinstance(issue, LinkedIssue) and not issue.is_pull:
                post = issue.description
                if max([post.edited_at or post.created_at, *(at for _, at in issue.renames)]) <= committed_at:
                    return visible(f"{issue.title}\n\n{post.body}")
        return None

    @cached_property
    def _client(self) -> Client | None:
        address = known_address(self._checkout.root)
        return Client(address, token) if address and (token := find_token(address)) else None


def unstated_name(checkout: Checkout, commit: str, changes: Sequence[Changed], text: str) -> str | None:
    """Return a name or a message that the commit's code introduces and its tests use, but that the text never gives."""

    def read(revision: str, paths: list[str]) -> str:
        files = zip(paths, checkout.objects.read(f"{revision}:{path}" for path in paths), strict=True)
        return "\n".join(f"{path}\n{data.decode(errors='replace')}" for path, data in files if data is not None)

    paths = [change.path for change in changes]
    tests, code = (read(commit, list(filter(is_kind, paths))) for is_kind in (is_test, is_code))
    known = f"{text}\n{read(f'{commit}^', paths)}"
    names, strings = (set(pattern.findall(tests)) for pattern in _NAME_OR_STRING)
    shared = {*names.intersection(_NAME_OR_STRING[0].findall(code)), *(each for each in strings if each in code)}
    new = sorted(each for each in shared if each not in known and "\0" not in each)
    return next((each for each in new if checkout.git.find("grep", "-qF", "-e", each, f"{commit}^").code), None)
