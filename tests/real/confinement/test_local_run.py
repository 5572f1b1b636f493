"""`ralph run` with `confine = true`."""

import pytest

from tests.rig.parallel_laptop import has_no_story_trees, set_up


@pytest.mark.parametrize("width", [1, 2])
def test_each_story_sees_its_own_work_tree_and_nothing_of_the_home_folder(laptop, agent, tmp_path, width):
    (laptop.home / "diary").write_text("private\n")
    keys = ("confine = true", f'writable_paths = ["{tmp_path / "agent"}"]', "setup = 'touch ~/installed'")
    set_up(laptop, 2, *keys, width=width)
    agent.always("story", '{ cat ~/diary; ls ~/installed && git log -1 --format=%an; } > "$RALPH_STORY_ID.txt"')

    said = laptop.expect(0, "run")

    assert sorted(laptop.subjects) == ["US-1: Story 1", "US-2: Story 2"]
    assert {laptop.read(f"US-{n}.txt") for n in (1, 2)} == {f"{laptop.home}/installed\nTester\n"}
    assert "keeps its credential behind the allowlist" in " ".join(said.split())
    assert not (laptop.home / "installed").exists()
    assert width == 1 or has_no_story_trees(laptop)


def test_a_blocked_host_stops_the_run_with_the_line_to_add(laptop, agent, other_host):
    set_up(laptop, 1, "confine = true", f"setup = 'curl --fail --proxytunnel {other_host.url}'", width=1)

    said = " ".join(laptop.ralph("run").output.split())

    assert f'allowed_hosts = ["{other_host.address}"]' in said
    assert f"Hosts that were blocked: {other_host.address}" in laptop.expect(0, "status")
    assert (agent.calls, other_host.requests) == ([], [])
