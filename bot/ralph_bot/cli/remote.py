"""The commands that read Ralph's refs on GitHub."""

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
    from ralph_bot.onboarding.connection import find_address, find_token
    from ralph_bot.text.terminal.report import as_document, as_text

    start = None if since is None else parse_since(since)
    address = find_address(Path.cwd(), repo)
    if (token := find_token(address)) is None:
        raise BadInput("The report needs a token to read pull requests. Run `gh auth login`, or set GH_TOKEN.")
    with _mirror_of(address, token) as mirror:
        overview = gather(Client(address, token), mirror, mirror.ref_index(), start)
    print(json.dumps(as_document(overview, address.repo, address.url), indent=2) if as_json else as_text(overview))


@commands.command()
def lessons(
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: this checkout's remote."),
    numbers: list[int] | None = typer.Option(None, "--forget", metavar="N", help="Delete this lesson. Repeatable."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON."),
) -> None:
    """List the lessons that Ralph has kept from reviews, or delete some."""
    from ralph_bot.onboarding.connection import find_address, find_token
    from ralph_bot.store.lessons import current, forget
    from ralph_bot.store.mirror import PushDenied, PushUncertain
    from ralph_bot.text.sanitize.escape import plain

    address, unwanted = find_address(Path.cwd(), repo), set(numbers or ())
    with _mirror_of(address, find_token(address)) as mirror:
        index = mirror.ref_index()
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


def statuses_on_github(repo: str | None, issue: int | None) -> "list[LoopStatus]":
    """Read the loops from the state refs, which uses no API quota."""
    from ralph_bot.onboarding.connection import find_address, find_token
    from ralph_bot.store.git_ref import archive_ref
    from ralph_bot.text.terminal.status import status_on_github

    address = find_address(Path.cwd(), repo)
    with _mirror_of(address, find_token(address)) as mirror:
        index = mirror.ref_index()
        if issue is None:
            mirror.fetch(*filter(None, map(index.state_commit, index.loops)))
            found = [stored for number in sorted(index.loops) if (stored := mirror.stored(index, number))]
        elif stored := mirror.stored(index, issue) or mirror.stored_at(archive_ref(issue)):
            found = [stored]
        else:
            raise BadInput(f"Ralph has no loop for {address.repo}#{issue}. Label the issue `ralph` to start one.")
    return [status_on_github(stored.state, address.repo, address.url) for stored in found]


@contextmanager
def _mirror_of(address: "RepoAddress", token: str | None) -> Iterator["Mirror"]:
    from ralph_bot.git.command import GitError, Remote
    from ralph_bot.store.mirror import Mirror

    with tempfile.TemporaryDirectory(prefix="ralph-") as scratch:
        try:
            yield Mirror(Path(scratch), Remote(address.git_url, token or ""))
        except GitError as error:
            advice = "Check its name and your token's access."
            raise RalphError(f"{address.repo} cannot be read. {advice}\n{error}") from error
