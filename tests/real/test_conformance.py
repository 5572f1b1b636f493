"""Ralph's requests and the fake GitHub's answers fit what GitHub publishes, for every call in forge/."""

from dataclasses import replace
from importlib.resources import files

import pytest
import requests

from ralph_bot.cli import main
from ralph_bot.fake_github import issues, pulls, runs
from ralph_bot.fake_github.models import Token
from ralph_bot.github.app import App, read_private_key
from ralph_bot.github.batch_queries import read_pulls
from ralph_bot.github.client import Client
from ralph_bot.github.repo_address import RepoAddress
from tests.rig.agent import says
from tests.rig.browser import click_through
from tests.rig.call_sites import unreached
from tests.rig.chores import opened, tick
from tests.rig.conformance import faults, query_faults, subset_faults
from tests.rig.fake_settings import policy_of
from tests.rig.github import ONE_STORY, GitHub
from tests.rig.self_test import Installation, provider
from tests.scenarios.test_requested_review import asked_to_review, refused_and_doubled

ALICE, OUTSIDER = Token("alice"), Token("mallory")
SCHEMA = files("ralph_bot.fake_github").joinpath("schema.graphql").read_text()


def failing_ci_and_a_review(github, agent):
    def annotate(event):
        for check in github.repo.check_runs:
            check.annotations = [("US-001.txt", 1, "Wrong")]

    github.add_ci("test -e repair.txt")
    github.settings.required_checks = ["ci"]
    issue = github.open_issue(ONE_STORY)
    github.repo.listeners.append(annotate)
    github.run_until(iterations=1)
    runs.set_status(github.repo, ALICE, issue.head, "coverage", "success", "Fine", None)
    github.run_until_idle()
    assert issue.status == "ready"

    issue.pull_request.review("REQUEST_CHANGES", "Nearly.", [("US-001.txt", 1, "Rename this.")])
    github.run_until(lambda: issue.state.ticket)
    replies = [{"id": note.key, "addressed": True, "message": "Done."} for note in issue.state.ticket.notes]
    agent.once("feedback", "echo renamed > US-001.txt", says(outcome="done", replies=replies))
    github.runner.tick()
    github.run_until_idle()
    assert issue.pull_request.threads[0].resolved

    github.push({"repair.txt": None, "US-001.txt": None}, issue.branch)
    github.run_until_idle(sweeps=1)
    assert not issue.pull_request.is_ready


def waiting_loops(github, agent):
    github.configure("review = false\nchecks_timeout = 100000")
    blocker, blocked = github.open_issue(labels=()), github.open_issue("Blocked by hidden/lib#1")
    waiting = github.open_issue(ONE_STORY)
    blocked.raw.blocked_by = [blocker.number]
    github.settings.required_checks = ["build"]
    github.run_until(iterations=1)
    runs.set_status(github.repo, ALICE, waiting.head, "build", "pending", "", None)
    github.run_until_idle(sweeps=1)
    assert sum("query Batch" in str(exchange.body) for exchange in github.site.traffic) == 2


def a_stopped_run_and_a_short_pause(github, agent):
    github.configure("review = false\nmax_calls_per_hour = 1\nmax_wait = 7200")
    del github.runner.env["RALPH_MAX_WAIT"]
    issue = github.open_issue()
    github.run_next()
    issue.comment("/ralph stop")
    github.runner.execute(github.repo.runs[-1])
    issue.comment("/ralph resume")
    github.runner.after_work = lambda run: github.repo.artifacts.clear()
    github.run_until(iterations=1)
    assert (issue.status, github.runner.queued().workflow) == ("paused: calls_per_hour", "ralph-sweep.yml")


def long_conversations(github, agent):
    """More than a page of everything, forks that use the branch's name, and a comment that was posted twice."""
    issue = github.open_issue(ONE_STORY)
    github.run_until(iterations=1)
    repo, pull, github.delivers_events = github.repo, issue.pull_request, False
    (status,) = [text for text in issue.raw.comments if text.author.endswith("[bot]")]
    issue.raw.comments.append(twin := replace(status, id=repo.next_id()))
    for n in range(101):
        issues.comment(repo, OUTSIDER, issue.raw, f"Comment {n}")
        issues.comment(repo, OUTSIDER, pull.raw, f"Comment {n}")
        issues.set_label(repo, ALICE, issue.raw, f"label-{n}", True)
        issues.set_label(repo, ALICE, issue.raw, f"label-{n}", False)
        pulls.review(repo, OUTSIDER, pull.number, "COMMENT", "Hm.", [pulls.Inline("US-001.txt", 1, "Hm.")])
        pulls.reply(repo, OUTSIDER, pull.raw, pull.threads[0], "Hm.")
    for _ in range(2):
        issues.new_issue(repo, OUTSIDER, "From a fork", "").pull = replace(pull.raw.pull, fork="mallory/app")
    issue.edit(body=f"{ONE_STORY}\nAnd quickly.\n")
    github.wake(issue)
    github.run_until(iterations=1)
    assert twin not in issue.raw.comments


