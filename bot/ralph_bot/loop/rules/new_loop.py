"""Creates the first state of a loop."""

from collections.abc import Iterable
from datetime import datetime

from ralph_bot.loop.model.epic import ChildOf
from ralph_bot.loop.model.facts import Comment, Facts
from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.loop.model.state import Origin, State
from ralph_bot.loop.model.status import RepoPause
from ralph_bot.loop.model.target import Target, default_branch_name
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.notes import is_thanks
from ralph_bot.loop.rules import adoption, repository
from ralph_bot.loop.rules.repository import is_about_the_loop


def begin(facts: Facts, now: datetime) -> State | None:
    """Return a first state if a writer has labelled an open issue or pull request."""
    if not (facts.issue_open and facts.labelling and facts.labelling.by_writer) or adoption.refusal(facts):
        return None
    pull_floor = facts.pull.number if facts.pull and facts.pull.state != "open" else 0
    state = State(
        issue=facts.issue,
        labeller=facts.labelling.actor,
        label_event=facts.labelling.event,
        started_at=facts.labelling.at,
        issue_text=facts.issue_text,
        target=Target(branch=default_branch_name(facts.issue), base=facts.base_branch, pull_floor=pull_floor),
    )
    state.child_of = ChildOf(epic=facts.labelling.epic) if facts.labelling.epic else None
    if facts.other_pull:
        adoption.adopt(state, facts)
    return state


def is_request(comment: Comment) -> bool:
    """Return whether a writer asks for work in the comment, as `/ralph fix this` does."""
    asks = not all(map(is_thanks, comment.requests))
    return comment.by_writer and asks and comment.verbs <= {"say", "base", "include"}


def recent_comments(comments: Iterable[Comment], at: datetime) -> list[Comment]:
    """Return the comments whose requests still count at that time, oldest first."""
    return sorted((each for each in comments if each.is_recent(at) and each.at[0] <= at), key=lambda each: each.at)


def starting_request(comments: Iterable[Comment], at: datetime) -> Comment | None:
    newest_first = reversed(recent_comments(comments, at))
    return next((c for c in newest_first if is_request(c) or ("each" in c.verbs and "ignore" not in c.verbs)), None)


def needs_label(facts: Facts, now: datetime) -> bool:
    """Return whether Ralph should label an issue that has no loop, because a writer has asked for work on it."""
    unanswered = [comment for comment in _since_refusal(facts) if f"no-loop-{comment.key}" not in facts.posted]
    # A pull request has no children.
    unanswered = [comment for comment in unanswered if not (facts.other_pull and "each" in comment.verbs)]
    return facts.issue_open and facts.labelling is None and starting_request(unanswered, now) is not None


def _since_refusal(facts: Facts) -> list[Comment]:
    """Return the comments after Ralph last refused a label. That refusal has answered the earlier ones."""
    refused = [at for key, at in facts.posted.items() if key.startswith(("label-", "not-adopted-"))]
    return [comment for comment in facts.comments if all(comment.at > at for at in refused)]


def begin_locally(issue_text: IssueText, branch: str, now: datetime) -> State:
    """Return the first state of a loop that has no issue, and commits to the branch that it starts from."""
    target = Target(branch=branch, base=branch)
    return State(issue=0, origin=Origin.LOCAL, started_at=now, issue_text=issue_text, target=target)


def command_for_all_loops(facts: Facts, now: datetime) -> tuple[RepoPause | None, Notice] | None:
    """Return the new pause and the reply for the last `pause all` or `resume all` on an issue that has no loop."""
    given = [(c, command.verb) for c in facts.comments for command in c.commands if command.verb in repository.COMMANDS]
    if not given:
        return None
    comment, verb = max(reversed(given), key=lambda found: found[0].at)
    if (key := f"no-loop-{comment.key}") in facts.posted or not comment.is_recent(now):
        return None
    pause = repository.after_command(facts.repo_pause, verb, comment, facts.issue)
    return pause, Notice(key=key, topic=Topic.ALL_LOOPS, values={"verb": verb, "applied": "yes" if pause else ""})


def refusals(facts: Facts) -> list[Notice]:
    """Return notices that explain why no loop starts. Each is posted once, without any state."""
    labelling = facts.labelling
    asked = [comment for comment in _since_refusal(facts) if comment.by_writer and is_about_the_loop(comment)]
    if labelling is None:
        return [Notice(key=f"no-loop-{comment.key}", topic=Topic.NO_LOOP) for comment in asked[-1:]]
    refusal = adoption.refusal(facts)
    if facts.issue_open and not labelling.by_writer:
        values = {"actor": labelling.actor, "known": "yes" if labelling.by_writer is not None else ""}
        refusal = Notice(key=f"label-{labelling.event}", topic=Topic.LABEL_REFUSED, values=values)
    if refusal and refusal.key in facts.posted and (again := list(filter(is_request, asked))):
        # A writer who asks for work after the refusal is told again why nothing starts.
        return [refusal.model_copy(update={"key": f"{refusal.key}-{again[-1].key}"})]
    return [refusal] if refusal else []
