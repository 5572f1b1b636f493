"""Pull requests that carry their own proof, and what a hosted attempt lets in and out."""

import subprocess

import pytest

from tests.rig.agent import says
from tests.rig.github import ONE_STORY
from tests.rig.projects import PYTHON, show_regression_and_review


@pytest.mark.comments("ready")
def test_on_python_a_broken_story_reopens_and_a_missed_requirement_is_built(github, agent):
    show_regression_and_review(github, agent, PYTHON)


def test_binary_files_renames_modes_links_and_any_name_arrive_intact(github, agent):
    agent.once(
        "story",
        "printf '\\0\\377\\r\\n' > bin; chmod +x bin; mv README.md 'lisez-moi é.md'; ln -s bin link",
        "git add -A; git -c user.name=A -c user.email=a@example.com commit -qm Mine",
        "echo latin > $(printf 'caf\\351'); echo lines > $'two\\nlines'",
        f"git add -A; git write-tree > {github.site.folder}/tree",
    )
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=1)

    assert issue.commits == ["US-001: Story 1"]
    assert github.repo.storage.objects.tree_of(issue.head) == (github.site.folder / "tree").read_text().strip()


def test_no_token_reaches_the_agent_or_a_gate_and_a_secret_leaves_no_trace(github, agent):
    seen, key, password = github.site.folder / "seen", "sk-ant-0123456789abcdef", "correct-horse-battery"
    github.runner.env.update(ANTHROPIC_API_KEY=key, DB_PASSWORD=password)
    look = f"{{ env; git config --list; }} > {seen}"
    github.configure('gate_secrets = ["DB_PASSWORD"]', f'[quality_gates.look]\ncmd = "{look}-by-gate"')
    agent.once("story", "base64 <<< $ANTHROPIC_API_KEY > leak.txt", 'echo "It is $ANTHROPIC_API_KEY"')
    agent.once("story", f"{look}-by-agent", "touch fine", says(outcome="done"))
    issue = github.open_issue(ONE_STORY)

    github.run_until(iterations=2)

    assert "leak.txt holds the value of ANTHROPIC_API_KEY" in agent.prompts[1]
    assert issue.changed_files == ["fine"]
    objects = subprocess.check_output(
        ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=github.repo.storage.objects.git.path
    )
    assert b"leak.txt\0" not in objects and b"+++ b/leak.txt" not in objects and key.encode() not in objects
    assert not any(key in run.log for run in github.repo.runs)
    by_agent, by_gate = (seen.with_name(f"seen-by-{who}").read_text() for who in ("agent", "gate"))
    assert (key in by_agent, password in by_agent, key in by_gate, password in by_gate) == (True, False, False, True)
    for forbidden in (*github.site.tokens, "GITHUB_OUTPUT", "GITHUB_ENV", "ACTIONS_RUNTIME", "extraheader"):
        assert forbidden not in by_agent + by_gate