def signing_on_another_base_with_sub_issues(github, agent):
    github.settings.requires_signatures = True
    # GraphQL cannot be trusted with this character, so the file is fetched again as a blob.
    github.configure('base_branch = "dev"\nsign_off = true\n# \ufffd')
    github.push({"tasks/plan.md": ONE_STORY}, "dev")
    child = github.open_issue("It works.", labels=(), title="A part")
    parent = github.open_issue("Do the parts.", labels=())
    parent.add_sub_issue(child)
    parent.label()
    from_file = github.open_issue("prd: tasks/plan.md")
    github.run_until(lambda: parent.head and from_file.head)


def an_approved_run_that_fails(github, agent):
    github.runner.steer_env.clear()
    github.configure("review = false")
    github.add_ci("false")
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle(sweeps=0)
    (held,) = [run for run in github.repo.runs if run.conclusion == "action_required"]
    runs.approve(github.repo, ALICE, held)
    github.run_until(lambda: issue.state.check_wait.reruns)


def a_report_in_a_pinned_issue(github, agent):
    github.configure(f"report_issue = {github.open_issue(labels=()).number}")
    issue = github.open_issue(ONE_STORY)
    github.run_until(iterations=1)
    issue.comment("/ralph pause\n/ralph report")
    github.run_until(lambda: issue.notices)


def a_self_test(github, folder):
    with provider() as (url, _):
        installed = Installation(github, folder, url, source="acme/ralph")
        installed.source.settings.private, installed.source.settings.shares_actions_with = True, "organization"
        github.settings.base_requires_signatures = "classic"
        rule = {"type": "restrict_action_events", "parameters": {"allowed_events": ["push"]}}
        policy_of(github.repo).triggers = [{"name": "Events", "enforcement": "active", "rules": [rule]}]
        assert installed.report()["first_broken_link"] == "Signature"


def links_and_an_image(github, agent):
    other = github.open_issue("As labelled.", labels=(), by="mallory")
    comment, commit = other.comment("A detail."), github.repo.head()
    permalink = f"{github.site.url}/{github.repo.name}/blob/{commit}/README.md#L1"
    issue = github.open_issue(f"#1 {comment.url} {commit} {permalink} ![]({github.upload()})\n\n{ONE_STORY}")
    issue.raw.issue_type = "Bug"
    other.edit(body="Edited.", by="mallory")
    github.run_until(iterations=1)
    assert len(issue.state.linked.quotes) == 4 and not issue.state.linked.not_downloaded


def an_adopted_pull_request_whose_base_moves(github, agent):
    pull = github.open_pull("bump", {"deps.txt": "2\n"}, by="dependabot[bot]")
    pull.label()
    pull.edit(body="Bumps it again.", by="bob")
    github.run_until_idle()
    github.push({"other.txt": "1\n"})
    github.repo.workflows["ralph-sweep.yml"] = True
    github.run_until_idle()
    assert pull.status == "ready"
    client = Client(RepoAddress.at(github.repo.name, github.site.api_url), github.site.issue_token(ALICE))
    assert list(read_pulls(client, [pull.number])) == [pull.number]


def a_chore_whose_reply_is_lost(github, agent):
    github.configure(f'approve_plan = true\n[chores.tidy]\nschedule = "daily"\ntext = """{ONE_STORY}"""')
    github.fail("POST", "Chore: tidy", after=True)
    for days in (0, 1):
        tick(github, days)
        github.run_until_idle()
    assert len(opened(github)) == 1


def set_up_and_examined(github, agent, monkeypatch, folder):
    site, place = github.site, RepoAddress.at(github.repo.name, github.site.api_url)
    github.repo.storage.git("clone", "--quiet", ".", str(folder))
    monkeypatch.chdir(folder)
    monkeypatch.setattr("webbrowser._tryorder", ["person"])
    monkeypatch.setattr("webbrowser._browsers", {"person": [None, type("Person", (), {"open": _open})()]})
    for name, value in {
        "RALPH_GITHUB_API_URL": site.api_url,
        "GH_TOKEN": site.issue_token(ALICE),
        "XDG_CONFIG_HOME": str(site.folder / "config"),
        "ANTHROPIC_API_KEY": "not-a-real-key",
    }.items():
        monkeypatch.setenv(name, value)
    source = ("--source", f"acme/ralph@{'a' * 40}", "--agent", "claude")
    with pytest.raises(SystemExit, match="0"):
        main(["init", "--yes", "--repo", place.repo, *source])
    github.push({str(path.relative_to(folder)): path.read_text() for path in folder.glob(".github/workflows/*")})
    policy_of(github.repo).allowed_actions = "selected"
    with pytest.raises(SystemExit, match="0"):
        main(["doctor", "--no-gates", "--repo", place.repo])
    with pytest.raises(SystemExit, match="0"):
        main(["init", "--yes", "--repo", place.repo, *source, "--app", "--server", "https://ralph.example.com"])

    # What the server asks as it starts and sweeps.
    (created,) = site.apps
    app = App(str(created.id), read_private_key(created.pem, "The key"), site.api_url)
    (installation,) = app.installations()
    assert list(app.repositories(installation)) == [app.repository(place.repo)]
    assert app.webhook_url() == "https://ralph.example.com/webhook"


