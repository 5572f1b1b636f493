"""Reads the attempts of a loop on GitHub: the ledger and the changes with git, and the transcripts from artifacts."""

import io
import tempfile
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from ralph_bot.cli.logs.printing import NoTranscript
from ralph_bot.errors import BadInput
from ralph_bot.github.actions import Actions
from ralph_bot.github.client import Client, GitHubError
from ralph_bot.store.git_ref import archive_ref, state_ref
from ralph_bot.store.mirror import Mirror
from ralph_bot.text.terminal.timeline import TRANSCRIPT_FILE


class RemoteSource:
    poll_seconds = 10.0

    def __init__(self, client: Client, mirror: Mirror, issue: int) -> None:
        self._address, self._actions, self._mirror, self._issue = client.address, Actions(client), mirror, issue
        self.refresh()
        self._urls = self._actions.run_urls(self.state.tickets.values())

    def refresh(self) -> None:
        mirror, issue = self._mirror, self._issue
        if (stored := mirror.stored_at(state_ref(issue)) or mirror.stored_at(archive_ref(issue))) is None:
            raise BadInput(f"Ralph has no loop for {self._address.repo}#{issue}. Label the issue `ralph` to start one.")
        self.state = stored.state

    def whereabouts(self, ticket: str) -> str:
        url = self._urls.get(ticket, f"{self._address.url}/actions")
        return f"{url}\nThat page shows it live. GitHub gives out the transcript only when the job has ended."

    def transcript(self, ticket: str, stack: ExitStack) -> TextIO | None:
        if (run := next((run for run in self.state.ledger if run.ticket == ticket), None)) is None:
            return None
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ralph-")), "files.zip")
        try:
            if artifact := self._actions.files_of(int(run.run_url.rpartition("/")[2])):
                self._actions.download(artifact, path)
                file = stack.enter_context(zipfile.ZipFile(path)).open(TRANSCRIPT_FILE)
                return stack.enter_context(io.TextIOWrapper(file, "utf-8", "replace"))
        except (KeyError, ValueError, zipfile.BadZipFile):
            pass
        except GitHubError as error:
            advice = "It needs a token that can read Actions: run `gh auth login`, or set GH_TOKEN."
            raise NoTranscript(f"Its transcript cannot be downloaded. {error} {advice}") from error
        raise NoTranscript(
            "It has no transcript. One is kept for 30 days, and in a public repository only with `keep_transcripts`."
        )

    def diff(self, commit: str) -> str:
        self._mirror.objects.fetch(self._mirror.remote, commit, options=["--depth=2"])
        return self._mirror.objects.diff(f"{commit}^", commit)
