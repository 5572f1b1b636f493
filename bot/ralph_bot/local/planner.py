"""The `plan` step alone, in a throwaway copy of the repository's last commit."""

import os
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from ralph_bot.agents.registry import choose_agent
from ralph_bot.config import Config
from ralph_bot.errors import RalphError
from ralph_bot.loop import limits
from ralph_bot.loop.model.result import Fault, Outcome, Received
from ralph_bot.loop.model.state import State
from ralph_bot.loop.model.ticket import IssueText, Step, Ticket
from ralph_bot.loop.results.absorb import absorb
from ralph_bot.plan.story import Plan
from ralph_bot.sanitize.escape import log_line
from ralph_bot.work.attempt import attempt
from ralph_bot.work.context import WorkContext
from ralph_bot.work.environment import Environment
from ralph_bot.work.propose.agent import PROMPTS_FOLDER
from ralph_bot.workspace.work_tree import Workspace


class _Progress:
    """On standard error, which leaves standard output to the plan."""

    def phase(self, title: str) -> None:
        print(title, file=sys.stderr, flush=True)

    def output(self, line: str) -> None:
        print(log_line(line), file=sys.stderr, flush=True)


def run_planner(root: Path, config: Config, agent: str, title: str, text: str, authored: Plan | None) -> Plan:
    """Stories for prose, or criteria for the `authored` ones. An invalid answer is retried with its errors."""
    # Reading code needs no installed dependencies.
    config = config.model_copy(update={"setup": None})
    label = None if agent.lower() == "auto" else agent.lower()
    environment = Environment(os.environ, config)
    choose_agent(config, environment.for_agent, environment.executor, label)
    state = State(issue=0, started_at=datetime.now(UTC), brief=IssueText(title=title, body=text), base_branch="")
    state.plan, state.plan_is_authored, state.plan_needs_criteria = authored, bool(authored), bool(authored)
    overrides = {str(path): path.read_bytes() for path in (root / PROMPTS_FOLDER).glob("*") if path.is_file()}
    with tempfile.TemporaryDirectory(prefix="ralph-plan-", ignore_cleanup_errors=True) as folder:
        workspace = Workspace.create(Path(folder, "repository"))
        start = workspace.fetch_head_of(root)
        while True:
            state.ticket = ticket = _ticket(state, config, start, label)
            job = WorkContext(
                state, ticket, config, workspace, environment, _Progress(), Path(folder), overrides=overrides
            )
            state = absorb(state, Received(result=(result := attempt(job)), at=datetime.now(UTC)))
            if failure := state.ledger[-1].failure:
                spent = len(state.ledger) >= limits.MAX_ATTEMPTS or limits.out_of_money(state, config)
                if failure.fault is not Fault.INVALID or spent:
                    raise RalphError(f"The planner gave no plan. {failure.in_full}")
            elif result.report.outcome is Outcome.QUESTION:
                raise RalphError(f"The planner asks: {result.report.question}\nAnswer in the file, and run this again.")
            else:
                assert state.plan
                return state.plan


def _ticket(state: State, config: Config, start: str, agent: str | None) -> Ticket:
    now = datetime.now(UTC)
    return Ticket(
        id=f"plan-{len(state.ledger) + 1}",
        step=Step.PLAN,
        start=start,
        config_commit=start,
        last_attempt=state.last_attempt,
        agent=agent,
        model=config.models.get("plan") or config.model,
        budget_usd=max(0, config.max_cost_usd - state.cost_usd),
        issued_at=now,
        dispatched_at=now,
    )
