"""Rules that keep the state in step with the issue, the label and the branch."""

from ralph_bot.loop.model.facts import Sight
from ralph_bot.loop.model.state import Notice, Topic
from ralph_bot.loop.model.status import Reason, Status
from ralph_bot.loop.rules.commands import resume
from ralph_bot.loop.rules.moves import Look, Move, Turn


def forget_what_was_said(turn: Turn) -> Move | None:
    state, facts = turn.state, turn.facts
    if facts.identity and facts.identity not in state.identities:
        state.identities.append(facts.identity)
        return turn.change("sign in")
    unsaid = [
        notice for notice in state.notices if notice.key not in facts.posted and notice.halt in (None, state.halt)
    ]
    if len(unsaid) == len(state.notices):
        return None
    state.notices = unsaid
    return turn.change("forget posted notices")


def report_each_iteration(turn: Turn) -> Move | None:
    state = turn.state
    if turn.config.progress_comments != "each" or not state.ledger:
        return None
    ticket = state.ledger[-1].ticket
    is_new = state.say(Notice(key=f"progress-{ticket}", topic=Topic.PROGRESS, values={"ticket": ticket}))
    return turn.change("report the iteration") if is_new else None


def end_when_merged(turn: Turn) -> Move | None:
    state, pull = turn.state, turn.facts.pull
    if state.status is Status.MERGED or (pull and pull.state == "merged" and pull.number > state.pull_floor):
        state.halt = state.ticket = None
        return turn.rest("merged", Status.MERGED)
    return None


def follow_the_label(turn: Turn) -> Move | None:
    """Adding the label again resumes, even if no run saw it missing."""
    state, labelling = turn.state, turn.facts.labelling
    if labelling is None or labelling.event == state.label_event or not labelling.by_writer:
        return None
    state.label_event, state.labeller = labelling.event, labelling.actor
    if state.halt:
        resume(turn)
    return turn.change("labelled again")


def follow_the_issue(turn: Turn) -> Move | None:
    state, facts = turn.state, turn.facts
    if facts.brief == state.brief and not facts.edit_ignored:
        return None
    key = f"edit-{state.label_event}"
    told = facts.edit_ignored and state.say(Notice(key=key, topic=Topic.EDIT_IGNORED))
    if facts.brief == state.brief and not told:
        return None
    state.brief = facts.brief
    return turn.change("read the edited issue")


def follow_the_branch(turn: Turn) -> Move | None:
    """People's pushes become the new starting point."""
    state, facts = turn.state, turn.facts
    if state.base_branch != facts.base_branch and not facts.config_error:
        state.base_branch = facts.base_branch
        return turn.change("change the base branch")
    if state.head is None or facts.branch_head in (None, state.head):
        return None
    if facts.history_kept is None:
        return Look(Sight.HISTORY_KEPT)
    if not facts.history_kept:
        # Ralph's commits may be gone, so what it saw pass is only a claim until a review finds it in the code.
        for story in state.stories_that_are("passed"):
            if (record := state.record(story.id)).commit:
                story.passes, record.standing, record.commit = False, "claimed", None
                state.review.due = True
    state.head = facts.branch_head
    state.streaks.repairs = 0
    if turn.halted_for(Reason.UPDATE_BRANCH):
        state.go_on()
    return turn.change("follow a push")
