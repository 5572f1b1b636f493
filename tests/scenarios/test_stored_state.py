"""What a loop's state can hold, and what Ralph does when someone has edited it."""

import json

import pytest

from ralph_bot.fake_github import runs
from ralph_bot.fake_github.models import Token
from ralph_bot.git.command import ACTIONS_BOT
from ralph_bot.store.git_ref import archive_ref, read_state, state_ref, summary_of, write_state
from ralph_bot.store.repo_record import REPO_REF, read_record
from tests.rig.agent import says
from tests.rig.github import ALICE, ONE_STORY

pytestmark = pytest.mark.usefixtures("without_review")
INDEPENDENT = json.dumps(
    {"userStories": [{"id": name, "title": name, "acceptanceCriteria": ["It is"], "dependsOn": []} for name in "AB"]}
)


def set_ref(issue, commit):
    issue.repo.storage.git("update-ref", state_ref(issue.number), commit)
    issue.repo.notice_pushes(Token("alice"))


def store(issue, state):
    parent, summary = issue.repo.refs[state_ref(issue.number)], summary_of(state, issue.github.site.now())
    set_ref(issue, write_state(issue.repo.storage.objects, state, {}, parent, "Edit", summary))


def commit_by_hand(issue, edit=lambda files: None):
    """Make a state commit as a person would: its message has no summary."""
    objects, parent = issue.repo.storage.objects, issue.repo.refs[state_ref(issue.number)]
    files = {name: objects.file(parent, name) for name in objects.files_under(parent)}
    edit(files)
    set_ref(issue, objects.commit_files(files, parent, "Edit by hand\n", ALICE))


def test_two_blocked_stories_each_get_their_own_work_back(github, agent):
    agent.always("story", 'echo "$CALL" > "$RALPH_STORY_ID.draft"; echo "$RALPH_STORY_ID is wrong" > broken')
    agent.always("split", says(summary="It cannot be split."))
    issue = github.open_issue(INDEPENDENT)
    github.run_until_idle()
    assert agent.calls == [f"{step} {name}" for name in "AB" for step in ["story"] * 3 + ["split"] * 2]
    assert "Ralph could not finish A, B" in issue.hear()

    agent.always("story", "rm broken")
    issue.comment("/ralph resume")
    github.run_until_idle()

    assert {path: issue.file(path) for path in issue.changed_files} == {"A.draft": "2\n", "B.draft": "7\n"}
    assert "A is wrong" in agent.prompts[-2] and "B is wrong" in agent.prompts[-1]
    assert "is ready for review" in issue.hear()
    assert github.repo.storage.objects.files_under(state_ref(issue.number)) == [
        "prd.json",
        "progress.txt",
        "state.json",
    ]


@pytest.mark.parametrize("finished_together", [False, True])
def test_two_open_tickets_are_both_published_and_the_later_one_is_verified_again(github, agent, finished_together):
    issue = github.open_issue(INDEPENDENT)
    github.run_next()
    state = issue.state
    state.tickets["1-second"] = state.ticket.model_copy(
        update={"id": "1-second", "step": state.ticket.step.replace(story="B")}
    )
    store(issue, state)
    runs.dispatch(github.repo, Token("alice"), "ralph.yml", "main", {"issue": "1", "ticket": "1-second"})
    github.runner.execute(github.wake(issue))
    assert issue.status_comment.count("*in progress*") == 2

    if finished_together:
        while run := github.runner.queued():
            github.runner.work(run)
            runs.finish(github.repo, run, "failure")
        github.runner.execute(github.wake(issue))
        assert len(issue.state.ledger) == 2
    github.run_until_idle()

    assert (issue.status, issue.commits, agent.calls) == ("ready", ["A: A", "B: B"], ["story A", "story B"])
    assert [(run.story, run.agent_ran, bool(run.commit)) for run in issue.state.ledger] == [
        ("A", True, True),
        ("B", True, False),
        ("B", False, True),
    ]
    assert "is ready for review" in issue.hear()


def test_a_loop_works_on_the_branch_that_its_state_names(github):
    issue = github.open_issue()
    github.run_next()
    state = issue.state
    state.target.branch = "feature/widgets"
    store(issue, state)

    github.run_until_idle()
    assert (issue.status, issue.commits) == ("ready", ["US-001: Story 1", "US-002: Story 2"])
    assert (issue.pull_request.raw.pull.branch, github.repo.head("ralph/issue-1")) == ("feature/widgets", None)

    issue.pull_request.comment("/ralph add a changelog entry")
    github.run_until_idle()
    assert issue.commits[-1] == "Address review feedback"
    assert issue.hear().count("is ready for review") == 2


