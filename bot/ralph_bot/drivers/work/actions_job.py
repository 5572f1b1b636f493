"""`ralph work` on a runner: fetch the ticket, attempt it, and leave a result for `steer`."""

import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from ralph_bot.attempt.agents.providers import move_credentials_out
from ralph_bot.attempt.attachments import download_attachments
from ralph_bot.attempt.confinement.bubblewrap import prepare_runner
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.environment import Environment, without_github
from ralph_bot.attempt.preparation import fingerprint
from ralph_bot.attempt.propose.agent import PROMPTS_FOLDER
from ralph_bot.attempt.publish.policy import parents_of
from ralph_bot.attempt.stages import attempt
from ralph_bot.attempt.stopwatch import Stopwatch
from ralph_bot.attempt.task import task_for
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config
from ralph_bot.config.load import load_config
from ralph_bot.drivers.work.checkout import prepare_checkout, trusted_commit
from ralph_bot.drivers.work.result_files import ResultFiles
from ralph_bot.drivers.work.summary import with_summary
from ralph_bot.errors import BadInput
from ralph_bot.git.command import Remote
from ralph_bot.github.actions import CANCELLED_EARLIER, Actions, TicketRun
from ralph_bot.github.client import Client
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.github.repository import Repository
from ralph_bot.loop.model.result import PICTURES_FOLDER, Failure, Fault, Result
from ralph_bot.loop.model.steps import StoryStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.store.git_ref import Stored
from ralph_bot.store.mirror import Mirror
from ralph_bot.store.repo_record import RepoRecord
from ralph_bot.text.sanitize.escape import log_line, own_log_line

MAX_LOG_BYTES = 20_000_000
Latest = tuple[Stored | None, RepoRecord]


class RunnerLog:
    """Prints so that no line can be a workflow command."""

    def __init__(self) -> None:
        self._room = MAX_LOG_BYTES

    def phase(self, title: str) -> None:
        print(own_log_line(title), flush=True)
        self._room = MAX_LOG_BYTES

    def output(self, line: str) -> None:
        if self._room > 0:
            self._room -= len(line) + 5
            print(log_line(line if self._room > 0 else "[the rest of this output is not shown]"), flush=True)


