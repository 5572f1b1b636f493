"""The messages about a loop for a terminal. Those for GitHub refer to comments, so they cannot be reused."""

from collections.abc import Sequence
from itertools import takewhile

from ralph_bot.config import Config
from ralph_bot.loop import limits, readiness, schedule
from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.notices import Topic
from ralph_bot.loop.model.result import Fault, GateResult, Outcome, Timing
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.status import Halt, Reason, Status
from ralph_bot.loop.model.steps import ReviewStep, StepName
from ralph_bot.loop.model.ticket import Ticket, work_key
from ralph_bot.plan.story import Plan, Story
from ralph_bot.text.messages import evidence, numbers
from ralph_bot.text.messages.warnings import run_warnings, saved_work_note
from ralph_bot.text.sanitize.escape import one_line

PERMISSIONS_WARNING = (
    "The agent runs with your own permissions and does not ask before it acts: it can read, change and send whatever "
    "you can. `confine = true`, the default, prevents that. "
    "This warning is shown only once."
)
MAX_DETAIL_LINES = 30
_GUIDE = 'Give guidance with `ralph note "..."` or edit the plan, then `ralph run` continues.'
_MORE = "`ralph run` continues with a new allowance."
_AGAIN = "Then `ralph run` continues."
_TRY_NOW = "`ralph run` tries again."
# The cause, and what to do about it on a laptop.
_HALTS = {
    Reason.PAUSED: ("The loop was paused or interrupted.", "`ralph run` continues."),
    Reason.RATE_LIMIT: ("The model's provider reports a usage limit. No attempt was used.", _TRY_NOW),
    Reason.OUTAGE: ("The model's provider is not answering. No attempt was used.", _TRY_NOW),
    Reason.CALLS_PER_HOUR: (
        "{} agent calls were made in an hour (max_calls_per_hour).",
        "`ralph run` waits until then.",
    ),
    Reason.COST_PER_DAY: ("Too little is left of {} a day (max_cost_usd_per_day).", "`ralph run` waits until then."),
    Reason.COST_PER_MONTH: (
        "Too little is left of {} a month (max_cost_usd_per_month).",
        "`ralph run` waits until then.",
    ),
    Reason.QUESTION: ("The agent has a question: {}", 'Answer with `ralph note "..."`, then `ralph run` continues.'),
    Reason.ANSWERED: ("The agent changed nothing, and answers: {}", _GUIDE),
    Reason.STEP_DECLINED: ("The agent says that no change is needed: {}", _GUIDE),
    Reason.AGENT_UNUSABLE: ("The agent cannot run: {}", _AGAIN),
    Reason.PROVIDER_DOWN: ("The model's provider has refused every call for a long time.", _TRY_NOW),
    Reason.SETUP_FAILED: ("{} No attempt was used.", f"Correct `setup` in the configuration. {_AGAIN}"),
    Reason.GATE_BROKEN: (
        "The gate {} is already broken: it fails in the same way without the agent's change.",
        f"Repair it and commit, or set `blocking = false` for it. {_AGAIN}",
    ),
    Reason.GATE_TOO_SLOW: (
        "The gate {} times out with and without the agent's change.",
        f"Raise its `timeout` under `quality_gates`, or make it faster. {_AGAIN}",
    ),
    Reason.HOST_BLOCKED: (
        "A command failed because confinement blocks {}. No attempt was used.",
        f'Add what you trust to `allowed_hosts`, or say with `ralph note "..."` how to do without it. {_AGAIN}',
    ),
    Reason.HOST_UNREACHABLE: (
        "A command failed because Ralph's proxy could not reach {}. No attempt was used.",
        f"Check this machine's network, and that the host exists. {_AGAIN}",
    ),
    Reason.GATE_CANNOT_RUN: ("A gate cannot run on the untouched code, so no agent was started. {}", _AGAIN),
    Reason.FILES_MISSING: (
        "A gate fails with and without the agent's change, and names your ignored {}, which Ralph's clone lacks. "
        "No attempt was used.",
        "If the gate needs that, name it in `copy_files` or have `setup` make it. Then `ralph run` continues, and "
        "otherwise gives the failure to the agent.",
    ),
    Reason.CONFLICT: (
        "Git cannot merge {}, and the agent did not say which version to keep.",
        f'Say which with `ralph note "..."`. {_AGAIN}',
    ),
    Reason.CHANGE_REFUSED: ("Ralph has refused the agent's change twice for the same reason. {}", _GUIDE),
    Reason.STEP_FAILED: ("The {} step failed three times in a row.", _GUIDE),
    Reason.BLOCKED: ("Ralph could not finish {}, and no other story is known to be independent.", _GUIDE),
    Reason.UNCONFIRMED: (
        "The agent says that {} needed no change, and nothing confirms it.",
        "If you agree, mark it done in the plan. Otherwise `ralph run` tries it again.",
    ),
    Reason.HEAD_FAILS: (
        "Not ready: the last commit fails its tests. {}",
        'Commit a fix, or ask for one with `ralph note "Fix it."`. `ralph note "/ralph skip STORY"` leaves out a story '
        f"that you have removed. {_AGAIN}",
    ),
    Reason.BUG_STANDS: (
        "Not ready: the review found a bug that Ralph has reproduced, and it is not fixed: {}.",
        "Commit a fix, or `ralph run` has an agent try again.",
    ),
    Reason.NOT_REVIEWED: (
        "Not ready: the review gave no verdict in three attempts.",
        f'{_TRY_NOW} After `ralph note "/ralph skip review"` it goes on without one.',
    ),
    Reason.NOT_VERIFIED: (
        "Not ready: nothing was verified. No gate and no `verify` command passed on {}.",
        f'Add a gate to the configuration, such as `test = "make test"` under `[quality_gates]`. {_AGAIN}',
    ),
    Reason.NO_PROGRESS: ("{} iterations in a row made no progress.", _GUIDE),
    Reason.SAME_ERROR: ("{} iterations in a row ended in the same error.", _GUIDE),
    Reason.MAX_ITERATIONS: ("The iteration limit is reached (max_iterations).", _MORE),
    Reason.MAX_COST: ("The limit of {} is reached (max_cost_usd).", _MORE),
    Reason.MAX_TOKENS: ("The limit of {} tokens is reached (max_tokens).", _MORE),
}


