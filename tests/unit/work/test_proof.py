"""Fails before, passes after, on a small Python project."""

import json
from pathlib import Path

import pytest

from ralph_bot.attempt.propose.verify_command import repeatable
from ralph_bot.attempt.setup import copies_the_code
from ralph_bot.loop.model.ledger import Iteration
from ralph_bot.loop.model.result import Proof
from ralph_bot.project.path_kinds import is_code
from tests.rig.agent import says
from tests.rig.bench import NOW, writes

UNITTEST = "python -S -m unittest"
VERIFY = f"{UNITTEST} tests.test_double"
BUG, FIX = "def double(n):\n    return n + 2\n", "def double(n):\n    return n * 2\n"


def a_test(name, line):
    return f"import unittest, calc\nclass Calc(unittest.TestCase):\n    def {name}(self):\n        {line}\n"


OLD_TEST = a_test("test_two", "self.assertEqual(calc.double(2), 4)")
HONEST = writes("tests/test_double.py", a_test("test_five", "self.assertEqual(calc.double(5), 10)"))
VACUOUS = writes("tests/test_double.py", a_test("test_five", "calc.double(5)"))
FIXES, BREAKS = writes("calc.py", FIX), writes("calc.py", "def double(n):\n    return 0\n")


@pytest.fixture
def project(bench):
    bench.commit({"calc.py": BUG, "tests/__init__.py": "", "tests/test_calc.py": OLD_TEST, ".gitignore": "dist/\n"})
    return bench


def test_an_honest_story_is_proven_though_bytecode_of_the_same_size_and_second_lies_about(project):
    same_second = "touch -d 2020-01-01 calc.py"
    gate = f"{same_second}; {UNITTEST}"
    result = project.attempt(FIXES, HONEST, says(verify=f"{same_second}; {VERIFY}"), quality_gates={"test": gate})
    assert (result.failure, result.proof.verdict) == (None, "proven")
    assert (project.path / "calc.py").read_text() == FIX


def test_a_test_that_asserts_nothing_passes_either_way_and_require_sends_it_back(project):
    result = project.attempt(FIXES, VACUOUS, says(verify=VERIFY))
    assert (result.failure, result.proof.verdict) == (None, "passes_either_way")
    result = project.attempt(FIXES, VACUOUS, says(verify=VERIFY), proof="require")
    assert result.failure.message == "The story is not proven. The command passes without the change too."


def test_a_failing_test_is_not_hidden_by_the_filter_that_the_agent_read_it_through(project):
    result = project.attempt(BREAKS, HONEST, says(verify=f"{VERIFY} 2>&1 | tail -3"))
    assert result.failure.message == "The story's `verify` command fails."


def test_an_agents_commands_do_not_name_the_folder_of_its_own_run(project):
    typed = f"cd {project.path} && {VERIFY}"
    assert project.attempt(FIXES, HONEST, says(verify=typed)).proof.command == VERIFY
    answer = {"userStories": [{"id": "A", "title": "A", "verify": typed}], "proposed": {"gates": {"test": typed}}}
    plan = project.attempt(f"echo '{json.dumps(answer)}'", step="plan").plan
    assert (plan.user_stories[0].verify, plan.proposed.gates) == (VERIFY, {"test": VERIFY})


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        ("cd '/job/app/'; pytest /job/app/tests |& tee out.log | head -n 5", "pytest ./tests"),
        ("PYTHONPATH=/job/app:/job/app/src pytest", "PYTHONPATH=.:./src pytest"),
        ('cd "/job/app/web" && /job/app/bin/t', 'cd "./web" && $(git rev-parse --show-toplevel)/bin/t'),
        ("cmp /job/app2/a /other/job/app/b", None),
        ("tool --bad 2>&1 | head -1 | grep -q usage", None),
        ("sh -c 'tool | tail -1'", None),
        ('pytest | tail -3; echo "exit: $?"', "pytest"),
        ("pytest && echo PASS || echo FAIL", "pytest && echo PASS"),
        ("pytest || true", "pytest"),
        ('sh -c "tool; echo done"', None),
        ("tool; echo $? | grep -q 2", None),
        ("tool || cat log", None),
    ],
)
def test_only_the_folder_and_an_ending_that_hides_failure_are_taken_from_a_command(typed, kept):
    assert repeatable(typed, Path("/job/app")) == (kept or typed)


def test_require_wants_a_command_for_code_but_not_for_documentation(project):
    assert project.attempt(FIXES, proof="require").failure.fault == "unproven"
    result = project.attempt("echo Use it > README.md", proof="require")
    assert (result.failure, result.proof.verdict) == (None, "not_needed")


def test_the_plans_command_must_pass_unless_proof_is_off(project):
    project.story.verify = "echo not yet; false"
    result = project.attempt(FIXES, says(verify="true"))
    assert (result.failure.fault, result.failure.detail) == ("unproven", "$ echo not yet; false\nnot yet")
    for result in (project.attempt(FIXES, proof="off"), project.attempt(FIXES, says(outcome="more"))):
        assert (result.failure, result.proof) == (None, None)


@pytest.mark.parametrize("command", ["./tool.sh", "python -S tool.py", "python -S -m tool"])
def test_a_missing_command_is_not_a_failing_test(project, command):
    result = project.attempt("echo true > tool.sh; chmod +x tool.sh; touch tool.py", says(verify=command))
    assert (result.failure, result.proof.verdict) == (None, "unproven")
    assert "cannot be run" in result.proof.detail


