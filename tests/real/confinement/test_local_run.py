"""`ralph run` and `ralph demo` with `confine = true`."""

import secrets
import shutil

import pytest

from tests.rig import demo
from tests.rig.parallel_laptop import set_up


@pytest.mark.parametrize("width", [1, 2])
def test_each_story_sees_its_own_work_tree_and_nothing_of_the_home_folder(laptop, agent, tmp_path, width):
    (laptop.home / "diary").write_text("private\n")
    keys = ("confine = true", f'writable_paths = ["{tmp_path / "agent"}"]', "setup = 'touch ~/installed'")
    set_up(laptop, 2, *keys, width=width)
    agent.always("story", '{ cat ~/diary; ls ~/installed && git log -1 --format=%an; } > "$RALPH_STORY_ID.txt"')

    said = laptop.expect(0, "run")

    assert sorted(laptop.subjects) == ["US-1: Story 1", "US-2: Story 2"]
    assert {laptop.read(f"US-{n}.txt") for n in (1, 2)} == {f"{laptop.home}/installed\nTester\n"}
    assert "gateway" not in said
    assert not (laptop.home / "installed").exists()


def test_a_blocked_host_stops_the_run_with_the_line_to_add(laptop, agent, other_host):
    set_up(laptop, 1, "confine = true", f"setup = 'curl --fail --proxytunnel {other_host.url}'", width=1)

    said = " ".join(laptop.ralph("run").output.split())

    assert f'allowed_hosts = ["{other_host.address}"]' in said
    assert f"Hosts that were blocked: {other_host.address}" in laptop.expect(0, "status")
    assert (agent.calls, other_host.requests) == ([], [])


def test_the_demo_gives_a_confined_process_only_the_shells_secrets_that_are_named_for_it(laptop):
    names = ("AGENT_TOKEN", "GATE_TOKEN", "OTHER_TOKEN")
    only = 'test "$(env | grep -Eo "^(AGENT|GATE|OTHER)_TOKEN")" = {}'.format
    keys = "confine = true\nagent_secrets = ['AGENT_TOKEN']\ngate_secrets = ['GATE_TOKEN']\n"
    laptop.commit({".ralph/config.toml": f"{keys}[quality_gates]\ntest = '{only('GATE_TOKEN')}'\n"})
    (laptop.home / "issue.md").write_text(demo.ISSUE)
    options = ["--repo", "project", "--issue", "issue.md", "--agent-command", f"{only('AGENT_TOKEN')} && {demo.AGENT}"]

    ran = demo.demo(laptop.home, *options, RALPH_CONFINE="", **{name: secrets.token_hex(12) for name in names})

    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_setup_runs_again_after_the_confined_home_folder_is_deleted(laptop, agent, tmp_path):
    keys = ("confine = true", f'writable_paths = ["{tmp_path / "agent"}"]', "setup = 'echo once >> ~/installed'")
    set_up(laptop, 3, *keys, width=1)
    agent.always("story", 'cat ~/installed > "$RALPH_STORY_ID.txt"')
    laptop.expect(1, "run", "--once")

    shutil.rmtree(laptop.clone / "1/clone.git/ralph/confined")
    laptop.expect(0, "run")

    assert [laptop.read(f"US-{n}.txt") for n in (1, 2, 3)] == ["once\n"] * 3


def test_git_follows_the_users_ignore_file(laptop, agent, tmp_path):
    (ignore := laptop.home / "ignore").write_text("local.cfg\n")
    laptop.git("config", "--global", "core.excludesFile", str(ignore))
    set_up(laptop, 1, "confine = true", f'writable_paths = ["{tmp_path / "agent"}"]', width=1)
    agent.always("story", "touch local.cfg other.cfg; git clean --dry-run > /tmp/listed; cp /tmp/listed listed.txt")

    laptop.expect(0, "run")

    assert laptop.read("listed.txt") == "Would remove other.cfg\n"
