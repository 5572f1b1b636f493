"""Commands, typed on GitHub. test_obeying.py has each one's cases."""

import pytest
from inline_snapshot import snapshot

from tests.rig.github import stories

pytestmark = pytest.mark.usefixtures("without_review")


def test_pause_stop_and_the_ways_to_go_on(github, agent):
    github.configure("max_iterations = 1")
    issue = github.open_issue(stories(3))
    github.during_next_iteration(lambda: issue.comment("  /RALPH   Pause \r\n"))
    github.run_until_idle(sweeps=0)
    assert issue.commits == ["US-001: Story 1"]
    assert issue.raw.labels == ["ralph", "ralph:paused"]

    issue.pull_request.comment("/ralph status")
    github.run_next()
    assert issue.pull_request.hear() == snapshot("""\
**Paused**: 1 of 3 stories pass, iteration 1 of 1, cost unknown.

Paused by alice. Comment `/ralph resume` to continue.\
""")

    issue.comment("/ralph resume 5 more iterations")
    github.run_next()
    assert issue.hear() == snapshot("Granted 5 more iterations. The limits are now 6 iterations and $25.00.")

    github.delivers_events = False
    github.during_next_iteration(lambda: issue.comment("/ralph stop", by="bob"))
    github.run_until(iterations=1)
    assert issue.commits == ["US-001: Story 1"]
    assert "Stopped by bob. All work is kept. Comment `/ralph resume` to continue." in issue.status_comment

    issue.comment("/ralph Prefer short names.")
    github.wake(issue)
    github.run_next()
    assert issue.hear() == snapshot(
        "Noted for when Ralph continues. Stopped by bob. All work is kept. Comment `/ralph resume` to continue."
    )

    issue.unlabel()
    github.delivers_events = True
    issue.label()
    github.run_until(iterations=1)
    assert issue.commits == ["US-001: Story 1", "US-002: Story 2"]
    assert issue.raw.labels == ["ralph", "ralph:working"]


def test_ralph_answers_what_it_cannot_do_and_ignores_what_is_quoted(github):
    idle = github.open_issue(labels=[])
    idle.comment("/ralph resume")
    github.run_until_idle()
    assert idle.hear() == (
        "Ralph is not working on this. To start it on an open issue or pull request, add the `ralph` label, "
        "or comment `/ralph` and what you want. `/ralph review` only reviews an open pull request."
    )

    issue = github.open_issue()
    github.run_next()
    github.delivers_events = False
    issue.comment("> /ralph stop\n\n```\n/ralph stop\n```\nNever type `/ralph stop`.")
    issue.comment("/ralph skip US-9\n/ralph approve\n/ralph include https://example.com/#issuecomment-1\n/ralph help")
    github.runner.execute(github.wake(issue))

    assert issue.status == "working"
    assert issue.hear() == snapshot("""\
There is no story `US-9`. The stories are: US-001, US-002.
---
No plan is waiting for approval.
---
That is not a comment on this issue or its pull request. Use **Copy link** in the comment's menu.
---
| Comment | Effect |
|---|---|
| any text | a note for the next iteration |
| `/ralph` and a request | the same, and it also wakes a finished or stuck loop |
| `/ralph status` | show the current status |
| `/ralph pause` | finish the current run, then wait |
| `/ralph stop` | cancel the current run and push nothing more; its work is kept |
| `/ralph resume [N more iterations]` | continue, with a fresh allowance if a limit was reached |
| `/ralph pause all`, `/ralph resume all` | pause or continue every loop in this repository |
| `/ralph each` | give each child issue its own loop and pull request |
| `/ralph approve` | accept the posted plan |
| `/ralph replan` | plan again, keeping the stories that pass |
| `/ralph retry [STORY]` | try a story, or whatever is stuck, again |
| `/ralph skip STORY` | leave a story out |
| `/ralph review` | post a review of the pull request, and change nothing |
| `/ralph skip review` | go on without the review by a second agent |
| `/ralph split STORY` | break a story into smaller ones |
| `/ralph include COMMENT-URL` | pass on someone else's comment as quoted material |
| `/ralph base BRANCH` | build on that branch; only before the first commit |
| `/ralph update` | merge the base into the branch now |
| `/ralph report [since DATE]` | show all of this repository's loops, results and costs |
| `/ralph lessons`, `/ralph forget lesson N` | list or delete the lessons from reviews |
| `/ralph ignore` | this comment is not meant for Ralph |

Ralph accepts notes and commands only from people with write access.\
""")


def test_a_writers_edit_reaches_the_next_iteration(github, agent):
    listed, prose = github.open_issue(stories(2)), github.open_issue("Please add it.")
    github.run_next()
    github.run_next()
    github.delivers_events = False
    listed.edit(body=stories(2).replace("File 2 exists", "File 2 is green"), by="bob")
    prose.edit(title="Add it in blue", body="Please add it, in blue.", by="bob")

    github.run_until(iterations=4)

    assert agent.calls == ["story US-001", "plan", "story US-002", "story P-1"]
    assert "File 2 is green" in agent.prompts[2]
    assert "Add it in blue" in agent.prompts[3] and "Please add it, in blue." in agent.prompts[3]
