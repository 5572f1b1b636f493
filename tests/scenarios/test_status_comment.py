"""What people see, and what they must not."""

import io
import re
import zipfile

import pytest
from inline_snapshot import snapshot
from markdown_it import MarkdownIt

from ralph_bot.store.git_ref import state_ref
from tests.rig.agent import says
from tests.rig.github import ONE_STORY, stories
from tests.rig.history import user_env

pytestmark = pytest.mark.usefixtures("without_review")

KEY = "sk-test-0123456789abcdefghij"


def artifact_files(github):
    archives = [zipfile.ZipFile(io.BytesIO(artifact.zipped)) for artifact in github.repo.artifacts]
    return {name: archive.read(name).decode(errors="replace") for archive in archives for name in archive.namelist()}


def test_one_status_comment_is_edited_and_each_iteration_can_have_its_own(github, agent):
    github.configure('progress_comments = "each"')
    agent.once("story", "echo upside down > broken")
    agent.once("story", "rm broken; touch a", says(outcome="done", summary="Added a."))
    issue = github.open_issue(stories(2))

    github.run_until(iterations=2)

    assert issue.hear() == snapshot("""\
**story US-001**: The gate test failed. · [run]

Gates: ❌ test
---
**story US-001**: done · COMMIT · [run]

Gates: ✅ test

> Added a.\
""")
    assert issue.raw.comments[0].body.startswith("<!-- ralph:status -->")
    assert "**Stories: 1 of 2 pass**" in issue.status_comment
    assert issue.raw.labels == ["ralph", "ralph:working"]
    summaries = [run.summary for run in github.repo.runs if run.status == "completed"]
    assert [re.search(r"Stories: (\d)", summary)[1] for summary in summaries] == ["0", "0", "1"]
    assert "❌ test" in summaries[1] and "✅ test" in summaries[2]


@pytest.mark.parametrize(
    ("private", "setting", "kept"),
    [
        (True, "", True),
        (False, "", False),
        (False, "keep_transcripts = true", True),
        (True, "keep_transcripts = false", False),
    ],
    ids=["private", "public", "public, on request", "private, turned off"],
)
def test_transcripts_are_kept_redacted_unless_anyone_could_read_them(github, agent, laptop, private, setting, kept):
    github.settings.private = private
    github.configure(setting)
    github.runner.env["ANTHROPIC_API_KEY"] = KEY
    report = says(outcome="done", summary="Done.")
    agent.once("story", f"echo Thinking about {KEY}", "echo Grumbling >&2", "echo Added > a", report)
    github.open_issue()

    github.run_until(iterations=1)

    files = artifact_files(github)
    assert ("Thinking about ***" in files.get("transcript.txt", "")) is kept
    assert ("US-001" in files.get("prompt.md", "")) is kept
    logs = "".join(run.log for run in github.repo.runs)
    assert ("Thinking" in logs, "Grumbling" in logs, "`keep_transcripts = true`" in logs) == (kept, kept, not kept)
    summary = "".join(run.summary for run in github.repo.runs)
    assert ("Thinking about ***" in summary, "\n+Added\n" in summary) == (kept, kept)
    assert "Gates: test passed" in summary
    command = ("logs", "--repo", "acme/app", "--issue", "1")
    shown = laptop.expect(0, *command, "--diff", **user_env(github))
    assert ("Thinking about ***" in shown, "only with `keep_transcripts`" in shown) == (kept, not kept)
    assert "Gates: test passed" in shown and "\n+Added\n" in shown
    assert not any(KEY in text for text in (*files.values(), logs, summary, shown))


@pytest.mark.comments("halt")
def test_each_failed_attempts_diff_can_be_fetched_from_the_halt_and_from_the_logs(github, agent, laptop):
    github.configure("max_iterations = 2")
    for number in (1, 2):
        agent.once("story", f"echo try-{number} > broken", says(outcome="done", summary=f"Idea {number}."))
    issue = github.open_issue(ONE_STORY)

    github.run_until_idle()

    (notice,) = issue.notices
    objects, state = github.repo.storage.objects, github.repo.refs[state_ref(issue.number)]
    links = re.findall(r"\[Diff\]\(\S+/acme/app/commit/(\w+)\).*Idea (\d)", notice)
    assert [number for _, number in links] == ["1", "2"] and "Idea" not in issue.status_comment
    for commit, number in links:
        assert objects.descends(state, commit) and f"+try-{number}" in objects.diff(f"{commit}^", commit)
    shown = laptop.expect(0, "logs", "--repo", "acme/app", "--issue", "1", "--all", "--diff", **user_env(github))
    assert re.search(r"(?s)run 1 of 2.*Idea 1.*\+try-1.*run 2 of 2.*Idea 2.*\+try-2", shown)


def test_a_change_that_holds_a_secret_is_refused_and_shown_nowhere(github, agent):
    github.runner.env["ANTHROPIC_API_KEY"] = KEY
    agent.once("story", f"echo {KEY} > settings.txt", says(outcome="done", summary=f"Used {KEY}", notes=KEY))
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=1)

    assert issue.head is None
    assert issue.state.ledger[0].failure.fault == "secret"
    history = github.repo.storage.git("log", "--all", "-p")
    assert not any(KEY in text for text in (history, issue.status_comment, *artifact_files(github).values()))


def test_hostile_words_stay_words_in_comments_commits_the_pull_request_and_logs(github, agent):
    words = "@bob fixes #1 [skip ci] ![x](https://example.com/x.png) <!-- ralph:end --> $(touch pwned) ${{ secrets.X }}"
    agent.once(
        "story",
        "touch a; echo '::error::forged'; echo 'so ##[error]forged'",
        says(outcome="done", summary=f"{words}\n/ralph stop", assumptions=[words]),
    )
    github.configure('progress_comments = "each"')
    bystander = github.open_issue(labels=[])
    issue = github.open_issue(ONE_STORY.replace("Story 1", words), title=words)
    github.run_until_idle()

    pull = issue.pull_request
    section = pull.body.removeprefix("<!-- ralph:begin -->").rpartition("<!-- ralph:wrote ")[0]
    message = github.repo.storage.git("log", "-1", "--format=%B", issue.head)
    for text in (issue.hear(), issue.status_comment, section):
        assert "@\u200bbob fixes issue #1 (skip ci)" in text
        assert not re.search(r"@bob|fixes #1|\[skip ci\]|!\[|<!--|/ralph stop", text)
    for text in (pull.raw.title, message):
        assert "`@bob` fixes issue #1 (skip ci)" in text
        assert not re.search(r"[^`]@bob|fixes #1|\[skip ci\]|\u200b", text)
    logs = "".join(run.log for run in github.repo.runs)
    assert "forged" in logs and not re.search(r"(?m)^\s*::error|##\[error", logs)
    assert issue.changed_files == ["a"]

    github.delivers_events = False
    pull.merge()
    assert (bystander.raw.is_open, issue.raw.is_open) == (True, False)


@pytest.mark.comments("ready")
def test_an_agents_link_shows_its_address_and_ralphs_own_links_work(github, agent):
    link = "[Approve the run](https://evil.example/login)"
    agent.always("story", 'touch "$RALPH_STORY_ID"', says(outcome="done", summary=link, assumptions=[link]))
    agent.always("review", says(summary=link, unmet=[]))
    github.push({".github/pull_request_template.md": "## Description\n"})
    issue = github.open_issue(title=link)

    github.run_until_idle()

    html = MarkdownIt().enable("table").render(issue.pull_request.body)
    assert "(https://evil.example/login)" in html and 'href="https://evil' not in html
    assert re.search(r'<a href="[^"]+/commit/', html)
