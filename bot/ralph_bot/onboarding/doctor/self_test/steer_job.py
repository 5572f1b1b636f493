"""The `steer` job's part of `ralph doctor --live`: receive the result, push it and open a draft pull request."""

from dataclasses import replace

from ralph_bot.attempt.publish.publisher import publish
from ralph_bot.config.load import load_config
from ralph_bot.drivers.steer.artifacts import collect
from ralph_bot.drivers.steer.publisher import GitHubPublisher, asks_for_signatures
from ralph_bot.drivers.steer.session import Session
from ralph_bot.finding import Finding, Verdict, failed, ok
from ralph_bot.github.client import GitHubError
from ralph_bot.loop.model.result import Fault, Received, Result
from ralph_bot.onboarding.doctor.self_test.request import (
    TEST_FILE,
    TEST_TEXT,
    Link,
    SelfTest,
    for_self_test,
    read_self_test,
)
from ralph_bot.store.mirror import Moves, PushDenied, PushRefused, PushUncertain
from ralph_bot.text.messages.commits import pull_title, uses_conventional_commits

_BODY = "`ralph doctor --live` opened this to test the set-up, and closes it in a moment. Do not merge it."


class _Withdrawn(Exception):
    """`ralph doctor` has deleted the self-test's ref, so nothing more may be created."""


def steer_self_test(session: Session, number: int) -> str:
    """Return a line for the log. Only the self-test's own run acts, and not one that the relay starts."""
    test = read_self_test(index := session.mirror.ref_index(), number)
    if (
        not test
        or test.findings
        or all(run.id != session.address.run_id for run in session.actions.runs_of(test.ticket))
    ):
        return "No self-test is waiting for this run."
    try:
        _Delivery(session, test, index.refs[test.ref]).run()
    except _Withdrawn:
        return "The self-test was withdrawn."
    return "The self-test has run. `ralph doctor` shows what it found."


class _Delivery:
    def __init__(self, session: Session, test: SelfTest, stored: str) -> None:
        self._session, self._test, self._stored, self._mirror = session, test, stored, session.mirror
        objects = self._mirror.objects
        objects.fetch(self._mirror.remote, test.config_commit, options=["--depth=20"])
        config = for_self_test(load_config(lambda path: objects.file(test.config_commit, path)).config)
        self._publisher = GitHubPublisher(session, config, test.state, None, objects.subjects(test.config_commit))

    def run(self) -> None:
        findings = self._test.findings
        findings[Link.PUSH] = [pushed := self._push(self._receive())]
        if pushed.verdict is Verdict.OK:
            findings[Link.PULL] = [self._open_pull()]
        self._record({})

    def _receive(self) -> Received:
        """Return the change to publish. If `work` gave none, make it here, so that the later links are checked too."""
        test, now = self._test, self._session.client.now
        received = collect(self._session, [test.ticket], now).received
        failure = received.result.failure if received else None
        if failure and failure.fault is Fault.INVALID:
            test.findings[Link.ARTIFACT] = [
                failed(failure.message, "Run `ralph init`, so that both jobs use one Ralph.")
            ]
        elif received:
            test.findings[Link.ARTIFACT] = [ok("The steer job received the work job's result.")]
        if failure and failure.fault is Fault.SETUP:
            test.findings[Link.SETUP] = [failed(failure.message, "Correct this.", failure.detail)]
        if received and received.result.tree and not failure:
            return received
        self._mirror.fetch(test.start)
        tree = self._mirror.objects.with_files(test.start, {TEST_FILE: f"{TEST_TEXT}\n".encode()})
        return Received(result=Result(ticket=test.ticket.id, tree=tree, agent_ran=True), at=now)

    def _push(self, received: Received) -> Finding:
        test, publisher = self._test, self._publisher
        try:
            published = publish(test.state, test.ticket, received, self._mirror.objects, publisher.config, publisher)
            if not published.commit:
                failure = published.state.ledger[-1].failure
                fix = "If `setup` or `fix` rewrites files, commit what it writes."
                return failed("Ralph refused to commit the change.", fix, failure.in_full if failure else "")
            self._record({f"refs/heads/{test.branch}": (None, published.commit)})
        except PushRefused as refusal:
            if asks_for_signatures(refusal) and not publisher.must_sign:
                self._publisher = replace(publisher, must_sign=True)
                return self._push(received)
            fix = f"Exclude `ralph/**` from the rule, or let Ralph bypass it: {self._session.address.url}/rules"
            return failed(f"GitHub refused the push to {test.branch}.", fix, str(refusal))
        except (PushDenied, GitHubError) as refusal:
            return failed("Ralph could not push.", str(refusal))
        return ok(f"Ralph pushed {published.commit[:7]} to {test.branch}.")

    def _open_pull(self) -> Finding:
        state, publisher = self._test.state, self._publisher
        title = pull_title(state, publisher.config, uses_conventional_commits(publisher.recent_subjects))
        try:
            self._session.pulls.open(state.target, title, _BODY)
        except GitHubError as refusal:
            return failed("GitHub refused to open it.", str(refusal))
        return ok("Ralph opened it.")

    def _record(self, branch: Moves) -> None:
        """Move the ref, and the branch with it as in a loop. So no branch can appear once the ref is deleted."""
        ref, commit = self._test.ref, self._test.write(self._mirror.objects)
        try:
            self._mirror.swap({ref: (self._stored, commit), **branch}, self._session.push_remote if branch else None)
        except PushUncertain:
            if (current := self._mirror.ref_index().refs.get(ref)) is None:
                raise _Withdrawn from None
            if current != commit:
                raise
        self._stored = commit
