"""Reads the attempts of a loop on GitHub: the ledger and the changes with git, and the transcripts from artifacts."""

from contextlib import suppress
from io import StringIO, TextIOWrapper
from typing import TextIO
from zipfile import BadZipFile

from ralph_bot.github.actions import Actions
from ralph_bot.github.client import Client, GitHubError
from ralph_bot.loop.model.result import TRANSCRIPT_FILE
from ralph_bot.store.mirror import Mirror

_LIVE = "That page shows it live. GitHub gives out the transcript only when the job has ended."
_NONE = "It has no transcript. One is kept for 30 days, and in a public repository only with `keep_transcripts`.\n"


class RemoteSource:
    poll_seconds = 10.0

    def __init__(self, client: Client, mirror: Mirror, issue: int) -> None:
        self._address, self._actions, self._mirror, self._issue = client.address, Actions(client), mirror, issue
        self.state = mirror.loop_of(client.address.repo, issue).state
        urls = self._actions.run_urls(self.state.tickets.values())
        self.running = {each: f"{url}\n{_LIVE}" for each, url in urls.items()}

    def refresh(self) -> None:
        self.state = self._mirror.loop_of(self._address.repo, self._issue).state
        self.running = {ticket: where for ticket, where in self.running.items() if ticket in self.state.tickets}

    def transcript(self, ticket: str) -> TextIO | None:
        if (run := self.state.run_of(ticket)) is None:
            return None
        try:
            with suppress(KeyError, ValueError, BadZipFile):
                if file := self._actions.open_file(int(run.run_url.rpartition("/")[2]), TRANSCRIPT_FILE):
                    return TextIOWrapper(file, "utf-8", "replace")
        except GitHubError as error:
            advice = "It needs a token that can read Actions: run `gh auth login`, or set GH_TOKEN."
            return StringIO(f"Its transcript cannot be downloaded. {error} {advice}\n")
        return StringIO(_NONE)

    def diff(self, commit: str) -> str:
        self._mirror.objects.fetch(self._mirror.remote, commit, options=["--depth=2"])
        return self._mirror.objects.diff(f"{commit}^", commit)
