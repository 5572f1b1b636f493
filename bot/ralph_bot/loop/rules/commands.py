"""What each `/ralph` command does to the state."""

from collections.abc import Callable, Iterable

from ralph_bot.loop import limits
from ralph_bot.loop.model.epic import Epic
from ralph_bot.loop.model.facts import Command, Comment
from ralph_bot.loop.model.ledger import Streaks
from ralph_bot.loop.model.notices import Notice, Topic
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.model.steps import ReviewRequest, StepName
from ralph_bot.loop.model.stories import Review, StoryRecord
from ralph_bot.loop.model.ticket import Note, work_key
from ralph_bot.loop.notes import is_thanks, note_text
from ralph_bot.loop.rules import repository
from ralph_bot.loop.rules.moves import RuleContext
from ralph_bot.loop.rules.plan import has_unread_text
from ralph_bot.loop.rules.repository import REPO_COMMANDS
from ralph_bot.plan.story import Story

# The name and values of a reply in answer.md.j2. None means that the status comment says enough.
Answer = dict[str, str] | None
# The limit for one comment. Each command can cause a reply, and GitHub limits how fast those are posted.
MAX_COMMANDS = 50


def apply_commands(ctx: RuleContext, comment: Comment) -> None:
    state, verbs = ctx.state, comment.verbs
    if any(command.verb == "ignore" and command.argument for command in comment.commands):
        _answer(ctx, comment, {"answer": "ignored"})
    if not verbs or "ignore" in verbs:
        return
    halt, queued = state.halt, len(state.outbox.keys)
    for command in list(dict.fromkeys(comment.commands))[:MAX_COMMANDS]:
        if answer := _COMMANDS[command.verb](ctx, comment, command.argument):
            _answer(ctx, comment, {"verb": command.verb, "argument": command.argument, **answer})
    waits_for_a_person = halt is not None and state.halt is halt and halt.until is None
    if state.epic and any(map(_asks_for_work, comment.commands)):
        _answer(ctx, comment, {"answer": "on_epic"})
    elif waits_for_a_person and len(state.outbox.keys) == queued and any(map(_asks_for_work, comment.commands)):
        _answer(ctx, comment, {"answer": "still_halted"}, halt)
    if verbs != {"say"} and comment.key not in state.inbox.applied:
        state.inbox.applied.append(comment.key)


def is_about_the_plan(ctx: RuleContext) -> bool:
    """Return whether a new comment revises a plan that awaits approval, or is being written for approval."""
    return ctx.needs_approval and bool(ctx.state.planning.notice or ctx.state.tickets)


def _answer(ctx: RuleContext, comment: Comment, values: dict[str, str], while_in: Halt | None = None) -> None:
    key = ctx.state.next_key(Topic.ANSWER)
    ctx.state.queue_notice(Notice(key=key, topic=Topic.ANSWER, values=values, on_pull=comment.on_pull, halt=while_in))


def _asks_for_work(command: Command) -> bool:
    is_request = command.verb == "say" and not is_thanks(command.argument)
    return is_request or command.verb in ("replan", "retry", "review", "split", "update")


def resume(ctx: RuleContext, more_iterations: int | None = None, grants_budget: bool = True) -> dict[str, str]:
    """Lift the halt, with a new allowance of whatever has run out. Return what was granted."""
    state, facts, config = ctx.state, ctx.facts, ctx.config
    granted = {"iterations": "", "cost": "", "tokens": ""}
    if more_iterations is None and limits.out_of_iterations(state, config):
        more_iterations = limits.configured_iterations(config, len(state.stories_that_are("open")))
    if more_iterations:
        state.grants.iterations += more_iterations + max(0, state.iterations - limits.iteration_cap(state, config))
        granted["iterations"] = str(more_iterations)
    if grants_budget and limits.has_spent_its_budget(state, config):
        state.grants.cost_usd = state.cost_usd
        granted["cost"] = f"${config.max_cost_usd:.2f}"
    if grants_budget and state.tokens >= limits.token_cap(state, config):
        state.grants.tokens = state.tokens
        granted["tokens"] = f"{config.max_tokens:,}"
    # With no branch, the last reading is of an older base, or of commits that are gone.
    if state.goal and (facts.branch_head is None or (state.goal.has_stopped and state.halt is None)):
        state.goal.resume()
    if state.halt is None:
        return granted

    if ctx.halted_for(Reason.QUESTION):
        _drop_questions(ctx)
    if ctx.halted_for(Reason.HEAD_FAILS, Reason.NOT_VERIFIED):
        # The configuration may have other gates now.
        state.tests = state.review.rechecked = None
    if ctx.halted_for(Reason.BUG_STANDS):
        state.review.wants_fixes, state.review.rechecked = True, None
    if ctx.halted_for(Reason.RED_AFTER_REMOVAL):
        state.target.removal_head = None
    if ctx.halted_for(Reason.FOREIGN_BRANCH):
        state.target.head = facts.branch_head
    # An adopted branch and its pull request are their author's, so Ralph never replaces them with its own.
    if state.head and facts.branch_head is None and not state.is_adopted:
        _start_over(ctx)
    if facts.pull and facts.pull.state == "closed" and not state.is_adopted:
        # The new pull request must be announced as ready again.
        state.target.pull_floor, state.ready_after = facts.pull.number, None
    retried = ("blocked", "claimed") if ctx.halted_for(Reason.UNCONFIRMED) else ("blocked",)
    for story in state.stories_that_are(*retried):
        _try_again(ctx, story)
    for saved in state.work.values():
        saved.starts_clean = False
    state.streaks = Streaks()
    state.lift_halt()
    return granted


