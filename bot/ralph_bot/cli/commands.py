"""The subcommands that a person runs, with their options."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from ralph_bot.errors import BadInput, RalphError

if TYPE_CHECKING:
    from ralph_bot.github.repo_address import RepoAddress
    from ralph_bot.store.mirror import Mirror
    from ralph_bot.text.terminal.status import LoopStatus

MAX_TRIES = 5
commands = typer.Typer()
skill_commands = typer.Typer(help="Agent Skills that teach a coding agent to use Ralph.", no_args_is_help=True)
commands.add_typer(skill_commands, name="skills")


@commands.command()
def demo(
    repo: Path | None = typer.Option(None, metavar="DIR", help="A git repository to clone. It is never changed."),
    issue: Path | None = typer.Option(None, metavar="FILE", help="The issue: its first line is the title."),
    agent: str | None = typer.Option(None, metavar="NAME", help="A real agent, such as claude. It costs money."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any shell command as the agent."),
    ci: str | None = typer.Option(None, metavar="CMD", help="Run on each push to the pull request, as a check."),
    keep: Path | None = typer.Option(None, metavar="DIR", help="Keep the demo's repository and logs here."),
    as_json: bool = typer.Option(False, "--json", help="Print only the outcome, as JSON."),
    serve: bool = typer.Option(False, "--serve", help="Keep the fake GitHub running, and print its URL and tokens."),
    app: bool = typer.Option(False, "--app", help="Steer by signed webhooks, through the real `ralph serve`."),
) -> None:
    """Run the whole loop against a local fake GitHub. Exits 0 only if the pull request ends up ready."""
    from ralph_bot.fake_github.demo import run_demo
    from ralph_bot.fake_github.demo_setup import DemoOptions

    ready = run_demo(DemoOptions(repo, issue, agent, agent_command, ci, keep, as_json, serve, app))
    raise typer.Exit(0 if ready else 1)


@commands.command()
def init(
    folder: Path = typer.Option(Path(), "--dir", help="The checkout."),
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: the checkout's remote."),
    source: str | None = typer.Option(None, metavar="OWNER/REPO@REF", help="Ralph's actions. Default: this copy's."),
    agent: str | None = typer.Option(None, metavar="NAME", help="Default: the one whose key is in the environment."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any other agent, as a shell command."),
    key: list[str] | None = typer.Option(None, metavar="NAME", help="The secret that holds a model key. Repeatable."),
    app: bool = typer.Option(False, "--app", help="Create a GitHub App, so that CI runs on Ralph's pull requests."),
    server: str | None = typer.Option(None, metavar="URL", help="The Ralph server that receives the webhooks."),
    no_server: bool = typer.Option(False, "--no-server", help="Go back from a server to Actions alone."),
    local: bool = typer.Option(False, "--local", help="Write only the configuration, for `ralph run`."),
    yes: bool = typer.Option(False, "--yes", "-y", help="Accept the proposal and ask nothing."),
    dry_run: bool = typer.Option(False, "--dry-run", help="Show every change, and make none."),
    measure: bool = typer.Option(False, "--measure", help="Test the draft: run `setup` and the gates, confined."),
    correct: bool = typer.Option(False, "--correct", help="Also let the agent correct what fails, in one call."),
) -> None:
    """Set a repository up for Ralph, or upgrade it."""
    from ralph_bot.onboarding.init.command import init
    from ralph_bot.onboarding.init.options import InitOptions

    keys = tuple(key or ())
    flags = {"yes": yes, "dry_run": dry_run, "measure": measure, "correct": correct, "local": local}
    init(InitOptions(folder.resolve(), repo, source, agent, agent_command, keys, app, server, no_server, **flags))


@commands.command()
def doctor(
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: this checkout's remote."),
    gates: bool = typer.Option(True, help="Run `setup` and the gates, in a temporary copy of this checkout."),
    live: bool = typer.Option(False, "--live", help="Also run the installed workflow once, with no model."),
    yes: bool = typer.Option(False, "--yes", "-y", help="Start the self-test without asking."),
    as_json: bool = typer.Option(False, "--json", help="Print a redacted report for a bug report."),
) -> None:
    """Find what would make the first run fail, and say how to fix it."""
    from ralph_bot.onboarding.doctor.command import doctor as examine

    raise typer.Exit(examine(Path.cwd(), repo, runs_gates=gates, live=live, yes=yes, as_json=as_json))


@commands.command()
def serve(
    host: str = typer.Option("127.0.0.1", envvar="RALPH_HOST", metavar="H", help="The address to listen on."),
    port: int = typer.Option(8080, envvar="RALPH_PORT", metavar="P", min=0, max=65535, help="Port; 0 for a free one."),
) -> None:
    """Run the GitHub App's server.

    It needs RALPH_APP_ID, RALPH_PRIVATE_KEY (or RALPH_PRIVATE_KEY_FILE), RALPH_WEBHOOK_SECRET and
    RALPH_GITHUB_API_URL.
    """
    from ralph_bot.server.settings import load_settings
    from ralph_bot.server.wsgi import serve

    serve(load_settings(), host, port)


@skill_commands.command()
def install(
    agent: str | None = typer.Option(None, metavar="NAME", help="Install only for this agent. Default: all."),
    everywhere: bool = typer.Option(False, "--global", help="Install in your home folder, for every project."),
    force: bool = typer.Option(False, "--force", help="Replace skills of the same names that differ."),
) -> None:
    """Install three skills: write a PRD, convert it, and run it or file it as an issue."""
    from ralph_bot.onboarding import skills

    for path, is_new in skills.install(agent, None if everywhere else _project_root(), force).items():
        typer.echo(f"{'Wrote' if is_new else 'Up to date:'} {path}")


@commands.command()
def prd(
    idea: str = typer.Argument(..., help="What to build, in a sentence or a page."),
    specs: bool = typer.Option(False, "--specs", help="Also write specs/ and a risk-first IMPLEMENTATION_PLAN.md."),
    assume: bool = typer.Option(False, "--assume", help="Ask nothing: the agent lists its assumptions in the PRD."),
    agent: str | None = typer.Option(None, metavar="NAME", help="An agent that Ralph knows, such as claude."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any shell command as the agent."),
) -> None:
    """Turn an idea into tasks/prd-NAME.md, after the agent has asked what it needs to know."""
    _check_agent_flags(agent, agent_command)
    from ralph_bot.drivers.local.settings import Flags, read_settings
    from ralph_bot.onboarding.prd.interview import write_prd

    root = _project_root()
    config = read_settings(root, Flags(agent=agent, agent_command=agent_command)).config
    write_prd(root, config, idea, specs, ask=not assume)


@commands.command()
def plan(
    file: Path = typer.Argument(..., help="A plan in Markdown, JSON, JSON Lines or YAML, or - for standard input."),
    as_json: bool = typer.Option(False, "--json", help="Print the plan as prd.json."),
    output: Path | None = typer.Option(None, "--output", "-o", help="Write prd.json here."),
    force: bool = typer.Option(False, "--force", help="Let -o replace a file that differs."),
    agent: str | None = typer.Option(
        None, help="The agent that plans prose and adds missing criteria. `auto` is the configured one."
    ),
) -> None:
    """Read a plan and show its stories. Exits 2 for invalid input, and 3 for prose that needs --agent."""
    from ralph_bot.cli._plan_files import convert

    convert(_project_root(), file, as_json, output, force, agent)


@commands.command()
def validate(
    files: list[Path] = typer.Argument(None, help="Plans or a configuration file. Default: those of this repository."),
    config: Path | None = typer.Option(None, help="The configuration file, in place of this repository's."),
) -> None:
    """Check the configuration and the plan. Exits 2 on an error; warnings leave the status at 0."""
    from ralph_bot.cli._plan_files import check

    check(_project_root(), files or [], config)


@commands.command()
def run(
    plan: Path | None = typer.Argument(None, help="Default: prd.json, IMPLEMENTATION_PLAN.md, PROMPT.md or the like."),
    task: str | None = typer.Option(None, metavar="TEXT", help="What to do, in place of a plan file."),
    max_iterations: int | None = typer.Option(None, min=1, metavar="N", help="Run at most N iterations."),
    once: bool = typer.Option(False, "--once", help="Run one iteration."),
    config: Path | None = typer.Option(None, metavar="PATH", help="Default: .ralph/config.toml or ralph.json."),
    agent: str | None = typer.Option(None, metavar="NAME", help="An agent that Ralph knows, such as claude."),
    agent_command: str | None = typer.Option(None, metavar="CMD", help="Any shell command as the agent."),
    dry_run: bool = typer.Option(False, "--dry-run", help="Print the next prompt, and start no agent."),
) -> None:
    """Work through a plan in this checkout. Exits 0 when it is complete, and 1 if the loop stops earlier."""
    _check_agent_flags(agent, agent_command)
    if once and max_iterations not in (None, 1):
        raise BadInput("Give either --once or --max-iterations, not both.")
    if task is not None and (plan or not task.strip()):
        raise BadInput('Give either a plan file or a task in words, as in `ralph run --task "Fix the login"`.')
    from ralph_bot.drivers.local.run import print_next_prompt, run
    from ralph_bot.drivers.local.settings import Flags

    flags = Flags(plan, config, 1 if once else max_iterations, agent, agent_command, task)
    raise typer.Exit((print_next_prompt if dry_run else run)(Path.cwd(), flags))


@commands.command()
def status(
    plan: Path | None = typer.Argument(None, help="Default: the plan that was last run here, or that `run` finds."),
    verbose: bool = typer.Option(False, "--verbose", "-v", help="Also show criteria, notes and every iteration."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON."),
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Show the loops of this repository on GitHub."),
    issue: int | None = typer.Option(None, min=1, metavar="N", help="Show only this issue's loop on GitHub."),
) -> None:
    """Show the progress of the loop in this work tree, or of the loops on GitHub."""
    from ralph_bot.drivers.local.status import local_status

    if repo is None and issue is None:
        reports = [local_status(Path.cwd(), plan)]
    elif plan:
        raise BadInput("Give either a plan file or --repo and --issue, not both.")
    else:
        reports = _statuses_on_github(repo, issue)
    is_list = repo is not None and issue is None
    if as_json:
        documents = [report.document(verbose) for report in reports]
        print(json.dumps(documents if is_list else documents[0], indent=2))
    else:
        texts = [report.text(verbose, with_stories=verbose or not is_list) for report in reports]
        print("\n\n".join(texts) or f"Ralph has no loop in {repo}. Label an issue `ralph` to start one.")


@commands.command()
def logs(
    story: str | None = typer.Argument(None, help="A story's id, or a step such as review. Default: any."),
    diff: bool = typer.Option(False, "--diff", help="Also show the attempt's change."),
    every: bool = typer.Option(False, "--all", help="Show every attempt."),
    follow: bool = typer.Option(False, "--follow", "-f", help="Follow a running attempt to its end."),
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="With --issue. Default: this checkout's remote."),
    issue: int | None = typer.Option(None, min=1, metavar="N", help="Show this issue's loop on GitHub."),
) -> None:
    """Show the latest attempt: what the agent said and did, the gates and the cost."""
    from ralph_bot.cli.logs.printing import print_attempts

    if issue:
        from ralph_bot.cli.logs.remote import RemoteSource
        from ralph_bot.github.client import Client

        with _connected(repo) as (address, token, mirror):
            print_attempts(RemoteSource(Client(address, token), mirror, issue), story, diff, every, follow)
    elif repo:
        raise BadInput(f"Also give --issue N. `ralph status --repo {repo}` lists the loops.")
    else:
        from ralph_bot.cli.logs.local import LocalSource

        print_attempts(LocalSource(Path.cwd()), story, diff, every, follow)


@commands.command()
def note(text: list[str] = typer.Argument(..., help="Guidance, or the answer to the agent's question.")) -> None:
    """Leave a note for the next iteration of `ralph run` in this work tree."""
    from ralph_bot.attempt.workspace.checkout import Checkout
    from ralph_bot.drivers.local.locks import is_running
    from ralph_bot.drivers.local.notes import NoteFiles

    folder = Checkout(Path.cwd()).folder
    NoteFiles(folder).leave(" ".join(text))
    print("Noted. The next iteration reads it." if is_running(folder) else "Noted. The next `ralph run` reads it.")


@commands.command()
def archive(name: str = typer.Argument(..., help="The folder is archive/DATE-NAME, beside the plan.")) -> None:
    """Move the plan and its progress to a dated folder, to make room for the next plan."""
    from ralph_bot.attempt.workspace.checkout import Checkout
    from ralph_bot.drivers.local.archive import archive as move_away

    folder = move_away(Checkout(Path.cwd()), name)
    print(f"The plan and its progress were moved to {folder}. Nothing was committed.")


@commands.command(name="eval")
def evaluate(
    tasks: int = typer.Option(10, min=1, metavar="N", help="How many past changes to replay."),
    variant: list[str] | None = typer.Option(None, metavar="NAME=CONFIG", help="Also try these settings. Repeatable."),
    yes: bool = typer.Option(False, "--yes", "-y", help="Start the agents without asking."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON."),
) -> None:
    """Replay this repository's recent changes, and compare Ralph with the same agent called once."""
    from ralph_bot.evaluation.command import evaluate

    raise typer.Exit(evaluate(Path.cwd(), tasks, variant or [], yes, as_json))


