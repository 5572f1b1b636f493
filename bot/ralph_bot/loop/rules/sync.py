"""Rules that keep the state in step with the issue, the label and the branch."""

from ralph_bot.loop.model.facts import LazyFact, Push
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import GOAL_HALTS, Reason, Status
from ralph_bot.loop.preview import touches_pages
from ralph_bot.loop.rules.adoption import report_newer_fork_commit
from ralph_bot.loop.rules.commands import resume
from ralph_bot.loop.rules.comments import read_commands_for_all_loops
from ralph_bot.loop.rules.follow_up import answer_after_merge, start_follow_up
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.runs import cancel_when_stopped, follow_the_runs, wait_for_runs

MAX_DELETED_PATHS = 200


def drop_posted_notices(ctx: RuleContext) -> Move | None:
    state, facts = ctx.state, ctx.facts
    if facts.identity and facts.identity not in state.identities:
        state.identities.append(facts.identity)
        return ctx.update("record Ralph's login")
    # Notices are comments on GitHub. A local run shows the same news in the terminal.
    notices = state.outbox.notices if facts.delivery == "pull_request" else []
    unposted = [notice for notice in notices if notice.key not in facts.posted and notice.halt in (None, state.halt)]
    if len(unposted) == len(state.outbox.notices):
        return None
    state.outbox.notices = unposted
    return ctx.update("forget posted notices")


def report_each_iteration(ctx: RuleContext) -> Move | None:
    state = ctx.state
    if ctx.config.progress_comments != "each" or not state.ledger:
        return None
    ticket = state.ledger[-1].ticket
    is_new = state.notify(Topic.PROGRESS, f"progress-{ticket}", ticket=ticket)
    return ctx.update("report the iteration") if is_new else None


def end_when_merged(ctx: RuleContext) -> Move | None:
    if ctx.state.status is Status.MERGED or ctx.pull_is("merged"):
        ctx.state.halt, ctx.state.status = None, Status.MERGED
        # A run that is under way is cancelled, and its ticket stays open until its cost is known.
        move = read_commands_for_all_loops(ctx) or cancel_when_stopped(ctx) or follow_the_runs(ctx)
        return move or wait_for_runs(ctx) or start_follow_up(ctx) or answer_after_merge(ctx) or ctx.idle("merged")
    return None


def follow_the_label(ctx: RuleContext) -> Move | None:
    """Resume the loop when the label is added again, even if no run saw that it was missing."""
    state, labelling = ctx.state, ctx.facts.labelling
    if labelling is None or labelling.event == state.label_event or not labelling.by_writer:
        return None
    state.label_event, state.labeller = labelling.event, labelling.actor
    if state.halt:
        resume(ctx)
    report_newer_fork_commit(ctx)
    return ctx.update("labelled again")


def follow_the_issue(ctx: RuleContext) -> Move | None:
    state, facts = ctx.state, ctx.facts
    if facts.issue_text == state.issue_text and not facts.edit_ignored:
        return None
    # Dependabot and Renovate keep editing their own text, which asks for nothing.
    told = facts.edit_ignored and not state.is_pull and state.notify(Topic.EDIT_IGNORED, f"edit-{state.label_event}")
    if facts.issue_text == state.issue_text and not told:
        return None
    state.issue_text = facts.issue_text
    return ctx.update("read the edited issue")


def follow_the_branch(ctx: RuleContext) -> Move | None:
    """Continue from commits that people have pushed."""
    state, facts = ctx.state, ctx.facts
    if state.target.base != facts.base_branch and not facts.config_error:
        state.target.base = facts.base_branch
        return ctx.update("change the base branch")
    if state.head is None or facts.branch_head in (None, state.head):
        return None
    if facts.push is None:
        return Fetch(LazyFact.PUSH)
    if not facts.push.history_kept:
        # Ralph's commits may be gone, so a passed story is only claimed until a review finds it in the code.
        for story in state.stories_that_are("passed"):
            if (record := state.record(story.id)).commit:
                story.passes, record.standing, record.commit, record.earlier_commits = False, "claimed", None, []
                state.review.due = True
    state.target.head = state.target.pushed_head = facts.branch_head
    _keep_removals(state, facts.push)
    state.preview.is_wanted |= touches_pages(ctx.config, facts.push.changed_paths)
    state.streaks.repairs = 0
    if ctx.halted_for(Reason.UPDATE_BRANCH, Reason.CONFLICT, Reason.HEAD_FAILS, Reason.BUG_STANDS, *GOAL_HALTS):
        state.lift_halt()
    return ctx.update("follow a push")


def _keep_removals(state: State, push: Push) -> None:
    """A story that a person has reverted counts as skipped, and the files that they have deleted stay deleted."""
    target, reverted = state.target, []
    still_deleted = [path for path in target.deleted_paths if path not in push.changed_paths]
    target.deleted_paths = [*still_deleted, *sorted(push.deleted_paths)][-MAX_DELETED_PATHS:]
    state.offers = {name: [p for p in paths if p not in push.changed_paths] for name, paths in state.offers.items()}
    for story in state.plan.user_stories if state.plan and not state.plan.open_ended else []:
        if story.id not in push.edited:
            continue
        record = state.record(story.id)
        record.was_edited = True
        if story.id in push.reverted and not record.removed_in:
            story.passes, record.standing, record.removed_in = False, "skipped", state.head
            reverted.append(story.id)
        elif story.id in push.restored and record.removed_in:
            story.passes, record.standing, record.removed_in = True, "open", None
    if reverted or (push.deleted_paths and push.edited):
        target.removal_head = state.head
    if reverted:
        head = str(state.head)
        state.notify(Topic.REVERTED, f"reverted-{head}", on_pull=True, stories=", ".join(reverted), commit=head)
