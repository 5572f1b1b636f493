"""What a fresh context is handed."""

import json
from datetime import UTC, datetime

import pytest

from ralph_bot.attempt.agents.command import CommandAgent
from ralph_bot.attempt.agents.registry import AGENTS
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.propose.agent import prompt_for
from ralph_bot.attempt.task import task_for
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config
from ralph_bot.drivers.work.actions_job import RunnerLog
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.loop.model.report import Report
from ralph_bot.loop.model.result import Failure, Fault, Received, Result, Usage
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.steps import StepName
from ralph_bot.loop.model.stories import Planning
from ralph_bot.loop.model.target import Target
from ralph_bot.loop.model.ticket import IssueText, Note, Ticket
from ralph_bot.loop.notes import CHARS_PER_TOKEN
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.loop.results.progress import remember
from ralph_bot.plan.read import read_plan
from ralph_bot.text.messages.view import LoopView
from ralph_bot.text.prompts.builder import Material, build_prompt
from ralph_bot.text.prompts.memory import select_memory

NOW = datetime(2026, 3, 1, tzinfo=UTC)
GATES = {"test": "make test", "typecheck": "make types", "lint": "make lint"}


def state_of(count=2, title="Story", **keys):
    text = json.dumps({"stories": [{"title": f"{title} {n}", "steps": [f"Step {n}"]} for n in range(count)], **keys})
    issue_text, plan = IssueText(title="Goal", body=text), read_plan(text, "The issue")
    return State(
        issue=1,
        started_at=NOW,
        issue_text=issue_text,
        target=Target(branch="work", base="main"),
        plan=plan,
        planning=Planning(is_authored=True),
    )


def ticket(story="US-001", step=StepName.STORY, **fields):
    step = {"kind": "build" if step == "story" else str(step), "story": story}
    return Ticket(id="t", step=step, start="", config_commit="", issued_at=NOW, dispatched_at=NOW, **fields)


def prompt(state, story="US-001", step=StepName.STORY, material=None, **config):
    return build_prompt(state, ticket(story, step), Config(**config), material or Material())


def finish(state, story, files=("a.py",), failure=None, **report):
    result = Result(ticket="t", report=Report(**report), failure=failure)
    remember(state, ticket(story), Received(result=result, at=NOW, commit=None if failure else "c", files=list(files)))


@pytest.mark.parametrize("title", ["Story", "The matrix class composes affine transformations"])
@pytest.mark.parametrize("words", [0, 25])
def test_story_150_of_173_gets_a_prompt_at_most_half_as_long_again_as_story_2(title, words):
    state, prompts = state_of(173, title), {}
    for number, story in enumerate(state.plan.user_stories[:150], 1):
        if number in (2, 150):
            prompts[number] = prompt(state, story.id, quality_gates=GATES)
        said = "word " * words
        finish(state, story.id, summary=said, notes=f"Note {number}. {said}", learnings=[f"Fact {number}. {said}"])
        story.passes = True
    assert len(prompts[150]) <= 1.5 * len(prompts[2])
    assert all(kept in prompts[150] for kept in ("Note 149.", "Fact 149.", "Step 149", "older lines of progress"))


def test_ralphs_own_words_in_a_story_prompt_are_at_most_700_tokens():
    state = state_of(1)
    state.plan.source_file = "prd.json"
    text = build_prompt(state, ticket(ask_for_learnings=True), Config(quality_gates=GATES), Material())
    assert "AGENTS.md needs an update" in text
    # GPT-2's tokenizer needs a token for every 3.6 characters of this text.
    assert len(text) <= 700 * 3.5


def test_what_never_changes_comes_first():
    state, material = state_of(context="No fines."), Material(agents_md="Use tabs.")
    first = prompt(state, material=material)
    finish(state, "US-001", summary="Did it", learnings=["A fact"])
    unchanging = first[: first.index("## The stories")]
    assert prompt(state, "US-002", material=material).startswith(unchanging)
    assert all(part in unchanging for part in ("## Your answer", "No fines.", "Use tabs."))


def test_the_goal_keeps_to_the_budget_and_says_where_the_rest_is():
    state = state_of(context="Aim high. " * 100_000)
    state.plan.source_file = "docs/prd.md"
    text = prompt(state, token_budget=1000)
    assert len(text) < 1700 * CHARS_PER_TOKEN
    assert "more characters are left out for length: read docs/prd.md" in text


def test_the_authors_own_keys_reach_the_agent_and_other_stories_criteria_do_not():
    state = state_of(nonGoals=["No fines"])
    state.plan.user_stories[0].category = "billing"
    text = prompt(state)
    assert 'nonGoals: ["No fines"]' in text and "category: billing" in text
    assert "Story 1" in text and "Step 1" not in text


@pytest.mark.parametrize(
    ("gates", "count"),
    [({"typecheck": "make"}, 1), ({"check": "npx tsc"}, 1), ({"types": "make"}, 1), ({"prototype": "make"}, 0)],
)
def test_a_typecheck_gate_adds_a_criterion(gates, count):
    assert prompt(state_of(), quality_gates=gates).count(". Typecheck passes") == count


