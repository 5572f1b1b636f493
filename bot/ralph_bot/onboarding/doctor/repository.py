"""Checks the repository itself, its configuration and its label."""

from collections.abc import Iterator

from ralph_bot.errors import BadInput
from ralph_bot.finding import Finding, failed, ok, warning
from ralph_bot.loop.model.state import LABEL
from ralph_bot.onboarding.doctor.context import DoctorContext


def repository(context: DoctorContext) -> Iterator[Finding]:
    if context.summary.archived:
        yield failed("It is archived.", f"Unarchive it at {context.page('settings')}")
    if not context.summary.has_issues:
        yield failed("Issues are turned off.", f"Turn on Issues, under Features, at {context.page('settings')}")
    if context.head is None:
        yield failed(f"There is no commit on {context.branch}.", "Commit what `ralph init` writes, and push it.")
    else:
        yield ok(f"{context.address.repo}, with {context.branch} at {context.head[:7]}.")


def configuration(context: DoctorContext) -> Iterator[Finding]:
    try:
        loaded = context.loaded
    except BadInput as error:
        yield failed(f"Ralph cannot use the one on {context.branch}.", "Correct this, and push it.", str(error))
        return
    base = loaded.config.base_branch
    if base and not context.repository.branch_head(base):
        yield failed(f"`base_branch` is {base}, which does not exist.", "Push that branch, or correct the key.")
    if loaded.file is None:
        yield warning(f"There is none on {context.branch}.", "Run `ralph init`, and push .ralph/config.toml.")
    else:
        yield ok(f"{loaded.file} is valid.")


def label(context: DoctorContext) -> Iterator[Finding]:
    if LABEL in context.settings.labels():
        yield ok(f"`{LABEL}` exists.")
    else:
        fix = f"Run `ralph init` with a token, or `gh label create {LABEL} --repo {context.address.repo}`."
        yield failed(f"There is no label `{LABEL}`, which starts a loop.", fix)
