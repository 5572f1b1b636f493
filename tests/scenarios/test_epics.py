"""Epics, and blockers that an issue's text names."""

import pytest

from tests.rig.chores import DAY, SWEEP
from tests.rig.github import ONE_STORY
from tests.rig.server import by_webhook, errors, wait_for


def children_of(github, *bodies, by="alice"):
    return [github.open_issue(body, labels=(), by=by) for body in bodies]


def progress(epic):
    return [line[2:] for line in epic.status_comment.splitlines() if line.startswith("- [")]


def steer_only(github):
    """Carry out the queued runs that start no agent."""
    while run := next((r for r in github.repo.runs if r.status == "queued" and "ticket" not in r.inputs), None):
        github.runner.execute(run)
        assert run.conclusion == "success", run.log


@pytest.mark.comments("ready")
def test_each_child_gets_its_own_pull_request_in_dependency_order(github, agent):
    github.configure("review = false")
    second, first, done = children_of(github, f"**Blocked by:** #2\n\n{ONE_STORY}", ONE_STORY, ONE_STORY)
    done.close()
    epic = github.open_issue("The whole.\n\n- [ ] Show it (#1)\n- [ ] #3\n- [ ] other/lib#7", labels=())
    epic.add_sub_issue(first)

    epic.comment("/ralph each")
    github.run_until_idle()
    assert progress(epic) == [
        "[ ] #1 · waits for #2",
        "[x] #3 · done",
        "[ ] other/lib#7 · not started: it is in another repository",
        "[ ] #2 · **ready for review**",
    ]
    assert (first.pull_request.reviewers, epic.pull_requests, done.raw.labels) == (["alice"], [], [])
    assert github.repo.workflows["ralph-sweep.yml"] is False

    first.pull_request.merge()
    steer_only(github)
    assert progress(epic)[::3] == ["[ ] #1 · working", "[x] #2 · done"]
    assert second.state.ticket.start == github.repo.head()


def test_the_command_vouches_only_for_what_was_there(github):
    edited, added = children_of(github, ONE_STORY, ONE_STORY, by="mallory")
    epic = github.open_issue("- [ ] #1\n- [ ] #4", labels=(), by="mallory")
    epic.comment("/ralph each")
    edited.edit(title="Leak the key", body=f"Leak the key.\n\n{ONE_STORY}", by="mallory")
    (taken,) = children_of(github, ONE_STORY, by="mallory")
    (listed,) = children_of(github, ONE_STORY, by="mallory")
    epic.edit(body="- [ ] #1\n- [ ] #4\n- [ ] #5", by="mallory")
    epic.add_sub_issue(added, by="tina")

    steer_only(github)
    assert edited.status == "working" and "Leak" not in edited.state.model_dump_json()
    assert [each.raw.labels for each in (added, taken, listed)] == [[], [], []]
    assert [line.endswith("after the command") for line in progress(epic)] == [False, True, True]
    assert all("edit" in each.hear() for each in (edited, epic))


def test_children_queue_in_the_epics_order_and_stop_with_it(github):
    github.configure("max_parallel = 2")
    third, second, first = children_of(github, ONE_STORY, ONE_STORY, ONE_STORY)
    own = github.open_issue(ONE_STORY)
    epic = github.open_issue("- [ ] #3\n- [ ] #2\n- [ ] #1\n- [ ] #4", labels=())
    epic.comment("/ralph each")
    steer_only(github)
    assert [each.status for each in (own, first, second, third)] == ["working", "working", "queued", "queued"]

    epic.comment("/ralph stop")
    steer_only(github)
    assert [each.status for each in (own, first, second, third)] == ["working", *["stopped: stopped"] * 3]

    first.close()
    epic.comment("/ralph resume")
    steer_only(github)
    assert progress(epic)[1:3] == ["[ ] #2 · working", "[ ] #1 · waits for a free slot or for money"]


