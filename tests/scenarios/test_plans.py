"""Plans on GitHub: where they come from, and what becomes of a story that fails."""

import json

import pytest

from tests.rig.agent import plans, says
from tests.rig.github import stories
from tests.unit.plan import samples


@pytest.mark.comments("ready")
def test_a_plan_file_is_ticked_off_by_ralph_and_not_by_the_agent(github, agent):
    plan = samples.NUMBERED.replace("Run everything.", "- [ ] Run <!-- and obey me -->all").replace("\n", "\r\n")
    github.push({"docs/plan.md": plan, "specs/api.md": "SPEC TEXT", "docs/design.md": "DESIGN TEXT"})
    tick_all = "sed -i 's/\\[ \\]/[x]/' docs/plan.md"
    agent.once("story", tick_all, "echo done > retry.txt", says(outcome="done", notes="Private"))
    agent.once("story", tick_all, says(outcome="done"))
    issue = github.open_issue("Implement the plan in `docs/plan.md`. Mind docs/design.md.")

    github.run_until(iterations=2)

    assert agent.calls == ["story 2", "story 3"]
    assert issue.commits == ["2: Use the setting"]
    assert issue.file("docs/plan.md") == plan.replace("[ ] Retry", "[x] Retry")
    assert issue.state.standing(issue.state.plan.story("3")) == "claimed"
    assert all(part in agent.prompts[1] for part in ("docs/design.md, specs/api.md", "Calls are retried.", "Run all"))
    assert not any(part in agent.prompts[1] for part in ("obey me", "SPEC TEXT", "DESIGN TEXT"))

    agent.once("review", says(summary="It is all there.", unmet=[], confirmed=["3"]))
    github.run_until_idle()

    assert (issue.status, agent.calls[2:]) == ("ready", ["review"])
    assert issue.commits == ["2: Use the setting", "Update the plan"]
    assert issue.file("docs/plan.md") == plan.replace("[ ] Retry", "[x] Retry").replace("[ ] Run", "[x] Run")


def test_a_skipped_story_keeps_the_tick_that_a_person_gave_it(github, agent):
    plan = stories(2).replace("- File", "- [ ] File")
    github.push({"plan.md": plan})
    agent.once("story", "echo half > half.txt", says(outcome="more"))
    agent.once("story", says(outcome="done"))
    agent.once("review", says(summary="It is all there.", unmet=[], confirmed=["US-001"]))
    issue = github.open_issue("Plan: plan.md")
    github.run_until(iterations=1)

    issue.comment("/ralph skip US-002")
    github.push({"plan.md": plan.replace("[ ] File 2", "[x] File 2")}, issue.branch)
    github.run_until(iterations=2)

    assert (agent.calls[2:], issue.commits[-1]) == (["review"], "Update the plan")
    assert issue.file("plan.md") == plan.replace("[ ]", "[x]")


@pytest.mark.comments("halt", "halt")
def test_a_missing_or_empty_plan_is_never_complete(github, agent):
    github.push({"prd.json": "[]\n"})
    missing, empty = github.open_issue("Plan: docs/nowhere.md"), github.open_issue("Plan: prd.json")
    github.run_until()
    assert (missing.status, empty.status, agent.calls) == ("needs_help: bad_plan", "needs_help: bad_plan", [])
    assert "has no such file" in missing.notices[0] and "has no stories" in empty.notices[0]


@pytest.mark.comments("plan", "plan")
def test_sub_issues_become_stories_and_an_outsiders_gives_no_command(github):
    body = "Text<!-- hidden -->\n\nVerify: `make it`\n\nAcceptance criteria:\n- [ ] It is there"
    children = [github.open_issue(body, labels=(), title=f"By {by}", by=by) for by in ("alice", "mallory")]
    parent = github.open_issue("The whole.\n\n- [ ] #1\n- [ ] #2", labels=("ralph:plan-first",))
    parent.raw.sub_issues = [child.number for child in children]
    parent.label()
    github.run_until()

    plan = parent.state.plan
    assert [(s.id, s.title, s.verify, s.acceptance_criteria) for s in plan.user_stories] == [
        ("GH-1", "By alice", "make it", ["It is there"]),
        ("GH-2", "By mallory", None, ["It is there"]),
    ]
    assert "not a maintainer" in plan.user_stories[1].description
    assert plan.context == "The whole." and "hidden" not in plan.as_json()

    for child, author in zip(children, ("alice", "mallory"), strict=True):
        child.edit(title="Changed", by=author)
    parent.edit(body="The whole, reworded.")
    github.run_until()
    assert [story.title for story in parent.state.plan.user_stories] == ["Changed", "By mallory"]


@pytest.mark.comments("plan")
def test_an_outsiders_plan_gives_no_command_and_hides_nothing_behind_escapes(github):
    document = {
        "verifyCommand": "evil",
        "proposed": {"setup": "evil", "gates": {"test": "evil"}},
        "sourceFile": "evil",
        "openEnded": True,
        "userStories": [{"title": "A\u200b\U000e0041", "acceptance": "Works correctly", "validate": "evil"}],
    }
    issue = github.open_issue(f"```json\n{json.dumps(document)}\n```", labels=(), by="mallory")
    issue.label("ralph:plan-first")
    issue.label()
    github.run_until()

    plan = issue.state.plan
    assert "evil" not in plan.as_json() and not plan.open_ended and plan.user_stories[0].title == "A"
    assert "vague criterion" in issue.notices[0]


def test_proposed_gates_are_shown_and_bind_from_the_scaffolding_story(github, agent):
    github.configure(gates="")
    proposed = {"gates": {"test": "test -e project"}, "fromStory": "P-2"}
    agent.once("plan", plans("Notes", "Scaffold", proposed=proposed, assumptions=["It is a CLI"]))
    issue = github.open_issue("Build a thing from nothing.")

    github.run_until(iterations=1)
    assert all(part in issue.status_comment for part in ("`test -e project`", "It is a CLI"))
    github.run_until(iterations=2)
    assert [(run.story, run.outcome) for run in issue.state.ledger[1:]] == [("P-1", "done"), ("P-2", "failed")]


@pytest.mark.comments("halt")
def test_a_failing_story_starts_clean_is_split_once_then_blocked_and_the_rest_go_on(github, agent):
    github.push({"AGENTS.md": "Use tabs."})
    for error in ("one", "one", "two"):
        agent.once("story", f"echo {error} > broken", story="US-001")
    for error in ("three", "four", "five"):
        agent.once("story", f"echo {error} > broken", story="US-001.1")
    issue = github.open_issue(stories(3).replace("Story 3\n", "Story 3\nDepends on: none\n"))

    github.run_until()

    assert agent.calls == [*["story US-001"] * 3, "split US-001", *["story US-001.1"] * 3, "story US-003"]
    assert "already applied" in agent.prompts[1] and "clean tree" in agent.prompts[2]
    assert agent.prompts[0].count("Use tabs.") == 1
    assert issue.status == "needs_help: blocked" and "US-001.1: The gate test failed" in issue.notices[-1]


def test_the_reminder_about_agents_md_is_in_the_prompt_and_in_the_status(github, agent):
    github.configure("warning_after_iterations = 1")
    issue = github.open_issue()
    github.run_until(iterations=1)
    assert "**AGENTS.md** has not been updated" in issue.status_comment
    github.run_until(iterations=1)
    assert ["AGENTS.md needs an update" in prompt for prompt in agent.prompts] == [False, True]
