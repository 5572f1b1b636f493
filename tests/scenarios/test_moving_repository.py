"""Other people keep working while Ralph does, under the repository's own rules."""

import pytest

from ralph_bot.fake_github.models import Token
from tests.rig.github import ONE_STORY, GitHub


@pytest.fixture(autouse=True)
def no_review(github):
    github.runner.env["RALPH_REVIEW"] = "false"


def test_a_conflict_gets_a_merge_step_and_what_the_base_brings_is_not_the_agents(github, agent):
    github.configure('max_changed_lines = 20\nprotected_paths = ["vendor/"]')
    issue = github.open_issue(ONE_STORY)
    github.during_next_iteration(lambda: github.push({"US-001.txt": "theirs\n", "vendor/big.txt": "line\n" * 100}))

    github.run_until(iterations=2, sweeps=1)

    assert agent.calls == ["story US-001", "merge"]
    assert "- US-001.txt" in agent.prompts[1]
    assert issue.file("US-001.txt") == "US-001\ntheirs\n"
    assert issue.commits == ["US-001: Story 1", "Merge main into ralph/issue-1"]
    assert issue.changed_files == ["US-001.txt"]


@pytest.mark.comments("ready")
def test_a_branch_that_must_be_current_is_merged_with_no_agent(github, agent):
    github.settings.required_checks, github.settings.must_be_current = ["ci"], True
    github.add_ci()
    issue = github.open_issue(ONE_STORY)
    github.during_next_iteration(lambda: github.push({"other.txt": "new\n"}))

    github.run_until(lambda: issue.status == "ready", sweeps=1)

    assert agent.calls == ["story US-001"]
    assert issue.file("other.txt") == "new\n"


@pytest.mark.comments("halt", "ready")
def test_a_merge_that_brings_workflow_files_is_left_to_a_person(github, agent):
    github.settings.required_checks, github.settings.must_be_current = ["ci"], True
    github.add_ci()
    issue = github.open_issue(ONE_STORY)
    github.during_next_iteration(lambda: github.push({".github/workflows/ci.yml": "on: push\n"}))
    github.run_until(lambda: issue.notices, sweeps=1)
    assert issue.status == "needs_help: update_branch"
    assert "Update branch" in issue.notices[0]

    github.set_branch(issue.branch, github.repo.storage.merge(issue.head, github.repo.head(), "Update branch"))
    github.run_until(lambda: issue.status == "ready", sweeps=1)
    assert agent.calls == ["story US-001"]


@pytest.mark.parametrize("is_refused", [True, False])
def test_a_workflow_that_is_edited_during_the_first_story_costs_no_second_agent_call(github, agent, is_refused):
    github.settings.compares_new_branches = is_refused
    issue = github.open_issue(ONE_STORY)
    github.during_next_iteration(lambda: github.push({".github/workflows/ci.yml": "on: push\n"}))

    github.run_until(lambda: issue.head)

    assert (agent.calls, issue.commits) == (["story US-001"], ["US-001: Story 1"])
    assert (github.repo.storage.git("rev-parse", f"{issue.head}^") == github.repo.head()) is is_refused
    assert issue.state.ledger[-1].gates[0].verdict == "passed"


@pytest.mark.comments("halt")
def test_a_base_that_lacks_the_default_branchs_workflows_is_named_as_the_cause(github):
    github.settings.compares_new_branches = True
    github.configure('base_branch = "dev"')
    github.push({"a": "a"}, "dev")
    github.push({".github/workflows/ci.yml": "on: push\n"})
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=1)

    assert issue.status == "needs_help: push_refused"
    assert "Merge the default branch into `dev`" in issue.notices[0]


def test_a_push_during_an_iteration_is_kept_and_so_is_the_work_at_no_extra_cost(github, agent):
    issue = github.open_issue()
    github.run_until(iterations=1)
    github.during_next_iteration(lambda: github.push({"mine.txt": "mine\n"}, issue.branch))

    github.run_until(iterations=2)

    assert issue.commits == ["US-001: Story 1", "Change by hand", "US-002: Story 2"]
    assert agent.calls == ["story US-001", "story US-002"]
    assert issue.state.ledger[-1].gates[0].verdict == "passed"


def test_a_push_between_the_read_and_the_swap_is_not_overwritten(github):
    issue = github.open_issue()
    github.run_until(iterations=1)

    def rewind_first(exchange):
        if exchange.query.get("service") == "git-receive-pack":
            github.site.before.clear()
            github.set_branch(issue.branch, github.repo.head())

    github.site.before.append(rewind_first)
    github.run_until(iterations=1)

    assert issue.commits == []
    assert issue.state.standing(issue.state.plan.story("US-001")) == "claimed"


@pytest.mark.comments("halt")
def test_a_deleted_branch_stops_the_loop_and_resume_builds_it_again(github, agent):
    issue = github.open_issue()
    github.run_until(iterations=1)
    github.during_next_iteration(lambda: github.set_branch(issue.branch, None))
    github.run_until(iterations=1)
    assert (issue.status, issue.head) == ("stopped: branch_deleted", None)

    issue.comment("/ralph resume")
    github.run_until(iterations=1)
    assert issue.commits == ["US-001: Story 1"]
    assert [pull.raw.is_open for pull in issue.pull_requests] == [False, True]


