"""Reads what a person's push did to the stories, for `steer` and `ralph run` alike."""

from collections.abc import Collection

from ralph_bot.git.objects import Objects
from ralph_bot.git.pushes import compare_push
from ralph_bot.loop.model.facts import Push
from ralph_bot.loop.model.state import State


def read_push(objects: Objects, state: State, new_head: str, bookkeeping: Collection[str]) -> Push:
    """The new head descends from the loop's. A story's commit may still be gone, after an earlier rebase."""
    stories = {
        name: [commit for commit in record.commits if objects.resolve(f"{commit}^")]
        for name, record in state.stories.items()
    }
    return compare_push(objects, state.head or new_head, new_head, stories, bookkeeping)
