"""Validates and applies the results of the read-only steps: plan, split and review."""

from collections.abc import Iterable

from ralph_bot.loop.model.notices import Notice, PostedReview, Topic
from ralph_bot.loop.model.report import Outcome, ReviewFinding, ReviewVerdict
from ralph_bot.loop.model.result import Failure, Fault, GateResult, HeadCheck, Pictures, Proof, Received, Result
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import FirstStep, MeasureStep, PlanStep, ReviewStep, SplitStep, StoryStep
from ralph_bot.loop.model.ticket import Ticket
from ralph_bot.loop.results import plan_edits
from ralph_bot.loop.results.replies import stay_ready
from ralph_bot.plan.expected_files import inherit_files
from ralph_bot.plan.story import Plan
from ralph_bot.plan.validate import plan_errors


def checked(state: State, ticket: Ticket, received: Received) -> Received:
    """Return the result, with a failure if it claims success but lacks what its step must produce."""
    result = received.result
    if result.failure or result.report.outcome is Outcome.QUESTION:
        return received
    failure = None
    if isinstance(ticket.step, ReviewStep):
        if ticket.may_use_agent and result.verdict is None and not result.head_fails:
            failure = Failure(fault=Fault.INVALID, message="The review gave no verdict.", detail=result.report.summary)
        result = result.replace(report=result.report.replace(outcome=Outcome.DONE))
    elif isinstance(ticket.step, MeasureStep):
        failure = None if result.reading else Failure(fault=Fault.INVALID, message="The result holds no measurement.")
        result = result.replace(report=result.report.replace(outcome=Outcome.DONE))
    elif result.report.outcome is Outcome.ANSWER:
        if not result.report.answer.strip():
            failure = Failure(fault=Fault.INVALID, message='The outcome is "answer", but the report has no "answer".')
    elif result.report.outcome is Outcome.FAILED:
        failure = Failure(fault=Fault.AGENT, message=f"The agent gave up: {result.report.summary}")
    elif isinstance(ticket.step, PlanStep | FirstStep | SplitStep):
        if errors := _plan_errors(state, ticket, result.plan):
            failure = Failure(fault=Fault.INVALID, message="The answer is not a valid plan.", detail="\n".join(errors))
    elif not received.commit:
        may_change_nothing = ticket.step.may_change_nothing and result.report.outcome is Outcome.DONE
        if (
            may_change_nothing
            and result.report.is_missing
            and isinstance(ticket.step, StoryStep)
            and not received.offer
        ):
            failure = Failure(fault=Fault.NO_CHANGE, message="The agent changed nothing and gave no report.")
        elif not may_change_nothing:
            failure = Failure(fault=Fault.NO_CHANGE, message="The agent changed nothing.")
    return received.replace(result=result.replace(failure=failure))


def _plan_errors(state: State, ticket: Ticket, plan: Plan | None) -> list[str]:
    if plan is None:
        return ["The final message holds no JSON object with `userStories`, and no change was made."]
    passed = {story.id for story in state.stories_that_are("passed")}
    errors = [
        f"{story.id} needs a title and at least one acceptance criterion."
        for story in plan.user_stories
        if story.id not in passed and not (story.title.strip() and story.acceptance_criteria)
    ]
    if isinstance(ticket.step, SplitStep):
        count = len(plan.user_stories)
        return errors if 2 <= count <= 4 else [*errors, f"A split has 2 to 4 stories, not {count}."]
    # Stories that passed may be depended on without being repeated.
    whole = [story for story in state.stories_that_are("passed") if not plan.story(story.id)]
    earlier = [story.model_copy(update={"priority": 0, "depends_on": None}) for story in whole]
    if not plan.user_stories:
        return plan_errors(plan if state.issue_text.by_writer else plan.model_copy(update={"measured_goal": None}))
    return errors + plan_errors(plan.model_copy(update={"user_stories": [*earlier, *plan.user_stories]}))


def apply_plan(state: State, ticket: Ticket, received: Received) -> None:
    assert received.result.plan
    plan = received.result.plan.model_copy(deep=True)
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
    plan_edits.adopt(state, plan, by_agent=True)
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
    plan.assumptions, plan.proposed, plan.measured_goal = answer.assumptions, answer.proposed, answer.measured_goal
    for story in plan.user_stories:
        if filled := answer.story(story.id):
            story.acceptance_criteria = story.acceptance_criteria or filled.acceptance_criteria
            story.verify = story.verify or filled.verify
            inherit_files(story, filled)
    return plan


def apply_split(state: State, ticket: Ticket, received: Received) -> None:
    result, parent = received.result, state.story(ticket.story)
    if parent and result.plan and state.standing(parent) == "open":
        _record_agent_commands(state, result.plan)
        plan_edits.split(state, parent, [story.model_copy(deep=True) for story in result.plan.in_order()])
        state.streaks.no_change = state.streaks.same_error = 0


def count_repair(state: State, ticket: Ticket, received: Received) -> None:
    state.streaks.repairs += 1


def record_passes(state: State, commit: str, gates: list[GateResult], proofs: Iterable[Proof | None]) -> None:
    """Record the gates and the `verify` commands that have passed on the commit."""
    tests, ran = state.record_tests(commit), [gate for gate in gates if gate.verdict != "skipped"]
    deciding = [gate for gate in ran if gate.blocking] or ran
    if deciding and not any(gate.is_red for gate in deciding):
        tests.passed.append("gates")
    if any(proof and proof.command and not proof.ran_no_tests for proof in proofs):
        tests.passed.append("verify")


