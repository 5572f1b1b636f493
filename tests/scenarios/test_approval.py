"""Nothing is built until a writer approves the plan that was shown."""
# ruff: noqa: E501

import pytest
from inline_snapshot import snapshot

from tests.rig.agent import plans
from tests.rig.github import ONE_STORY, stories

pytestmark = pytest.mark.usefixtures("without_review")


def test_a_note_revises_the_plan_and_an_approval_binds_to_the_last_one(github, agent):
    github.configure("approve_plan = true")
    agent.once("plan", plans("Parse", "Print", assumptions=["Input is UTF-8"]))
    agent.once("plan", plans("Parse and print"))
    issue = github.open_issue("Please add the thing.")
    github.run_until_idle()
    assert issue.hear() == snapshot("""\
@alice Here is the plan. Nothing is built until someone with write access comments `/ralph approve`. Any other comment revises it.

#### P-1: Parse

- Parse is there

#### P-2: Print

- Print is there


**The planner assumed**

- Input is UTF-8\
""")
    assert issue.raw.labels == ["ralph", "ralph:awaiting-approval"]

    issue.comment("Make it one story.")
    github.run_next()
    github.delivers_events = False
    issue.comment("/ralph approve")
    github.run_until_idle()
    assert issue.hear() == snapshot("""\
That approval does not count: it came before the final plan. Comment `/ralph approve` again below the newest plan, once Ralph has posted it.
---
@alice Here is the plan. Nothing is built until someone with write access comments `/ralph approve`. Any other comment revises it.

#### P-1: Parse and print

- Parse and print is there\
""")
    assert agent.calls == ["plan", "plan"]
    assert "Make it one story." in agent.prompts[1]

    github.delivers_events = True
    approval = issue.comment("/ralph approve", by="bob")
    github.run_next()
    assert (issue.status, issue.state.ticket.story) == ("working", "P-1")
    assert approval.reactions == ["eyes"]


def test_only_a_writer_gets_past_the_plan_first_label(github, agent):
    issue = github.open_issue(ONE_STORY, labels=["ralph:plan-first", "ralph"])
    github.run_until_idle()
    assert "#### US-001: Story 1" in issue.hear()

    github.delivers_events = False
    issue.unlabel("ralph:plan-first", by="tina")
    issue.comment("/ralph approve", by="tina")
    issue.comment("/ralph approve", by="mallory")
    issue.comment("/ralph aprove\nThis is what I had in mind.")
    github.wake(issue)
    github.run_until_idle()
    assert issue.hear() == snapshot(
        "Did you mean `/ralph approve`? Nothing was done. `/ralph help` lists the commands."
    )
    assert (issue.status, agent.calls) == ("awaiting_approval", [])

    issue.label("ralph:plan-first")
    issue.unlabel("ralph:plan-first")
    github.wake(issue)
    github.run_next()
    assert issue.status == "working"


def test_a_plan_of_two_hundred_stories_fits_every_comment_and_the_pull_request(github):
    """The fake GitHub refuses a body above 65,536 characters, as GitHub does."""
    body = stories(200).replace("Story ", f"Story {'of a long and winding kind ' * 9}")
    issue = github.open_issue(body, labels=["ralph:plan-first", "ralph"])
    github.run_next()
    plan = issue.hear()
    assert "#### US-200" in plan and "- File 200 exists" in plan

    issue.comment("/ralph approve")
    github.run_until(iterations=1)

    assert "**Stories: 1 of 200 pass**" in issue.status_comment
    assert "**US-200**" in issue.status_comment
    assert "US-001" in issue.pull_request.body and issue.pull_request.body.endswith("<!-- ralph:end -->")
