"""`ralph init`: show what would change, change it, and list what the user still has to do."""

import difflib
import os
import re
import shlex
import textwrap
from pathlib import Path

from ralph_bot.config import Gate
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.git.command import Git
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.onboarding.connection import find_address, find_token, known_address
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.ci.actions import restores_cache
from ralph_bot.onboarding.init.config_file import NO_MONEY_LIMITS
from ralph_bot.onboarding.init.draft import LeftOut, Tool
from ralph_bot.onboarding.init.file_changes import Changes, plan_changes
from ralph_bot.onboarding.init.labels_secrets import RepoSetup
from ralph_bot.onboarding.init.options import InitOptions
from ralph_bot.onboarding.init.trial import Trial, check_agent
from ralph_bot.onboarding.init.workflows import WorkflowSettings
from ralph_bot.onboarding.source import refuse_older_source
from ralph_bot.onboarding.temporary_copy import unavailable_here
from ralph_bot.project.files import Project
from ralph_bot.text.messages.numbers import count

_OFFER = "Test the draft by running `setup` and the gates once? This runs the repository's code on this machine."
_YAML_FORMATTERS = re.compile(r"prettier|dprint|oxfmt|yamlfmt")
_IDENTITIES = {"RALPH_PUSH_TOKEN", "RALPH_PRIVATE_KEY"}


def init(options: InitOptions) -> None:
    console = Console(may_ask=not options.yes)
    root = _root(options.folder)
    # The files can be written before the repository is on GitHub.
    find = find_address if options.repo or options.app else known_address
    address = None if options.local else find(root, options.repo)
    token = find_token(address) if address else None
    if options.app and not token:
        raise BadInput("--app needs a token to store the App's credentials. Run `gh auth login`, or set GH_TOKEN.")
    github = RepoSetup(address, token) if address and token else None
    planned = plan_changes(root, options, console, github.is_private if github else None)
    token_url = planned.settings.token_url if planned.settings else None
    if options.app and github and "RALPH_APP_ID" in github.secrets and not token_url:
        raise BadInput("This repository has an App already. To replace it, first run `gh secret delete RALPH_APP_ID`.")
    if github and planned.settings and token_url:
        refuse_older_source(planned.settings.source, github.address, github.token)
    must_measure, unavailable = options.measure or options.correct, unavailable_here(planned.config)
    if must_measure and unavailable:
        raise unavailable
    if options.correct:
        check_agent(planned.config)

    _show_proposal(planned, github, options, console)
    changes = [change for change in planned.changes if change.verb != "keep"]
    if options.dry_run:
        for change in changes:
            before, after = ((text or "").splitlines(keepends=True) for text in (change.before, change.after))
            console.say("".join(difflib.unified_diff(before, after, f"a/{change.path}", f"b/{change.path}")))
        console.say("This was a dry run. Nothing was changed.")
        return
    if not console.confirm("Go ahead?"):
        raise RalphError("Nothing was changed.")

    for change in changes:
        change.write(root)
    console.say(f"Changed {count(len(changes), 'file')}." if changes else "The files are up to date.")
    if github:
        github.create_labels()
        github.store_keys(planned.model_keys, console)
        if options.app:
            # Only this needs Flask.
            from ralph_bot.onboarding.init.manifest import set_up_app

            set_up_app(github, token_url, console)
    has_commits = Git(root).attempt("rev-parse", "--verify", "HEAD").code == 0
    can_offer = has_commits and planned.proposal and planned.proposal.gates and not unavailable
    if must_measure or (can_offer and console.offer(_OFFER)):
        Trial(planned, console, options.correct).run(has_commits)
    console.say("\nNext:")
    for number, step in enumerate(next_steps(planned, address, github.secrets if github else None, has_commits), 1):
        console.item(f"{number}.", step)


def _root(folder: Path) -> Path:
    found = Git(folder).attempt("rev-parse", "--show-toplevel") if folder.is_dir() else None
    if found is None or found.code:
        raise BadInput(f"{folder} is not in a git checkout. Run `ralph init` in your project, after `git init`.")
    return Path(os.fsdecode(found.data).removesuffix("\n"))


def _show_proposal(planned: Changes, github: RepoSetup | None, options: InitOptions, console: Console) -> None:
    config, proposal, settings = planned.config, planned.proposal, planned.settings
    origins = proposal.origins if proposal else {}
    rows = [
        ("project", (", ".join(proposal.kinds) or "not recognised") if proposal else None),
        ("agent", config.agent_command or config.agent),
        ("limit", config.agent_command and f"{config.max_calls_per_hour} calls an hour. {NO_MONEY_LIMITS}"),
        ("confine", "true" if config.confine else None),
        ("setup", config.setup),
        ("fix", config.fix),
        *((f"gate {name}", _gate_text(gate, origins.get(name))) for name, gate in config.quality_gates.items()),
        ("preview", config.preview and config.preview.cmd),
    ]
    if settings:
        rows += [
            ("toolchain", "\n".join(map(_step_text, settings.draft.toolchain)) if origins else None),
            ("services", ", ".join(settings.draft.services)),
            ("CI", ", ".join(settings.ci)),
            ("actions", str(settings.source)),
            ("server", settings.token_url),
        ]
    actions = [(change.verb, change.path) for change in planned.changes]
    if github:
        there, labels = f"in {github.address.repo}", len(github.missing_labels)
        actions += [("create", f"{count(labels, 'label')} {there}")] if labels else []
        for name in planned.model_keys:
            if name in github.secrets:
                actions.append(("keep", f"the secret {name} {there}"))
            elif os.environ.get(name, "").strip():
                actions.append(("store", f"the secret {name} {there}, from this shell's variable"))
        actions += [("create", "a GitHub App, in your browser")] if options.app else []
    width = max(len(name) for name, _ in (*rows, *actions))
    for table in (rows, actions):
        indented = ((name, value.replace("\n", "\n" + " " * (width + 4))) for name, value in table if value)
        console.say("".join(f"  {name:{width}}  {value}\n" for name, value in indented))
        if table is rows and proposal and proposal.left_out:
            _show_left_out(proposal.left_out, console)
    of_source = github.source_warnings(settings.source) if github and settings else []
    for warning in (*planned.warnings, *of_source):
        console.item("!", warning)
    if planned.warnings or of_source:
        console.say()