def _drop_questions(ctx: RuleContext) -> None:
    for record in ctx.state.stories.values():
        record.question = None


def _start_over(ctx: RuleContext) -> None:
    """Reopen the stories that Ralph had built, because their branch is gone."""
    state = ctx.state
    for story in state.stories_that_are("passed", "claimed"):
        if state.stories.pop(story.id, None):
            story.passes = False
    state.target.head, state.target.deleted_paths, state.review, state.weakenings = None, [], Review(), []
    for ticket in state.tickets.values():
        ticket.is_cancelled = True


def _try_again(ctx: RuleContext, story: Story) -> None:
    old = ctx.state.record(story.id)
    story.passes = False
    ctx.state.stories[story.id] = StoryRecord(was_split=old.was_split, tried=old.tried, may_restore=old.was_edited)
    _forget_failure(ctx)
    ctx.state.review.due = True
    if saved := ctx.state.work.get(work_key(StepName.STORY, story.id)):
        saved.starts_clean = False


def _forget_failure(ctx: RuleContext) -> None:
    """Have the head tested again if it has failed, because other `verify` commands count now."""
    if (tests := ctx.state.head_tests) and tests.failure:
        ctx.state.tests = None


def _wake(ctx: RuleContext) -> None:
    """Resume a loop that waits for help. A pause, a stop or a spent budget is not lifted."""
    spent = ctx.halted_for(Reason.MAX_ITERATIONS, Reason.MAX_COST, Reason.MAX_TOKENS)
    if (ctx.state.status is Status.NEEDS_HELP and not spent) or ctx.halted_for(Reason.NOTHING_TO_DO, Reason.ANSWERED):
        ctx.state.streaks = Streaks()
        ctx.state.lift_halt()


def _is_open_and_labelled(ctx: RuleContext) -> bool:
    labelling = ctx.facts.labelling
    return ctx.facts.issue_open and labelling is not None and labelling.event == ctx.state.label_event


