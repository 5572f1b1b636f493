"""The identity that `steer` pushes with in Actions."""

import pytest

from ralph_bot.drivers.steer.identity import push_token_source
from ralph_bot.fake_github import apps
from ralph_bot.fake_github.models import RegisteredApp, Token
from ralph_bot.github.client import NotPermitted, Uncertain
from ralph_bot.github.repo_address import RepoAddress
from tests.rig.github import ONE_STORY

PUSHES = {"contents": "write", "pull_requests": "write"}


def credentials(app):
    return {"RALPH_APP_ID": str(app.id), "RALPH_PRIVATE_KEY": app.pem}


def mints(site):
    return [exchange for exchange in site.traffic if exchange.path.endswith("/access_tokens")]


@pytest.mark.comments("halt")
def test_a_wrong_key_halts_with_the_fix_and_the_right_one_pushes_the_same_work_as_the_app(github, site, agent):
    app = apps.register(site)
    for name in ("acme/app", site.create_repo("acme/other").name):
        apps.install(site, app, name)
    github.add_ci()
    github.runner.steer_env = credentials(app) | {"RALPH_PRIVATE_KEY": RegisteredApp(0, "other", {}).pem}
    issue = github.open_issue(ONE_STORY)

    github.run_next()
    assert (issue.status, mints(site)) == ("working", [])
    assert not any(exchange.path.endswith("/installation") for exchange in site.traffic)

    github.run_until(iterations=1)
    assert issue.status == "needs_help: not_permitted"
    assert "generate a new private key" in issue.notices[0]

    github.runner.steer_env = credentials(app)
    issue.comment("/ralph resume")
    github.run_until(lambda: issue.pull_request)

    assert agent.calls == ["story US-001"]
    (mint,) = mints(site)
    assert site.tokens[mint.answer["token"]] == Token(app.login, PUSHES, ("acme/app",))
    assert issue.pull_request.raw.author == app.login
    assert {text.author for text in issue.raw.comments} == {"alice", "github-actions[bot]"}
    assert [run.status for run in github.repo.runs if run.workflow == "ci.yml"] == ["queued"]


def test_each_bad_credential_is_named_with_its_fix(site):
    place = RepoAddress.at(site.create_repo("acme/app").name, site.api_url)
    app, absent, weak, suspended = (apps.register(site, name) for name in "abcd")
    apps.install(site, app, place.repo)
    apps.install(site, weak, place.repo).permissions = {"contents": "read", "pull_requests": "write"}
    apps.install(site, suspended, place.repo).suspended = True
    elsewhere = site.issue_token(Token("alice", None, ("acme/other",)))
    oidc_job = {"ACTIONS_ID_TOKEN_REQUEST_URL": f"{site.url}/absent", "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "x"}
    cases = [
        ({"RALPH_PUSH_TOKEN": "ghp_expired"}, "RALPH_PUSH_TOKEN.*Store a new token"),
        ({"RALPH_PUSH_TOKEN": "two\nlines"}, "RALPH_PUSH_TOKEN.*Store a new token"),
        ({"RALPH_PUSH_TOKEN": elsewhere}, "RALPH_PUSH_TOKEN for acme/app"),
        ({"RALPH_APP_ID": "1"}, "RALPH_PRIVATE_KEY is not. Store it"),
        ({"RALPH_PRIVATE_KEY": app.pem}, "RALPH_APP_ID is not. Store it"),
        (credentials(app) | {"RALPH_APP_ID": app.pem}, "^RALPH_APP_ID is not an App's id. Store the number[^-]*$"),
        (credentials(app) | {"RALPH_PRIVATE_KEY": "secret"}, "RALPH_PRIVATE_KEY is not an RSA private key"),
        (credentials(app) | {"RALPH_APP_ID": "1"}, "does not accept RALPH_PRIVATE_KEY.*Check the id"),
        (credentials(absent), "not installed on acme/app. Install it"),
        (credentials(weak), "lacks `contents: write` on"),
        (credentials(suspended), "suspended"),
        ({"RALPH_TOKEN_URL": site.url}, "id-token: write"),
        ({"RALPH_TOKEN_URL": site.url, **oidc_job}, "OIDC provider answered 404"),
        ({"RALPH_TOKEN_URL": "http://ralph.example.com/token"}, "not an https URL"),
    ]

    for env, words in cases:
        source = push_token_source(env, place)
        with pytest.raises(NotPermitted, match=words):
            source()


def test_an_outage_is_uncertain_and_empty_secrets_are_no_identity(github, site):
    app, place = apps.register(site), RepoAddress.at("acme/app", site.api_url)
    apps.install(site, app, place.repo)
    source = push_token_source(credentials(app), place)
    github.fail("POST", "access_tokens")

    with pytest.raises(Uncertain):
        source()

    assert source() in site.tokens
    assert push_token_source({"RALPH_PUSH_TOKEN": "", "RALPH_APP_ID": "", "RALPH_TOKEN_URL": " "}, place) is None


@pytest.mark.comments("ready")
def test_a_new_token_that_github_does_not_know_yet_halts_nothing(github, site):
    apps.install(site, app := apps.register(site), "acme/app")
    site.token_lag = 2
    github.runner.steer_env = credentials(app)
    github.add_ci()
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    assert (issue.status, issue.pull_request.is_ready, len(issue.notices)) == ("ready", True, 1)
