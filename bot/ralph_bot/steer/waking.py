"""Which issues a wake-up or a sweep looks at."""

from collections.abc import Iterable

from ralph_bot.errors import RalphError
from ralph_bot.loop.halt import Status
from ralph_bot.repo.mirror import Survey
from ralph_bot.steer.session import Session
from ralph_bot.steer.steering import Steering
from ralph_bot.text.page import Page


def wake(session: Session, number: int) -> Page | None:
    """Steer one issue or pull request; then the queue, if this has freed a place or closed a blocker."""
    steering = Steering(session, number).run()
    if steering.page is None or not steering.page.state.status.holds_a_slot:
        survey = steering.survey or session.mirror.survey()
        _steer_each(session, [issue for issue in _queue(survey) if issue != steering.number], survey)
    return steering.page


def sweep(session: Session) -> None:
    """The backstop for lost events and dead processes, and the alarm clock for timed pauses."""
    labelled = session.repository.labelled_issues()
    survey, now = session.mirror.survey(), session.client.now
    queue = _queue(survey)
    live = [
        issue
        for issue, loop in survey.loops.items()
        if loop.live and issue not in queue and not (loop.wakes_at and loop.wakes_at > now and issue in labelled)
    ]
    unstarted = [issue for issue in labelled if survey.state_commit(issue) is None]
    try:
        _steer_each(session, [*live, *queue, *unstarted], survey)
    finally:
        if session.in_actions and not _any_live(session):
            session.actions.set_sweep(False)
            # A `steer` may have recorded a live state, and enabled the sweep, just before that.
            if _any_live(session):
                session.actions.set_sweep(True)


def _queue(survey: Survey) -> list[int]:
    queued = [(loop.since, issue) for issue, loop in survey.loops.items() if loop.status is Status.QUEUED]
    return [issue for _, issue in sorted(queued)]


def _any_live(session: Session) -> bool:
    return any(loop.live for loop in session.mirror.survey().loops.values())


def _steer_each(session: Session, issues: Iterable[int], survey: Survey | None) -> None:
    """One issue's failure holds up no other."""
    failures = []
    for issue in issues:
        try:
            survey = Steering(session, issue, survey=survey, may_poll=False).run().survey
        except RalphError as error:
            failures.append(f"#{issue}: {error}")
            survey = None
    if failures:
        raise RalphError("\n".join(failures))