def a_requested_review(github, agent):
    asked_to_review(github, agent)
    github.run_until_idle()


def _open(self, url, *options):
    click_through(url)
    return True


def test_every_call_that_ralph_can_make_fits(site, agent, zygote, monkeypatch, tmp_path):
    for scenario in (
        waiting_loops,
        failing_ci_and_a_review,
        a_stopped_run_and_a_short_pause,
        long_conversations,
        links_and_an_image,
        signing_on_another_base_with_sub_issues,
        an_approved_run_that_fails,
        a_report_in_a_pinned_issue,
        an_adopted_pull_request_whose_base_moves,
        a_requested_review,
        refused_and_doubled,
        a_chore_whose_reply_is_lost,
    ):
        scenario(GitHub(site, agent, zygote, f"acme/{scenario.__name__}"), agent)
    a_self_test(GitHub(site, agent, zygote, "acme/tested"), tmp_path / "user")
    set_up_and_examined(GitHub(site, agent, zygote), agent, monkeypatch, tmp_path / "checkout")

    assert faults(site.traffic) == []
    assert unreached(site.traffic) == [], "Add to a scenario above, so that it makes these calls."


def test_what_people_can_ask_of_the_fake_github_fits(github, site):
    head = github.push({"a.txt": "a\n"}, "topic")
    session, url = requests.Session(), f"{site.api_url}/repos/acme/app"
    session.headers["Authorization"] = f"Bearer {site.issue_token(Token('bob'))}"

    def send(verb, path, /, **body):
        response = session.request(verb, f"{url}/{path}", json=body or None)
        assert response.ok, response.text
        return response.json()

    send("POST", "issues", title="One", labels=["bug"])
    comment = send("POST", "issues/1/comments", body="Hello")["id"]
    github.repo.issue(1).reactions.append(("eyes", "bob"))
    send("POST", "pulls", title="Two", head="topic", base="main")
    send("POST", "pulls/2/reviews", event="COMMENT", body="Hm", comments=[{"path": "a.txt", "line": 1, "body": "Hm"}])
    remark = send("POST", "pulls/2/comments", body="Why?", commit_id=head, path="a.txt", line=1)["id"]
    send("POST", f"pulls/2/comments/{remark}/replies", body="Because.")
    send("POST", f"statuses/{head}", state="success")
    send("PUT", "pulls/2/merge")
    send("PATCH", "issues/1", state="closed")
    for path in ("issues?state=all", "issues/1", f"issues/comments/{comment}", "pulls?state=all", "pulls/2"):
        assert send("GET", path)
    for path in ("issues/1/comments", "issues/1/labels", "issues/1/reactions", "pulls/2/reviews", "pulls/2/comments"):
        assert send("GET", path)

    assert faults(site.traffic) == []


def test_the_fake_githubs_graphql_schema_is_a_subset_of_githubs():
    assert subset_faults(SCHEMA) == []


def test_the_checks_can_fail(github, site):
    client = Client(RepoAddress.at("acme/app", site.api_url), site.issue_token(ALICE))
    client.call("POST", "issues", {"title": "One"})
    (good,) = site.traffic
    nameless = {key: value for key, value in good.answer.items() if key != "title"}

    assert faults([good]) == []
    for change, fault in [
        ({"path": f"{good.path}s"}, "no such operation"),
        ({"status": 200}, "does not answer 200"),
        ({"query": {"draft": "true"}}, "no parameter draft"),
        ({"body": {"body": "No title"}}, "request: 'title' is a required property"),
        ({"body": {"title": "One", "lables": []}}, "no key lables"),
        ({"answer": nameless}, "answer 201: 'title' is a required property"),
        ({"answer": {**good.answer, "user": {**good.answer["user"], "id": "7"}}}, "answer 201.user.id"),
    ]:
        (found,) = faults([replace(good, **change)])
        assert fault in found
    assert "Cannot query field 'logon'" in query_faults("{ viewer { logon } }")[0]
    assert "$id" in query_faults("query($id: ID!) { node(id: $id) { id } }", {})[0]
    assert subset_faults(f"{SCHEMA}\nextend type Issue {{ databaseId: String, mood: Int }}") == [
        "Issue.databaseId is String; on GitHub it is Int",
        "Issue.mood is Int; on GitHub it is absent",
    ]
    assert {"pulls.py: PATCH pulls/{}", "queries.py: READ_ISSUE"} <= set(unreached([good]))
