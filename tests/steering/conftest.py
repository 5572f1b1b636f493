import pytest

from tests.rig.people import unread_comments


@pytest.fixture
def github(github):
    """A conversation fails if Ralph has posted a comment that the test did not read."""
    # The second agent's review is a run like any other, and these tests are not about it.
    github.runner.env["RALPH_REVIEW"] = "false"
    yield github
    assert unread_comments(github) == [], "Ralph said something that the test did not expect."
