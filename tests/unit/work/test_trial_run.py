"""How each run of `setup` or a gate on untouched code is classified."""

import pytest

from ralph_bot.attempt.execution.executor import Role
from ralph_bot.attempt.trial_run import TrialEnd, try_gates, try_setup


def endings(bench, files, **config):
    ctx = (bench.commit(files), bench.context(**config))[1]
    ctx.workspace.begin(bench.start)
    results = [try_setup(ctx, Role.TRUSTED_SETUP)] if ctx.config.setup else []
    results += try_gates(ctx, ctx.config.quality_gates)
    return {tried.gate: tried.ending for tried in results}


@pytest.mark.parametrize(
    ("gate", "ending"),
    [
        ("test -e installed", TrialEnd.PASSED),
        ("false", TrialEnd.FAILED),
        ("echo '1 failed, 2 passed'; exit 127", TrialEnd.FAILED),
        ("python3 -m unittest discover -s tests", TrialEnd.FAILED),
        ("no-such-linter", TrialEnd.MISSING_PROGRAM),
        ("make lint", TrialEnd.MISSING_PROGRAM),
        ("python -m no_such_linter", TrialEnd.MISSING_PROGRAM),
        ({"cmd": "true", "working_dir": "absent"}, TrialEnd.MISSING_PROGRAM),
        ({"cmd": "sleep 600", "timeout": 0.1}, TrialEnd.TIMED_OUT),
    ],
)
def test_a_gate_that_cannot_run_is_told_from_one_that_fails(bench, gate, ending):
    found = endings(
        bench, {"Makefile": "lint:\n\tno-such-linter\n"}, setup="touch installed", quality_gates={"g": gate}
    )

    assert found == {None: TrialEnd.PASSED, "g": ending}


def test_only_what_setup_made_is_left(bench):
    gate = "touch new ignored; echo more >> app.py; echo more >> installed"

    endings(bench, {"app.py": "", ".gitignore": "ignored\n"}, setup="touch installed", quality_gates={"g": gate})

    assert bench.sh("git status --porcelain --ignored; cat installed") == "?? installed"


@pytest.mark.parametrize(
    ("gate", "ending"),
    [("python3 app.py", TrialEnd.WITHHELD_VARIABLE), ("! grep '== None' app.py", TrialEnd.FAILED)],
)
def test_a_gate_that_only_quotes_a_withheld_variables_name_merely_fails(bench, gate, ending):
    bench.env["SERVICE_URL"] = "https://service.example"
    files = {"app.py": "import os\nassert os.environ['SERVICE_URL'] == None\n"}

    assert endings(bench, files, quality_gates={"g": gate}) == {"g": ending}