def test_a_loop_whose_summary_does_not_parse_counts_against_the_limits_and_is_swept(github):
    github.configure("max_parallel = 1")
    first = github.open_issue(ONE_STORY)
    github.run_next()
    runs.finish(github.repo, github.runner.queued(), "failure")
    commit_by_hand(first)

    second = github.open_issue(ONE_STORY)
    github.run_next()
    assert second.status == "queued"

    github.run_until_idle()
    assert "is ready for review" in first.hear() and "is ready for review" in second.hear()


def test_a_loop_with_neither_a_summary_nor_a_readable_state_is_reported_and_holds_up_no_other(github):
    broken = github.open_issue(ONE_STORY)
    github.run_next()
    runs.finish(github.repo, github.runner.queued(), "cancelled")
    commit_by_hand(broken, lambda files: files.update({"state.json": b"{"}))
    other = github.open_issue(ONE_STORY)

    github.run_until_idle(may_fail=True)

    assert "is damaged" in broken.hear() and "is ready for review" in other.hear()
    assert github.repo.workflows["ralph-sweep.yml"] is False


def test_an_agent_cannot_add_fields_to_the_state(github, agent):
    issue = github.open_issue()
    github.run_until(iterations=1)
    agent.once("story", "touch a", says(outcome="done", smuggled="in"))
    github.during_next_iteration(lambda: issue.comment("/ralph stop"))
    github.run_until_idle()

    state = read_state(github.repo.storage.objects, state_ref(issue.number)).state.model_dump()
    assert state["work"]["story US-002"]["finished"] and "smuggled" not in str(state)


@pytest.mark.parametrize("ci_has_ended", [False, True])
def test_the_end_of_ci_is_heard_when_the_last_story_is_skipped(github, ci_has_ended):
    github.add_ci()
    issue = github.open_issue()
    github.during_next_iteration(lambda: issue.comment("/ralph pause"))
    github.run_until(iterations=1)
    assert "Ralph-More-Stories: yes" in github.repo.storage.git("log", "-1", issue.head)
    if ci_has_ended:
        github.run_until_idle(sweeps=0)

    issue.comment("/ralph skip US-002\n/ralph resume")
    while run := github.runner.queued(ci=False):
        github.runner.execute(run)
    github.run_until_idle(sweeps=0)

    assert (issue.status, issue.changed_files) == ("ready", ["US-001.txt"])
    assert issue.commits == ["US-001: Story 1", *([] if ci_has_ended else ["Record that no more stories follow"])]
    assert "1 of 2 stories pass" in issue.hear()


@pytest.mark.parametrize(("damaged", "committer"), [(0, ALICE), (1, ALICE), (1, ACTIONS_BOT)])
@pytest.mark.comments("failing", "ready", "ready")
def test_a_damaged_state_with_an_intact_summary_holds_up_no_other_loop(github, polling, damaged, committer):
    github.configure("max_parallel = 1")
    issues = [github.open_issue(ONE_STORY) for _ in range(3)]
    for _ in issues:
        github.run_next()
    storage, victim = github.repo.storage, issues.pop(damaged)
    message = storage.git("log", "-1", "--format=%B", state_ref(victim.number))
    set_ref(victim, storage.objects.commit_files({"state.json": b"{"}, None, message, committer))
    github.repo.runs[:] = [run for run in github.repo.runs if run.inputs.get("issue") != str(victim.number)]

    github.wake(issues[-1])
    github.run_until_idle(sweeps=0, may_fail=True)

    assert [issue.status for issue in issues] == ["ready", "ready"]


@pytest.mark.comments("ready")
def test_one_refused_push_does_not_halt_the_loop(github):
    issue = github.open_issue(ONE_STORY)
    github.during_next_iteration(lambda: github.fail("POST", "git-receive-pack", 403))
    github.run_until_idle()
    assert (issue.status, sum(exchange.status == 403 for exchange in github.site.traffic)) == ("ready", 1)


@pytest.mark.comments("ready", "ready", "answer")
def test_a_finished_loop_is_archived_with_its_totals_and_comes_back_when_it_is_needed(github, paid):
    def sweep_after(days):
        github.site.advance(days * 86400)
        github.repo.workflows["ralph-sweep.yml"] = True
        github.run_until_idle(sweeps=1)
        return read_record(github.repo.storage.git("log", "-1", "--format=%B", REPO_REF)).archived

    merged, ready = github.open_issue(ONE_STORY), github.open_issue(ONE_STORY)
    github.run_until_idle()
    merged.pull_request.merge()
    github.run_until_idle()
    before = merged.state

    assert sweep_after(days=30).loops == 0
    totals = sweep_after(days=6)
    assert (totals.loops, totals.agent_calls, totals.cost_usd) == (1, 1, 2)
    assert (merged.state, ready.status) == (None, "ready")
    assert read_state(github.repo.storage.objects, github.repo.refs[archive_ref(merged.number)]).state == before

    merged.comment("/ralph status")
    github.run_until_idle(sweeps=0)
    assert "The pull request was merged." in merged.hear()
    assert merged.state.ledger == before.ledger and archive_ref(merged.number) not in github.repo.refs