def test_an_open_ended_prompt_says_how_to_finish():
    state = state_of(1)
    assert "<promise>" not in prompt(state)
    state.plan.open_ended = True
    assert "<promise>COMPLETE</promise>" in prompt(state, step="goal")


def test_the_planner_proposes_gates_only_where_there_are_none():
    state = state_of()
    assert '"proposed"' in prompt(state, None, StepName.PLAN)
    text = prompt(state, None, StepName.PLAN, quality_gates=GATES)
    assert '"proposed"' not in text and "`make lint`." in text


@pytest.mark.parametrize("step", [step for step in StepName if step is not StepName.MEASURE])
def test_a_repository_can_replace_or_extend_each_steps_prompt(step):
    usual = prompt(state_of(), step=step)
    overrides = {step: "Ours.", "all.extra": "Always.", f"{step}.extra": "Here."}
    text = prompt(state_of(), step=step, material=Material(overrides=overrides))
    assert text == "Ours.\n\nAlways.\n\nHere.\n\n" + usual[usual.index("## Your answer") :]


def test_progress_records_what_was_done_decided_blocked_and_changed():
    state = state_of()
    finish(state, "US-001", summary="Added\nloans", decisions=["SQLite, as it is there"], notes="Mind dates")
    finish(state, "US-002", ["b.py"], Failure(fault=Fault.GATE, message="The gate test failed."))
    assert state.progress == (
        "## 2026-03-01 00:00 story US-001: done\n- Done: Added loans\n- Decided: SQLite, as it is there\n"
        "- Files: a.py\n- Next: Mind dates\n\n"
        "## 2026-03-01 00:00 story US-002: failed\n- Blocked by: The gate test failed.\n"
        "- Files, not committed: b.py\n\n"
    )


def test_an_update_to_agents_md_ends_the_reminder():
    state = state_of()
    finish(state, "US-001")
    finish(state, "US-001")
    assert state.changes_since_agents_md == 2
    finish(state, "US-002", ["web/AGENTS.md"])
    assert state.changes_since_agents_md == 0


PROGRESS = "".join(f"## Entry {n}\n- Done: {'x' * 60}\n\n" for n in range(100))


def memory(agents_md, learnings, progress, notes, config):
    state = state_of().model_copy(update={"learnings": learnings, "progress": progress})
    return select_memory(agents_md, state, notes, config, None)


@pytest.mark.parametrize("budget", [100, 400, 1000])
def test_the_context_keeps_to_its_budget_and_loses_the_oldest_progress_first(budget):
    note = Note(key="1", author="alice", text="Keep the flag.")
    context = memory("Use tabs.", ["A fact"], PROGRESS, [note], Config(token_budget=budget, max_progress_lines=999))
    assert (context.agents_md, context.learnings, context.new_notes) == ("Use tabs.", ["A fact"], [note])
    assert context.progress.startswith("## Entry") and "Entry 99" in context.progress
    assert budget / 2 < len(context.progress) / CHARS_PER_TOKEN < budget
    assert context.cut == [f"{299 - len(context.progress.splitlines())} older lines of progress"]


def test_the_other_two_limits():
    agents_md = "A rule to follow.\n" * 100
    whole = memory(agents_md, [], PROGRESS, [], Config(token_budget=1000, max_progress_lines=5))
    assert whole.agents_md == agents_md.strip() and whole.progress.startswith("## Entry 98")
    part = memory(agents_md, [], "", [], Config(token_budget=1000, include_full_agents_md=False))
    assert part.cut == ["45 lines at the end of AGENTS.md (read the file)"]


@pytest.mark.parametrize(("agent", "count"), [(AGENTS["claude"], 0), (CommandAgent("true"), 1)])
def test_agents_md_is_not_sent_to_an_agent_that_loads_it(tmp_path, agent, count):
    workspace, config = Workspace.create(tmp_path), Config()
    start = workspace.objects.commit_files({"AGENTS.md": b"Use tabs."}, None, "Start", ACTIONS_BOT)
    workspace.begin(start)
    its_ticket = ticket().model_copy(update={"start": start})
    job = WorkContext(
        config, workspace, Environment({}, config), RunnerLog(), task_for(state_of(), its_ticket), tmp_path
    )
    assert prompt_for(job, agent, Material()).count("Use tabs.") == count


@pytest.mark.parametrize(("peak", "is_flagged"), [(90_000, False), (120_000, True)])
def test_an_iteration_with_a_large_context_is_flagged(peak, is_flagged):
    state = state_of()
    state.tickets = {ticket().id: ticket()}
    result = Result(ticket="t", agent_ran=True, usage=Usage(peak_context_tokens=peak))
    status = LoopView(absorb(state, Received(result=result, at=NOW, commit="c")), Config()).render("status", next="")
    assert ("**Too large** US-001" in status) == is_flagged


def test_an_overflow_asks_for_a_split_at_once():
    state = state_of()
    state.tickets = {ticket().id: ticket()}
    result = Result(ticket="t", agent_ran=True, failure=Failure(fault=Fault.OVERFLOW, message="Too long."))
    assert absorb(state, Received(result=result, at=NOW)).record("US-001").wants_split
