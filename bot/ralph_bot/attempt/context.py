"""Everything that one attempt works with."""

import errno
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from ralph_bot.attempt.attachments import Downloads
from ralph_bot.attempt.confinement.local_services import how_to_reach, services_named_in
from ralph_bot.attempt.confinement.proxy import hosts_that_explain, outage_that_explains
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.execution.executor import Access, Role
from ralph_bot.attempt.execution.interrupts import is_interrupted, raise_if_interrupted
from ralph_bot.attempt.execution.process import OnLine, ProcessSpec, shell
from ralph_bot.attempt.task import Task
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config
from ralph_bot.loop.model.lesson import Lesson
from ralph_bot.loop.model.result import Failure, Result
from ralph_bot.loop.model.steps import MergeStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.project.runners.reports import RunnerSummary
from ralph_bot.text.sanitize.excerpt import Excerpt

_CANNOT_START = 126
_NOT_FOUND = 127
# A command that fails with less room than this says nothing about the change.
_FULL_DISK_BYTES = 1_000_000
_READ_ONLY = "Read-only file system"
_ABOUT_WRITABLE_PATHS = (
    "Ralph ran this command confined, so it cannot write outside the work tree. `writable_paths` adds folders."
)


class Display(Protocol):
    def phase(self, title: str) -> None:
        """Show what Ralph is doing now."""

    def output(self, line: str) -> None:
        """Show a line from the agent or a command. It is redacted, but otherwise untrusted."""


@dataclass(frozen=True)
class CommandResult:
    code: int
    timed_out: bool
    seconds: float
    output: str
    ran_no_tests: bool = False
    # The command, or what it should run, is not there.
    is_missing: bool = False
    # What a test runner's summary says.
    ran_tests: bool = False
    has_failed_tests: bool = False
    # The hosts that confinement refused to it, and those of them that explain its failure.
    blocked_hosts: tuple[str, ...] = ()
    needed_hosts: tuple[str, ...] = ()
    # The allowed hosts that Ralph's proxy could not reach, with the reasons, if that explains its failure.
    unreachable: str = ""
    write_was_refused: bool = False
    # The ports and sockets of this machine that it could not reach, because it was confined.
    closed_services: tuple[str, ...] = ()
    # The runner is there, but the file or folder with its tests is not.
    lacks_tests: bool = False
    # The variables of the person's shell that it was not given, and that its failure names.
    withheld: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.code == 0 and not self.timed_out


@dataclass(frozen=True)
class CommandContext:
    """All that it takes to run the repository's commands."""

    config: Config
    workspace: Workspace
    environment: Environment
    display: Display

    def show(self, line: str) -> str:
        line = self.environment.secrets.redact(line)[:2000]
        self.display.output(line)
        return line

    def run(
        self,
        cmd: str,
        timeout: float,
        folder: str = ".",
        env: Mapping[str, str] | None = None,
        read_line: OnLine = lambda line: None,
        *,
        writable: tuple[Path, ...] = (),
        role: Role = Role.COMMAND,
    ) -> CommandResult:
        """Run one of the repository's commands, without the model key. The last two options are those of `Access`."""
        excerpt, summary = Excerpt(), RunnerSummary()

        def on_line(line: str) -> None:
            line = self.show(line)
            excerpt.add(line)
            summary.add(line)
            read_line(line)

        variables = {**self.environment.for_gates, **(env or {})}
        spec = ProcessSpec(shell(cmd), self.workspace.path / folder, variables, timeout, on_line, until=is_interrupted)
        try:
            ended = self.environment.executor.run(spec, Access(self.workspace.path, writable=writable, role=role))
        except OSError as error:
            output = f"It could not be started in {folder}: {error.strerror}."
            return CommandResult(_CANNOT_START, False, 0, output, is_missing=True)
        raise_if_interrupted()
        if ended.code and shutil.disk_usage(self.workspace.git_dir).free < _FULL_DISK_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.workspace.path))
        is_confined = self.environment.executor.confines and role is not Role.EXEMPT_GATE
        if write_was_refused := bool(ended.code and is_confined and _READ_ONLY in excerpt.text()):
            excerpt.add(self.show(_ABOUT_WRITABLE_PATHS))
        closed = services_named_in(excerpt.text(), self.config.allowed_ports) if ended.code and is_confined else ()
        if closed:
            excerpt.add(self.show(f"Ralph ran this command confined, so it cannot reach {how_to_reach(closed)}."))
        withheld = self.environment.withheld_from_gates
        if names := withheld.named_in(cmd, excerpt.text(), but=env or ()) if ended.code else ():
            excerpt.add(self.show(withheld.advice(names)))
        missing = ended.code in (_CANNOT_START, _NOT_FOUND) or (ended.code != 0 and summary.something_is_missing)
        said = (summary.ran_no_tests, missing, summary.ran_tests, summary.has_failed_tests)
        needed = tuple(hosts_that_explain(excerpt.text(), ended.blocked_hosts)) if ended.code else ()
        could_not_run = ended.code and not summary.has_failed_tests
        outage = outage_that_explains(excerpt.text(), ended.unreachable_hosts) if could_not_run else ""
        confinement = (ended.blocked_hosts, needed, outage, write_was_refused)
        result = CommandResult(ended.code, ended.timed_out, ended.seconds, excerpt.text(), *said, *confinement)
        return replace(result, closed_services=closed, lacks_tests=summary.lacks_tests, withheld=names)


@dataclass(frozen=True)
class WorkContext(CommandContext):
    task: Task
    # Where files that outlast the attempt go.
    out: Path
    # The work that formats 1 and 2 saved as patches, by name. Later work is in commits that the workspace has.
    patches: Mapping[str, bytes] = field(default_factory=dict)
    # A file of Ralph's settings as it is on the default branch (locally: as it was at the start), by path.
    overrides: Mapping[str, bytes] = field(default_factory=dict)
    # A PROMPT.md beside the plan.
    guidance: str = ""
    # Paths that Ralph writes itself. What the agent does to them is undone, and is no change.
    bookkeeping: tuple[str, ...] = ()
    # Whether the prompt and the transcript go to `out`.
    keeps_transcript: bool = False
    # Whether the display gets the agent's output.
    shows_agent: bool = True
    # Adds a line of the agent's output to the transcript.
    record: OnLine = lambda line: None
    downloads: Downloads = field(default_factory=Downloads)
    # Saves the result that counts if this process ends before the attempt does. Each call replaces the last.
    checkpoint: Callable[[Result], None] = lambda result: None
    # Asked just before each agent call. It gives a failure if someone has stopped the loop in the meantime.
    why_not_to_start: Callable[[], Failure | None] = lambda: None
    # The commit on which `setup` may reach any public host, because no agent or outsider wrote it.
    trusted_commit: str | None = None
    # Whether `setup` and the gates have yet to show that they can run, as they are configured now.
    needs_trial: bool = False
    # How `setup` fails on the ticket's commit, if the agent is to repair that.
    broken_setup: Failure | None = None
    # All of the repository's lessons.
    lessons: Sequence[Lesson] = ()
    # The person's ignored files that the work tree does not get, and where each is in their checkout.
    left_behind: Mapping[str, Path] = field(default_factory=dict)

    @property
    def ticket(self) -> Ticket:
        return self.task.ticket

    @property
    def base_commit(self) -> str:
        """Return the newest commit of the base that the attempt's files include. The rest is the branch's own."""
        ticket = self.ticket
        if isinstance(ticket.step, MergeStep) and ticket.base:
            return ticket.base
        base = ticket.base or ticket.start
        return ticket.merge_base or self.workspace.objects.merge_base(base, ticket.start) or ticket.start
