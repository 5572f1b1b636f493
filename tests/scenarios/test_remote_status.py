"""`ralph status --repo`, against the fake GitHub."""

import json

import pytest

from ralph_bot.fake_github.models import Token
from tests.rig.agent import says


@pytest.mark.comments("halt")
def test_it_shows_the_loops_on_github(github, agent, laptop, site):
    env = {
        "GITHUB_API_URL": site.api_url,
        "GITHUB_SERVER_URL": site.url,
        "GITHUB_TOKEN": site.issue_token(Token("alice")),
    }
    status = ("status", "--repo", "acme/app")
    assert laptop.expect(0, *status, "--json", **env) == "[]\n"
    agent.once("story", says(outcome="question", question="Which colour?"), story="US-002")
    github.open_issue()
    github.run_until(iterations=2)

    text = laptop.expect(0, *status, "--issue", "1", **env)
    assert text.startswith("#1 Add the feature: needs help\n1 of 2 stories pass, 2 iterations")
    assert "[x] US-001" in text and "[ ] US-002" in text and "Which colour?" in text and "ralph note" not in text
    (loop,) = json.loads(laptop.expect(0, *status, "--json", **env))
    assert (loop["issue"], loop["status"], loop["halt"]["reason"], loop["passed"]) == (1, "needs_help", "question", 1)
    assert "no loop for acme/app#7" in laptop.expect(2, *status, "--issue", "7", **env)
