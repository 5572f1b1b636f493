"""Turns the files in the work tree into a Change that is safe to save: it has no secret and no protected path."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.proposal import Change
from ralph_bot.attempt.publish.offers import as_offered, make_offer
from ralph_bot.attempt.publish.policy import check_policy, compiled, protected_among
from ralph_bot.git.objects import ABSENT, SUBMODULE, Changed, Objects, printable
from ralph_bot.loop.model.result import MAX_LEFT_OUT, Failure, Fault
from ralph_bot.loop.model.steps import MergeStep, RepairStep

_BY_NAME = (
    *(".env", ".env.*", ".env-*", "*.env", ".dev.vars", ".dev.vars.*", ".netrc", "_netrc", ".git-credentials"),
    *(".pgpass", ".htpasswd", ".vault-token", ".s3cfg", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"),
    *("*.p12", "*.pfx", "*.jks", "*.keystore", "master.key", "*.tfstate", "*.tfstate.backup", "client_secret*.json"),
)
_BY_PATH = (
    *("**/.aws/credentials", "**/.kube/config", "**/.gem/credentials", "**/.cargo/credentials*"),
    *("**/.streamlit/secrets.toml", "**/config/credentials/*.key"),
)
# These are often only settings or certificates, so their content decides.
_BY_CONTENT = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".envrc", ".dockercfg", "kubeconfig", "*.tfvars"),
    *("*.pem", "*.key", "*.p8", "*.ppk", "auth.json", "credentials.*", "secrets.*", "*service[-_]account*.json"),
)
_SOURCE_CODE = re.compile(r"(?:credentials|secrets)\.(?!(?:json|ya?ml|toml|ini|properties|txt|csv)$)")
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY-----|PuTTY-User-Key-File")
# A value that begins with $, { or < refers to a variable or is a placeholder.
_LITERAL_SECRET = re.compile(
    rb"""(?i)(?:token|password|passwd|secret|auth|[_-]key|key-data|apikey)["']?[ \t]{0,20}[=:][ \t]{0,20}["']?[\w+/]"""
)
_TEMPLATE = re.compile(r"(?i)example|sample|template|[._-](?:dist|defaults?|tpl|tmpl|j2|schema)\b|\.(?:[cm]?[jt]s|md)$")


def capture_with_offer(ctx: WorkContext, failure: Failure | None = None) -> Change:
    """Capture the change. Its edits to protected files are offered as a diff if they can be, and the rest goes on."""
    change, objects, start = capture_change(ctx, failure), ctx.workspace.objects, ctx.ticket.start
    protected = protected_among(list(change.files), ctx.config)
    if not (protected and change.tree and ctx.task.can_offer) or isinstance(ctx.ticket.step, MergeStep):
        return change
    offered = tuple(as_offered(objects, protected))
    if not make_offer(objects, start, offered, ctx.config):
        return change
    ctx.display.phase("Left out the protected files, which will be offered as a diff")
    if isinstance(ctx.ticket.step, RepairStep) and len(protected) == len(change.files):
        # The checks stay red without it, so the attempt has failed.
        return replace(change, offered=offered)
    ctx.workspace.restore(change.tree)
    # What git could not take the first time is gone now, and still fails the attempt.
    refusal = change.failure if change.failure and change.failure.fault is not Fault.PROTECTED else failure
    return replace(capture_change(ctx, refusal), offered=offered, left_out=change.left_out)


