"""A base branch that accepts only signed commits. Pushes to Ralph's branch are not refused, but the merge is."""

import pytest

from ralph_bot.fake_github.models import Token
from tests.rig.github import ONE_STORY

pytestmark = [pytest.mark.usefixtures("without_review"), pytest.mark.comments("ready")]
BLOCKED = "GitHub does not allow the merge yet"


def test_a_ruleset_on_the_base_is_read_once_and_every_commit_is_signed(github):
    github.settings.base_requires_signatures = "ruleset"
    issue = github.open_issue()

    github.run_until(iterations=1)
    github.site.traffic.clear()
    github.run_until(iterations=1)

    requests = [exchange.path.rpartition("/acme/app/")[2] for exchange in github.site.traffic]
    assert "rules/branches/main" not in requests[: requests.index("git/commits")]
    github.run_until_idle()
    assert BLOCKED not in issue.status_comment
    issue.pull_request.merge()


def test_classic_protection_needs_the_setting_which_works_with_a_personal_token_too(github):
    github.settings.base_requires_signatures = "classic"
    github.runner.steer_env["RALPH_PUSH_TOKEN"] = github.site.issue_token(Token("bob"))
    github.configure("sign_commits = true")
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert github.repo.storage.objects.is_signed(issue.head) and issue.pull_request.raw.author == "bob"
    issue.pull_request.merge()


def test_a_merge_that_github_blocks_is_reported(github):
    github.settings.base_requires_signatures = "classic"
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert issue.status == "ready"
    assert BLOCKED in issue.status_comment and "`sign_commits = true`" in issue.status_comment
