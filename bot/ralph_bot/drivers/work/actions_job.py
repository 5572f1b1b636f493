"""`ralph work` on a runner: fetch the ticket, attempt it, and leave a result for `steer`."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ralph_bot.attempt.agents.providers import move_credentials_out
from ralph_bot.attempt.attachments import Downloads, download_attachments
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
from ralph_bot.config.load import load_config
from ralph_bot.drivers.work.checkout import prepare_checkout, trusted_commit
from ralph_bot.drivers.work.result_files import ResultFiles
from ralph_bot.errors import BadInput
from ralph_bot.git.command import Remote
from ralph_bot.github.actions import CANCELLED_EARLIER, Actions, TicketRun
from ralph_bot.github.client import Client
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.github.repository import Repository
from ralph_bot.loop.model.result import Failure, Fault, Result
from ralph_bot.loop.model.steps import StoryStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.store.git_ref import Stored
from ralph_bot.store.mirror import Mirror
from ralph_bot.store.repo_record import RepoRecord
from ralph_bot.text.sanitize.escape import log_line, own_log_line

MAX_LOG_BYTES = 20_000_000
Latest = tuple[Stored | None, RepoRecord]
_HALTED = Failure(fault=Fault.WITHDRAWN, message="The loop was halted first.")


def read_latest(remote: Remote, issue: int) -> Latest:
    with tempfile.TemporaryDirectory(prefix="ralph-") as scratch:
        return Mirror(Path(scratch), remote).latest(issue)


@dataclass
class StopCheck:
    actions: Actions
    read: Callable[[], Latest]
    ticket: Ticket
    # The workflow's newest runs, as listed when the job began.
    runs: list[TicketRun]

    def before_agent(self) -> Failure | None:
        """Read the state again, because `setup` can take many minutes."""
        stored, record = self.read()
        if stored and not all(run.has_ended for run in self._earlier_runs(stored)):
            self.runs = self.actions.newest_runs(self.ticket)
        return self.reason(stored, record)

    def reason(self, stored: Stored | None, record: RepoRecord) -> Failure | None:
        ticket = stored.state.tickets.get(self.ticket.id) if stored else None
        if not (stored and ticket) or ticket.is_cancelled or stored.state.halt or record.pause.halt:
            return _HALTED
        # A cancel after the `work` job does not reach `steer`, which has `if: always()`. It shows only in the run's
        # conclusion. If a job itself ended as cancelled, Ralph has already told a person from a time-out.
        for run in self._earlier_runs(stored):
            if run.is_cancelled and all(job.conclusion != "cancelled" for job in self.actions.jobs_of(run)):
                return CANCELLED_EARLIER
        return None

    def _earlier_runs(self, stored: Stored) -> list[TicketRun]:
        urls = {iteration.run_url for iteration in stored.state.ledger[stored.state.resumed_after :]}
        return [run for run in self.runs if run.url in urls]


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


def work(
    address: RepoAddress,
    token: str,
    issue: int,
    ticket_id: str,
    folder: Path,
    out: Path,
    read: Callable[[Remote, int], Latest] = read_latest,
    run: Callable[[WorkContext, Stopwatch], Result] = attempt,
) -> Result | None:
    """Work on the ticket, and write result/ and files/ to `out`. Return None if there is nothing to do."""
    log, remote, files = RunnerLog(), Remote(address.git_url, token), ResultFiles(out / "result")
    not_started = Failure(fault=Fault.INTERRUPTED, message="The run ended before any agent had started.")
    files.save_checkpoint(Result(ticket=ticket_id, failure=not_started))
    stored, record = read(remote, issue)
    if stored is None or (ticket := stored.state.tickets.get(ticket_id)) is None:
        files.remove_checkpoint()
        log.phase(f"Ticket {ticket_id} is closed. Nothing to do.")
        return None
    actions = Actions(client := Client(address, token))
    stops = StopCheck(actions, partial(read, remote, issue), ticket, actions.newest_runs(ticket))
    if actions.earlier_result_exists(ticket, stops.runs, address.run_id):
        files.remove_checkpoint()
        log.phase(f"An earlier run of ticket {ticket_id} holds a result. Nothing to do.")
        return None

    if failure := stops.reason(stored, record):
        result = Result(ticket=ticket.id, failure=failure)
    else:
        log.phase(f"Ticket {ticket.id}: {ticket.key}")
        watch = Stopwatch(ticket, client.now)
        workspace, ticket = prepare_checkout(folder, remote, ticket, Repository(client))
        files.source = workspace.objects, parents_of(ticket)
        with tempfile.TemporaryDirectory(prefix="ralph-attachments-", ignore_cleanup_errors=True) as attached:
            wanted = stored.state.linked.attachments if ticket.may_use_agent else []
            downloads = download_attachments(client, wanted, Path(attached))
            if wanted:
                log.phase(f"Downloaded {len(downloads.files)} of {len(wanted)} attachments.")
            ctx = _context(stored, ticket, workspace, log, out, address.is_private, files, downloads, record, stops)
            result = ctx if isinstance(ctx, Result) else run(ctx, watch)
    result = files.save_result(result)
    log.phase(f"Result: {result.failure.message if result.failure else result.report.outcome}")
    return result


def _context(
    stored: Stored,
    ticket: Ticket,
    workspace: Workspace,
    log: RunnerLog,
    out: Path,
    private: bool,
    files: ResultFiles,
    downloads: Downloads,
    record: RepoRecord,
    stops: StopCheck,
) -> WorkContext | Result:
    objects = workspace.objects
    try:
        config = load_config(lambda path: objects.file(ticket.config_commit, path)).config
    except BadInput as error:
        failure = Failure(fault=Fault.SETUP, message="The work job cannot use its configuration.", detail=str(error))
        return Result(ticket=ticket.id, failure=failure)
    if config.confine:
        prepare_runner(os.environ, log.output)
        move_credentials_out(workspace.path, os.environ)
    environment = Environment(os.environ, config)
    # From here on git runs in a tree that the agent can configure, and it inherits this process's variables.
    for name in os.environ.keys() - without_github(os.environ).keys():
        del os.environ[name]
    prompts = objects.files_under(ticket.config_commit, PROMPTS_FOLDER)
    overrides = {path: objects.file(ticket.config_commit, path) or b"" for path in prompts}
    task = task_for(stored.state, ticket)
    plan_file = task.plan.source_file if isinstance(ticket.step, StoryStep) else None
    # Anyone can download a public repository's artifacts, and read its logs.
    keeps_transcript = private if config.keep_transcripts is None else config.keep_transcripts
    ctx = WorkContext(config, workspace, environment, log, task, out / "files", stored.patches, overrides)
    ctx = replace(ctx, bookkeeping=(plan_file,) if plan_file else (), keeps_transcript=keeps_transcript)
    ctx = replace(ctx, checkpoint=files.save_checkpoint, downloads=downloads, lessons=record.lessons)
    ctx = replace(ctx, why_not_to_start=stops.before_agent, shows_agent=keeps_transcript)
    earlier_heads = workspace.git("rev-list", "--first-parent", ticket.base).split() if ticket.base else []
    ctx = replace(ctx, trusted_commit=trusted_commit(ticket, earlier_heads))
    return replace(ctx, needs_trial=record.proven != fingerprint(config))
