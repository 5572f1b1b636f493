"""Works out every file that `ralph init` would write, before any is."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ralph_bot.attempt.agents.registry import AGENTS, KEY_NAMES
from ralph_bot.config import Config
from ralph_bot.config.chores import trigger_times
from ralph_bot.config.load import CONFIG_FILES, parse_config, read_config_file
from ralph_bot.decoding import decode
from ralph_bot.errors import BadInput, RalphError
from ralph_bot.file_sync import write_atomically
from ralph_bot.git.command import Git
from ralph_bot.github.repo_address import OWN_WORKFLOWS, RELAY_WORKFLOW, WORKFLOW
from ralph_bot.loop.model.state import FORMAT
from ralph_bot.onboarding.console import Console
from ralph_bot.onboarding.init.ci.actions import restores_cache
from ralph_bot.onboarding.init.config_file import new_config, with_agent
from ralph_bot.onboarding.init.draft import InitDraft, default_branch_of, read_project
from ralph_bot.onboarding.init.options import InitOptions, agent_setting, check_secret_name, model_keys
from ralph_bot.onboarding.init.project_proposal import propose
from ralph_bot.onboarding.init.workflow_upgrade import Workflow
from ralph_bot.onboarding.init.workflows import WorkflowSettings, prefers_single_quotes, render_workflows
from ralph_bot.onboarding.source import ActionSource, installed_source
from ralph_bot.onboarding.temporary_copy import unavailable_here
from ralph_bot.onboarding.workflow_file import FOLDER, WorkflowFile, as_table, ci_names


@dataclass(frozen=True)
class FileChange:
    path: str
    # None where there is no such file.
    before: str | None
    after: str | None

    @property
    def verb(self) -> str:
        if self.before == self.after:
            return "keep"
        return "create" if self.before is None else "remove" if self.after is None else "update"

    def write(self, root: Path) -> None:
        try:
            if self.after is None:
                (root / self.path).unlink()
            elif self.after != self.before:
                # A full disk must not leave half of the user's workflow.
                write_atomically(root / self.path, self.after.encode())
        except OSError as error:
            raise RalphError(f"{self.path} cannot be written: {error.strerror}. Fix that and run again.") from error


@dataclass
class Changes:
    root: Path
    # None if the repository has a configuration already.
    proposal: InitDraft | None
    config: Config
    # None with `--local`.
    settings: WorkflowSettings | None
    model_keys: list[str]
    # The main workflow comes first, and the configuration last.
    changes: list[FileChange]
    warnings: list[str]

    def save_config(self, text: str) -> None:
        last = self.changes[-1]
        replace(last, before=last.after, after=text).write(self.root)
        self.changes[-1], self.config = replace(last, after=text), parse_config(text.encode(), last.path).config


def plan_changes(root: Path, options: InitOptions, console: Console, is_private: bool | None = None) -> Changes:
    """`is_private` is None if GitHub cannot be asked about the repository."""
    file = f"{FOLDER}/{WORKFLOW}"
    existing = Workflow(text, file) if (text := _read(root, file)) is not None and not options.local else None
    config_file = next((name for name in CONFIG_FILES if (root / name).exists()), None)
    proposal = InitDraft() if (existing or options.local) and config_file else propose(read_project(root))
    config_change = _config(root, config_file, proposal, options)
    config = parse_config((config_change.after or "").encode(), config_change.path).config
    for name, key in config.named_secrets.items():
        check_secret_name(name, f"`{key}` in {config_change.path}")

    no_gate = f"There is no gate, so any change passes. Add your test command to {config_change.path}."
    warnings = [] if config.quality_gates else [no_gate]
    if options.local:
        warnings += [str(error)] if (error := unavailable_here(config)) else []
        return Changes(root, None if config_file else proposal, config, None, [], [config_change], warnings)
    wired = existing.secrets if existing else []
    keys = model_keys(options, config, wired, os.environ)
    ci, unreadable = ci_names(root)
    token_url = options.token_url or (existing.token_url if existing and not options.no_server else None)
    defaults = default_branch_of(root) or ["main", "master"]
    own = (
        installed_source(options.folder, options.repo) if options.source is None else ActionSource.parse(options.source)
    )
    kept = existing.source if existing and own is None else None
    if kept:
        warnings.append("This copy of Ralph cannot pin its own commit, so the version stays. --source sets another.")
    settings = WorkflowSettings(
        _source(own or kept, console, warnings),
        state_format=None if kept else FORMAT,
        secrets=list(dict.fromkeys([*keys, *config.gate_secrets])),
        draft=proposal,
        ci=ci,
        bases=list(dict.fromkeys([*defaults, *filter(None, [config.base_branch])])),
        chore_times=trigger_times(config.chores.values()),
        token_url=token_url,
        work_writes=_work_writes(existing, config, token_url is not None, warnings),
        single_quotes=prefers_single_quotes(root),
        is_private=_was_private(root) if is_private is None else is_private,
    )
    if existing and (proposal.toolchain or proposal.services):
        warnings.append(f"{file} keeps its own steps. Check that they install the tools that the new gates need.")
    if text is not None and _lacks_caches(root, text):
        warnings.append(
            f"CI caches dependencies, and the work job does not restore them. To see the steps that would, move {file} "
            "away and run `ralph init --dry-run`."
        )
    warnings += [
        f"{name} is not valid YAML, so no gate comes from it and the relay does not listen to it."
        for name in unreadable
    ]
    warnings += [
        f"The work job gets the secret {name}, and both the agent and the gates can read it. "
        "List it in `agent_secrets` or `gate_secrets`: Ralph then gives it to only one, and keeps it out of commits."
        for name in dict.fromkeys([*wired, *keys])
        if name not in (*KEY_NAMES, *config.named_secrets)
    ]
    if not config.agent_command and (agent := AGENTS.get(config.agent)) and not agent.package:
        warnings.append(f"Ralph cannot install {agent.title}. Add a toolchain step that does: {agent.how_to_install}")
    if error := unavailable_here(config):
        warnings.append(
            f"The work job confines the agent, but on this machine {error.cause} So `ralph run` stops here, unless "
            "you set RALPH_CONFINE=false."
        )
    changes = [*_workflows(root, settings), config_change]
    warnings += [
        f"git ignores {path}, and Ralph reads it from the default branch. Add it with `git add --force`."
        for path in Git(root).ignored(change.path for change in changes if change.after is not None)
    ]
    return Changes(root, None if config_file else proposal, config, settings, keys, changes, warnings)


def _was_private(root: Path) -> bool:
    """Return whether the installed relay has the trigger that only a private repository gets."""
    text = _read(root, file := f"{FOLDER}/{RELAY_WORKFLOW}")
    return text is not None and Workflow(text, file).has_trigger("pull_request_target")


def _lacks_caches(root: Path, text: str) -> bool:
    """Return whether a new work job would restore a cache, and the one in this workflow restores none."""
    steps = WorkflowFile.parse(WORKFLOW, text.encode()).steps("work")
    if any(restores_cache(str(step.get("uses")), as_table(step.get("with"))) for step in steps):
        return False
    # A project file that cannot be read must not stop an upgrade.
    with suppress(BadInput):
        return any(restores_cache(tool.uses, tool.inputs) for tool in propose(read_project(root)).toolchain)
    return False


def _work_writes(existing: Workflow | None, config: Config, has_server: bool, warnings: list[str]) -> list[str]:
    """Return the write permissions that the work job needs in order to reach a model."""
    writes = []
    if existing and existing.has_write("id-token"):
        if has_server:
            warnings.append(
                "`id-token: write` is removed from the work job, because the agent could use it to get the App's "
                "token from the server. Give the agent a model key as a secret instead."
            )
        else:
            writes.append("id-token")
    if config.copilot_uses_job_token:
        writes.append("copilot-requests")
    elif existing and existing.has_write("copilot-requests"):
        warnings.append(
            "`copilot-requests: write` is removed from the work job. To keep it, set `copilot_uses_job_token = true`."
        )
    return writes


def _config(root: Path, file: str | None, proposal: InitDraft, options: InitOptions) -> FileChange:
    agent = agent_setting(options, os.environ)
    if file is None:
        return FileChange(CONFIG_FILES[0], None, new_config(proposal, agent))
    text = decode(read_config_file(root / file, file), file)
    if not (options.agent or options.agent_command):
        return FileChange(file, text, text)
    if not file.endswith(".toml"):
        raise BadInput(f"Set `{next(iter(agent))}` in {file} yourself, and run `ralph init` without that option.")
    parse_config(text.encode(), file)
    return FileChange(file, text, with_agent(text, agent))


def _source(source: ActionSource | None, console: Console, warnings: list[str]) -> ActionSource:
    if source is None:
        unknown = "This copy of Ralph cannot find its own commit in a repository on this project's GitHub host"
        if not (answer := console.ask(f"{unknown}. Where are its actions (OWNER/REPO@REF)?")):
            raise BadInput(f"{unknown}, and the workflows fetch its actions from there. Pass --source OWNER/REPO@REF.")
        source = ActionSource.parse(answer)
    if not source.is_pinned:
        warnings.append(f"The owner of {source.repo} can move {source.ref}. A full commit id in --source is safer.")
    return source


def _workflows(root: Path, settings: WorkflowSettings) -> list[FileChange]:
    fresh, changes = render_workflows(settings), []
    for name in OWN_WORKFLOWS:
        file = f"{FOLDER}/{name}"
        before, after = _read(root, file), fresh.get(name)
        if before is not None and after is not None:
            after = Workflow(before, file).upgraded(after, without_secrets=set(KEY_NAMES) - set(settings.secrets))
        if before is not None or after is not None:
            changes.append(FileChange(file, before, after))
    return changes


def _read(root: Path, file: str) -> str | None:
    try:
        return decode((root / file).read_bytes(), file)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise BadInput(f"{file} cannot be read: {error.strerror}. Make it a readable file, or remove it.") from error
