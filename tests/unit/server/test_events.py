"""Which webhooks wake which issue."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_bot.server.events import EVENTS, tasks_for
from ralph_bot.server.tasks import RepoTask
from ralph_bot.text.messages.markers import BODY_START

REPO = {"id": 1, "full_name": "acme/app"}
OURS, OTHER = {"number": 7, "labels": [{"name": "Ralph"}], "body": None}, {"number": 7, "labels": [], "body": None}
MARKED = "<!-- ralph:status -->\nWorking"


def pull(branch="ralph/issue-7", repo=REPO):
    return {"pull_request": {"number": 8, "head": {"ref": branch, "repo": repo}}}


def comment(body, issue=OURS, by="User"):
    return {"issue": issue, "comment": {"body": body}, "sender": {"type": by}}


def run(path=".github/workflows/ci.yml", branch="ralph/issue-7", title="Fix #3"):
    return {"workflow_run": {"path": path, "head_branch": branch, "display_title": title}}


@pytest.mark.parametrize(
    ("event", "fields", "wakes"),
    [
        ("issues.labeled", {"issue": OURS, "label": {"name": "Ralph"}}, True),
        ("issues.unlabeled", {"issue": OTHER, "label": {"name": "ralph"}}, True),
        ("issues.labeled", {"issue": OURS, "label": {"name": "ralph:working"}}, False),
        ("issues.edited", {"issue": OURS}, True),
        ("issues.edited", {"issue": OTHER}, False),
        ("issues.closed", {"issue": OTHER}, True),
        ("issues.assigned", {"issue": OURS}, False),
        ("issues.closed", {"issue": {"number": True}}, False),
        ("issues.closed", {"issue": OURS, "repository": {"full_name": "acme/.."}}, False),
        ("issue_comment.created", comment("A note"), True),
        ("issue_comment.edited", comment(MARKED, by="Bot"), False),
        ("issue_comment.created", comment(MARKED), True),
        ("issue_comment.created", comment("A note", OTHER), False),
        ("issue_comment.created", comment("/Ralph help", OTHER), True),
        ("issue_comment.created", comment("A note", OTHER | {"body": BODY_START}), True),
        ("pull_request.closed", pull(), True),
        ("pull_request.edited", pull(), False),
        ("pull_request.closed", pull("feature"), False),
        ("pull_request.closed", pull(repo={"id": 2}), False),
        ("pull_request.closed", pull(repo=None), False),
        ("pull_request_review.submitted", pull(), True),
        ("pull_request_review_comment.created", pull(), True),
        ("pull_request_review_thread.resolved", pull(), True),
        ("workflow_run.completed", run(), True),
        ("workflow_run.requested", run(), False),
        ("workflow_run.completed", run(branch="main"), False),
        ("workflow_run.completed", run(".github/workflows/ralph.yml", "main", "Ralph #7 abc"), True),
        ("check_suite.completed", {"check_suite": {"head_branch": "ralph/issue-7"}}, True),
        ("check_run.completed", {"check_run": {"check_suite": {"head_branch": "ralph/issue-7"}}}, True),
        ("status.", {"state": "failure", "branches": [{"name": "main"}, {"name": "ralph/issue-7"}]}, True),
        ("status.", {"state": "pending", "branches": [{"name": "ralph/issue-7"}]}, False),
        ("pull_request.labeled", {"pull_request": OURS, "label": {"name": "ralph"}}, True),
        ("pull_request.labeled", {"pull_request": OURS, "label": {"name": "ralph:ready"}}, False),
        ("pull_request_review.submitted", {"pull_request": OURS}, True),
        ("pull_request_review.submitted", {"pull_request": OTHER}, False),
        ("pull_request_review_comment.created", {"pull_request": OTHER, "comment": {"body": "/ralph fix this"}}, True),
        ("check_suite.completed", {"check_suite": {"head_branch": "bump", "pull_requests": [{"number": 7}]}}, True),
        ("pull_request.closed", pull("ralph/issue-7-2"), True),
        ("star.created", {"issue": OURS}, False),
    ],
)
def test_an_event_wakes_its_issue_or_nothing(event, fields, wakes):
    name, action = event.split(".")

    assert tasks_for(name, {"action": action, "repository": REPO, **fields}) == [RepoTask("acme/app", 7)] * wakes


def test_a_new_installation_is_swept_and_a_removed_one_is_not():
    swept = [RepoTask("acme/app", thorough=True)]

    assert tasks_for("installation", {"action": "created", "repositories": [REPO]}) == swept
    assert tasks_for("installation_repositories", {"action": "added", "repositories_added": [REPO]}) == swept
    assert tasks_for("installation", {"action": "deleted", "repositories": [REPO]}) == []


KEYS = st.sampled_from(["issue", "number", "labels", "name", "pull_request", "head", "ref", "branches", "comment"])
ANY = st.recursive(
    st.sampled_from([None, True, -1, 7, 2**40, 1.5, "", "ralph", "ralph/issue-7"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60)
@given(st.dictionaries(KEYS, ANY, max_size=4))
def test_a_payload_of_any_shape_gives_only_valid_tasks(fields):
    for event in EVENTS:
        tasks = tasks_for(event, {"action": "closed", "repository": REPO, **fields})
        assert set(tasks) <= {RepoTask("acme/app", 7)}


@pytest.mark.parametrize(
    ("ref", "sweeps"), [("refs/heads/main", True), ("refs/heads/a", False), ("refs/tags/main", False)]
)
def test_only_a_push_to_the_default_branch_starts_a_sweep(ref, sweeps):
    tasks = tasks_for("push", {"ref": ref, "repository": {**REPO, "default_branch": "main"}})
    assert tasks == ([RepoTask("acme/app")] if sweeps else [])