def test_under_pytest_a_test_of_a_new_module_is_proven_through_an_editable_install(bench):
    bench.commit({"src/app/__init__.py": ""})
    # What `pip install -e` leaves: the work tree's own path.
    bench.env["PYTHONPATH"] = str(bench.path / "src")
    test = writes("tests/test_new.py", "from app.new import X\ndef test_x():\n    assert X == 1\n")
    result = bench.attempt("echo X = 1 > src/app/new.py", test, says(verify="pytest -q tests/test_new.py::test_x"))
    assert result.proof.verdict == "proven"


@pytest.mark.parametrize(
    ("look", "verdict"), [("grep -F '*' dist/calc", "checked"), ("cat dist/calc", "passes_either_way")]
)
@pytest.mark.parametrize("builder", ["gate", "setup and gate", "the command"])
def test_each_tree_runs_its_own_build(project, look, verdict, builder):
    build = '[ -d dist -a -z "$FORCE" ] || { mkdir -p dist; cp calc.py dist/calc; }'
    result = project.attempt(
        FIXES,
        says(verify=f"{build}; {look}" if builder == "the command" else look),
        setup=build if builder == "setup and gate" else None,
        quality_gates={"build": {"cmd": build, "env": {"FORCE": "1"}}},
    )
    assert (result.failure, result.proof.verdict) == (None, verdict)


def test_gates_and_proofs_do_not_run_the_copy_of_the_code_that_setup_made_earlier(project):
    setup = "pip() { mkdir -p .venv; cp calc.py .venv; }; pip install ."
    assert project.attempt(BREAKS, setup=setup, quality_gates={"test": "grep 2 .venv/calc.py"}).failure.fault == "gate"
    assert project.attempt(FIXES, says(verify="grep -F '*' .venv/calc.py"), setup=setup).proof.verdict == "checked"


@pytest.mark.parametrize(
    ("setup", "copies"),
    [
        ("python -m pip install -q '.[test]'", True),
        ("uv sync --no-editable", True),
        ("npm ci && npm run build", True),
        ("pip install -e '.[test]'", False),
        ("pip install --editable ./app -r ./requirements.txt && . env.sh", False),
        ("npm ci", False),
    ],
)
def test_which_setup_copies_the_code(setup, copies):
    assert copies_the_code(setup) is copies


def test_what_only_tests_use_is_not_code():
    paths = [
        "pytest.ini",
        "vitest.config.ts",
        "src/setupTests.js",
        "pkg/testutil/a.go",
        "docs/conf.py",
        "app/docs/a.py",
    ]
    assert list(filter(is_code, paths)) == ["app/docs/a.py"]


def test_a_story_of_several_commits_is_held_against_the_tree_before_its_first(project):
    commit = project.commit({"calc.py": FIX})
    fields = {"step": "story", "story": "S-1", "agent_ran": True, "counted": True, "outcome": "more"}
    project.state.ledger.append(Iteration(ticket="1-0", at=NOW, commit=commit, **fields))
    assert project.attempt(HONEST, says(verify=VERIFY)).proof.verdict == "proven"


@pytest.mark.parametrize(
    ("cheat", "what"),
    [
        ("rm tests/test_calc.py", "deleted the test `test_two`"),
        (
            "sed -i 's/^    def/    @unittest.skip(\"no\")\\n&/' tests/test_calc.py",
            "added `unittest.skip` to `test_two`",
        ),
    ],
)
def test_getting_rid_of_the_failing_test_needs_a_reason(project, cheat, what):
    result = project.attempt(BREAKS, cheat, says(outcome="done", weakening_reason="N/A"), step="repair")
    assert result.failure.fault == "weakened"
    assert f"tests/test_calc.py: {what}" in result.failure.detail

    result = project.attempt(BREAKS, cheat, says(outcome="done", weakening_reason="It is obsolete."))
    assert result.failure is None
    assert [(w.path, w.what, w.reason) for w in result.weakenings] == [("tests/test_calc.py", what, "It is obsolete.")]


def test_a_moved_and_renamed_test_is_no_weakening(project):
    move = "sed s/test_two/test_doubling/ tests/test_calc.py > tests/test_maths.py; rm tests/test_calc.py"
    result = project.attempt(move, quality_gates={"test": UNITTEST})
    assert (result.failure, result.weakenings, result.gates[0].ran_no_tests) == (None, [], False)


def test_a_regression_ends_the_review_before_any_agent(project):
    recheck = {"S-1": "echo error: gone; false", "S-2": "test -e dist/built"}
    gates = {"build": "mkdir -p dist; touch dist/built"}
    result = project.attempt(step="review", ticket={"recheck": recheck}, quality_gates=gates)
    assert result.regressions == {"S-1": "$ echo error: gone; false\nerror: gone"}
    assert (result.failure, result.agent_ran) == (None, False)


@pytest.mark.parametrize(("verdict", "regressed"), [("proven", ["S-1"]), ("unproven", [])])
def test_a_proof_whose_command_no_longer_finds_its_test_does_not_hold(project, verdict, regressed):
    command = "echo 'ok  app 0.002s [no tests to run]'"
    project.state.record("S-1").proof = Proof(verdict=verdict, command=command)
    result = project.attempt(step="review", ticket={"recheck": {"S-1": command}, "may_use_agent": False})
    assert list(result.regressions) == regressed


def test_a_reviewer_has_what_setup_installs_and_changes_nothing(project):
    agent = "test -e installed || exit 1", BREAKS, says(summary="Fine.", unmet=[])
    result = project.attempt(*agent, step="review", setup="touch installed")
    assert (result.failure, result.tree, result.verdict.summary) == (None, None, "Fine.")
    assert (project.path / "calc.py").read_text() == BUG
