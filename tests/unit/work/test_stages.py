"""Propose and verify are separate stages, and every process starts through the executor."""

import dataclasses

import pytest

from ralph_bot.attempt.execution.executor import HostExecutor
from ralph_bot.attempt.propose.steps import propose
from ralph_bot.attempt.stages import attempt
from ralph_bot.attempt.verify.pipeline import verify
from ralph_bot.attempt.workspace.work_tree import Workspace
from tests.rig.agent import says


def test_a_proposal_is_verified_later_in_a_clean_work_tree_with_no_agent(bench):
    bench.commit({"README.md": "Hello\n"})
    ctx = bench.context('echo call >> "$OUTSIDE/calls"; echo new > a.txt', quality_gates={"test": "grep new a.txt"})
    ctx.workspace.begin(bench.start)
    proposal = propose(ctx)
    assert not any(phase.startswith("Gate") for phase in bench.phases)

    bench.sh("git reset -q --hard; test ! -e a.txt")
    verified = verify(dataclasses.replace(ctx, workspace=Workspace(bench.path)), proposal)

    assert (verified.failure, verified.change.tree) == (None, proposal.change.tree)
    assert [gate.verdict for gate in verified.checked.gates] == ["passed"]
    assert (bench.outside / "calls").read_text() == "call\n"
    with pytest.raises(dataclasses.FrozenInstanceError):
        proposal.failure = None


def test_the_agent_and_every_command_go_through_the_executor(bench):
    class Recording(HostExecutor):
        def run(self, spec, access):
            commands.append(spec.argv[-1])
            return super().run(spec, access)

    commands = []
    bench.commit({})
    settings = {"setup": ": setup", "fix": ": fix", "quality_gates": {"test": ": gate"}}
    ctx = bench.context("touch a.py", says(verify="test -e a.py"), **settings)
    ctx.environment.executor = Recording()

    assert attempt(ctx).proof.verdict == "checked"
    assert commands == [": setup", 'bash "$OUTSIDE/agent"', ": fix", ": gate", *["test -e a.py"] * 3]