def _project_root() -> Path:
    start = Path.cwd().resolve()
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start)


def _check_agent_flags(agent: str | None, agent_command: str | None) -> None:
    if any(value is not None and not value.strip() for value in (agent, agent_command)):
        raise BadInput("--agent or --agent-command is empty. Give it a value, or leave it out.")
    if agent and agent_command:
        raise BadInput("Give either --agent or --agent-command, not both.")


@commands.command()
def report(
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: this checkout's remote."),
    since: str | None = typer.Option(None, metavar="DATE", help="Total only from this date or time, in UTC."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON."),
) -> None:
    """Show what needs a person, what is ready, running and queued, and what Ralph has delivered and cost."""
    from ralph_bot.drivers.steer.report import gather
    from ralph_bot.github.client import Client
    from ralph_bot.loop.report.overview import parse_since
    from ralph_bot.text.terminal.report import as_document, as_text

    start = None if since is None else parse_since(since)
    with _connected(repo) as (address, token, mirror):
        if not token:
            raise BadInput("The report needs a token to read pull requests. Run `gh auth login`, or set GH_TOKEN.")
        overview = gather(Client(address, token), mirror, mirror.ref_index(), start)
    print(json.dumps(as_document(overview, address.repo, address.url), indent=2) if as_json else as_text(overview))


@commands.command()
def lessons(
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: this checkout's remote."),
    numbers: list[int] | None = typer.Option(None, "--forget", metavar="N", help="Delete this lesson. Repeatable."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON."),
) -> None:
    """List the lessons that Ralph has kept from reviews, or delete some."""
    from ralph_bot.store.lessons import current, forget
    from ralph_bot.store.mirror import PushDenied, PushUncertain
    from ralph_bot.text.sanitize.escape import plain

    with _connected(repo) as (address, _, mirror):
        index, unwanted = mirror.ref_index(), set(numbers or ())
        if unknown := unwanted - {lesson.number for lesson in index.record.lessons}:
            raise BadInput(f"There is no lesson {min(unknown)}, so nothing was deleted. `ralph lessons` lists them.")
        tries = 0
        while any(lesson.number in unwanted for lesson in index.record.lessons):
            if (tries := tries + 1) > MAX_TRIES:
                raise RalphError("The push kept failing, so nothing was deleted. Check your token, and try again.")
            try:
                with suppress(PushUncertain):
                    forget(mirror, index, unwanted)
            except PushDenied as error:
                raise RalphError(f"Deleting a lesson needs a token with write access to {address.repo}.") from error
            index = mirror.ref_index()
        lessons = current(index.record.lessons, mirror.remote)
    if as_json:
        fields = {"number", "text", "paths", "author", "url", "kept_at"}
        print(json.dumps([lesson.model_dump(mode="json", include=fields) for lesson in lessons], indent=2))
    elif unwanted:
        print("\n".join(f"Lesson {number} is deleted." for number in sorted(unwanted)))
    else:
        texts = [f"{x.number}. {x.text}\n   For: {', '.join(x.paths)}\n   From {x.author}: {x.url}" for x in lessons]
        print(plain("\n".join(texts)) or f"Ralph has no lessons for {address.repo}.")


def _statuses_on_github(repo: str | None, issue: int | None) -> "list[LoopStatus]":
    """Read the loops from the state refs, which uses no API quota. One listing finds the runs that are under way."""
    from ralph_bot.github.actions import Actions
    from ralph_bot.github.client import Client
    from ralph_bot.store.chores import MEASUREMENTS
    from ralph_bot.text.terminal.status import status_on_github

    with _connected(repo) as (address, token, mirror):
        if issue is None:
            index = mirror.ref_index()
            issues = sorted(number for number in index.loops if number not in MEASUREMENTS)
            mirror.fetch(*filter(None, map(index.state_commit, issues)))
            found = [stored for number in issues if (stored := mirror.stored(index, number))]
        else:
            found = [mirror.loop_of(address.repo, issue)]
    tickets = [ticket for stored in found for ticket in stored.state.tickets.values()]
    urls = Actions(Client(address, token)).run_urls(tickets)
    return [status_on_github(stored.state, address.repo, address.url, urls) for stored in found]


@contextmanager
def _connected(repo: str | None) -> Iterator[tuple["RepoAddress", str, "Mirror"]]:
    from ralph_bot.git.command import GitError, Remote
    from ralph_bot.onboarding.connection import find_address, find_token
    from ralph_bot.store.mirror import Mirror

    token = find_token(address := find_address(Path.cwd(), repo)) or ""
    with tempfile.TemporaryDirectory(prefix="ralph-") as scratch:
        try:
            yield address, token, Mirror(Path(scratch), Remote(address.git_url, token))
        except GitError as error:
            advice = "Check its name and your token's access."
            raise RalphError(f"{address.repo} cannot be read. {advice}\n{error}") from error
