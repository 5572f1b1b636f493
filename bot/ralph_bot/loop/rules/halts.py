"""The rules that halt a loop because of outside facts, and that lift such halts."""

from ralph_bot.loop.model.facts import LazyFact
from ralph_bot.loop.model.status import CHECK_HALTS, CONDITION_HALTS, GOAL_HALTS, Halt, Reason, Status
from ralph_bot.loop.rules.adoption import why_off_limits
from ralph_bot.loop.rules.checks import fingerprint
from ralph_bot.loop.rules.moves import Fetch, Move, RuleContext
from ralph_bot.loop.rules.questions import assume_an_answer

_ABOUT_THE_ISSUE = (Reason.BAD_PLAN, Reason.NOTHING_TO_DO, Reason.ANSWERED, *GOAL_HALTS)


def _why_not_to_push(ctx: RuleContext) -> Halt | None:
    state, facts = ctx.state, ctx.facts
    if facts.labelling is None or facts.labelling.event != state.label_event:
        # A label that a triage user added again does not count.
        return Halt(reason=Reason.UNLABELLED)
    if state.head and facts.branch_head is None:
        return Halt(reason=Reason.BRANCH_DELETED, subject=state.head)
    if ctx.pull_is("closed") or (facts.pull_reopened_by_outsider and ctx.halted_for(Reason.PULL_CLOSED)):
        return Halt(reason=Reason.PULL_CLOSED)
    if state.is_adopted and (why := why_off_limits(facts)):
        return Halt(reason=Reason.BRANCH_PROTECTED, subject=why)
    return None


def _halting_condition(ctx: RuleContext) -> Halt | None:
    state, facts = ctx.state, ctx.facts
    if not facts.issue_open:
        return Halt(reason=Reason.ISSUE_CLOSED)
    if not state.is_review_only and (halt := _why_not_to_push(ctx)):
        return halt
    if facts.config_error:
        return Halt(reason=Reason.BAD_CONFIG, detail=facts.config_error)
    if facts.base_head is None:
        return Halt(reason=Reason.NO_BASE, subject=facts.base_branch)
    if state.head is None and facts.branch_head:
        return Halt(reason=Reason.FOREIGN_BRANCH)
    return None


def halt_on_condition(ctx: RuleContext) -> Move | None:
    halt = _halting_condition(ctx)
    if halt is None:
        return ctx.lift_halt("the cause of the halt is gone") if ctx.halted_for(*CONDITION_HALTS) else None
    # A person's pause or stop stays in force while these conditions come and go.
    if halt == ctx.state.halt or ctx.halted_for(Reason.STOPPED):
        return None
    if ctx.halted_for(Reason.PAUSED, Reason.CANCELLED) and halt.reason.status is not Status.STOPPED:
        return None
    return ctx.stop(halt)


def lift_expired_halt(ctx: RuleContext) -> Move | None:
    state, halt = ctx.state, ctx.state.halt
    if halt is None:
        return None
    if halt.until and halt.until <= ctx.now:
        return ctx.lift_halt("the pause is over")
    if halt.reason in _ABOUT_THE_ISSUE and halt.cause not in ("", state.issue_text.source):
        return ctx.lift_halt("the issue was edited")
    if halt.reason is Reason.MERGE_QUEUE and not (ctx.facts.pull and ctx.facts.pull.in_merge_queue):
        return ctx.lift_halt("the pull request has left the merge queue")
    if halt.reason is Reason.QUESTION:
        if state.inbox.has_unread:
            return ctx.lift_halt("the question has a reply")
        if ctx.config.questions == "assume":
            assume_an_answer(state, halt.subject)
            return ctx.lift_halt("assume an answer")
    if halt.reason in CHECK_HALTS:
        if ctx.facts.checks is None:
            return Fetch(LazyFact.CHECKS)
        if fingerprint(state, ctx.facts.checks) != halt.cause:
            return ctx.lift_halt("the checks have changed")
    return None


def stay_halted(ctx: RuleContext) -> Move | None:
    if ctx.state.halt is None:
        return None
    ctx.record_size()
    return ctx.idle("stay halted")
