"""Where a local run's attempts take place: in the user's checkout, or at the same time in work trees of their own."""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Protocol

from ralph_bot.execution import interrupts
from ralph_bot.loop.model.result import Result
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.work.attempt import attempt
from ralph_bot.work.context import WorkContext
from ralph_bot.workspace.checkout import Checkout
from ralph_bot.workspace.story_trees import StoryTrees

_POLL_SECONDS = 0.25


class Attempts(Protocol):
    def reserve(self, ticket: Ticket, start: str) -> Checkout:
        """Return the work tree for the ticket. It is the ticket's until `wait` has returned its result."""

    def start(self, ctx: WorkContext) -> None: ...

    def wait(self, has_news: Callable[[], bool]) -> tuple[WorkContext, Result] | None:
        """Return the next attempt to end. Return None instead if it is possible to act on news before that."""

    def stop(self) -> None:
        """End the attempts that are still running. Each leaves its checkpoint."""


class InCheckout:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout

    def reserve(self, ticket: Ticket, start: str) -> Checkout:
        return self._checkout

    def start(self, ctx: WorkContext) -> None:
        self._ctx = ctx

    def wait(self, has_news: Callable[[], bool]) -> tuple[WorkContext, Result]:
        return self._ctx, attempt(self._ctx)

    def stop(self) -> None:
        """Nothing runs except in `wait`."""


class InStoryTrees:
    """Runs each attempt in a thread. A tree is used again by later attempts, which may then skip `setup`."""

    def __init__(self, trees: StoryTrees) -> None:
        self._trees = trees
        # The trees that are in use by ticket, and the others with the story that each had last.
        self._busy: dict[str, Checkout] = {}
        self._free: dict[Checkout, str | None] = {}
        self._threads: dict[str, Thread] = {}
        self._ended: SimpleQueue[tuple[WorkContext, Result | BaseException]] = SimpleQueue()

    def reserve(self, ticket: Ticket, start: str) -> Checkout:
        if self._free:
            # The story's last tree has the dependencies that it added, and its build caches.
            tree = max(self._free, key=lambda tree: self._free[tree] == ticket.story)
            del self._free[tree]
        else:
            tree = self._trees.add(len(self._busy) + 1, start)
        self._busy[ticket.id] = tree
        return tree

    def start(self, ctx: WorkContext) -> None:
        with interrupts.deferred():
            thread = Thread(target=self._attempt, args=(ctx,))
            thread.start()
            self._threads[ctx.ticket.id] = thread

    def _attempt(self, ctx: WorkContext) -> None:
        try:
            self._ended.put((ctx, attempt(ctx)))
        except BaseException as error:
            self._ended.put((ctx, error))

    def wait(self, has_news: Callable[[], bool]) -> tuple[WorkContext, Result] | None:
        while True:
            try:
                ctx, result = self._ended.get(timeout=_POLL_SECONDS)
                break
            except Empty:
                if has_news():
                    return None
        self._threads.pop(ctx.ticket.id).join()
        self._free[self._busy.pop(ctx.ticket.id)] = ctx.ticket.story
        if isinstance(result, BaseException):
            raise result
        return ctx, result

    def stop(self) -> None:
        with interrupts.ending_threads():
            for thread in self._threads.values():
                thread.join()
