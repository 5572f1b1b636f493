"""Applies a result to the state. Its change becomes a commit or, if that is not possible, saved work."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Protocol

from ralph_bot.attempt.publish.offers import make_offer
from ralph_bot.attempt.publish.policy import check_policy, parents_of, protected_among
from ralph_bot.config import Config
from ralph_bot.git.objects import Objects
from ralph_bot.git.pushes import compare_push
from ralph_bot.loop.model.facts import Push
from ralph_bot.loop.model.report import Outcome
from ralph_bot.loop.model.result import Failure, Fault, Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import GainStep, MergeStep, StoryStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.preview import touches_pages
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.loop.schedule import must_wait_its_turn
from ralph_bot.project.path_kinds import is_product
from ralph_bot.text.messages.commits import CommitStyle

BRANCH_MOVED = "Someone moved the branch during the attempt."


class Publisher(Protocol):
    """Makes commits for the target branch: on GitHub, or in a local checkout. Its caller moves the branch."""

    @property
    def style(self) -> CommitStyle: ...

    def reason_not_to_commit(self, state: State, ticket: Ticket) -> str:
        """Return the reason why the ticket's change cannot be committed now, or an empty string."""

    def commit(self, state: State, tree: str, parents: list[str], message: str) -> str:
        """Commit the tree, with the plan's file updated to show `state`."""


@dataclass(frozen=True)
class Published:
    state: State
    commit: str | None = None
    # The commit of the change if it was saved instead, and by name a diff that is offered to a person.
    saved: str | None = None
    patches: dict[str, bytes] = field(default_factory=dict)


def publish(
    state: State, ticket: Ticket, received: Received, objects: Objects, config: Config, publisher: Publisher | None
) -> Published:
    """The result is not trusted, so the change policy is applied again. With no publisher, nothing is committed."""
    result = received.result
    offer = make_offer(objects, ticket.start, result.offered, config)
    if result.offered and not (offer or result.failure):
        failure = Failure(fault=Fault.PROTECTED, message="The change to protected paths cannot be shown as a diff.")
        result = result.replace(failure=failure)
    received = received.replace(result=result, offer=offer)
    published = _publish_change(state, ticket, received, objects, config, publisher)
    return replace(published, patches={offer.patch: offer.diff.encode()}) if offer else published


def _publish_change(
    state: State, ticket: Ticket, received: Received, objects: Objects, config: Config, publisher: Publisher | None
) -> Published:
    # The edits of a call that returns stories are discarded.
    result, tree = received.result, None if received.result.plan else received.result.tree
    if not result.failure and (red := [gate.name for gate in result.gates if gate.blocking and gate.is_red]):
        result = result.replace(failure=Failure(fault=Fault.GATE, message=f"The gate {red[0]} failed."))
    is_finished = tree and not result.failure and result.report.outcome in (Outcome.DONE, Outcome.MORE)
    if isinstance(ticket.step, GainStep) and is_finished and not (result.reading and result.reading.is_gain):
        result = result.replace(failure=Failure(fault=Fault.NO_GAIN, message="Ralph measured no gain."))
    plan_file = state.plan.source_file if state.plan and isinstance(ticket.step, StoryStep) else None
    if tree and plan_file and (edits := [c for c in objects.changes(ticket.start, tree) if c.path == plan_file]):
        tree = objects.without(tree, edits)
    policy = check_policy(objects, ticket, tree, config) if tree else None
    # Finished work whose change is on the branch already gets a commit too, which marks its story as passed.
    is_replay = ticket.change and ticket.saved_work and ticket.saved_work.finished and not result.agent_ran
    if not (tree and policy and (policy.changes or is_replay or isinstance(ticket.step, MergeStep))):
        return Published(absorb(state, received.replace(result=result.replace(tree=None))))
    result = result.replace(tree=tree, failure=result.failure or policy.failure)
    files = [change.name for change in policy.changes]
    received = received.replace(result=result, files=files, changes_code=any(map(is_product, files)))
    received = received.replace(changes_pages=touches_pages(config, files))
    named = ticket.as_built() if ticket.was_built(result) else ticket
    if not result.failure and result.report.outcome in (Outcome.DONE, Outcome.MORE):
        deferral = why_deferred(state, ticket, publisher)
        if publisher and not deferral:
            # The commit contains the plan as it is after this result, so the tree stands in for the commit at first.
            after = absorb(state, received.replace(commit=tree))
            message = publisher.style.for_step(after, named, result.report)
            commit = publisher.commit(after, tree, parents_of(ticket), message)
            return Published(absorb(state, received.replace(commit=commit)), commit)
        received = received.replace(result=result.replace(failure=deferral))
    changes = objects.changes(ticket.start, tree)
    left_out = {change.path for change in (*policy.forbidden, *protected_among(changes, config))}
    changes = [change for change in changes if change.path not in left_out]
    saved = ticket.change if is_replay and not policy.changes else None
    # Git can repeat a merge that no agent worked on.
    if changes and (not isinstance(ticket.step, MergeStep) or result.agent_ran or ticket.change):
        saved = objects.save_change(changes, f"Saved work: {named.key}")
    return Published(absorb(state, received.replace(saved=saved)), saved=saved)


def why_deferred(state: State, ticket: Ticket, publisher: Publisher | None) -> Failure | None:
    """Return why finished work cannot be committed now."""
    if publisher is None or state.status.is_over:
        reason = "The loop was stopped before this work arrived."
    elif state.head is None and ticket.base_branch not in ("", state.target.base):
        reason = "Another base branch was chosen during the attempt."
    elif isinstance(ticket.step, StoryStep) and all(
        story.id != ticket.story for story in state.stories_that_are("open")
    ):
        reason = "The story was skipped or replaced during the attempt."
    elif must_wait_its_turn(state, ticket):
        return Failure(fault=Fault.OUT_OF_TURN, message="Another story went first.")
    else:
        reason = publisher.reason_not_to_commit(state, ticket)
    return Failure(fault=Fault.SUPERSEDED, message=reason) if reason else None


def read_push(objects: Objects, state: State, new_head: str, bookkeeping: Collection[str]) -> Push:
    """The new head descends from the loop's. A story's commit may still be gone, after an earlier rebase."""
    stories = {
        name: [commit for commit in record.commits if objects.resolve(f"{commit}^")]
        for name, record in state.stories.items()
    }
    return compare_push(objects, state.head or new_head, new_head, stories, bookkeeping)
