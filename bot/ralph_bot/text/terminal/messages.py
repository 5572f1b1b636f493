"""The messages about a loop for a terminal."""

from collections.abc import Sequence
from itertools import takewhile

from ralph_bot.config import Config
from ralph_bot.loop import limits, readiness, schedule
from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.report import Outcome
from ralph_bot.loop.model.result import Fault, GateResult, Result, Timing
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.model.steps import GainStep, MeasureStep, ReviewStep, StepName
from ralph_bot.loop.model.ticket import Ticket, work_key, work_name
from ralph_bot.text import goal
from ralph_bot.text.messages import evidence, numbers
from ralph_bot.text.messages.attempts import attempts_before
from ralph_bot.text.messages.comments import explain
from ralph_bot.text.messages.runs import run_warnings, saved_work_note
from ralph_bot.text.messages.view import Row, story_rows
from ralph_bot.text.sanitize.escape import one_line, plain
from ralph_bot.text.sanitize.templates import prompt

MAX_DETAIL_LINES = 30
NOT_KEPT = "The agent's messages and commands are not shown. `keep_transcripts = true` shows them."
_SERIAL = "Stories that passed alone keep conflicting or failing together, so Ralph now builds one at a time."


def cause(halt: Halt) -> str:
    return explain(halt)[0]


def story_title(state: State, row: Row) -> str:
    remark = prompt("story", "text.messages", state=state, row=row, view=None) or (row.record.commit or "")[:7]
    return f"{row.story.id} {one_line(row.story.title, 100)}" + (f" ({remark})" if remark else "")


def indented(text: str, last: int = 0) -> list[str]:
    """Return the lines as a quotation: all of them, or only the last ones."""
    return [f"  {line}" for line in text.strip().splitlines()[-last:]]


def totals(state: State, running_seconds: float = 0) -> str:
    usages = [run.usage for run in state.ledger if run.agent_ran]
    parts = [numbers.count(state.iterations, "iteration"), f"cost {numbers.cost(usages)}"]
    if state.goal:
        # Iterations that gain are not counted, so their number would say little.
        parts[:1] = [f"goal: {goal.summary(state.goal)}", numbers.count(len(usages), "agent call")]
    if state.plan and not state.plan.open_ended and (rows := story_rows(state)):
        parts.insert(0, f"{len(state.stories_that_are('passed'))} of {len(rows)} stories pass")
    return ", ".join([*parts, clock(running_seconds + sum(run.usage.seconds for run in state.ledger))])


def ending(state: State, branch: str) -> list[str]:
    remarks, summary = run_warnings(state), f"on {branch}: {totals(state)}."
    remarks += [
        f'You reverted {name}, so Ralph leaves it out. `ralph note "/ralph retry {name}"` has it built again.'
        for name, record in state.stories.items()
        if record.removed_in
    ]
    remarks += goal_lines(state)
    if state.goal and state.goal.is_met and not state.head:
        remarks.append("The goal was met already, so nothing was changed.")
    if state.status is Status.READY or (halt := state.halt) is None:
        return [*_doubts(state), *remarks, f"Complete {summary}"]
    if halt.reason is Reason.ANSWERED:
        return ["The agent changed nothing, and answers:", *indented(halt.subject), f"Stopped {summary}"]
    remarks += [f"Not fixed: {evidence.finding_text(bug)}" for bug in readiness.standing_bugs(state)]
    remarks += [*open_questions(state), *_attempts(state, halt), *indented(halt.detail, MAX_DETAIL_LINES)]
    return [*remarks, f"Stopped {summary}", *explain(halt)]


def _attempts(state: State, halt: Halt) -> list[str]:
    lines = []
    for heading, runs in attempts_before(state, halt):
        lines += [heading, *(f"  {n}. {one_line(run.summary, 500) or 'No summary.'}" for n, run in enumerate(runs, 1))]
    return [*lines, "`ralph logs --all --diff` shows each attempt and its change."] if lines else []


def goal_lines(state: State) -> list[str]:
    """Return the goal's commands if an agent chose them, and the items that Ralph has given up on."""
    if (progress := state.goal) is None:
        return []
    lines = [f"The agent proposed this goal: `{each}`" for each in progress.lines.commands if progress.is_proposed]
    return [*lines, f"Left to do: {numbers.listed(progress.left_over, most=20)}."] if progress.left_over else lines


def _doubts(state: State) -> list[str]:
    """Return what a person should still look at in a complete loop."""
    doubted = [story.id for story in state.stories_that_are("passed") if state.warnings_about(story.id)]
    return [
        *(f"{name}: {line}" for name in doubted for line in evidence.story_lines(state, name)),
        *(f"Warning: {evidence.warning_text(warning)}" for warning in state.warnings_about(None)),
        *(f"Missing: {one_line(part, 600)}" for part in readiness.missing_parts(state)),
        *(f"The review did not get all of {name}." for name in state.review.cut_files),
        *(f"The review suspected: {evidence.finding_text(found)}" for found in state.review.not_reproduced),
        *(f"Pictures of {page}: {state.pictures.folder}/{old} and {new}" for page, (old, new) in state.pictures.pairs),
        *(f"Pictures not checked: {cause}" for cause in state.pictures.not_checked),
        *(f"The agent assumed: {assumption}" for assumption in state.assumptions),
    ]


