"""The proof and the findings' lines in a review that a person has asked for."""

import pytest

from tests.rig.agent import says

CODE = "".join(f"# {n}\n" for n in range(20)) + "def double(n):\n    return {}\n"
TEST = "from app import double\n\ndef test_double():\n    assert double({}) == {}\n"
GATES = {"test": {"cmd": "python -m pytest -q tests"}}


def review(bench, files, *lines, unmet=(), verify=None, **config):
    base = bench.commit({"app.py": CODE.format("n + 2"), "old.txt": CODE, ".gitignore": "__pycache__\n"})
    bench.commit(files, *lines)
    ticket = {"merge_base": base, "request": {"key": "comment-1"}}
    return bench.attempt(says(summary="Fine.", unmet=unmet, verify=verify), step="review", ticket=ticket, **config)


@pytest.mark.parametrize(
    ("example", "verify", "verdict"),
    [
        ((3, 6), "python -m pytest tests/test_app.py", "proven"),
        ((2, 4), None, "passes_either_way"),
        ((3, 7), None, "unproven"),
    ],
)
def test_the_pull_requests_tests_run_with_and_without_its_change(bench, example, verify, verdict):
    files = {"app.py": CODE.format("n * 2"), "tests/test_app.py": TEST.format(*example)}
    result = review(bench, files, verify=verify, quality_gates=GATES, proof="require")

    assert (result.failure, result.tree, result.proof.verdict) == (None, None, verdict)
    assert "tests/test_app.py" in result.proof.command
    assert [name.endswith("test_double") for name in result.proof.tests] == [True] * (verdict == "proven")


def test_a_change_to_the_documentation_needs_no_proof(bench):
    assert review(bench, {"README.md": "Hello\n"}).proof.verdict == "not_needed"


def test_a_finding_is_in_the_diff_only_on_a_line_that_github_shows(bench):
    places = [("./app.py", "22"), ("app.py", "19-22"), ("app.py", 18), ("new.txt", 1), ("gone.py", 1), (None, "none")]
    unmet = [{"title": "Wrong", "path": path, "line": line} for path, line in places]
    result = review(bench, {"app.py": CODE.format("n * 2")}, "git mv old.txt new.txt", unmet=unmet)

    assert [finding.is_in_diff for finding in result.verdict.unmet] == [True, True, False, False, False, False]
    assert (result.proof.verdict, result.proof.detail) == ("unproven", "It adds or changes no test file.")
