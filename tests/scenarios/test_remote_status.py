"""`ralph status --repo`, against the fake GitHub."""

import json

import pytest

from ralph_bot.fake_github.models import Token
from tests.rig.agent import says
from tests.rig.history import user_env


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
    refusal = laptop.expect(2, *status, "--issue", "2", **env)
    assert "no loop for acme/app#2. For a pull request that Ralph opened, give its issue's number." in refusal


@pytest.mark.parametrize("gives_the_run", [True, False], ids=["github.com", "Enterprise Server 3.19"])
def test_the_status_links_to_the_running_job_with_its_start_time(github, laptop, site, gives_the_run):
    if not gives_the_run:
        github.fail("POST", "return_run_details", 422, message='"return_run_details" is not a permitted key.')
    site.advance(-600)
    issue = github.open_issue()
    github.run_until(iterations=1) if gives_the_run else github.run_next()

    run, ticket = github.runner.queued(), issue.state.ticket
    url = f"{site.url}/acme/app/actions/runs/{run.id}"
    assert run.inputs["ticket"] == ticket.id
    assert f"**Running** [{ticket.key}]({url}), started {ticket.issued_at:%Y-%m-%d %H:%M} UTC" in issue.status_comment
    status = ("status", "--repo", "acme/app", "--issue", "1")
    text = laptop.expect(0, *status, TZ="UTC", **user_env(github))
    assert f"Started {ticket.issued_at:%Y-%m-%d %H:%M}: {url}" in text and " 0m0" not in text
    (step,) = json.loads(laptop.expect(0, *status, "--json", **user_env(github)))["steps"]
    assert (step["url"], step["started_at"]) == (url, ticket.issued_at.isoformat())
