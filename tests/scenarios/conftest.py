import pytest

from tests.rig.people import unread_comments


@pytest.fixture
def without_review(github):
    """Skip the final review in tests that are not about it, and fail on any comment that the test did not read."""
    github.runner.env["RALPH_REVIEW"] = "false"
    yield
    assert unread_comments(github) == [], "Ralph said something that the test did not expect."
