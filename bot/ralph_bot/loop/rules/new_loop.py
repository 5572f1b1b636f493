"""Creates the first state of a loop."""

from collections.abc import Iterable
from datetime import datetime

from ralph_bot.loop.model.facts import Comment, Facts
from ralph_bot.loop.model.state import Notice, State, Target, Topic, default_branch_name
from ralph_bot.loop.model.status import RepoPause
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.note_filter import is_thanks
from ralph_bot.loop.rules import adoption, repo_pause
from ralph_bot.loop.rules.repo_commands import is_about_the_loop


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
    if facts.other_pull:
        adoption.adopt(state, facts)
    return state


def starting_request(comments: Iterable[Comment], at: datetime) -> Comment | None:
    """Return the newest recent comment in which a writer asks for work, as `/ralph fix this` does."""
    requests = [
        comment
        for comment in comments
        if comment.by_writer
        and at - repo_pause.COMMANDS_VALID_FOR <= comment.at[0] <= at
        and any(command.verb == "say" and not is_thanks(command.argument) for command in comment.commands)
        and {command.verb for command in comment.commands} <= {"say", "base", "include"}
    ]
    return max(requests, key=lambda comment: comment.at, default=None)


def needs_label(facts: Facts, now: datetime) -> bool:
    """Return whether Ralph should label an issue that has no loop, because a writer has asked for work on it."""
    unanswered = [comment for comment in facts.comments if f"no-loop-{comment.key}" not in facts.posted]
    return facts.issue_open and facts.labelling is None and starting_request(unanswered, now) is not None


def begin_locally(issue_text: IssueText, branch: str, now: datetime) -> State:
    """Return the first state of a loop that has no issue, and commits to the branch that it starts from."""
    return State(issue=0, started_at=now, issue_text=issue_text, target=Target(branch=branch, base=branch))


def command_for_all_loops(facts: Facts, now: datetime) -> tuple[RepoPause | None, Notice] | None:
    """Return the new pause and the reply for the last `pause all` or `resume all` on an issue that has no loop."""
    given = [(c, command.verb) for c in facts.comments for command in c.commands if command.verb in repo_pause.COMMANDS]
    if not given:
        return None
    comment, verb = max(reversed(given), key=lambda found: found[0].at)
    if (key := f"no-loop-{comment.key}") in facts.posted or comment.at[0] < now - repo_pause.COMMANDS_VALID_FOR:
        return None
    pause = repo_pause.after_command(facts.repo_pause, verb, comment, facts.issue)
    return pause, Notice(key=key, topic=Topic.ALL_LOOPS, values={"verb": verb, "applied": "yes" if pause else ""})


def refusals(facts: Facts) -> list[Notice]:
    """Return notices that explain why no loop starts. Each is posted once, without any state."""
    if facts.issue_open and facts.labelling and not facts.labelling.by_writer:
        known = "yes" if facts.labelling.by_writer is not None else ""
        values = {"actor": facts.labelling.actor, "known": known}
        return [Notice(key=f"label-{facts.labelling.event}", topic=Topic.LABEL_REFUSED, values=values)]
    if refusal := adoption.refusal(facts):
        return [refusal]
    asked = [comment for comment in facts.comments if comment.by_writer and is_about_the_loop(comment)]
    return [Notice(key=f"no-loop-{comment.key}", topic=Topic.NO_LOOP) for comment in asked[-1:] if not facts.labelling]
