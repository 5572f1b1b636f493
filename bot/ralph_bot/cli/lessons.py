import json
from contextlib import suppress
from pathlib import Path

import typer

from ralph_bot.errors import BadInput, RalphError

MAX_TRIES = 5


def command(
    repo: str | None = typer.Option(None, metavar="OWNER/NAME", help="Default: this checkout's remote."),
    numbers: list[int] | None = typer.Option(None, "--forget", metavar="N", help="Delete this lesson. Repeatable."),
    as_json: bool = typer.Option(False, "--json", help="Print JSON."),
) -> None:
    """List the lessons that Ralph has kept from reviews, or delete some."""
    from ralph_bot.cli._remote import mirror_of
    from ralph_bot.onboarding.connection import find_address, find_token
    from ralph_bot.store.lessons import current, forget
    from ralph_bot.store.mirror import PushDenied, PushUncertain
    from ralph_bot.text.sanitize.escape import plain

    address, unwanted = find_address(Path.cwd(), repo), set(numbers or ())
    with mirror_of(address, find_token(address)) as mirror:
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
