"""A running self-test, and the removal of what it has created."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path

from ralph_bot.errors import RalphError
from ralph_bot.finding import Finding, failed, ok
from ralph_bot.git.command import Remote
from ralph_bot.github.actions import Actions, TicketRun
from ralph_bot.github.pulls import Pulls
from ralph_bot.onboarding.doctor.context import DoctorContext
from ralph_bot.onboarding.doctor.self_test.request import SelfTest, self_tests_in
from ralph_bot.store.mirror import Mirror, PushUncertain

_LONGEST_PAUSE = 5
# No run lasts this long, so the `ralph doctor` of an older self-test was killed.
_ABANDONED_AFTER = timedelta(hours=7)
_LONGEST_WAIT = 60


class LiveSession:
    def __init__(self, context: DoctorContext, test: SelfTest, folder: Path, progress: Callable[[str], None]) -> None:
        self.context, self.test, self._progress = context, test, progress
        self.actions, self.pulls = Actions(context.client), Pulls(context.client)
        self.mirror = Mirror(folder, Remote(context.address.git_url, context.token))
        self.is_dispatched = False
        self._shown: set[str] = set()

    def progress(self, text: str) -> None:
        if text not in self._shown:
            self._shown.add(text)
            # A terminal that has been closed must not stop the clean-up.
            with suppress(OSError):
                self._progress(text)

    def find_run(self) -> TicketRun | None:
        return next(iter(self.actions.runs_of(self.test.ticket)), None)

    def polling(self) -> Iterator[float]:
        """Yield the seconds that have passed on GitHub's clock, with longer and longer pauses in between."""
        client, started = self.context.client, time.monotonic()
        began = client.now
        while True:
            yield (client.now - began).total_seconds()
            time.sleep(min(0.3 + (time.monotonic() - started) / 20, _LONGEST_PAUSE))


def remove_everything(session: LiveSession) -> Finding:
    session.progress("Removing what the self-test created")
    # Each action by the advice for doing it by hand. One is tried even if an earlier one fails.
    actions = {}
    for test in (session.test, *_abandoned(session)):
        # The ref goes first, because `steer` can push only while it exists.
        actions[f"Run `git push origin --delete {test.ref}`."] = partial(_delete, session, test.ref)
        actions[f"Close the pull request from {test.branch}."] = partial(_close_pull, session, test)
        actions[f"Delete the branch {test.branch}."] = partial(_delete, session, f"refs/heads/{test.branch}")
    actions["Cancel the self-test's run, and delete its artifacts."] = partial(_end_run, session)
    left = {}
    for by_hand, action in actions.items():
        try:
            action()
        except RalphError as error:
            left[by_hand] = str(error)
    if left:
        return failed("Not everything could be removed.", " ".join(left), "\n".join(dict.fromkeys(left.values())))
    return ok("No branch, ref, open pull request or artifact is left. GitHub keeps logs and closed pull requests.")


def _abandoned(session: LiveSession) -> list[SelfTest]:
    with suppress(RalphError):
        tests = self_tests_in(session.mirror.ref_index())
        return [test for test in tests if session.test.issued_at - test.issued_at > _ABANDONED_AFTER]
    return []


def _delete(session: LiveSession, ref: str) -> None:
    for _ in range(3):
        if (commit := session.mirror.ref_index().refs.get(ref)) is None:
            return None
        # `steer` may move it at the same moment.
        with suppress(PushUncertain):
            return session.mirror.swap({ref: (commit, None)})
    raise RalphError(f"{ref} could not be deleted.")


def _close_pull(session: LiveSession, test: SelfTest) -> None:
    if head := session.mirror.ref_index().branch_head(test.number):
        for run in session.actions.unfinished_on(head):
            session.actions.cancel(run)
        if pull := session.pulls.open_from(test.branch):
            session.pulls.close(pull.number)


def _end_run(session: LiveSession) -> None:
    """A cancelled run still uploads its artifacts, so they are deleted once it has ended."""
    is_cancelled = False
    for waited in session.polling():
        run = session.find_run()
        if run and run.has_ended:
            for artifact in session.actions.artifacts_of(run.id):
                session.actions.delete(artifact)
            return
        if run and not is_cancelled:
            session.progress("Cancelling the run, and waiting for it to end")
            session.actions.cancel(run.id)
            is_cancelled = True
        if not (run or session.is_dispatched):
            return
        if waited > _LONGEST_WAIT:
            raise RalphError(f"The run has not {'ended' if run else 'appeared'}. It can no longer push anything.")
