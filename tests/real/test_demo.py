"""`ralph demo`, as the README tells a newcomer to run it."""

from tests.rig.demo import demo, without_bubblewrap


def test_the_default_demo_needs_no_bubblewrap_and_recovers_from_a_race_a_gate_and_ci(tmp_path):
    done = demo(tmp_path, **without_bubblewrap(tmp_path / "programs"))

    assert (done.returncode, done.stderr) == (0, "")
    for words in ("scripted", "The gate test failed", "failure", "repair", "Status comment", "git log"):
        assert words in done.stdout
    # Two stories start on the same commit, so one of them loses the race.
    assert "verified again with no agent" in done.stdout
    assert done.stdout.endswith("Status: ready\n")