def cause(halt: Halt) -> str:
    if halt.reason in _HALTS:
        return _HALTS[halt.reason][0].format(halt.subject)
    return halt.reason.replace("_", " ").capitalize() + (f": {halt.subject}" if halt.subject else ".")


def advice(halt: Halt) -> str:
    return _HALTS[halt.reason][1] if halt.reason in _HALTS else _TRY_NOW


def detail(text: str) -> list[str]:
    return [f"  {line}" for line in text.strip().splitlines()[-MAX_DETAIL_LINES:]]


def totals(state: State) -> str:
    usages = [run.usage for run in state.ledger if run.agent_ran]
    parts = [numbers.count(state.iterations, "iteration"), f"cost {numbers.cost(usages)}"]
    if state.plan and not state.plan.open_ended:
        parts.insert(0, f"{len(state.stories_that_are('passed'))} of {len(state.plan.user_stories)} stories pass")
    return ", ".join([*parts, clock(sum(run.usage.seconds for run in state.ledger))])


def ending(state: State, branch: str) -> list[str]:
    if state.status is Status.READY or state.halt is None:
        remarks = [
            f"{story.id}: {line}" for story in state.stories_that_are("passed") for line in _doubts(state, story.id)
        ]
        remarks += [f"Warning: {evidence.warning_text(warning)}" for warning in state.warnings_about(None)]
        remarks += [f"Missing: {one_line(part, 600)}" for part in readiness.missing_parts(state)]
        remarks += [f"The review did not get all of {name}." for name in state.review.cut_files]
        remarks += [f"The review suspected: {evidence.finding_text(found)}" for found in state.review.not_reproduced]
        remarks += [f"The agent assumed: {assumption}" for assumption in state.assumptions]
        return [*remarks, *reverts(state), *run_warnings(state), f"Complete on {branch}: {totals(state)}."]
    halt = state.halt
    if halt.reason is Reason.ANSWERED:
        answer = [f"  {line}" for line in halt.subject.splitlines()]
        return ["The agent changed nothing, and answers:", *answer, f"Stopped on {branch}: {totals(state)}."]
    kept = "All work is kept. " if advice(halt) == _MORE else ""
    stopped = f"Stopped on {branch}: {totals(state)}."
    return [
        *run_warnings(state),
        *reverts(state),
        *(f"Not fixed: {evidence.finding_text(bug)}" for bug in readiness.standing_bugs(state)),
        *open_questions(state),
        *detail(halt.detail),
        stopped,
        cause(halt),
        kept + advice(halt),
    ]


def reverts(state: State) -> list[str]:
    return [
        f'You reverted {name}, so Ralph leaves it out. `ralph note "/ralph retry {name}"` has it built again.'
        for name, record in state.stories.items()
        if record.removed_in
    ]


