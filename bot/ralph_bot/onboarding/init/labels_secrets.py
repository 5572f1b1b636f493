"""Creates the labels and secrets on GitHub for `ralph init`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from nacl.public import PublicKey, SealedBox

from ralph_bot.drivers.steer.effects import STATUS_LABELS
from ralph_bot.errors import RalphError
from ralph_bot.finding import Verdict
from ralph_bot.github.client import Client, GitHubError
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.github.repo_settings import RepoSettings
from ralph_bot.loop.model.state import LABEL, PLAN_FIRST_LABEL
from ralph_bot.loop.model.status import Status
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.source import ActionSource, check_source

_PURPLE, _BLUE, _YELLOW, _RED, _GREEN, _GREY = "5319e7", "1d76db", "fbca04", "d93f0b", "0e8a16", "cfd3d7"
_STATUSES = {
    Status.QUEUED: (_GREY, "Ralph will start when it can"),
    Status.PLANNING: (_BLUE, "Ralph is turning this issue into stories"),
    Status.AWAITING_APPROVAL: (_YELLOW, "Ralph's plan waits for /ralph approve"),
    Status.WORKING: (_BLUE, "Ralph is working on this issue"),
    Status.AWAITING_CHECKS: (_BLUE, "Ralph is waiting for the pull request's checks"),
    Status.PAUSED: (_YELLOW, "Ralph is paused"),
    Status.NEEDS_HELP: (_RED, "Ralph needs a person"),
    Status.READY: (_GREEN, "Ralph's pull request is ready for review"),
    Status.STOPPED: (_GREY, "Ralph has stopped"),
    Status.MERGED: (_PURPLE, "Ralph's pull request was merged"),
}
LABELS = {
    LABEL: (_PURPLE, "Ralph turns this issue into a pull request"),
    PLAN_FIRST_LABEL: (_PURPLE, "Ralph waits for approval of its plan"),
    **{label: _STATUSES[status] for status, label in STATUS_LABELS.items()},
}


@dataclass
class RepoSetup:
    """Reads the repository when it is created, so that a bad token is noticed before anything is changed."""

    address: RepoAddress
    token: str

    def __post_init__(self) -> None:
        self._settings = RepoSettings(Client(self.address, self.token))
        with self._explaining("read the labels and secrets of"):
            present = self._settings.labels()
            self.secrets = self._settings.secret_names()
            self._summary = self._settings.summary()
        self.is_private = self._summary.is_private if self._summary else None
        self.missing_labels = [name for name in LABELS if name not in present]

    def source_warnings(self, source: ActionSource) -> list[str]:
        try:
            finding = self._summary and check_source(source, self.address, self.token, self._summary)
        except GitHubError as error:
            return [f"Ralph could not check that jobs can fetch {source}. {error}"]
        return [f"{finding.text} {finding.fix}"] if finding and finding.verdict is not Verdict.OK else []

    def create_labels(self) -> None:
        with self._explaining("create labels in"):
            for name in self.missing_labels:
                self._settings.create_label(name, *LABELS[name])

    def store(self, name: str, value: str) -> None:
        with self._explaining(f"store the secret {name} in"):
            box = SealedBox(PublicKey(self._settings.key_for_secrets))
            self._settings.store_secret(name, box.encrypt(value.encode()))
        self.secrets.add(name)

    def store_keys(self, names: Sequence[str], console: Console) -> None:
        """Store keys from the environment or the keyboard. A key that is already stored is never replaced."""
        for name in (name for name in names if name not in self.secrets):
            if value := os.environ.get(name, "").strip() or console.ask_secretly(f"{name} (Enter to skip):"):
                self.store(name, value)
                console.say(f"Stored the secret {name}.")

    @contextmanager
    def _explaining(self, what: str) -> Iterator[None]:
        try:
            yield
        except GitHubError as error:
            fix = "Run `ralph init` again later."
            if error.status in (401, 403, 404):
                fix = "Check the repository's name, and set GH_TOKEN to a token that may write its issues and secrets."
            raise RalphError(f"Could not {what} {self.address.repo}. {str(error).rstrip('.')}.\n{fix}") from error