def step(state: State, ticket: Ticket) -> str:
    if isinstance(ticket.step, ReviewStep) and not ticket.may_use_agent:
        return "Testing the last commit"
    action, story = "Verifying" if ticket.is_integration else ticket.step.title, state.story(ticket.story)
    return f"{action} {story.id} {one_line(story.title, 100)}".lstrip() if story else action or ticket.key


def heading(state: State, config: Config, ticket: Ticket) -> str:
    """Return the title of the ticket's iteration. Iterations are counted from the start of this run."""
    title, earlier = step(state, ticket), state.grants.iterations
    is_for_the_goal = isinstance(ticket.step, GainStep | MeasureStep)
    if (
        ticket.is_integration
        or is_for_the_goal
        or (isinstance(ticket.step, ReviewStep) and not state.stories_that_are("open"))
    ):
        return title
    older = takewhile(lambda other: other.id != ticket.id, state.tickets.values())
    number = state.iterations - earlier + sum(other.may_use_agent for other in older) + 1
    return f"Iteration {number} of {limits.iteration_cap(state, config) - earlier}: {title}"


def question(state: State, story: str) -> list[str]:
    lines = indented(state.questions[story].text)
    return [f"The agent has a question about {story}:", *lines, f'Answer with `ralph note "{story}: ..."`.']


def open_questions(state: State) -> list[str]:
    """Return the questions that wait for an answer, unless the halt's own message asks them."""
    is_asked = state.halt is not None and state.halt.reason is Reason.QUESTION
    return [] if is_asked else [line for story in state.questions for line in question(state, story)]


def news(state: State) -> list[list[str]]:
    """Return what a person should know at once while a run carries on with other stories."""
    items = [question(state, story) for story in state.questions]
    for story in state.stories_that_are("blocked"):
        items.append([f"{story.id} is blocked: Ralph could not finish it. The independent stories continue."])
    if schedule.is_serial(state):
        items.append([_SERIAL])
    if state.halt:
        items.append([cause(state.halt), "No more stories start. Those that are running will finish."])
    return items


def outcome(run: Iteration) -> str:
    name = work_name(run.step, run.story)
    if run.failure and run.failure.is_only_deferred:
        return f"{name} passed its checks. {run.failure.message}"
    if run.failure:
        return f"{name} failed: {run.failure.message}"
    if run.outcome is Outcome.QUESTION:
        return f"{name}: the agent has a question."
    if run.outcome is Outcome.ANSWER:
        return f"{name}: the agent has answered, and nothing is committed."
    if run.commit:
        return f"{name} {'passed' if run.outcome is Outcome.DONE else 'made progress'}: commit {run.commit[:7]}."
    if run.step is StepName.STORY:
        return f"{name}: the agent says that it is done, and changed nothing."
    return f"{name}: {one_line(run.summary, 300) or 'done.'}"


def after_iteration(state: State) -> list[str]:
    """Return what the checks found, the agent's replies, and what became of work that was not committed."""
    run, lines = state.ledger[-1], []
    if state.goal and (run.step is StepName.MEASURE or (run.commit and run.commit == state.goal.commit)):
        lines.append(f"Goal: {goal.summary(state.goal)}.")
    elif run.story and run.commit:
        lines += evidence.story_lines(state, run.story)
    for notice in (notice for notice in state.outbox.notices if notice.topic is Topic.REPLY):
        lines += ["The agent replies:", *indented(notice.values["message"])]
    if run.failure and (saved := state.work.get(work_key(run.step, run.story))) and saved.has_clashed:
        lines += [] if run.agent_ran else [f"{run.story} had passed on an older commit. The agent gets its work back."]
    is_out_of_turn = run.failure and run.failure.fault is Fault.OUT_OF_TURN
    return lines if is_out_of_turn else [*lines, *filter(None, [saved_work_note(state)])]


def gates(results: Sequence[GateResult]) -> str:
    return ", ".join(
        f"{gate.name} {gate.verdict.replace('_', ' ')}"
        + (" (advisory)" if gate.is_red and not gate.blocking else "")
        + (" (flaky)" if gate.flaky else "")
        for gate in results
    )


def run_totals(run: Iteration | Result, results: Sequence[GateResult]) -> list[str]:
    """Return the lines that follow an attempt's transcript."""
    usage, lines = [run.usage], [f"Gates: {one_line(plain(gates(results)), 1000)}"] if results else []
    cost = f"{numbers.cost(usage)}, tokens {numbers.tokens(usage)}" if run.agent_ran else "none, because no agent ran"
    return [*lines, f"Cost: {cost}", f"Time: {clock(run.usage.seconds)}"]


def timing(split: Timing) -> str:
    parts = {"queue": split.queue_seconds, "set-up": split.setup_seconds, "agent": split.agent_seconds}
    parts["verification"] = split.verification_seconds
    return ", ".join(f"{name} {clock(seconds)}" for name, seconds in parts.items())


def clock(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{seconds:02}s"