def _each(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    state = ctx.state
    if not _is_open_and_labelled(ctx):
        return {"answer": "cannot_resume"}
    if state.is_pull or state.merged_pulls or (state.head and ctx.facts.branch_head):
        return {"answer": "already_building"}
    for ticket in state.tickets.values():
        ticket.is_cancelled = True
    resume(ctx)
    state.epic = Epic(by=comment.author, at=comment.at[0])
    return None


def _resume(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    if not (ctx.facts.issue_open if ctx.state.is_review_only else _is_open_and_labelled(ctx)):
        return {"answer": "cannot_resume"}
    was_halted = ctx.state.halt is not None or bool(ctx.state.goal and ctx.state.goal.has_stopped)
    if ctx.halted_for(Reason.KEY_REFUSED):
        repository.resume_after_refused_key(ctx)
    granted = resume(ctx, int(argument) if argument else None)
    if any(granted.values()):
        return {"answer": "granted", **granted}
    if (halt := ctx.repo_pause.halt) and halt.reason is Reason.PAUSED_ALL:
        return {"answer": "still_paused_all", "by": halt.subject}
    return None if was_halted else {"answer": "not_halted"}


def _for_all_loops(verb: str) -> Callable[[RuleContext, Comment, str], Answer]:
    def command(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
        pause = repository.after_command(ctx.repo_pause, verb, comment, ctx.state.issue)
        ctx.repo.pause = pause or ctx.repo.pause
        return {"answer": "all_loops", "applied": "yes" if pause else ""}

    return command


def _halt_for(reason: Reason) -> Callable[[RuleContext, Comment, str], Answer]:
    def halt(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
        # A pause would let the current run publish its work, so it must not replace a stop.
        if not ctx.halted_for(Reason.STOPPED):
            ctx.state.stop(Halt(reason=reason, subject=comment.author))
        return None

    return halt


def _approve(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    state = ctx.state
    if not ctx.needs_approval:
        return {"answer": "nothing_to_approve"}
    shown = ctx.facts.posted.get(state.planning.notice)
    revised = state.planning.wanted or any(note.revises_plan and note.is_unread for note in state.inbox.notes)
    if shown is None or comment.at < shown or revised or has_unread_text(state):
        return {"answer": "plan_changed"}
    state.planning.approved = True
    return None


def _replan(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    ctx.state.planning.wanted = True
    _drop_questions(ctx)
    _wake(ctx)
    return None


def _on_story(act: Callable[[RuleContext, Story], Answer]) -> Callable[[RuleContext, Comment, str], Answer]:
    def command(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
        stories = ctx.state.plan.user_stories if ctx.state.plan else []
        story = next((story for story in stories if story.id.lower() == argument.lower()), None)
        if story is None:
            return {"answer": "unknown_story", "ids": ", ".join(story.id for story in stories[:30])}
        if (refusal := act(ctx, story)) is None:
            _wake(ctx)
        return refusal

    return command


def _retry(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    if argument:
        return _on_story(_try_again)(ctx, comment, argument)
    return _resume(ctx, comment, "")


def _skip(ctx: RuleContext, story: Story) -> Answer:
    record = ctx.state.record(story.id)
    if story.passes and not record.was_edited:
        return {"answer": "already_passed"}
    record.removed_in = ctx.state.head if story.passes else record.removed_in
    story.passes, record.standing = False, "skipped"
    _forget_failure(ctx)
    return None


def _skip_review(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    state = ctx.state
    state.review.is_skipped, state.review_request = True, None
    state.streaks.failures.pop(StepName.REVIEW, None)
    caps = (Reason.MAX_COST, Reason.MAX_TOKENS, Reason.COST_PER_DAY, Reason.COST_PER_MONTH)
    is_out_of_money = ctx.halted_for(*caps) and not state.stories_that_are("open")
    if is_out_of_money or ctx.halted_for(Reason.NOT_REVIEWED):
        state.lift_halt()
    return None


def _review(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    state, facts = ctx.state, ctx.facts
    if state.is_review_only and facts.other_pull and facts.issue_open:
        if facts.other_pull.may_have_moved_since(comment.at[0]):
            return {"answer": "fork_was_pushed"}
        # The command vouches for this commit and this text, as a label does.
        state.target.head, state.issue_text = facts.other_pull.head, facts.issue_text
        state.labeller, state.label_event, state.started_at = comment.author, comment.key, comment.at[0]
        state.streaks = Streaks()
        state.lift_halt()
    elif not (state.head and ctx.pull_is("open")):
        return {"answer": "nothing_to_review"}
    state.review_request = ReviewRequest(key=comment.key, words=note_text(f"{argument}\n{comment.text}"))
    return None


def _split(ctx: RuleContext, story: Story) -> Answer:
    if story.passes:
        return {"answer": "already_passed"}
    ctx.state.stories[story.id] = StoryRecord(wants_split=True, tried=ctx.state.record(story.id).tried)
    return None


def _include(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    target = comment.includes.get(argument)
    if target is None:
        return {"answer": "unknown_comment"}
    # Times are whole seconds, so an edit in the command's own second may be the later one.
    if target.at[0] >= comment.at[0]:
        return {"answer": "edited_since"}
    state = ctx.state
    state.inbox.notes = [note for note in state.inbox.notes if note.key != target.key]
    note = Note(key=target.key, author=target.author, text=note_text(target.text), url=target.url, quoted=True)
    note.revises_plan = is_about_the_plan(ctx)
    state.inbox.notes.append(note)
    _wake(ctx)
    return None


def chosen_base(comments: Iterable[Comment]) -> str | None:
    """Return the branch that the last `base` command among the comments names."""
    wanted = [c for c in sorted(comments, key=lambda c: c.at) if "ignore" not in c.verbs]
    return next((each.argument for c in wanted[::-1] for each in c.commands[::-1] if each.verb == "base"), None)


def _base(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    target = ctx.state.target
    if target.head and argument != target.base:
        return {"answer": "base_is_fixed"}
    target.chosen_base = argument
    return None


def _update(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    ctx.state.update_requested_on = "pull" if comment.on_pull else "issue"
    if ctx.state.head:
        _wake(ctx)
    return None


def _say(ctx: RuleContext, comment: Comment, argument: str) -> Answer:
    if is_thanks(argument):
        return None
    if ctx.state.follow_up and ctx.halted_for(Reason.NOTHING_TO_DO, Reason.ANSWERED):
        # The follow-up built nothing, so this request replaces it as the goal and as the pull request's title.
        ctx.state.follow_up = note_text(f"{argument}\n{comment.text}")
    _wake(ctx)
    return None


_COMMANDS: dict[str, Callable[[RuleContext, Comment, str], Answer]] = {
    "status": lambda *_: {"answer": "status"},
    "help": lambda *_: {"answer": "help"},
    "suggest": lambda *_: {"answer": "suggest"},
    "pause": _halt_for(Reason.PAUSED),
    "stop": _halt_for(Reason.STOPPED),
    "resume": _resume,
    **{verb: _for_all_loops(verb) for verb in repository.COMMANDS},
    # These have had their reply before the loop reads them.
    **{verb: lambda *_: None for verb in REPO_COMMANDS},
    "each": _each,
    "approve": _approve,
    "replan": _replan,
    "retry": _retry,
    "skip": _on_story(_skip),
    "review": _review,
    "skip review": _skip_review,
    "split": _on_story(_split),
    "include": _include,
    "base": _base,
    "update": _update,
    "say": _say,
}