def apply_review(state: State, ticket: Ticket, received: Received) -> None:
    assert isinstance(ticket.step, ReviewStep)
    result = received.result
    if ticket.step.request:
        # A review that a person has asked for is only posted, and decides nothing.
        failure = result.head_check.failure if result.head_check else None
        posted = PostedReview(
            commit=ticket.start, verdict=result.verdict, proof=result.proof, failure=failure, not_shown=result.not_shown
        )
        state.queue_notice(Notice(key=f"review-{ticket.id}", topic=Topic.REVIEW, review=posted))
        state.posted_findings = result.verdict.unmet if result.verdict else []
        if state.review_request == ticket.step.request:
            state.review_request = None
        stay_ready(state, [], received)
        return
    # What ran on another commit than the head says nothing about the head, but a verdict names its commit.
    if state.head in (None, ticket.start):
        _apply_head_check(state, ticket.step, ticket.start, result)
        # An agent's checkpoint has no pictures, so a step without an agent takes them again.
        if ticket.step.pages and not result.head_fails and (result.pictures or not ticket.may_use_agent):
            preview, pictures = state.preview, result.pictures or Pictures()
            preview.pictures, preview.head, preview.is_wanted = pictures, state.head, pictures != Pictures()
    elif any(state.was_rewritten(story.id) for story in state.stories_that_are("claimed")):
        # The agent saw commits that the branch may have lost since.
        return
    if result.verdict and not result.head_fails:
        review, reasons = state.review, result.verdict.dismissed
        review.dismissed += [
            doubt.replace(detail="", reason=reasons[number])
            for number, doubt in enumerate(ticket.step.doubts, 1)
            if number in reasons
        ]
        review.not_shown = [*review.not_shown, *result.not_shown] if ticket.step.since else result.not_shown
        _apply_verdict(state, ticket, result.verdict)


def _apply_head_check(state: State, step: ReviewStep, head: str, result: Result) -> None:
    review, check, tests = state.review, result.head_check or HeadCheck(), state.record_tests(head)
    if step.runs_gates or check.failure:
        tests.ran_every_gate, tests.is_documentation, tests.failure = True, check.is_documentation, check.failure
    regressed = [story for story in state.stories_that_are("passed", "claimed") if story.id in result.regressions]
    # What a person has broken may be what they meant to remove, so no agent gets it until they ask.
    by_hand = [s.id for s in regressed if state.record(s.id).was_edited or state.was_rewritten(s.id)]
    if names := [story.id for story in regressed] if state.head == state.target.pushed_head else by_hand:
        message = f"The `verify` command of {', '.join(names)} fails."
        tests.failure = Failure(fault=Fault.UNPROVEN, message=message, detail=result.regressions[names[0]])
        for name in names:
            state.record(name).was_edited = True
    for story in [] if tests.failure else regressed:
        output = result.regressions[story.id]
        plan_edits.reopen(state, story, f"A later change broke this story: its `verify` command fails.\n{output}")
    if result.head_fails or state.stories_that_are("open"):
        return
    records = [state.record(name) for name in step.recheck if name in state.stories]
    record_passes(state, head, check.gates, (record.proof for record in records))
    for record in records:
        record.was_edited = False
    if step.recheck or step.bugs:
        review.rechecked = head
        review.fixed = [str(bug.reproduce) for bug in check.bugs if bug.reproduced is False]
        failing = {bug.reproduce: bug for bug in check.bugs if bug.reproduced}
        review.bugs = [failing.get(bug.reproduce, bug) for bug in review.bugs]


def _track_bugs(state: State, findings: list[ReviewFinding]) -> None:
    review, bugs = state.review, {finding.reproduce: finding for finding in findings if finding.reproduce}
    review.bugs = [*(bug for bug in review.bugs if bug.reproduce not in bugs), *bugs.values()]
    review.fixed = [command for command in review.fixed if command not in bugs]


def _apply_verdict(state: State, ticket: Ticket, verdict: ReviewVerdict) -> None:
    review, is_final = state.review, not state.stories_that_are("open")
    state.streaks.claims = 0
    review.due = not is_final
    # A finding whose own command shows no bug is not worth an agent's time. A person still gets to see it.
    doubtful = [finding for finding in verdict.unmet if finding.reproduced is False]
    review.not_reproduced = list({finding.title: finding for finding in (*review.not_reproduced, *doubtful)}.values())
    unmet = {finding.story: finding for finding in verdict.unmet if finding not in doubtful}
    claimed = state.stories_that_are("claimed")
    for story in claimed:
        if story.id in unmet and state.was_rewritten(story.id):
            # A person may have dropped its commit on purpose, so it stays unconfirmed.
            continue
        if finding := unmet.get(story.id):
            _track_bugs(state, [each for each in verdict.unmet if each.story == story.id and each not in doubtful])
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
    review.summary, review.commit, review.remaining = verdict.summary, ticket.start, findings
    _track_bugs(state, findings)
    if any(record.removed_in for record in state.stories.values()):
        # A finding about no story may ask for the one that was reverted.
        findings = [finding for finding in findings if finding.story]
    if findings and not review.was_fixed:
        review.was_fixed = True
        review.remaining = [finding for finding in review.remaining if finding not in findings]
        plan_edits.add_fix(state, findings)