def _doubts(state: State, story_id: str) -> list[str]:
    """Repeat what was found about a story at the end of a run, if it has a warning."""
    return evidence.story_lines(state, story_id) if state.warnings_about(story_id) else []


def step(state: State, ticket: Ticket) -> str:
    if isinstance(ticket.step, ReviewStep) and not ticket.may_use_agent:
        return "Testing the last commit"
    action, story = "Verifying" if ticket.is_integration else ticket.step.title, state.story(ticket.story)
    return f"{action} {story.id} {one_line(story.title, 100)}".lstrip() if story else action or ticket.key


def heading(state: State, config: Config, ticket: Ticket) -> str:
    """Return the title of the ticket's iteration. Iterations are counted from the start of this run."""
    title, earlier = step(state, ticket), state.grants.iterations
    if ticket.is_integration or (isinstance(ticket.step, ReviewStep) and not state.stories_that_are("open")):
        return title
    older = takewhile(lambda other: other.id != ticket.id, state.tickets.values())
    number = state.iterations - earlier + sum(other.may_use_agent for other in older) + 1
    return f"Iteration {number} of {limits.iteration_cap(state, config) - earlier}: {title}"


def waits_for(state: State, story: Story) -> str:
    """Say what an open story that is not running waits for, unless that is only its turn."""
    if state.standing(story) != "open" or any(ticket.story == story.id for ticket in state.tickets.values()):
        return ""
    if story.id in state.questions:
        return "waits for your answer"
    return "waits to be verified" if schedule.has_finished_work(state, story) else ""


def question(state: State, story: str) -> list[str]:
    lines = [f"  {line}" for line in state.questions[story].text.splitlines()]
    return [f"The agent has a question about {story}:", *lines, f'Answer with `ralph note "{story}: ..."`.']


def open_questions(state: State) -> list[str]:
    """Return the questions that wait for an answer, unless the halt's own message asks them."""
    is_asked = state.halt is not None and state.halt.reason is Reason.QUESTION
    return [] if is_asked else [line for story in state.questions for line in question(state, story)]


def about_parallel_stories(config: Config, plan: Plan | None) -> list[str]:
    lines = [f"Up to {config.parallel_stories} stories run at once, each in its own work tree."]
    if plan and plan.user_stories[1:] and all(story.depends_on is None for story in plan.user_stories):
        lines.append("The plan states no dependencies, so its stories run one at a time. Give each a `dependsOn` list.")
    return lines


def awaits_its_turn(run: Iteration) -> bool:
    return run.failure is not None and run.failure.fault is Fault.OUT_OF_TURN


def outcome(run: Iteration) -> str:
    name = run.story if run.story and run.step is StepName.STORY else f"{run.step} {run.story or ''}".strip()
    if run.failure and run.failure.is_only_deferred:
        return f"{name} passed its checks. {run.failure.message}"
    if run.fixes_warnings:
        if run.failure:
            return f"{name} stays as it was. The fix of its warnings failed: {run.failure.message}"
        return f"{name} was revised: commit {run.commit[:7]}." if run.commit else f"{name} stays as it was."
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
    if run.story and run.step is StepName.STORY and not run.failure and (run.commit or run.fixes_warnings):
        lines += evidence.story_lines(state, run.story)
    for notice in (notice for notice in state.outbox.notices if notice.topic is Topic.REPLY):
        lines += ["The agent replies:", *(f"  {line}" for line in notice.values["message"].splitlines())]
    if run.failure and (saved := state.work.get(work_key(run.step, run.story))) and saved.has_clashed:
        lines += [] if run.agent_ran else [f"{run.story} had passed on an older commit. The agent gets its work back."]
    return lines if awaits_its_turn(run) else [*lines, *filter(None, [saved_work_note(state)])]


def gates(results: Sequence[GateResult]) -> str:
    return ", ".join(
        f"{gate.name} {gate.verdict.replace('_', ' ')}"
        + (" (advisory)" if gate.is_red and not gate.blocking else "")
        + (" (flaky)" if gate.flaky else "")
        for gate in results
    )


def timing(split: Timing) -> str:
    parts = {"queue": split.queue_seconds, "set-up": split.setup_seconds, "agent": split.agent_seconds}
    parts["verification"] = split.verification_seconds
    return ", ".join(f"{name} {clock(seconds)}" for name, seconds in parts.items())


def clock(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    return f"{minutes // 60}h{minutes % 60:02}m" if minutes >= 60 else f"{minutes}m{seconds:02}s"
