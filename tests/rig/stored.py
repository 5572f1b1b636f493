"""Restores the loops that earlier releases stored, from the fixtures in tests/released/."""

import json
from datetime import datetime

from pydantic import ConfigDict, TypeAdapter

from ralph_bot.fake_github import models
from tests.rig.people import Issue

BOTH_STORIES = ["US-001: Story 1", "US-002: Story 2"]


def restore(github, fixture):
    """Make the fake GitHub what it was when the fixture was recorded, and return the loop's issue."""
    recorded, repo, site = json.loads((fixture / "github.json").read_text()), github.repo, github.site

    def load(key, kind):
        adapter = TypeAdapter(list[kind], config=ConfigDict(val_json_bytes="base64"))
        return adapter.validate_json(json.dumps(recorded[key]))

    site.advance((datetime.fromisoformat(recorded["now"]) - site.now()).total_seconds() + 2)
    while site.next_id() < recorded["next_id"]:
        pass
    repo.issues = {issue.number: issue for issue in load("issues", models.Issue)}
    repo.runs, repo.artifacts = load("runs", models.WorkflowRun), load("artifacts", models.RunArtifact)
    repo.workflows = recorded["workflows"]
    repo.storage.git("fast-import", "--quiet", "--force", stdin=(fixture / "refs.fast-export").read_bytes())
    repo.refs = repo.storage.objects.refs()
    issue = Issue(github, repo.issues[1])
    issue.hear()
    return issue


def assert_finished(issue, files=(), commits=BOTH_STORIES):
    assert (issue.status, issue.commits) == ("ready", commits)
    assert issue.changed_files == sorted(["US-001.txt", "US-002.txt", *files])
    assert [pull.is_ready for pull in issue.pull_requests] == [True]
    assert "#2 is ready for review: 2 of 2 stories pass" in issue.hear()


def assert_stays_ready_takes_a_request_and_is_merged(issue, agent):
    github = issue.github
    github.wake(issue)
    github.run_until_idle()
    assert (issue.status, issue.hear(), agent.calls) == ("ready", "", [])

    issue.comment("/ralph add a changelog entry")
    github.run_until_idle()
    assert issue.commits == [*BOTH_STORIES, "Address review feedback"]
    assert "#2 is ready for review" in issue.hear()

    issue.pull_request.merge()
    github.run_until_idle()
    assert issue.status == "merged"
