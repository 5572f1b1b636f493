"""On which commit `setup` may reach any public host."""

import pytest

from ralph_bot.drivers.work.checkout import trusted_commit
from ralph_bot.loop.model.steps import BuildStep, MergeStep
from ralph_bot.loop.model.ticket import Ticket
from tests.rig.bench import NOW


@pytest.mark.parametrize(
    ("changes", "trusted"),
    [
        ({}, "base"),
        ({"merge_base": "older base"}, "older base"),
        ({"merge_base": "commit of a merged pull request"}, "base"),
        ({"merge_base": "older base", "step": MergeStep()}, "base"),
        ({"base_branch": "ralph/issue-7"}, "default branch"),
        ({"base": None}, "default branch"),
    ],
)
def test_only_a_commit_that_the_base_branch_has_had_as_its_head_is_trusted(changes, trusted):
    fields = {
        "id": "1",
        "step": BuildStep(story="S-1"),
        "start": "agent's",
        "base": "base",
        "base_branch": "main",
    } | changes
    ticket = Ticket(**fields, config_commit="default branch", issued_at=NOW, dispatched_at=NOW)

    assert trusted_commit(ticket, ["base", "older base"]) == trusted
