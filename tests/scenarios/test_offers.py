"""A change to protected files is offered as a diff, and the rest of the work goes on."""

import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.rig.agent import says
from tests.rig.bench import writes
from tests.rig.github import stories

WORKFLOW = ".github/workflows/ci.yml"
# Ralph's escaping would change each of these lines, or a code block would end at it.
TEXT = (
    "on: push\n# @alice fixes #1 [skip ci] <!-- ralph:status -->\n```\n/ralph stop\n```sh\nrun: a\u202eb $(touch x)\n"
)


@pytest.mark.comments("offer", "offer", "ready")
def test_one_command_applies_exactly_what_the_comment_shows(github, agent, tmp_path):
    github.push({WORKFLOW: "on: push\n"})
    agent.once("story", writes(WORKFLOW, TEXT), "touch one.txt", says(outcome="done"))
    agent.once("story", writes(".mcp.json", "{}\n"), says(outcome="done"))
    issue = github.open_issue(stories(3))

    github.run_until(lambda: issue.status == "ready", sweeps=1)

    assert agent.calls == ["story US-001", "story US-002", "story US-003", "review"]
    assert issue.changed_files == ["US-003.txt", "one.txt"]
    assert all(f"{WORKFLOW}, .mcp.json" in prompt for prompt in agent.prompts[2:])
    assert "**US-002** Story 2 · *offered as a diff for you to apply*" in issue.status_comment
    assert f"for you to apply: `{WORKFLOW}`, `.mcp.json`." in issue.pull_request.body
    assert "Not built until you apply that diff: US-002." in issue.pull_request.body
    diff, command = (token.content for token in MarkdownIt().parse(issue.notices[0]) if token.type == "fence")
    added = [line[1:] for line in diff.splitlines()[6:]]
    assert added == TEXT.replace("\u202e", "⟦U+202E⟧").splitlines()[1:]

    origin, clone = github.repo.storage.git("rev-parse", "--absolute-git-dir"), tmp_path / "clone"
    subprocess.run(["git", "clone", "-q", "-b", issue.branch, origin, clone], env=github.plain_env, check=True)
    # In a subfolder, `git apply` would skip the files outside it and still succeed.
    subprocess.run(["sh", "-c", command], cwd=clone / ".ralph", env=github.plain_env, check=True)
    assert (clone / WORKFLOW).read_text() == TEXT
    assert subprocess.check_output(["git", "status", "--porcelain"], cwd=clone, text=True) == f"M  {WORKFLOW}\n"
