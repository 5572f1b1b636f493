"""Runs a local loop's attempts, each in a thread and in a tree of Ralph's clone."""

from collections.abc import Callable, Iterable
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.execution import interrupts
from ralph_bot.attempt.stages import attempt
from ralph_bot.attempt.transcript import delete_oldest, record
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.loop.model.result import Result
from ralph_bot.loop.model.ticket import Ticket

_POLL_SECONDS = 0.25


class Attempts:
    """A tree is used again by later attempts, which may then skip `setup`."""

    def __init__(self, trees: Iterable[Workspace], transcripts: Path) -> None:
        self._transcripts = transcripts
        # The trees that are not in use, with the story that each had last.
        self._free: dict[Workspace, str | None] = dict.fromkeys(trees)
        self._trees = list(self._free)
        # The attempts that are running, by ticket.
        self.running: dict[str, Thread] = {}
        self._ended: SimpleQueue[tuple[WorkContext, Result | BaseException]] = SimpleQueue()

    @property
    def needs_one_tree(self) -> bool:
        """Return whether an agent has installed packages in one of the trees, which the others lack."""
        return any(tree.baseline.agents_packages.exists() for tree in self._trees)

    def start(self, ticket: Ticket, context_in: Callable[[Workspace], WorkContext]) -> None:
        # The story's last tree has the dependencies that `setup` added for it.
        tree = max(
            self._free, key=lambda tree: (tree.baseline.agents_packages.exists(), self._free[tree] == ticket.story)
        )
        del self._free[tree]
        delete_oldest(self._transcripts)
        thread = Thread(target=self._attempt, args=(context_in(tree),))
        with interrupts.deferred():
            thread.start()
            self.running[ticket.id] = thread

    def _attempt(self, ctx: WorkContext) -> None:
        try:
            self._ended.put((ctx, record(ctx, self._transcripts / f"{ctx.ticket.id}.txt", attempt)))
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
