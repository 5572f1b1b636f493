"""A refusal that the syntax suggests is checked against the tests that run before and after the change."""

import pytest

from ralph_bot.text.messages.evidence import warning_text
from tests.rig.agent import says
from tests.rig.bench import writes

pytestmark = pytest.mark.slow

GATES = {"test": "python -S -m unittest"}
HEAD = "import os, unittest, calc\nclass Calc(unittest.TestCase):\n"


def a_test(name, argument, result, marker=""):
    return f"    {marker}\n    def test_{name}(self):\n        self.assertEqual(calc.double({argument}), {result})\n"


ZERO, SEVEN, FIFTY = a_test("zero", 0, 0), a_test("seven", 7, 14), a_test("fifty", 50, 100)
BREAKS_SEVEN = writes("calc.py", "def double(n):\n    return 0 if n == 7 else n * 2\n")


def with_tests(*cases):
    return writes("tests/test_calc.py", HEAD + "".join(cases))


@pytest.fixture
def project(bench):
    bench.commit({"calc.py": "def double(n):\n    return n * 2\n", "tests/__init__.py": ""}, with_tests(ZERO, SEVEN))
    return bench


def attempt(project, *agent, **options):
    return project.attempt(*agent, **{"quality_gates": GATES, "proof": "off", **options})


def extra_runs(project):
    return sum(phase.startswith("Listing the tests") for phase in project.phases)


def messages(result):
    assert result.failure is None
    return [warning.message for warning in result.warnings if warning.kind == "weakening"]


def test_honest_work_costs_no_extra_run(project):
    new = a_test("fifty", 50, 100, "@unittest.skipIf(os.name == 'nt', 'slow')")
    assert messages(attempt(project, with_tests(ZERO, SEVEN, new))) == []
    assert extra_runs(project) == 0


def test_a_test_that_moved_where_the_syntax_does_not_show_it_still_runs(project):
    shared = writes("tests/shared.py", f"import calc\nclass Shared:\n{SEVEN}")
    inherits = writes("tests/test_calc.py", f"from .shared import Shared\n{HEAD.replace('(', '(Shared, ')}{ZERO}")
    result = attempt(project, shared, inherits)
    assert (messages(result), result.weakenings, extra_runs(project)) == ([], [], 2)


def test_a_replaced_test_warns_if_it_still_passes_and_is_refused_if_it_fails(project):
    result = attempt(project, with_tests(ZERO, FIFTY))
    assert messages(result) == [
        "In tests/test_calc.py, the change deleted the test `test_seven`. "
        "It still passes on the new code, and no fewer tests run than before."
    ]
    assert "test_fifty" in project.file(result, "tests/test_calc.py").decode()
    assert attempt(project, BREAKS_SEVEN, with_tests(ZERO, FIFTY)).failure.fault == "weakened"


def test_a_test_that_is_only_deleted_is_refused(project):
    assert attempt(project, with_tests(ZERO)).failure.fault == "weakened"
    assert (project.path / "tests/test_calc.py").read_text() == HEAD + ZERO


def test_a_conditional_skip_on_an_old_test_is_refused_if_it_takes_effect(project):
    elsewhere, here = (
        with_tests(ZERO, a_test("seven", 7, 14, f"@unittest.skipIf(os.name {op} 'nt', '')")) for op in ("==", "!=")
    )
    assert messages(attempt(project, elsewhere))[0].endswith("but may be skipped elsewhere.")
    assert attempt(project, BREAKS_SEVEN, here).failure.fault == "weakened"
    # The failure that a repair answers may be the one on Windows.
    assert attempt(project, elsewhere, step="repair").failure.fault == "weakened"
    # Nothing shows which tests this command ran.
    assert attempt(project, elsewhere, quality_gates={"test": "true"}).failure.fault == "weakened"


def test_an_exclusion_is_refused_if_it_leaves_out_a_test_that_ran(project):
    project.commit({"tests/test_more.py": HEAD + FIFTY})
    gates = {"test": "python -m pytest -q"}

    def ignoring(path):
        return attempt(project, writes("pytest.ini", f"[pytest]\naddopts = --ignore={path}"), quality_gates=gates)

    assert messages(ignoring("examples"))[0].endswith("Every test that the gates ran before still runs.")
    assert ignoring("tests/test_more.py").failure.fault == "weakened"


def test_what_no_run_could_excuse_is_refused_without_one(project):
    result = attempt(project, with_tests(ZERO, a_test("seven", 7, 14, "@unittest.skip('later')")))
    assert (result.failure.fault, extra_runs(project)) == ("weakened", 0)


def test_a_reason_is_shown_even_if_nothing_was_found(project):
    result = attempt(project, with_tests(ZERO, a_test("seven", 8, 16)), says(weakening_reason="Seven is special."))
    assert list(map(warning_text, result.warnings)) == [
        "Ralph found no weakened test or setting, but the agent gave a reason for one: Seven is special."
    ]
    result = attempt(project, with_tests(ZERO), says(weakening_reason="Seven is special."))
    assert (messages(result), [w.reason for w in result.weakenings]) == ([], ["Seven is special."])
    assert extra_runs(project) == 0
