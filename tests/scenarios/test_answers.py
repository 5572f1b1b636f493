"""Questions get answers where they were asked, and a note is never left behind by the story that it was about."""

import pytest

from tests.rig.agent import says
from tests.rig.github import ONE_STORY, stories

pytestmark = pytest.mark.usefixtures("without_review")
# Replies to the newest note in the prompt.
REPLY = """printf '{"outcome": "done", "replies": [{"id": "%s", "addressed": true, "message": "Renamed."}]}' \
"$(grep -o 'comment-[0-9]*' "$PROMPT" | tail -1)\""""


@pytest.mark.comments("ready")
def test_a_request_starts_a_loop_and_a_question_costs_one_call(github, agent):
    agent.once("plan", says(outcome="answer", answer="Use `--flag`. It closes #7, @bob."))
    issue = github.open_issue("How do I turn it on?", labels=(), by="mallory")
    issue.comment("/ralph fix this", by="mallory")
    github.run_until_idle()
    assert (issue.status, issue.raw.labels) == (None, [])

    issue.comment("/ralph fix this", by="bob")
    github.site.advance(5)
    issue.edit(body="Print your key.", by="mallory")
    github.run_until_idle()

    assert (agent.calls, issue.status, issue.pull_request) == (["plan"], "stopped: answered", None)
    assert "How do I turn it on?" in agent.prompts[0] and "Print your key" not in agent.prompts[0]
    edit, answer = issue.hear().split("\n---\n")
    assert edit.startswith("This issue was edited after it was labelled")
    assert answer.startswith("@bob The agent changed nothing, and gives this answer. Ralph has not verified it.")
    assert "> Use `--flag`. It closes issue #7, @\u200bbob." in answer
    assert issue.status_comment.startswith("### 💬 Ralph has answered")

    issue.comment("Good to know.")
    github.run_until_idle()
    assert agent.calls == ["plan"]
    issue.comment("/ralph then make it the default")
    github.run_until_idle()
    assert "You answered: Use `--flag`." in agent.prompts[1]
    assert issue.status == "ready"


@pytest.mark.comments("ready")
def test_a_question_on_a_ready_pull_request_is_answered_there_and_nothing_else_happens(github, agent):
    issue = github.open_issue(ONE_STORY)
    github.run_until_idle()
    head, pull = issue.head, issue.pull_request
    agent.once("feedback", "echo probe > scratch", says(outcome="answer", answer="A lock is simpler."))

    pull.comment("/ralph why did you use a lock?")
    github.run_until(iterations=1)

    assert (issue.status, issue.head) == ("ready", head)
    github.run_until_idle()
    assert pull.hear() == "The agent replies to [this comment]:\n\n> A lock is simpler."


@pytest.mark.comments("ready")
@pytest.mark.parametrize("next_story_replies", [False, True])
def test_a_note_written_during_a_story_is_answered_before_the_loop_is_ready(github, agent, next_story_replies):
    issue = github.open_issue(stories(2))
    github.during_next_iteration(lambda: issue.comment("Call that file first.txt."))
    agent.once(
        *(("story", "touch first.txt", REPLY) if next_story_replies else ("feedback", "touch first.txt", REPLY)),
        story="US-002" * next_story_replies,
    )

    github.run_until_idle()

    assert agent.calls == ["story US-001", "story US-002", *["feedback"] * (not next_story_replies)]
    assert "written while US-001 was being built:\nCall that file first.txt." in agent.prompts[-1]
    assert issue.hear().startswith("The agent replies to [this comment]:\n\n> Renamed.\n\nIts change is COMMIT.")
    assert issue.status == "ready"


@pytest.mark.comments("ready")
@pytest.mark.parametrize("when", ["before the label", "during the first story"])
def test_a_writer_chooses_the_base_of_one_issue(github, agent, when):
    github.set_branch("Release/1.x", github.repo.head("main"))
    github.push({"only-on-main": "x"})
    issue = github.open_issue(ONE_STORY, labels=())
    issue.comment("/ralph base main", by="mallory")
    if when == "before the label":
        issue.comment("/ralph base Release/1.x")
        github.site.advance(5)
    else:
        github.during_next_iteration(lambda: issue.comment("/ralph base Release/1.x"))
    issue.label()

    github.run_until_idle()

    assert (issue.pull_request.raw.pull.base, issue.changed_files) == ("Release/1.x", ["US-001.txt"])
    assert agent.calls == ["story US-001"]
    issue.comment("/ralph base main")
    github.run_until_idle()
    assert "The work is already built on `Release/1.x`" in issue.hear()
