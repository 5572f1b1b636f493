"""What a person sees of the proof's runs."""

from tests.rig.agent import says
from tests.rig.bench import writes


def test_the_stack_trace_of_a_run_that_is_meant_to_fail_is_kept_but_not_shown(bench):
    bench.commit({"app.py": "VALUE = 1\n"})
    test = "import app\nassert app.VALUE == 2\nprint('It holds.')\n"
    report = says(outcome="done", verify="python -B test_app.py")

    result = bench.attempt(writes("app.py", "VALUE = 2\n"), writes("test_app.py", test), report)

    assert "AssertionError" in result.proof.before and "It holds." in bench.lines
    assert any("without the change" in phase for phase in bench.phases)
    assert not any("Traceback" in line or "AssertionError" in line for line in bench.lines)