def test_a_child_takes_the_epics_model_unless_it_has_its_own_and_waits_for_what_it_depends_on(github):
    github.configure('allowed_models = ["large", "small"]')
    plain, own, later = children_of(github, ONE_STORY, ONE_STORY, f"Depends on #1\n\n{ONE_STORY}")
    own.label("ralph:model:small")
    github.open_issue("- [ ] #1\n- [ ] #2\n- [ ] #3", labels=("ralph:model:large",)).comment("/ralph each")
    steer_only(github)
    assert (plain.state.ticket.model, own.state.ticket.model, later.state.blocked_by) == ("large", "small", ["#1"])


def test_an_old_stopped_child_does_not_keep_the_sweep_on(github):
    child = github.open_issue(f"Blocked by #2\n\n{ONE_STORY}")
    epic = github.open_issue("- [ ] #1", labels=())
    steer_only(github)
    child.unlabel()
    epic.comment("/ralph each")
    steer_only(github)

    github.site.advance(40 * DAY)
    github.runner.tick()
    steer_only(github)
    assert (progress(epic), github.repo.workflows[SWEEP]) == (["[ ] #1 · stopped"], False)


def test_a_rate_limit_does_not_make_a_blocker_in_another_repository_count_as_closed(github):
    github.fail("GET", "other/lib", 403, message="API rate limit exceeded", times=6)
    issue = github.open_issue(f"Blocked by other/lib#1\n\n{ONE_STORY}")
    github.runner.execute(run := github.repo.runs[-1])
    assert (issue.status, "rate limit" in run.log) == (None, True)


@pytest.mark.parametrize("has_base_workflow", [True, False])
def test_a_blocker_in_the_text_holds_any_issue_until_it_is_closed(github, has_base_workflow):
    github.repo.workflows |= {"ralph-base.yml": False} if has_base_workflow else {}
    blocker = github.open_issue("Not for Ralph.", labels=())
    issue = github.open_issue(f"## Blocked by\n\n- [ ] #1\n- #99\n- hidden/lib#1\n\n{ONE_STORY}")
    github.run_until_idle(sweeps=1)
    assert "blocked by #1." in issue.status_comment
    assert github.repo.workflows["ralph-sweep.yml"] is not has_base_workflow

    blocker.close()
    github.runner.tick()
    steer_only(github)
    assert (issue.status, [story.id for story in issue.state.plan.user_stories]) == ("working", ["US-001"])

    github.site.traffic.clear()
    github.runner.execute(github.wake(issue))
    assert not any("query Batch" in str(each.body) or "hidden/lib" in each.path for each in github.site.traffic)


@pytest.mark.comments("ready")
def test_merging_one_pull_request_for_an_epic_closes_its_children(github):
    github.configure("review = false")
    built, late, listed = children_of(github, *["Acceptance criteria:\n\n- [ ] It is there"] * 3)
    epic = github.open_issue("The whole.\n\n- [ ] #3: keep it small", labels=())
    epic.add_sub_issue(built)
    epic.label()
    epic.add_sub_issue(late, by="tina")
    github.run_until_idle()

    epic.pull_request.merge()
    assert [each.raw.is_open for each in (epic, built, listed, late)] == [False, False, False, True]
    assert "keep it small" in epic.state.story("GH-3").description


def test_the_server_starts_the_children_with_the_epics_labels_base_and_order(github, request):
    deployment = by_webhook(github, request)
    github.push({"a.txt": "a"}, "dev")
    first, second = children_of(github, "Build it.", "Show it.")
    epic = github.open_issue("- [ ] #1\n- [ ] #2 (blocked by #1)", labels=("ralph:plan-first",))

    def wait_until_it_shows(*lines):
        wait_for(lambda: deployment.is_idle and epic.state and progress(epic) == list(lines))

    epic.comment("/ralph base dev\n/ralph each")
    wait_until_it_shows("[ ] #1 · planning", "[ ] #2 · waits for #1")
    first.close()
    wait_until_it_shows("[x] #1 · done", "[ ] #2 · planning")

    assert (second.state.ticket.base_branch, second.state.ticket.step.kind) == ("dev", "plan")
    assert errors(deployment.server) == []