@pytest.mark.comments("ready")
def test_a_pull_request_that_is_closed_reopened_and_merged(github, agent):
    github.add_ci()
    issue = github.open_issue()
    github.run_until(iterations=1)
    issue.pull_request.close()
    github.run_until_idle(sweeps=0)
    assert issue.status == "stopped: pull_closed"
    assert "Reopen it" in issue.status_comment

    issue.pull_request.reopen()
    github.run_until(lambda: issue.status == "ready", sweeps=1)
    assert agent.calls == ["story US-001", "story US-002"]

    issue.pull_request.merge()
    github.run_next()
    github.run_until(lambda: issue.status == "merged")
    assert not issue.raw.is_open
    assert len(issue.pull_requests) == 1


@pytest.mark.comments("halt")
def test_a_branch_that_ralph_did_not_make_is_built_on_only_when_asked(github, agent):
    theirs = github.push({"theirs.txt": "mine\n"}, "ralph/issue-1")
    issue = github.open_issue(ONE_STORY)
    github.run_next()
    assert (issue.status, issue.head, agent.calls) == ("needs_help: foreign_branch", theirs, [])

    issue.comment("/ralph resume")
    github.run_until(iterations=1)
    assert issue.commits == ["Change by hand", "US-001: Story 1"]


def test_another_default_branch_and_a_configured_base(site, agent, zygote):
    github = GitHub(site, agent, zygote, "acme/old", default_branch="trunk")
    github.configure('base_branch = "release/2"')
    issue = github.open_issue(ONE_STORY)
    github.run_next()
    assert issue.status == "needs_help: no_base"

    github.push({"only-on-release.txt": "2\n"}, "release/2")
    github.wake(issue)
    github.run_until(iterations=1)
    assert issue.pull_request.raw.pull.base == "release/2"
    assert issue.file("only-on-release.txt") == "2\n"

    github.configure()
    github.set_branch("release/2", None)
    github.run_until(lambda: issue.state.target.base == "trunk", sweeps=1)
    assert issue.state.target.base == "trunk"


def test_the_repositorys_conventions_are_followed(github):
    template = "## Description\n\n<!-- What and why? -->\n\n## Checklist\n\n- [ ] I have read the code of conduct\n"
    github.push({".github/pull_request_template.md": template}, message="docs: add a template")
    github.push({"a": "a"}, message="feat(api): add a")
    github.runner.env |= {"RALPH_SIGN_OFF": "true", "RALPH_OPEN_PR": "at_end"}
    github.settings.requires_signatures = True
    issue = github.open_issue()

    github.run_until(iterations=1)
    assert issue.pull_request is None
    github.run_until(iterations=1)

    assert issue.commits == ["feat: story 1", "feat: story 2"]
    commit = github.repo.storage.git("cat-file", "commit", issue.head)
    assert "\ngpgsig " in commit
    assert "\nauthor ralph-app[bot] " in commit
    assert "\nSigned-off-by: ralph-app[bot] <" in commit
    assert not any("staging" in ref for ref in github.repo.refs)
    assert issue.pull_request.raw.title == "feat: add the feature"
    assert "## Description\n\nAdd the feature (#1)." in issue.pull_request.body
    assert "- [ ] I have read the code of conduct" in issue.pull_request.body


@pytest.mark.comments("halt")
def test_a_refused_push_keeps_the_work_and_resume_delivers_it(github, agent):
    github.configure('commit_message = "[{id}] {title} (#{issue})"\npr_title = "Ralph: {title}"')
    github.settings.refuses_pushes = "Cannot create ref due to creations being restricted."
    issue = github.open_issue(ONE_STORY)
    github.run_until(iterations=1)
    assert (issue.status, issue.head) == ("needs_help: push_refused", None)
    assert "creations being restricted" in issue.notices[0]

    github.settings.refuses_pushes = ""
    issue.comment("/ralph resume")
    github.run_until(iterations=1)
    assert (issue.commits, agent.calls) == (["[US-001] Story 1 (#1)"], ["story US-001"])
    assert issue.pull_request.raw.title == "Ralph: Add the feature"


@pytest.mark.comments("halt")
def test_push_protection_refuses_the_kept_patch_too(github, agent):
    github.settings.blocked_secret = "AKIAEXAMPLE"
    agent.always("story", "echo AKIAEXAMPLE > key.txt")
    issue = github.open_issue(ONE_STORY)
    github.run_until(iterations=1)
    assert issue.status == "needs_help: push_refused"
    assert "in the run's artifact" in issue.notices[0]


def test_issues_queue_in_order_and_wait_for_those_that_block_them(github, agent):
    github.configure("max_parallel = 1")
    github.delivers_events = False
    blocker = github.open_issue("Not for Ralph.", labels=())
    first, blocked, second, third = (github.open_issue(ONE_STORY) for _ in range(4))
    blocked.raw.blocked_by = [blocker.number]
    github.delivers_events = True
    for issue in (first, blocked, third, second):
        github.runner.execute(github.wake(issue))
    assert [issue.status for issue in (first, blocked, second, third)] == ["working", "queued", "queued", "queued"]
    assert "blocked by #1" in blocked.status_comment

    first.unlabel()
    github.runner.execute(github.repo.runs[-1])
    assert [issue.status for issue in (blocked, second, third)] == ["queued", "working", "queued"]

    github.runner.env["RALPH_MAX_PARALLEL"] = "3"
    blocker.close()
    assert github.repo.runs[-1].actor == Token("alice").login
    github.runner.execute(github.repo.runs[-1])
    assert [issue.status for issue in (blocked, third)] == ["working", "working"]


@pytest.mark.comments("halt")
def test_a_branch_named_ralph_is_reported_as_being_in_the_way(github):
    github.push({"a": "a"}, "ralph")
    issue = github.open_issue(ONE_STORY)
    github.run_until(iterations=1)
    assert issue.status == "needs_help: push_refused"
    assert "'refs/heads/ralph' exists" in issue.notices[0]
