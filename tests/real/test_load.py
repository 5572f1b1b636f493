"""A scenario at a size that takes minutes."""

import pytest

from tests.scenarios.test_repo_limits import start_issues_at_once


@pytest.mark.usefixtures("without_review", "polling")
@pytest.mark.comments(*["ready"] * 20)
def test_twenty_issues_at_once_keep_to_the_slots_and_to_the_daily_cap(github, paid):
    start_issues_at_once(github, paid, count=20, affordable=12)
