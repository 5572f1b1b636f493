"""Runs a local loop's attempts, each in a thread and in a tree of Ralph's clone."""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from threading import Thread

from ralph_bot.execution import interrupts
from ralph_bot.loop.model.result import Result
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.work.attempt import attempt
from ralph_bot.work.context import WorkContext
from ralph_bot.workspace.work_tree import Workspace

_POLL_SECONDS = 0.25


class Attempts:
    """A tree is used again by later attempts, which may then skip `setup`."""

    def __init__(self, open_tree: Callable[[int], Workspace]) -> None:
        self._open_tree = open_tree
        # The trees that are not in use, with the story that each had last.
        self._free: dict[Workspace, str | None] = {}
        # The attempts that are running, by ticket.
        self.running: dict[str, Thread] = {}
        self._ended: SimpleQueue[tuple[WorkContext, Result | BaseException]] = SimpleQueue()

    def start(self, ticket: Ticket, context_in: Callable[[Workspace], WorkContext]) -> None:
        if self._free:
            # The story's last tree has the dependencies that it added.
            tree = max(self._free, key=lambda tree: self._free[tree] == ticket.story)
            del self._free[tree]
        else:
            tree = self._open_tree(len(self.running) + 1)
        thread = Thread(target=self._attempt, args=(context_in(tree),))
        with interrupts.deferred():
            thread.start()
            self.running[ticket.id] = thread

    def _attempt(self, ctx: WorkContext) -> None:
        try:
            self._ended.put((ctx, attempt(ctx)))
        except BaseException as error:
            self._ended.put((ctx, error))

    def wait(self, has_news: Callable[[], bool]) -> tuple[WorkContext, Result] | None:
        """Return the next attempt to end. Return None instead if it is possible to act on news before that."""
        while True:
            try:
                ctx, result = self._ended.get(timeout=_POLL_SECONDS)
                break
            except Empty:
                if has_news():
                    return None
        self.running.pop(ctx.ticket.id).join()
        self._free[ctx.workspace] = ctx.ticket.story
        if isinstance(result, BaseException):
            raise result
        return ctx, result

    def stop(self) -> None:
        """End the attempts that are still running. Each leaves its checkpoint."""
        with interrupts.ending_threads():
            for thread in self.running.values():
                thread.join()
