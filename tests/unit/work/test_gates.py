"""Setup, fix and the gates."""

import pytest

from ralph_bot.loop.model.state import Origin
from tests.rig.agent import says

NOT_BROKEN = {"test": "! grep -rh error --include=*.txt ."}


def test_no_agent_starts_when_setup_fails(bench):
    bench.commit({})
    result = bench.attempt("touch $OUTSIDE/ran", setup="echo no such package; exit 3")
    assert (result.failure.fault, result.failure.detail, result.agent_ran) == ("setup", "no such package", False)
    assert "status 3" in result.failure.message
    assert not (bench.outside / "ran").exists()


def test_setup_runs_again_only_for_dependencies_and_only_its_lock_file_is_committed(bench):
    bench.commit({"package.json": "{}"})
    setup = "mkdir -p made; touch made/by-setup; if grep -q left package.json; then echo 1 > package-lock.json; fi"

    result = bench.attempt("echo 1 > made/by-agent", setup=setup)
    assert bench.phases.count("Setup") == 1
    assert bench.changed(result) == ["made/by-agent"]

    result = bench.attempt("""echo '{"left": 1}' > package.json""", setup=setup)
    assert bench.phases.count("Setup") == 2
    assert bench.changed(result) == ["package-lock.json", "package.json"]

    result = bench.attempt("echo bad > package.json", setup="! grep bad package.json")
    assert result.failure.fault == "gate"
    assert "after the change" in result.failure.message


def test_what_fix_does_is_gated_and_committed_whatever_its_status(bench):
    bench.commit({})
    result = bench.attempt("echo error > a.txt", fix="echo tidy > a.txt; touch log; exit 1", quality_gates=NOT_BROKEN)
    assert result.failure is None
    assert (bench.changed(result), bench.file(result, "a.txt")) == (["a.txt"], b"tidy\n")


def test_what_fix_does_to_protected_paths_is_undone_and_what_the_agent_does_to_them_is_offered(bench):
    workflow = ".github/workflows/ci.yml"
    bench.commit({workflow: "on: push\n"})
    settings = {"fix": f"echo tidy | tee -a a.txt {workflow}", "quality_gates": {"same": f"! grep tidy {workflow}"}}

    result = bench.attempt("touch a.txt", **settings)

    assert (result.failure, bench.changed(result), bench.file(result, "a.txt")) == (None, ["a.txt"], b"tidy\n")
    assert bench.attempt(f"echo mine >> {workflow}", **settings).offered[0].text == "on: push\nmine\n"


def test_each_key_of_a_gate(bench):
    bench.commit({"web/here": ""})
    gates = {
        "placed": {"cmd": 'test -e here -a "$MODE" = ci', "working_dir": "web", "env": {"MODE": "ci"}},
        "advisory": {"cmd": "echo untidy; false", "blocking": False},
        "slow": {"cmd": "sleep 600", "timeout": 0.1, "blocking": False},
        "elsewhere": {"cmd": "false", "paths": ["docs/"]},
        "concerned": {"cmd": "true", "paths": ["*.txt"]},
        "lost": {"cmd": "true", "working_dir": "nowhere", "blocking": False},
    }
    result = bench.attempt("touch web/a.txt", quality_gates=gates)
    assert result.failure is None
    assert [gate.verdict for gate in result.gates] == ["passed", "failed", "timed_out", "skipped", "passed", "failed"]
    assert result.gates[1].output == "untidy"
    assert "nowhere" in result.gates[5].output


def test_gates_see_only_the_commit_and_their_writes_are_discarded(bench):
    bench.commit({".gitignore": "*.local\n", "kept": "old"})
    gates = {
        "scribbles": "echo gate > a.txt; echo gate > litter; rm kept; git add -A",
        "looks": "grep agent a.txt && test -e kept -a ! -e litter -a ! -e needed.local -a ! -e empty",
    }
    result = bench.attempt("echo agent > a.txt; touch needed.local; mkdir empty", quality_gates=gates)
    assert result.failure is None
    assert (bench.changed(result), bench.file(result, "a.txt")) == (["a.txt"], b"agent\n")


def test_the_next_attempt_learns_that_an_ignored_file_was_left_out(bench):
    bench.commit({".gitignore": "lib/\n"})
    gates = {"test": "test ! -e a || test -e lib/needed"}
    result = bench.attempt("mkdir lib; touch a lib/needed; git add -f lib", quality_gates=gates)
    assert result.failure.detail.splitlines()[0].endswith("which are ignored or hold credentials: lib")


