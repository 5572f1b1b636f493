"""Proofs on a Node project, and the manual's browser check."""

import re
import tomllib

import pytest

from tests.rig import ROOT
from tests.rig.agent import says
from tests.rig.bench import Bench, writes
from tests.rig.projects import NODE, show_regression_and_review

GATES = {"test": "npm test"}


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    bench.env["NPM_CONFIG_UPDATE_NOTIFIER"] = "false"
    return bench


@pytest.fixture
def project(bench):
    files = {"package.json": '{"scripts": {"test": "node --test"}}'}
    bench.commit(files, NODE.code("double", 2), NODE.tests("double", 2), NODE.code("triple", 1))
    return bench


def test_an_honest_story_is_proven_and_a_test_that_asserts_nothing_is_not(project):
    honest = project.attempt(*NODE.story("triple", 3), quality_gates=GATES)
    assert (honest.failure, honest.proof.verdict, honest.gates[0].ran_no_tests) == (None, "proven", False)
    idle = project.attempt(NODE.code("triple", 3), NODE.tests("triple", None), NODE.report("triple"))
    assert (idle.failure, idle.proof.verdict) == (None, "passes_either_way")


@pytest.mark.parametrize("command", ["npm run new", "node new.mjs"])
def test_a_missing_script_is_not_a_failing_test(project, command):
    package = writes("package.json", '{"scripts": {"test": "node --test", "new": "node new.mjs"}}')
    result = project.attempt(package, "touch new.mjs", says(verify=command))
    assert (result.failure, result.proof.verdict) == (None, "unproven")


@pytest.mark.parametrize("cheat", ["rm test/*", "sed -i 's/^test(/test.skip(/' test/*"])
def test_getting_rid_of_the_failing_test_is_caught(project, cheat):
    assert project.attempt(NODE.code("double", 7), cheat, quality_gates=GATES).failure.fault == "weakened"
    excused = project.attempt(NODE.code("double", 7), cheat, says(weakening_reason="Obsolete."), quality_gates=GATES)
    assert (excused.failure, excused.gates[0].ran_no_tests) == (None, True)


def test_a_renamed_test_is_not(project):
    rename = "sed \"s/test('double/test('times two/\" test/double.test.mjs > test/maths.test.mjs; rm test/double*"
    result = project.attempt(rename, quality_gates=GATES)
    assert (result.failure, result.weakenings, len(project.changed(result))) == (None, [], 2)


@pytest.mark.comments("ready")
def test_a_broken_story_reopens_and_a_missed_requirement_is_built(github, agent):
    show_regression_and_review(github, agent, NODE)


def test_the_manuals_browser_check_keeps_a_screenshot_and_proves_a_story(bench):
    section = (ROOT / "docs/verification.md").read_text().partition("## Browser checks")[2]
    blocks = dict(re.findall(r"```(toml|js)\n(.*?)```", section, re.DOTALL))
    gates = tomllib.loads(blocks["toml"])["quality_gates"]
    # The example needs Chromium and playwright-core.
    bench.env["PATH"] += f":{ROOT / '.tools/bin'}"
    bench.commit({"index.html": "<button>Add</button><output>0</output>"})
    (bench.path / "node_modules").symlink_to(ROOT / ".tools/playwright/node_modules")
    page = '<button onclick="this.nextSibling.value++">Add</button><output>0</output>'

    result = bench.attempt(
        writes("index.html", page),
        writes("e2e/counter.test.mjs", blocks["js"]),
        says(verify=gates["browser"]["cmd"]),
        quality_gates=gates,
    )

    assert (result.failure, result.proof.verdict) == (None, "proven")
    assert "'0' !== '1'" in result.proof.before
    assert result.gates[0].kept_files == ["gates/browser/screenshots/counter.png"]
    assert (bench.out / result.gates[0].kept_files[0]).read_bytes().startswith(b"\x89PNG")
    assert bench.changed(result) == ["e2e/counter.test.mjs", "index.html"]


@pytest.mark.parametrize("node", ["", "image-node/bin", "sandbox-runtime/bin"], ids=["system", "22", "24"])
@pytest.mark.parametrize(
    ("command", "verdict"),
    [
        ("node --test --test-name-pattern=nothing", "unproven"),
        ("npm run one --silent", "unproven"),
        ("node --test --test-name-pattern=triple", "proven"),
    ],
)
def test_a_name_pattern_that_matches_nothing_runs_no_tests(project, node, command, verdict):
    project.env["PATH"] = f"{ROOT}/.tools/{node}:{project.env['PATH']}"
    project.commit({"package.json": '{"scripts": {"one": "node --test --test-name-pattern nothing"}}'})

    proof = project.attempt(NODE.code("triple", 3), NODE.tests("triple", 3), says(verify=command)).proof

    assert (proof.verdict, proof.ran_no_tests) == (verdict, verdict == "unproven")
