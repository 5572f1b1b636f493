"""Turns a result's tree into a commit, or into a patch for the next attempt. The laptop does the same."""

from collections.abc import Callable
from datetime import datetime

from ralph_bot.config import Config
from ralph_bot.errors import BadInput
from ralph_bot.git.objects import Objects
from ralph_bot.loop.model.result import Failure, Fault, Outcome, Received, Result
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Step, Ticket
from ralph_bot.publish.policy import check_policy

MAX_PATCH_BYTES = 20_000_000


def receive(
    objects: Objects,
    ticket: Ticket,
    result: Result,
    config: Config,
    now: datetime,
    commit: Callable[[str], str] | str,
    run_url: str = "",
    state: State | None = None,
) -> tuple[Received, bytes]:
    """`commit` makes the commit from a tree, or says why none can be made just now.

    A story's commit ticks off the file that holds the plan of `state`, if the repository has one.
    """
    if not result.failure and (red := [gate.name for gate in result.gates if gate.blocking and gate.is_red]):
        result = result.replace(failure=Failure(fault=Fault.GATE, message=f"The gate {red[0]} failed."))
    received = Received(result=result, at=now, run_url=run_url)
    if (tree := result.tree) is None:
        return received, b""
    plan_file = state.plan.source_file if state and state.plan and ticket.step is Step.STORY else None
    if own_ticks := plan_file and [c for c in objects.changes(ticket.start, tree) if c.path == plan_file]:
        tree = objects.without(tree, own_ticks)
    policy = check_policy(objects, ticket, tree, config)
    if not policy.changes and ticket.step is not Step.MERGE:
        return received, b""
    result = result.replace(tree=tree, failure=result.failure or policy.failure)
    received = received.replace(result=result, files=[change.name for change in policy.changes])
    if not result.failure and result.report.outcome in (Outcome.DONE, Outcome.MORE):
        if callable(commit):
            if state and plan_file:
                finished = ticket.story if result.report.outcome is Outcome.DONE else None
                tree = with_plan_updated(objects, tree, state, finished)
            return received.replace(commit=commit(tree)), b""
        received = received.replace(result=result.replace(failure=Failure(fault=Fault.SUPERSEDED, message=commit)))
    if ticket.step is Step.MERGE:
        return received, b""
    patch = objects.patch(ticket.start, objects.without(tree, policy.forbidden) if policy.forbidden else tree)
    return (received.replace(has_patch=True), patch) if 0 < len(patch) <= MAX_PATCH_BYTES else (received, b"")


def with_plan_updated(objects: Objects, tree: str, state: State, finished: str | None = None) -> str:
    # Slow to import, and most plans are in no file.
    from ralph_bot.plan.write_back import write_back

    assert state.plan and state.plan.source_file
    plan, path = state.plan, state.plan.source_file
    skipped = {story.id for story in state.stories_that_are("skipped")}
    # Notes stay in the state: they would be bookkeeping in the pull request's diff.
    stories = [
        story.model_copy(update={"passes": story.passes or story.id == finished, "notes": ""})
        for story in plan.user_stories
    ]
    if (data := objects.file(tree, path)) is None:
        return tree
    try:
        ticked = write_back(data, path, plan.model_copy(update={"user_stories": stories}), skipped)
    except BadInput:
        # Someone has broken the file on the branch. The state holds the plan, and the story's work must not be lost.
        return tree
    changes = objects.changes(tree, objects.with_files(tree, {path: ticked})) if ticked != data else []
    return objects.edited_tree(tree, ((c.path, c.old_mode, c.new_blob) for c in changes)) if changes else tree
