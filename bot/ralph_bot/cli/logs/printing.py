"""Chooses attempts from a loop's ledger, and prints each with its transcript and its change."""

import sys
import time
from contextlib import ExitStack
from typing import Protocol, TextIO

from ralph_bot.errors import BadInput
from ralph_bot.git.command import GitError
from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.ticket import work_key
from ralph_bot.text.sanitize.escape import log_line, one_line, plain
from ralph_bot.text.terminal import messages, timeline

_CHUNK = 1 << 18


class NoTranscript(Exception):
    """Its message says why there is none."""


class Source(Protocol):
    poll_seconds: float
    state: State

    def refresh(self) -> None:
        """Read the state again."""

    def whereabouts(self, ticket: str) -> str | None:
        """Describe where an open ticket is being attempted, or return None if nothing is working on it."""

    def transcript(self, ticket: str, stack: ExitStack) -> TextIO | None:
        """Open the transcript, and leave it to the stack to close it. Return None if it is still to come."""

    def diff(self, commit: str) -> str: ...


def print_attempts(source: Source, wanted: str | None, shows_diff: bool, shows_all: bool, follows: bool) -> None:
    state = source.state
    steps = {run.ticket: (run.step, run.story) for run in state.ledger}
    steps |= {ticket.id: (ticket.step.name, ticket.story) for ticket in state.tickets.values()}
    names = {ticket: story or step for ticket, (step, story) in steps.items()}
    tickets = [ticket for ticket, name in names.items() if not wanted or name.casefold() == wanted.casefold()]
    if not tickets:
        known = f" There are attempts at {', '.join(dict.fromkeys(names.values()))}." if names else ""
        raise BadInput(f"Ralph has made no attempt{f' at {wanted}' if wanted else ''} yet.{known}")
    if not shows_all:
        # A run that only repeated the checks is of little interest, and a running or a read-only one has no change.
        passed_over = {run.ticket for run in state.ledger if not (run.agent_ran or run.failure)}
        if shows_diff and not (follows and state.tickets.keys() & tickets):
            passed_over |= {*state.tickets, *(run.ticket for run in state.ledger if run.step is StepName.REVIEW)}
        tickets = ([ticket for ticket in tickets if ticket not in passed_over] or tickets)[-1:]
    for ticket in tickets:
        step, story = steps[ticket][0], state.story(steps[ticket][1])
        same = [other for other in steps if steps[other] == steps[ticket]]
        title = f"{work_key(*steps[ticket])} {story.title if story else ''}".removeprefix(f"{StepName.STORY} ")
        print(f"{one_line(plain(title or step))}: run {same.index(ticket) + 1} of {len(same)}", flush=True)
        _print_attempt(source, ticket, shows_diff, follows)
        print()


def _print_attempt(source: Source, ticket: str, shows_diff: bool, follows: bool) -> None:
    if run := _ended(source, ticket):
        print(f"Ended {run.at.astimezone():%Y-%m-%d %H:%M} {run.run_url}".rstrip())
    elif where := source.whereabouts(ticket):
        print(f"Started {source.state.tickets[ticket].dispatched_at.astimezone():%Y-%m-%d %H:%M} {where}", flush=True)
    try:
        _print_transcript(source, ticket, follows)
    except NoTranscript as why:
        print(why)
    if (run := _ended(source, ticket)) is None:
        print("It is still running. `--follow` waits for it." if _is_running(source, ticket) else "It was interrupted.")
        return
    if run.summary:
        print(f"Summary:\n{log_line(run.summary)}")
    print(*timeline.totals(run, messages.gates(run.gates)), one_line(plain(messages.outcome(run)), 1000), sep="\n")
    if shows_diff:
        try:
            print(f"\n{source.diff(commit).rstrip()}" if (commit := run.commit or run.saved) else "It left no change.")
        except GitError:
            print(f"Git no longer has its change, commit {commit}.")


def _print_transcript(source: Source, ticket: str, follows: bool) -> None:
    with ExitStack() as stack:
        file = None
        while True:
            # This is asked first, so that the last read comes after the last write.
            goes_on = follows and _is_running(source, ticket)
            file = file or source.transcript(ticket, stack)
            # The filter on standard output must see whole lines.
            while file and (text := file.read(_CHUNK) + file.readline(_CHUNK)):
                sys.stdout.write(text)
            sys.stdout.flush()
            if not goes_on:
                return
            time.sleep(source.poll_seconds)
            source.refresh()


def _ended(source: Source, ticket: str) -> Iteration | None:
    return next((run for run in source.state.ledger if run.ticket == ticket), None)


def _is_running(source: Source, ticket: str) -> bool:
    return ticket in source.state.tickets and source.whereabouts(ticket) is not None
