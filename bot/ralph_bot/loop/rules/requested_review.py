"""The rules for `/ralph review`. On a pull request that Ralph has not adopted, they make up the whole loop."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from ralph_bot.loop.model.facts import Command, Comment, Facts, Labelling
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.state import Origin, State
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.model.steps import ReviewStep
from ralph_bot.loop.model.target import Target
from ralph_bot.loop.rules import new_loop, repository
from ralph_bot.loop.rules.commands import apply_commands
from ralph_bot.loop.rules.moves import Move, RuleContext, Update
from ralph_bot.loop.rules.tickets import start

# Any other command needs a plan or a branch of Ralph's, and is answered with the status.
_COMMANDS = {
    *("review", "skip review", "pause", "stop", "resume", "help", "suggest", "ignore"),
    *(*repository.COMMANDS, *repository.REPO_COMMANDS),
}
_KEPT_AT_ADOPTION = ("ledger", "tickets_issued", "grants", "outbox", "identities", "progress", "posted_findings")


def as_labelling(comments: Iterable[Comment], now: datetime) -> Labelling | None:
    """Return the last recent `/ralph review`, which vouches for the pull request as a label does."""
    asked = [each for each in comments if "review" in each.verbs and "ignore" not in each.verbs and each.is_recent(now)]
    last = max(asked, key=lambda comment: comment.at, default=None)
    return Labelling(last.key, last.author, last.at[0], True) if last else None


def begin(facts: Facts, now: datetime) -> State | None:
    """Return a first state if a writer has asked for a review of an open pull request that has no loop."""
    asked = as_labelling(facts.comments, now)
    if not (asked and facts.other_pull and facts.issue_open) or f"no-loop-{asked.event}" in facts.posted:
        return None
    target = Target(branch=facts.branch, base=facts.base_branch)
    text = facts.issue_text
    return State(issue=facts.issue, origin=Origin.REVIEWED, started_at=asked.at, issue_text=text, target=target)


def adopt_when_labelled(ctx: RuleContext) -> Move | None:
    old = ctx.state
    if old.tickets or (new := new_loop.begin(ctx.facts, ctx.now)) is None:
        return None
    new.resumed_after, new.review_request = len(old.ledger), None if old.halt else old.review_request
    kept = {name: getattr(old, name) for name in _KEPT_AT_ADOPTION}
    return Update("adopt the pull request", new.model_copy(update=kept), ctx.repo)


def read_commands(ctx: RuleContext) -> Move | None:
    """Take no notes, and leave requests for work to the adoption that they cause."""
    state = ctx.state
    for comment in sorted(ctx.facts.comments, key=lambda comment: comment.at):
        is_new = comment.key not in state.inbox.applied and comment.at[0] >= state.started_at
        if is_new and repository.is_about_the_loop(comment) and not new_loop.is_request(comment):
            given = (command for command in comment.commands if command.verb != "say")
            commands = tuple(each if each.verb in _COMMANDS else Command("status") for each in given)
            state.inbox.applied.append(comment.key)
            apply_commands(ctx, replace(comment, commands=commands))
            return ctx.update("read a command")
    return None


def stop_when_reviewed(ctx: RuleContext) -> Move | None:
    state = ctx.state
    if state.review_request or state.tickets:
        return None
    return ctx.idle("stay halted") if state.halt and not state.halt.until else ctx.halt(Reason.REVIEWED)


def announce_pause(ctx: RuleContext) -> Move | None:
    """There is no status comment that would show why the review does not come."""
    state = ctx.state
    if not (state.halt and state.review_request and state.status is Status.PAUSED):
        return None
    key = f"review-waits-{state.review_request.key}-{state.halt.reason}"
    return ctx.update("say why the review waits") if state.notify(Topic.ANSWER, key, answer="status") else None


def start_review(ctx: RuleContext) -> Move | None:
    request = ctx.state.review_request
    has_pull = ctx.state.is_review_only or ctx.pull_is("open")
    return start(ctx, ReviewStep(request=request)) if request and has_pull else None
