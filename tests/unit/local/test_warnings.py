"""`ralph run` and `ralph status` show the verdicts and warnings that a pull request would."""

import json
import sys

from tests.rig.agent import says
from tests.rig.bench import writes
from tests.rig.laptop import prd
from tests.rig.projects import PYTHON


def test_the_terminal_and_the_json_agree(laptop, agent):
    laptop.commit({"prd.json": prd("Double", "Document"), "double.py": ""})
    verify = f"PYTHONPATH=. {sys.executable} -S tests/doubles.py"
    test = writes("tests/doubles.py", "import sys, double\nsys.exit(not hasattr(double, 'double'))\n")
    summary = "A sentence that goes on and on. " * 8
    report = says(outcome="done", verify=verify, summary=summary)
    agent.once("story", PYTHON.code("double", 2), test, report)
    agent.once("story", "echo Doubles > README.md", says(outcome="done", verify="grep -q Doubles README.md"))

    ran = laptop.ralph("run")

    assert (ran.code, agent.calls) == (0, ["story US-1", "story US-2", "review"])
    first, second = json.loads(laptop.ralph("status", "--json").output)["stories"]
    assert (first["proof"]["verdict"], first["proof"]["tests"]) == ("proven", ["tests/doubles.py"])
    assert (second["proof"]["verdict"], second["warnings"]) == ("not_needed", [])
    (warning,) = first["warnings"]
    for output in (ran.output, laptop.ralph("status").output):
        assert all(text in output for text in ("Proof: proven, with 1 warning.", warning, "Proof: not needed."))
    body = laptop.git("log", "-1", "--format=%b", first["commit"]).splitlines()
    assert len(body) > 4 and max(map(len, body)) <= 72