@dataclass
class WorkJob:
    address: RepoAddress
    token: str
    issue: int
    ticket_id: str
    # The work tree, and the folder for result/ and files/.
    folder: Path
    out: Path

    def __post_init__(self) -> None:
        self._log, self._files = RunnerLog(), ResultFiles(self.out / "result")
        self._remote, self._client = Remote(self.address.git_url, self.token), Client(self.address, self.token)
        self._actions = Actions(self._client)
        self._summary_file = os.environ.get("GITHUB_STEP_SUMMARY") or os.devnull
        # The workflow's newest runs.
        self._runs: list[TicketRun] = []

    def read(self, mirror: Mirror) -> Latest:
        return mirror.latest(self.issue)

    def attempt(self, ctx: WorkContext, watch: Stopwatch) -> Result:
        return attempt(ctx, watch)

    def run(self) -> None:
        not_started = Failure(fault=Fault.INTERRUPTED, message="The run ended before any agent had started.")
        self._files.save_checkpoint(Result(ticket=self.ticket_id, failure=not_started))
        stored, record = self._read_latest()
        if stored is None or (ticket := stored.state.tickets.get(self.ticket_id)) is None:
            self._leave(f"Ticket {self.ticket_id} is closed.")
            return
        self._runs = self._actions.newest_runs(ticket)
        if self._actions.earlier_result_exists(ticket, self._runs, self.address.run_id):
            self._leave(f"An earlier run of ticket {ticket.id} holds a result.")
            return
        failure = self._why_stopped(stored, record)
        result = Result(ticket=ticket.id, failure=failure) if failure else self._work(stored, record, ticket)
        if (pictures := self.out / "files" / PICTURES_FOLDER).exists():
            pictures.replace(self.out / "result" / PICTURES_FOLDER)
        result = self._files.save_result(result)
        self._log.phase(f"Result: {result.failure.message if result.failure else result.report.outcome}")

    def _read_latest(self) -> Latest:
        with tempfile.TemporaryDirectory(prefix="ralph-") as scratch:
            return self.read(Mirror(Path(scratch), self._remote))

    def _leave(self, why: str) -> None:
        self._files.remove_checkpoint()
        self._log.phase(f"{why} Nothing to do.")

    def _work(self, stored: Stored, record: RepoRecord, ticket: Ticket) -> Result:
        self._log.phase(f"Ticket {ticket.id}: {ticket.key}")
        watch = Stopwatch(ticket, self._client.now)
        workspace, ticket = prepare_checkout(self.folder, self._remote, ticket, Repository(self._client))
        objects, task = workspace.objects, task_for(stored.state, ticket)
        self._files.source = objects, parents_of(ticket)
        try:
            config = load_config(lambda path: objects.file(ticket.config_commit, path)).config
        except BadInput as error:
            message = "The work job cannot use its configuration."
            return Result(ticket=ticket.id, failure=Failure(fault=Fault.SETUP, message=message, detail=str(error)))
        environment = self._prepare_environment(config, workspace)
        prompts = objects.files_under(ticket.config_commit, PROMPTS_FOLDER)
        overrides = {path: objects.file(ticket.config_commit, path) or b"" for path in prompts}
        plan_file = task.plan.source_file if isinstance(ticket.step, StoryStep) else None
        # Anyone can download a public repository's artifacts, and read its logs.
        keeps_transcript = self.address.is_private if config.keep_transcripts is None else config.keep_transcripts
        earlier_heads = workspace.git("rev-list", "--first-parent", ticket.base).split() if ticket.base else []
        ctx = WorkContext(config, workspace, environment, self._log, task, self.out / "files", stored.patches)
        ctx = replace(ctx, bookkeeping=(plan_file,) if plan_file else (), keeps_transcript=keeps_transcript)
        ctx = replace(ctx, checkpoint=self._files.save_checkpoint, lessons=record.lessons, shows_agent=keeps_transcript)
        ctx = replace(ctx, why_not_to_start=self._before_agent, trusted_commit=trusted_commit(ticket, earlier_heads))
        with tempfile.TemporaryDirectory(prefix="ralph-attachments-", ignore_cleanup_errors=True) as attached:
            wanted = stored.state.linked.attachments if ticket.may_use_agent else []
            downloads = download_attachments(self._client, wanted, Path(attached))
            if wanted:
                self._log.phase(f"Downloaded {len(downloads.files)} of {len(wanted)} attachments.")
            ctx = replace(
                ctx, downloads=downloads, overrides=overrides, needs_trial=record.proven != fingerprint(config)
            )
            return with_summary(ctx, self._summary_file, lambda ctx: self.attempt(ctx, watch))

    def _prepare_environment(self, config: Config, workspace: Workspace) -> Environment:
        if config.confine:
            prepare_runner(os.environ, self._log.output)
            move_credentials_out(workspace.path, os.environ)
        environment = Environment(os.environ, config)
        # From here on git runs in a tree that the agent can configure, and it inherits this process's variables.
        for name in os.environ.keys() - without_github(os.environ).keys():
            del os.environ[name]
        return environment

    def _before_agent(self) -> Failure | None:
        """Read the state again, because `setup` can take many minutes."""
        stored, record = self._read_latest()
        ticket = stored.state.tickets.get(self.ticket_id) if stored else None
        if stored and ticket and not all(run.has_ended for run in self._earlier_runs(stored)):
            self._runs = self._actions.newest_runs(ticket)
        return self._why_stopped(stored, record)

    def _why_stopped(self, stored: Stored | None, record: RepoRecord) -> Failure | None:
        """Return a failure if someone has stopped the loop since its ticket was opened."""
        ticket = stored.state.tickets.get(self.ticket_id) if stored else None
        if not (stored and ticket) or ticket.is_cancelled or stored.state.halt or record.pause.halt:
            return Failure(fault=Fault.WITHDRAWN, message="The loop was halted first.")
        # A cancel after the `work` job does not reach `steer`, which has `if: always()`. It shows only in the run's
        # conclusion. If a job itself ended as cancelled, Ralph has already told a person from a time-out.
        for run in self._earlier_runs(stored):
            if run.is_cancelled and all(job.conclusion != "cancelled" for job in self._actions.jobs_of(run)):
                return CANCELLED_EARLIER
        return None

    def _earlier_runs(self, stored: Stored) -> list[TicketRun]:
        urls = {iteration.run_url for iteration in stored.state.ledger[stored.state.resumed_after :]}
        return [run for run in self._runs if run.url in urls]
