"""Chooses attempts from a loop's ledger, and prints each with its transcript and its change."""

import sys
import time
from typing import Protocol, TextIO

from ralph_bot.errors import BadInput
from ralph_bot.git.command import GitError
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.ticket import work_name
from ralph_bot.text.sanitize.escape import log_line, one_line, plain
from ralph_bot.text.terminal import messages

_CHUNK = 1 << 18


class Source(Protocol):
    poll_seconds: float
    state: State
    # Where each open ticket is being attempted, if anything is working on it.
    running: dict[str, str]

    def refresh(self) -> None: ...

    def transcript(self, ticket: str) -> TextIO | None:
        """Open the transcript, or a line that says why there is none. Return None if it is still to come."""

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
        # After a review that went well, the work itself is what a person wants to see.
        passed_over |= {run.ticket for run in state.ledger if run.step is StepName.REVIEW and not run.failure}
        if shows_diff and not (follows and state.tickets.keys() & tickets):
            passed_over |= {*state.tickets, *(run.ticket for run in state.ledger if run.step is StepName.REVIEW)}
        tickets = ([ticket for ticket in tickets if ticket not in passed_over] or tickets)[-1:]
    for ticket in tickets:
        name, story = work_name(*steps[ticket]), state.story(steps[ticket][1])
        same = [other for other in steps if work_name(*steps[other]) == name]
        title = one_line(plain(f"{name} {story.title if story else ''}"))
        print(f"{title}: run {same.index(ticket) + 1} of {len(same)}")
        _print_attempt(source, ticket, shows_diff, follows)
        print()


def _print_attempt(source: Source, ticket: str, shows_diff: bool, follows: bool) -> None:
    if run := source.state.run_of(ticket):
        print(f"Ended {run.at.astimezone():%Y-%m-%d %H:%M} {run.run_url}".rstrip())
    elif where := source.running.get(ticket):
        print(f"Started {source.state.tickets[ticket].dispatched_at.astimezone():%Y-%m-%d %H:%M} {where}")
    _print_transcript(source, ticket, follows)
    if (run := source.state.run_of(ticket)) is None:
        print("It is still running. `--follow` waits for it." if ticket in source.running else "It was interrupted.")
        return
    if run.summary:
        print(f"Summary:\n{log_line(run.summary)}")
    print(*messages.run_totals(run, run.gates), one_line(plain(messages.outcome(run)), 1000), sep="\n")
    if shows_diff:
        try:
            print(f"\n{source.diff(commit).rstrip()}" if (commit := run.commit or run.saved) else "It left no change.")
        except GitError:
            print(f"Git no longer has its change, commit {commit}.")


def _print_transcript(source: Source, ticket: str, follows: bool) -> None:
    file = None
    while True:
        file = file or source.transcript(ticket)
        # The filter on standard output must see whole lines.
        while file and (text := file.read(_CHUNK) + file.readline(_CHUNK)):
            sys.stdout.write(text)
        sys.stdout.flush()
        # The state was read before the file, so the last read comes after the last write.
        if not (follows and ticket in source.running):
            return
        time.sleep(source.poll_seconds)
        source.refresh()