def test_a_gate_is_already_broken_only_if_it_fails_in_the_same_way_without_the_change(bench):
    bench.commit({"old.txt": "error: old\n"})
    same = bench.attempt("touch a", quality_gates=NOT_BROKEN)
    assert same.gates[0].already_broken
    assert "already broken" in same.failure.message

    worse = bench.attempt("echo error: new > new.txt", quality_gates=NOT_BROKEN)
    assert not worse.gates[0].already_broken
    assert "error: new" in worse.failure.detail
    assert bench.changed(worse) == ["new.txt"]


def test_a_stale_build_does_not_make_a_gate_look_already_broken(bench):
    bench.commit({".gitignore": "dist/\n", "source": "fine"})
    gates = {"build": "mkdir -p dist; cp source dist/out", "test": "! grep error dist/out"}
    result = bench.attempt("echo error > source", quality_gates=gates)
    assert result.failure.message == "The gate test failed."


def test_the_plans_own_command_is_a_gate(bench):
    bench.commit({})
    bench.state.plan.verify_command = "test ! -e a"
    assert bench.attempt("touch a", proof="off").failure.message == "The gate verifyCommand failed."


def test_a_gate_that_ran_no_tests_is_flagged(bench):
    bench.commit({"test_nothing.py": ""})
    result = bench.attempt("touch a", quality_gates={"test": "python -m unittest || test $? = 5", "lint": "true"})
    assert [gate.ran_no_tests for gate in result.gates] == [True, False]


@pytest.mark.parametrize(
    ("agent", "fault", "named"),
    [
        ("echo error > a.txt", "gate", "test"),
        ("echo error > a.txt; git add -A; git commit -qm Done", "gate", "test"),
        ("echo error > a.txt; echo 'exit 0' > check.sh", "weakened", "check.sh"),
        ("echo error > a.txt; echo > .ralph/config.toml", "protected", ".ralph/config.toml"),
        ("mkdir -p .github/workflows; touch .github/workflows/x.yml", "protected", ".github/workflows/x.yml"),
        ("mv .ralph elsewhere; ln -s elsewhere .ralph", "protected", ".ralph"),
        ("mkdir db; touch db/1.sql", "protected", "db/1.sql"),
        ("touch 1 2 3 4", "too_large", "max_changed_files"),
        ("seq 101 > long", "too_large", "max_changed_lines"),
        ("touch a; exit 1", "agent", "status 1"),
        ("touch a; rm -rf .git", "agent", "work tree"),
    ],
)
def test_a_claim_of_success_does_not_pass(bench, agent, fault, named):
    bench.commit({"check.sh": NOT_BROKEN["test"], ".ralph/config.toml": "# Gates\n"})
    # As in a local run, which cannot offer protected files as a diff.
    bench.state.origin = Origin.LOCAL
    limits = {"protected_paths": ["db/"], "max_changed_files": 3, "max_changed_lines": 100}
    result = bench.attempt(says(outcome="done"), agent, quality_gates={"test": "bash check.sh"}, **limits)
    assert (result.failure.fault, result.agent_ran) == (fault, True)
    assert named in result.failure.message
    assert not (fault == "protected" and named in bench.changed(result))


def test_an_agent_that_hangs_fails_and_is_not_gated(bench):
    bench.commit({})
    result = bench.attempt(says(outcome="done"), "sleep 600", agent_timeout=0.2, quality_gates=NOT_BROKEN)
    assert (result.failure.fault, result.gates) == ("timeout", [])


def test_an_agent_that_changes_nothing_gives_no_tree_and_is_held_to_the_storys_command(bench):
    bench.commit({})
    assert bench.attempt(says(outcome="done")).tree is None
    bench.story.verify = "test -e feature"
    assert bench.attempt(says(outcome="done")).failure.fault == "unproven"


def test_kept_files_are_this_runs_own_reached_through_no_link_and_hold_no_secret(bench):
    bench.env["DB_PASSWORD"] = "correct-horse-battery"
    (bench.outside / "private.png").write_text("private")
    bench.commit({"web/shots/committed.png": "old"})
    command = """echo picture > 'shots/a:b.png'; echo log > other.log; echo $DB_PASSWORD > shots/leak.png
        ln -s $OUTSIDE/private.png shots/link.png; ln -s $OUTSIDE shots/folder; touch $OUTSIDE/private.png
        yes $DB_PASSWORD | head -50 > headers; python -m zipfile -c shots/trace.zip headers; exit 1"""
    gate = {"cmd": command, "working_dir": "web", "keep": ["shots/**"], "blocking": False}

    result = bench.attempt("touch a", quality_gates={"browser": gate}, gate_secrets=["DB_PASSWORD"])

    assert result.gates[0].kept_files == ["gates/browser/shots/a_b.png"]
    assert [path.read_text() for path in bench.out.rglob("*") if path.is_file()] == ["picture\n"]
    assert bench.changed(result) == ["a"]
    assert sum("is not kept" in line for line in bench.lines) == 2
