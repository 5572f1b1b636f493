"""What a person should know at once while a run carries on with other stories."""

from ralph_bot.drivers.local.terminal import messages
from ralph_bot.loop import schedule
from ralph_bot.loop.model.state import State

_SERIAL = "Stories that passed alone keep conflicting or failing together, so Ralph now builds one at a time."


class News:
    def __init__(self) -> None:
        self._told: set[tuple[str, ...]] = set()

    def about(self, state: State) -> list[str]:
        """Return what is new since the last call. If nothing is running, the run's last lines say it instead."""
        if not state.tickets:
            return []
        items = [tuple(messages.question(state, story)) for story in state.questions]
        for story in state.stories_that_are("blocked"):
            items.append((f"{story.id} is blocked: Ralph could not finish it. The independent stories continue.",))
        if schedule.is_serial(state):
            items.append((_SERIAL,))
        if state.halt:
            items.append((messages.cause(state.halt), "No more stories start. Those that are running will finish."))
        told, self._told = self._told, set(items)
        return [line for item in items if item not in told for line in item]
