"""`ralph status` for a pull request that Ralph only reviews."""

from ralph_bot.text.terminal.status import status_on_github
from tests.unit.loop.test_requested_review import asked


def test_it_does_not_call_someone_elses_change_free_of_warnings():
    text = status_on_github(asked().state, "acme/app", "https://github.test/acme/app", {}).text(verbose=False)

    assert "Step: Reviewing" in text and "no warnings" not in text
