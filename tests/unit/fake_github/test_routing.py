"""How a request reaches the functions that the fake GitHub serves."""

import requests

from ralph_bot.fake_github.models import Token


def post(github, path, login="mallory", **body):
    headers = {"Authorization": f"Bearer {github.site.issue_token(Token(login))}"}
    return requests.post(f"{github.site.api_url}/repos/acme/app/{path}", json=body, headers=headers, timeout=60)


def test_a_missing_key_is_named(github):
    answer = post(github, "issues", body="No title")

    assert (answer.status_code, answer.json()["message"]) == (422, "Invalid request. 'title' wasn't supplied.")


def test_a_body_cannot_set_the_caller_or_a_keyword_only_parameter(github):
    issue = post(github, "issues", title="One", labels=["ralph"], by="alice", from_template=True).json()

    assert (issue["user"]["login"], issue["labels"]) == ("mallory", [])


def test_a_write_needs_the_routes_permission(github):
    def dispatch(login):
        return post(github, "actions/workflows/ralph-sweep.yml/dispatches", login, ref="main").status_code

    assert (dispatch("mallory"), dispatch("bob")) == (403, 204)
