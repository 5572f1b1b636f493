"""Chooses the attempts that a halt lists."""

from itertools import groupby

from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import ATTEMPT_HALTS, Halt, Reason
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.ticket import work_name

MAX_LISTED = 12


def attempts_before(state: State, halt: Halt) -> list[tuple[str, list[Iteration]]]:
    """Return the attempts that led to the halt and that no earlier halt has listed, grouped by how they ended."""
    runs: list[Iteration] = []
    unfinished = {story.id for story in state.stories_that_are("open", "blocked")}
    first = max(state.attempts_listed, len(state.ledger) - len(state.current_runs))
    for run in state.ledger[first:] if halt.reason in ATTEMPT_HALTS else ():
        if run.step is StepName.REPAIR and halt.reason is Reason.MAX_REPAIRS:
            runs.append(run)
        elif run.commit:
            runs = [earlier for earlier in runs if earlier.story in unfinished - {run.story}]
        elif not run.failure and run.step is not StepName.STORY:
            runs = [earlier for earlier in runs if (earlier.step, earlier.story) != (run.step, run.story)]
        elif run.counted or (run.agent_ran and run.step is StepName.REVIEW):
            runs.append(run)
    return [(heading, list(group)) for heading, group in groupby(runs[-MAX_LISTED:], _heading)]


def _heading(run: Iteration) -> str:
    ending = "It was committed." if run.commit else "Nothing was committed."
    if run.failure:
        # The failure of an agent that gave up quotes its summary, which the list has already.
        cause, quotes, _ = run.failure.message.partition(f": {run.summary[:100]}")
        ending = f"{cause}." if quotes and run.summary else run.failure.message
    return f"{work_name(run.step, run.story)}: {ending}"
