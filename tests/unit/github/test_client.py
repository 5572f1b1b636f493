"""GitHub's errors and limits, over real HTTP."""

import pytest
from flask import jsonify

from ralph_bot.fake_github.models import Token
from ralph_bot.github.actions import Actions
from ralph_bot.github.client import Client, GitHubError, NotPermitted, RateLimited, Uncertain
from ralph_bot.github.comments import Comments
from ralph_bot.github.pulls import Pulls
from ralph_bot.github.repo_address import RepoAddress
from ralph_bot.github.repository import Repository
from ralph_bot.loop.model.target import Target


@pytest.fixture
def waits():
    return []


@pytest.fixture
def client(github, waits):
    github.open_issue(labels=())
    return Client(
        RepoAddress.at(github.repo.name, github.site.api_url), github.site.issue_token(Token("alice")), waits.append
    )


def comment(client):
    return client.call("POST", "issues/1/comments", {"body": "Hello"})


def test_a_read_is_retried_after_a_server_error_but_not_for_ever(github, client, waits):
    github.fail("GET", "/issues/1", times=3)
    assert client.call("GET", "issues/1")["number"] == 1
    assert waits == [0.5, 2, 5]
    github.fail("GET", "/issues/1", times=4)
    with pytest.raises(Uncertain):
        client.call("GET", "issues/1")


def test_a_post_whose_reply_is_lost_is_not_sent_again(github, client):
    github.fail("POST", "/comments", after=True)
    with pytest.raises(Uncertain):
        comment(client)
    assert len(github.repo.issue(1).comments) == 1


@pytest.mark.parametrize(
    ("status", "headers", "wait"),
    [(403, {"Retry-After": "7"}, 7), (429, {"Retry-After": "3"}, 3), (403, {}, 60), (429, {}, 60)],
)
def test_a_secondary_limit_is_waited_out(github, client, waits, status, headers, wait):
    github.fail("POST", "/comments", status, message="You have exceeded a secondary rate limit", headers=headers)
    comment(client)
    assert (waits, len(github.repo.issue(1).comments)) == ([wait], 1)


def test_the_primary_limit_is_waited_out_only_if_it_ends_soon(github, client, waits):
    def exhaust(seconds):
        reset = int(github.site.now().timestamp()) + seconds
        headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(reset)}
        github.fail("POST", "/comments", 403, message="API rate limit exceeded", headers=headers)

    exhaust(100)
    comment(client)
    assert 50 < waits.pop() <= 100
    exhaust(3000)
    with pytest.raises(RateLimited):
        comment(client)
    assert waits == []


def test_a_refusal_names_the_permission(github):
    token = github.site.issue_token(Token("app[bot]", {"issues": "read"}))
    client = Client(RepoAddress.at(github.repo.name, github.site.api_url), token)
    with pytest.raises(NotPermitted, match="Grant `issues: write`"):
        client.call("POST", "issues", {"title": "No"}, needs="issues: write")


def test_a_bad_token_is_named(github):
    with pytest.raises(GitHubError, match="does not accept the token"):
        Client(RepoAddress.at(github.repo.name, github.site.api_url), "wrong").call("GET", "issues")


@pytest.mark.parametrize(
    ("api", "server", "graphql"),
    [
        ("https://api.github.com", "https://github.com", "https://api.github.com/graphql"),
        ("https://git.example/api/v3/", "https://git.example", "https://git.example/api/graphql"),
    ],
)
def test_urls_follow_from_the_apis(api, server, graphql):
    place = RepoAddress.at("a/b", api)
    assert (place.git_url, place.graphql_url) == (f"{server}/a/b.git", graphql)


def answer_graphql_once(github, error):
    def intercept(exchange):
        github.site.before.clear()
        return jsonify({"data": None, "errors": [error]})

    github.site.before.append(intercept)


def test_creating_too_quickly_is_a_limit_and_no_refusal(github, client, waits):
    github.fail("POST", "/comments", 422, message="Validation Failed: was submitted too quickly")
    comment(client)
    answer_graphql_once(github, {"type": "UNPROCESSABLE", "message": "was submitted too quickly"})
    assert client.graphql("query { viewer { login } }") == {"viewer": {"login": "alice"}}
    assert (waits, len(github.repo.issue(1).comments)) == ([60, 60], 1)


@pytest.mark.parametrize(
    ("error", "is_refusal"),
    [
        ({"message": "Something went wrong while executing your query."}, False),
        ({"message": "We couldn't respond to your request in time."}, False),
        ({"message": "Timeout on validation of query"}, False),
        ({"type": "RESOURCE_LIMITS_EXCEEDED", "message": "Resource limits for this query exceeded."}, False),
        ({"type": "SERVICE_UNAVAILABLE", "message": "Try again."}, False),
        ({"type": "UNPROCESSABLE", "message": "Body is too long"}, True),
    ],
)
def test_graphqls_own_faults_are_no_refusals(github, client, error, is_refusal):
    answer_graphql_once(github, error)
    with pytest.raises(GitHubError) as raised:
        client.graphql("query { viewer { login } }")
    assert raised.value.is_refusal == is_refusal


def test_a_failed_validation_with_no_message_names_its_field(client):
    with pytest.raises(GitHubError, match="Validation Failed base: invalid"):
        Pulls(client).open(Target(branch="main", base="gone"), "Title", "")


def test_a_refused_comment_on_a_pull_request_names_the_permission_that_it_lacks(github, client):
    github.push({"a": "a"}, "side")
    Pulls(client).open(Target(branch="side", base="main"), "Title", "")
    bot = Client(client.address, github.site.issue_token(Token("app[bot]", {"issues": "write"})))
    with pytest.raises(NotPermitted, match="`pull-requests: write`"):
        Comments(bot).create(2, "Hello")


def test_a_file_above_one_megabyte_is_read_whole(github, client):
    commit = github.push({"prd.json": (content := b"x" * (2**20 + 1))})
    assert Repository(client).file("prd.json", commit) == content


def test_a_run_that_is_gone_is_not_run_again_but_an_outage_is_no_answer(github, client):
    Actions(client).rerun_failed_jobs(1)
    assert github.site.traffic[-1].status == 404
    github.fail("POST", "/rerun-failed-jobs")
    with pytest.raises(Uncertain):
        Actions(client).rerun_failed_jobs(1)


def test_where_drafts_are_not_offered_the_pull_request_is_opened_ready(github, client):
    github.settings.has_drafts = False
    github.push({"a.txt": "a\n"}, "topic")

    Pulls(client).open(Target(branch="topic", base="main"), "Title", "")

    assert [(pull.branch, pull.draft) for _, pull in github.repo.pulls()] == [("topic", False)]
