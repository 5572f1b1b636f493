"""`ralph demo`. The slower runs are in tests/real."""

import json

import pytest

from ralph_bot.cli import main
from tests.rig.demo import AGENT, demo, git, own_project

pytestmark = pytest.mark.slow


def test_a_rehearsal_on_ones_own_repository_ends_ready_and_leaves_it_untouched(tmp_path):
    flags = own_project(tmp_path)

    def files():
        return {path: path.read_bytes() for path in (tmp_path / "project").rglob("*") if path.is_file()}

    before = files()

    done = demo(tmp_path, *flags, "--agent-command", AGENT, "--ci", "test -e hello.txt", "--json", "--keep", "kept")

    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)
    assert list(outcome) == ["status", "branch", "remote", "stories", "runs", "comments", "pull_request"]
    assert (outcome["status"], outcome["pull_request"]["draft"]) == ("ready", False)
    assert outcome["stories"] == [{"id": "US-001", "title": "Say hello", "passes": True}]
    assert {tuple(run) for run in outcome["runs"]} == {("event", "step", "api_requests", "seconds")}
    assert [run["step"] for run in outcome["runs"]][:3] == [None, "story", "review"]
    assert "1 check passed" in outcome["comments"][-1]
    delivered = git(outcome["remote"], "ls-tree", "--name-only", f"refs/heads/{outcome['branch']}")
    assert delivered.split() == ["README.md", "hello.txt"]
    assert files() == before


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--agent claude --agent-command true", "either --agent or --agent-command"),
        ("--agent nobody", "knows no agent 'nobody'"),
        ("--agent-command=", "--agent-command is empty"),
        ("--repo .", "--repo needs --issue"),
        ("--repo absent --issue empty", "absent is not a git repository"),
        ("--issue empty", "knows only the sample's issue"),
        ("--issue empty --agent-command true", "empty is empty"),
        ("--issue absent --agent-command true", "absent cannot be read"),
        ("--keep empty", "Remove it, or change --keep"),
        ("--keep empty/below", "cannot be made"),
    ],
)
def test_bad_input_is_refused_with_the_fix(flags, words, tmp_path, monkeypatch, capsys):
    (tmp_path / "empty").touch()
    monkeypatch.chdir(tmp_path)

    with pytest.raises(SystemExit) as stop:
        main(["demo", *flags.split()])

    assert stop.value.code == 2
    assert words in capsys.readouterr().err