def _gate_text(gate: Gate, origin: str | None) -> str:
    notes = [f"from {origin}"] if origin else []
    notes += [f"in {gate.working_dir}"] if gate.working_dir != "." else []
    notes += [] if gate.blocking else ["not blocking"]
    return gate.cmd + (f"\n  {'; '.join(notes)}" if notes else "")


def _step_text(tool: Tool) -> str:
    versions = [value for name, value in tool.inputs.items() if re.search("version|toolchain|^path$", name)]
    cache = ["(restores CI's cache)"] if restores_cache(tool.uses, tool.inputs) else []
    what = tool.run.strip() or re.sub(r"@[0-9a-f]{40}", "", tool.uses)
    return " ".join([what, *" ".join(versions).split(), *cache])


def _show_left_out(left_out: list[LeftOut], console: Console) -> None:
    console.say("  Left out:")
    for item in dict.fromkeys(left_out):
        what = f": `{textwrap.shorten(item.what, 70, placeholder=' ...')}`" if item.what else ""
        console.item("-", f"{item.origin}{what}. {item.reason}")
    console.say()


def next_steps(planned: Changes, address: RepoAddress | None, stored: set[str] | None, has_commits: bool) -> list[str]:
    """Return the steps. `stored` has the repository's secrets, or is None if GitHub was not asked."""
    if (settings := planned.settings) is None:
        commit = [] if has_commits else ["Commit your files. Ralph needs a first commit to start from."]
        return [*commit, 'Run `ralph doctor`, and then `ralph run --task "what to do"`.']
    steps = []
    if paths := [change.path for change in planned.changes if change.verb != "keep"]:
        folders = shlex.join(sorted({path.rpartition("/")[0] for path in paths}))
        why = "" if has_commits else " Ralph needs this first commit to branch from."
        # No agent may change a workflow, so none could fix a format check that fails on one.
        fix, package = planned.config.fix, Project(planned.root).text("package.json")
        formats = f"format them (`{fix}`), " if fix and _YAML_FORMATTERS.search(f"{fix} {package}") else ""
        steps.append(f"Read the files, {formats}commit them (`git add {folders}`) and push to the default branch.{why}")
    if stored is None:
        connect = "" if address else "Add the GitHub repository as a remote. "
        what = f" and store {', '.join(planned.model_keys)}" if planned.model_keys else ""
        steps.append(f"{connect}Run `gh auth login` or set GH_TOKEN, then `ralph init`, to create the labels{what}.")
    known = planned.model_keys if stored is None else stored
    if missing := [name for name in settings.secrets if name not in known]:
        commands = ", ".join(f"`gh secret set {name}`" for name in missing)
        steps.append(f"Store what the work job needs, unless your organisation provides it: {commands}.")
    if settings.token_url:
        server = settings.token_url.removesuffix("/token")
        steps.append(f"Check that `ralph serve` runs at {server}, and that its App is installed on this repository.")
        if stored and "RALPH_PRIVATE_KEY" in stored:
            steps.append("The repository no longer needs the App's key: `gh secret delete RALPH_PRIVATE_KEY`.")
    elif not (identities := _IDENTITIES & (stored or set())):
        steps.append(_without_identity(settings, address))
    elif identities == _IDENTITIES:
        steps.append("A personal token overrides the App. To use the App: `gh secret delete RALPH_PUSH_TOKEN`.")
    steps.append("Run `ralph doctor`, and then label an issue `ralph`.")
    return steps


def _without_identity(settings: WorkflowSettings, address: RepoAddress | None) -> str:
    where = f"{address.url}/settings/actions" if address else "Settings → Actions → General"
    allow = f'"Allow GitHub Actions to create and approve pull requests" at {where}'
    if not settings.ci:
        return f"Turn on {allow}, or give Ralph an identity of its own with `ralph init --app`."
    return (
        f"Recommended: run `ralph init --app`. Your CI ({', '.join(settings.ci)}) checks Ralph's work, but on "
        "pushes made with GITHUB_TOKEN GitHub starts no run, or holds it until a person approves it. An App's pushes "
        f"start CI at once. Without an App, turn on {allow}."
    )
