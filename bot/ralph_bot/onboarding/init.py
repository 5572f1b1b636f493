"""`ralph init`: show what would change, and then change it."""

import difflib
import os
from pathlib import Path

from ralph_bot.errors import BadInput, RalphError
from ralph_bot.git.atomic_write import write_atomically
from ralph_bot.git.command import Git
from ralph_bot.github.repo_address import Place
from ralph_bot.onboarding.connection import find_place, find_token
from ralph_bot.onboarding.console import Dialogue
from ralph_bot.onboarding.file_changes import Change, Draft, draft
from ralph_bot.onboarding.labels_secrets import Provisioning
from ralph_bot.onboarding.next_steps import next_steps
from ralph_bot.onboarding.options import Options


def init(options: Options) -> None:
    dialogue = Dialogue(may_ask=not options.yes)
    root = _root(options.folder)
    drafted = draft(root, options, dialogue)
    place = _place(root, options)
    token = find_token(place) if place else None
    if options.app and not token:
        raise BadInput("--app needs a token to store the App's credentials. Run `gh auth login`, or set GH_TOKEN.")
    github = Provisioning(place, token) if place and token else None
    if options.app and github and "RALPH_APP_ID" in github.secrets and not drafted.wiring.token_url:
        raise BadInput("This repository has an App already. To replace it, first run `gh secret delete RALPH_APP_ID`.")

    _present(drafted, github, options, dialogue)
    if options.dry_run:
        for change in drafted.changes:
            if difference := _difference(change):
                dialogue.say(difference)
        dialogue.say("This was a dry run. Nothing was changed.")
        return
    if not dialogue.confirm("Go ahead?"):
        raise RalphError("Nothing was changed.")

    _write(root, drafted.changes)
    changed = sum(change.verb != "keep" for change in drafted.changes)
    dialogue.say(f"Changed {changed} file{'' if changed == 1 else 's'}." if changed else "The files are up to date.")
    if github:
        github.create_labels()
        github.store_keys(drafted.model_keys, dialogue)
        if options.app:
            # Only this needs Flask.
            from ralph_bot.onboarding.app_identity import set_up_app

            set_up_app(github, drafted.wiring.token_url, dialogue)
    dialogue.say("\nNext:")
    has_commits = Git(root).attempt("rev-parse", "--verify", "HEAD").code == 0
    for number, step in enumerate(next_steps(drafted, place, github.secrets if github else None, has_commits), 1):
        dialogue.item(f"{number}.", step)


def _root(folder: Path) -> Path:
    found = Git(folder).attempt("rev-parse", "--show-toplevel") if folder.is_dir() else None
    if found is None or found.code:
        raise BadInput(f"{folder} is not in a git checkout. Run `ralph init` in your project, after `git init`.")
    return Path(os.fsdecode(found.data).removesuffix("\n"))


def _place(root: Path, options: Options) -> Place | None:
    """The files can be written before the repository is on GitHub."""
    try:
        return find_place(root, options.repo)
    except BadInput:
        if options.repo or options.app:
            raise
        return None


def _present(drafted: Draft, github: Provisioning | None, options: Options, dialogue: Dialogue) -> None:
    config = drafted.config
    rows = [
        ("project", None if drafted.kinds is None else ", ".join(drafted.kinds) or "not recognised"),
        ("agent", config.agent_command or config.agent),
        ("setup", config.setup),
        ("fix", config.fix),
        *((f"gate {name}", gate.cmd) for name, gate in config.quality_gates.items()),
        ("CI", ", ".join(drafted.wiring.ci)),
        ("actions", str(drafted.wiring.source)),
        ("server", drafted.wiring.token_url),
    ]
    actions = [(change.verb, change.path) for change in drafted.changes]
    if github:
        there, labels = f"in {github.place.repo}", len(github.missing_labels)
        actions += [("create", f"{labels} label{'' if labels == 1 else 's'} {there}")] if labels else []
        for name in drafted.model_keys:
            if name in github.secrets:
                actions.append(("keep", f"the secret {name} {there}"))
            elif os.environ.get(name, "").strip():
                actions.append(("store", f"the secret {name} {there}, from this shell's variable"))
        actions += [("create", "a GitHub App, in your browser")] if options.app else []
    width = max(len(name) for name, _ in (*rows, *actions))
    for table in (rows, actions):
        dialogue.say("".join(f"  {name:{width}}  {value}\n" for name, value in table if value))
    for warning in drafted.warnings:
        dialogue.item("!", warning)
    if drafted.warnings:
        dialogue.say()


def _difference(change: Change) -> str:
    before, after = ((text or "").splitlines(keepends=True) for text in (change.before, change.after))
    return "".join(difflib.unified_diff(before, after, f"a/{change.path}", f"b/{change.path}"))


def _write(root: Path, changes: list[Change]) -> None:
    for change in (change for change in changes if change.verb != "keep"):
        path = root / change.path
        try:
            if change.after is None:
                path.unlink()
                continue
            # A full disk must not leave half of the user's workflow.
            write_atomically(path, change.after.encode())
        except OSError as error:
            raise RalphError(f"{change.path} cannot be written: {error.strerror}. Mend that and run again.") from error
