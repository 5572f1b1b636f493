"""Runs only the `plan` step, in a temporary copy of the repository's last commit."""

import os
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ralph_bot.attempt.agents.registry import choose_agent
from ralph_bot.attempt.context import WorkContext
from ralph_bot.attempt.environment import Environment
from ralph_bot.attempt.publish.publisher import publish
from ralph_bot.attempt.stages import attempt
from ralph_bot.attempt.task import task_for
from ralph_bot.attempt.workspace.work_tree import Workspace
from ralph_bot.config import Config
from ralph_bot.drivers.local.driver import local_facts, prompt_overrides
from ralph_bot.drivers.local.screen import Screen
from ralph_bot.errors import RalphError
from ralph_bot.loop.model.facts import IssuePlan
from ralph_bot.loop.model.result import Received
from ralph_bot.loop.model.status import Reason
from ralph_bot.loop.model.ticket import IssueText
from ralph_bot.loop.rules.decide import settle
from ralph_bot.loop.rules.new_loop import begin_locally
from ralph_bot.plan.story import Plan
from ralph_bot.text.terminal import messages


def run_planner(root: Path, config: Config, agent: str, title: str, text: str, authored: Plan | None) -> Plan:
    """Return stories for prose, or the `authored` stories with criteria. The loop's rules choose models and retries."""
    named = {} if agent.lower() == "auto" else {"agent": agent.lower(), "agent_command": None}
    # Reading code needs no installed dependencies.
    config = config.model_copy(update={"setup": None, **named})
    environment, screen = Environment(os.environ, config), Screen(to_errors=True)
    environment.executor.check()
    choose_agent(config, environment.for_agent, environment.executor)
    state = begin_locally(IssueText(title=title, body=text), "", datetime.now(UTC))
    overrides = prompt_overrides(root)
    with Workspace.temporary(root) as workspace:
        facts = replace(local_facts(state, workspace.tree, "plan"), issue_plan=IssuePlan(authored))
        while ticket := (state := settle(state, facts, config, datetime.now(UTC), lambda *_: facts).state).ticket:
            task = task_for(state, ticket)
            ctx = WorkContext(config, workspace, environment, screen, task, workspace.path.parent, overrides=overrides)
            received = Received(result=attempt(ctx), at=datetime.now(UTC))
            state = publish(state, ticket, received, workspace.objects, config, None).state
    if state.halt and state.halt.reason is Reason.QUESTION:
        raise RalphError(f"The planner asks: {state.halt.subject}\nAnswer in the file, and run this again.")
    if state.halt:
        raise RalphError(f"The planner gave no plan. {messages.cause(state.halt)}\n{state.halt.detail}".strip())
    assert state.plan
    return state.plan.model_copy(update={"measured_goal": state.goal and state.goal.lines})