def capture_change(ctx: WorkContext, failure: Failure | None = None) -> Change:
    """A `failure` that is already known is kept in preference to any other but a leaked secret."""
    workspace, start = ctx.workspace, ctx.ticket.start
    objects = workspace.objects
    tree, left_out = _own_files(ctx)
    policy = check_policy(objects, ctx.ticket, tree, ctx.config)
    refusal, forbidden = policy.failure, list(policy.forbidden)
    written = [change for change in policy.changes if change.new_mode not in (ABSENT, SUBMODULE)]
    if written and not refusal and (large := _under_lfs(ctx, written)):
        forbidden = large
        names = ", ".join(change.name for change in forbidden[:8])
        refusal = Failure(fault=Fault.UNSUPPORTED, message=f"Ralph cannot commit files stored in Git LFS: {names}.")
    if workspace.left_behind and not (refusal and refusal.fault is not Fault.PROTECTED):
        names = ", ".join(map(printable, workspace.left_behind[:8]))
        message = f"Ralph cannot commit what is in a submodule or nested repository: {names}."
        refusal = Failure(fault=Fault.UNSUPPORTED, message=message)
    if workspace.git_error:
        refusal = Failure(fault=Fault.AGENT, message="Git cannot add the change.", detail=workspace.git_error)
    for change, name in secrets_added(ctx, written):
        workspace.restore(start)
        message = f"{change.name} holds the value of {name}, so the change was discarded."
        return Change(failure=Failure(fault=Fault.SECRET, message=ctx.environment.secrets.redact(message)))
    if forbidden:
        tree = objects.without(tree, forbidden)
    has_change = policy.changes or isinstance(ctx.ticket.step, MergeStep)
    return Change(tree if has_change else None, tuple(policy.changes), failure or refusal, left_out)


def _under_lfs(ctx: WorkContext, written: list[Changed]) -> list[Changed]:
    filters = ctx.workspace.filters([change.path for change in written])
    return [change for change in written if filters[change.path] == "lfs"]


def _own_files(ctx: WorkContext) -> tuple[str, tuple[str, ...]]:
    """Return the tree without what is not the agent's to commit, and the credential files that it leaves out."""
    workspace, ticket = ctx.workspace, ctx.ticket
    objects, tree = workspace.objects, workspace.snapshot()
    changes = objects.changes(ticket.start, tree)
    credentials = _new_credential_files(objects, changes, ctx.config.allowed_credential_files)
    if credentials and isinstance(ticket.step, MergeStep) and ticket.base:
        on_base = set(objects.files_under(ticket.base, *(change.path for change in credentials)))
        credentials = [change for change in credentials if change.path not in on_base]
    if credentials:
        names = ", ".join(change.name for change in credentials[:MAX_LEFT_OUT])
        ctx.display.phase(ctx.environment.secrets.redact(f"Left out, because they may hold credentials: {names}"))
    not_edited = [*(c for c in changes if c.path in ctx.bookkeeping), *workspace.only_converted(changes)]
    if credentials or not_edited:
        workspace.restore(tree := objects.without(tree, [*credentials, *not_edited]))
    return tree, tuple(change.name for change in credentials)


def secrets_added(ctx: WorkContext, changes: Iterable[Changed]) -> Iterator[tuple[Changed, str]]:
    """Yield each file that has gained a secret's value, with that secret's name."""
    secrets = ctx.environment.secrets
    if not secrets:
        return
    written = [change for change in changes if change.new_mode not in (ABSENT, SUBMODULE)]
    contents = ctx.workspace.objects.read(name for change in written for name in (change.new_blob, change.old_blob))
    for change, new, old in zip(written, contents[::2], contents[1::2], strict=True):
        # A value that the file already held is not this change's leak.
        if names := secrets.found_in(change.name.encode() + b"\0" + (new or b"")) - secrets.found_in(old or b""):
            yield change, min(names)


def _new_credential_files(objects: Objects, changes: Sequence[Changed], allowed: Sequence[str]) -> list[Changed]:
    """Return the added credential files. A tracked file, even one that was moved, is the repository's own choice."""
    moved = {change.old_blob for change in changes if change.new_mode == ABSENT}
    added = [c for c in changes if c.old_mode == ABSENT and c.new_mode.startswith("100") and c.new_blob not in moved]
    found = []
    for change in added:
        name = change.path.rpartition("/")[2]
        if _TEMPLATE.search(name) or _SOURCE_CODE.match(name) or compiled(*allowed).match_file(change.path):
            continue
        if compiled(*_BY_NAME).match_file(name) or compiled(*_BY_PATH).match_file(change.path):
            found.append(change)
        elif compiled(*_BY_CONTENT).match_file(name) or change.path.endswith(".docker/config.json"):
            content = objects.read([change.new_blob])[0] or b""
            found += [change] if _PRIVATE_KEY.search(content) or _LITERAL_SECRET.search(content) else []
    return found
