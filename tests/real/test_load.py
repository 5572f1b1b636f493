"""Scenarios at sizes that take minutes."""

import pytest

from tests.scenarios.test_base_moves import merge_one_after_another
from tests.scenarios.test_repo_limits import start_issues_at_once


@pytest.mark.usefixtures("without_review", "polling")
@pytest.mark.comments(*["ready"] * 20)
def test_twenty_issues_at_once_keep_to_the_slots_and_to_the_daily_cap(github, paid):
    start_issues_at_once(github, paid, count=20, affordable=12)


@pytest.mark.usefixtures("without_review")
@pytest.mark.comments(*["ready"] * 8)
def test_six_pull_requests_are_merged_one_after_another_for_two_agent_calls(github, agent):
    merge_one_after_another(github, agent, count=6, sharing=(1, 3, 5))
