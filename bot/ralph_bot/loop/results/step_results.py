"""Validates and applies the results of the read-only steps: plan, split and review."""

from ralph_bot.loop.model.result import Failure, Fault, Outcome, Received, Result
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import Step, Ticket
from ralph_bot.loop.results import plan_edits
from ralph_bot.plan.expected_files import inherit_files
from ralph_bot.plan.story import Plan
from ralph_bot.plan.validate import plan_errors

MAX_REVIEW_ROUNDS = 2


def checked(state: State, ticket: Ticket, received: Received) -> Received:
    """Return the result, with a failure if it claims success but lacks what its step must produce."""
    result = received.result
    if result.failure or result.report.outcome is Outcome.QUESTION:
        return received
    failure = None
    if result.report.outcome is Outcome.ANSWER:
        if not result.report.answer.strip():
            failure = Failure(fault=Fault.INVALID, message='The outcome is "answer", but the report has no "answer".')
    elif result.report.outcome is Outcome.FAILED:
        failure = Failure(fault=Fault.AGENT, message=f"The agent gave up: {result.report.summary}")
    elif ticket.step in (Step.PLAN, Step.SPLIT):
        if errors := _plan_errors(state, ticket, result.plan):
            failure = Failure(fault=Fault.INVALID, message="The answer is not a valid plan.", detail="\n".join(errors))
    elif not received.commit and ticket.step is not Step.REVIEW:
        may_change_nothing = ticket.step in (Step.STORY, Step.FEEDBACK) and result.report.outcome is Outcome.DONE
        if may_change_nothing and result.report.is_missing and ticket.step is Step.STORY and not received.offer:
            failure = Failure(fault=Fault.NO_CHANGE, message="The agent changed nothing and gave no report.")
        elif not may_change_nothing:
            failure = Failure(fault=Fault.NO_CHANGE, message="The agent changed nothing.")
    return received.replace(result=result.replace(failure=failure))


def _plan_errors(state: State, ticket: Ticket, plan: Plan | None) -> list[str]:
    if plan is None:
        return ["The final message holds no JSON object with `userStories`."]
    passed = {story.id for story in state.stories_that_are("passed")}
    errors = [
        f"{story.id} needs a title and at least one acceptance criterion."
        for story in plan.user_stories
        if story.id not in passed and not (story.title.strip() and story.acceptance_criteria)
    ]
    if ticket.step is Step.SPLIT:
        count = len(plan.user_stories)
        return errors if 2 <= count <= 4 else [*errors, f"A split has 2 to 4 stories, not {count}."]
    # Stories that passed may be depended on without being repeated.
    whole = [story for story in state.stories_that_are("passed") if not plan.story(story.id)]
    earlier = [story.model_copy(update={"priority": 0, "depends_on": None}) for story in whole]
    if not plan.user_stories:
        return plan_errors(plan)
    return errors + plan_errors(plan.model_copy(update={"user_stories": [*earlier, *plan.user_stories]}))


def apply_plan(state: State, result: Result) -> None:
    assert result.plan
    plan = result.plan.model_copy(deep=True)
    # Only Ralph marks a story passed, and only an author names the file that holds the plan.
    for story in plan.user_stories:
        story.passes = False
    _record_agent_commands(state, plan)
    old = state.plan
    plan.source_file, plan.open_ended = old.source_file if old else None, False
    if old:
        plan.context, plan.specs = plan.context or old.context, plan.specs or old.specs
        plan.left_out = plan.left_out or old.left_out
        plan.branch_name, plan.verify_command = old.branch_name, old.verify_command
    if old and state.planning.needs_criteria and not state.planning.wanted:
        plan = _with_criteria(old, plan)
    else:
        state.planning.is_authored = False
    plan_edits.adopt(state, plan)
    state.planning.wanted = state.planning.needs_criteria = False
    state.streaks.no_change = 0


def _record_agent_commands(state: State, answer: Plan) -> None:
    """Record the `verify` commands that the answer adds to the plan."""
    known = {
        None,
        *state.planning.agent_commands,
        *(story.verify for story in (state.plan.user_stories if state.plan else [])),
    }
    state.planning.agent_commands += [str(story.verify) for story in answer.user_stories if story.verify not in known]


def _with_criteria(authored: Plan, answer: Plan) -> Plan:
    """Return the author's stories, unchanged except for the criteria, commands and files that the planner added."""
    plan = authored.model_copy(deep=True)
    plan.assumptions, plan.proposed = answer.assumptions, answer.proposed
    for story in plan.user_stories:
        if filled := answer.story(story.id):
            story.acceptance_criteria = story.acceptance_criteria or filled.acceptance_criteria
            story.verify = story.verify or filled.verify
            inherit_files(story, filled)
    return plan


def apply_split(state: State, ticket: Ticket, result: Result) -> None:
    parent = state.plan.story(ticket.story) if state.plan else None
    if parent and result.plan and state.standing(parent) == "open":
        _record_agent_commands(state, result.plan)
        plan_edits.split(state, parent, [story.model_copy(deep=True) for story in result.plan.in_order()])
        state.streaks.no_change = state.streaks.same_error = 0


def apply_review(state: State, ticket: Ticket, result: Result) -> None:
    assert state.plan
    review, verdict = state.review, result.verdict
    is_final = not state.stories_that_are("open")
    regressed = [story for story in state.stories_that_are("passed", "claimed") if story.id in result.regressions]
    for story in regressed:
        output = result.regressions[story.id]
        plan_edits.reopen(state, story, f"A later change broke this story: its `verify` command fails.\n{output}")
    if regressed:
        return
    if is_final and ticket.recheck:
        review.rechecked = ticket.start
    if not ticket.may_use_agent:
        return
    state.streaks.claims = 0
    review.due = not is_final
    if verdict is None or result.failure:
        review.summary = None
        return

    # A finding whose own command shows no bug is not worth an agent's time. A person still gets to see it.
    doubtful = [finding for finding in verdict.unmet if finding.reproduced is False]
    review.not_reproduced = list({finding.title: finding for finding in (*review.not_reproduced, *doubtful)}.values())
    unmet = {finding.story: finding for finding in verdict.unmet if finding not in doubtful}
    claimed = state.stories_that_are("claimed")
    for story in claimed:
        if finding := unmet.get(story.id):
            plan_edits.reopen(state, story, f"The review found this story not done: {finding.title}\n{finding.detail}")
            review.due = True
        elif story.id in verdict.confirmed:
            record = state.record(story.id)
            story.passes, record.standing, record.confirmed_by_review = True, "open", True
            state.streaks.no_change = 0
    if not is_final:
        return
    settled = {story.id for story in (*claimed, *state.stories_that_are("skipped"))}
    findings = [finding for finding in verdict.unmet if finding.story not in settled and finding not in doubtful]
    review.summary, review.remaining = verdict.summary, findings
    if findings and review.rounds < MAX_REVIEW_ROUNDS:
        review.rounds, review.due, review.remaining = review.rounds + 1, True, []
        for finding in findings:
            review.built[plan_edits.add_story(state, finding)] = finding
