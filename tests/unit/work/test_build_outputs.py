"""A proof's verdict does not depend on what an earlier build left behind, or on the names of its files."""

import pytest

from tests.rig.agent import says
from tests.rig.bench import writes

BUG, FIX = "n + 2\n", "n * 2\n"
FIXES = writes("calc", FIX)


@pytest.fixture
def project(bench):
    test = "grep -F '*' \"$1\"\n"
    bench.commit({"calc": BUG, "tests/test.sh": test, ".gitignore": "dist/\ngenerated/\n.ruff_cache/\n"})
    return bench


def build(path):
    return f"mkdir -p $(dirname {path}); cp calc {path}"


def verifies(path):
    return says(verify=f"bash tests/test.sh {path}")


@pytest.mark.parametrize("path", ["generated/cache.js", "generated/lru-cache/index.js"])
def test_a_build_with_cache_in_its_path_is_made_again_for_each_tree(project, path):
    result = project.attempt(FIXES, verifies(path), quality_gates={"build": build(path)})
    assert (result.failure, result.proof.verdict) == (None, "proven")


def test_a_tools_cache_is_no_reason_to_build_again(project):
    result = project.attempt(FIXES, says(verify="false"), quality_gates={"lint": build(".ruff_cache/1")})
    assert result.failure.fault == "unproven"
    assert not [phase for phase in project.phases if "for what it builds" in phase]


def test_an_ignored_file_with_cache_in_its_name_is_named_when_a_gate_misses_it(project):
    project.commit({".gitignore": "cache.conf\n__pycache__/\n"})
    agent = (FIXES, writes("cache.conf", "x"), writes("__pycache__/a.pyc", "x"))
    result = project.attempt(*agent, quality_gates={"test": "test -e cache.conf"})
    assert result.failure.detail.splitlines()[0].endswith("hold credentials: cache.conf")


@pytest.mark.parametrize("stale", [BUG, FIX])
@pytest.mark.parametrize("builder", ["gate", "the command"])
def test_a_build_from_before_the_attempt_is_not_taken_for_either_trees(project, stale, builder):
    project.sh(writes("dist/calc", stale))
    if_missing = "mkdir -p dist; cp -n calc dist/calc || true"
    if builder == "gate":
        result = project.attempt(FIXES, verifies("dist/calc"), quality_gates={"build": if_missing})
    else:
        result = project.attempt(FIXES, says(verify=f"{if_missing}; bash tests/test.sh dist/calc"))
    assert (result.failure, result.proof.verdict) == (None, "proven")


def test_an_older_build_that_nothing_makes_again_stays_available(project):
    project.sh(writes("dist/tool", "# Made by hand"))
    result = project.attempt(FIXES, says(verify=". dist/tool && bash tests/test.sh calc"))
    assert (result.failure, result.proof.verdict) == (None, "proven")
    assert (project.path / "dist/tool").read_text() == "# Made by hand"
