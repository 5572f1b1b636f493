"""Each recipe of the manual, run as it is printed, with the real tools."""

import re
import sys
from pathlib import Path

import pytest

from tests.rig import ROOT
from tests.rig.agent import says
from tests.rig.bench import writes

BATCH = """$(sed -n '/^## Your batch/,/^Earlier/p' "$PROMPT" | grep -o '^src/[a-z0-9]*.py' | sort -u)"""


@pytest.fixture
def run_recipe(laptop):
    laptop.env |= {"PATH": f"{Path(sys.executable).parent}:{laptop.env['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}

    def run(heading, files, code=0):
        text = re.search(rf"## {heading}\n\n```markdown\n(.*?)```", (ROOT / "docs/goals.md").read_text(), re.S)[1]
        laptop.commit(files | {"PRD.md": text})
        return laptop.expect(code, "run")

    return run


def test_a_migration(run_recipe, laptop, agent):
    agent.always("story", f"for f in {BATCH}; do [ $f = src/m2.py ] || sed -i s/old_log/log/ $f; done")

    output = run_recipe("A migration", {f"src/m{number}.py": "old_log(1)\n" for number in range(9)}, code=1)

    assert "goal: start 9, now 1, target 0; stopped short" in output and "Left to do: `src/m2.py`." in output
    assert laptop.git("grep", "-l", "old_log", "src") == "src/m2.py"
    assert laptop.status()["goal"] | {"remaining": ""} == {
        "done_when": None,
        "remaining": "",
        "measure": None,
        "start": 9,
        "now": 1,
        "target": 0,
        "met": False,
        "proposed": False,
        "set_aside": ["src/m2.py"],
    }
    agent.always("story", "sed -i s/old_log/log/ src/m2.py")
    assert "now 0, target 0; met" in laptop.expect(0, "run")


def test_type_errors(run_recipe, agent):
    agent.always("story", f"sed -i 's/():/() -> int:/' {BATCH}")
    output = run_recipe("Type errors", {"src/a.py": "def one():\n    return 1\ndef two():\n    return 2\n"})
    assert "start 2, now 0, target 0; met" in output and "src/a.py:3: error" in agent.prompts[0]


def test_coverage(run_recipe, agent):
    test = "from src.a import one, two\ndef test_{0}():\n    assert {0}()\n"
    agent.always("story", writes("test_two.py", test.format("two")))
    files = {"src/a.py": "def one():\n    return 1\ndef two():\n    return 2\n", "test_one.py": test.format("one")}
    assert "start 75, now 100, target at least 90; met" in run_recipe("Coverage", files)


def test_speed(run_recipe, laptop, agent):
    """The benchmark counts comparisons, so that no result depends on a clock."""
    bench = (
        "from lists import unique\nsteps = []\nclass Counted(int):\n    __hash__ = int.__hash__\n"
        "    def __eq__(self, other):\n        steps.append(1)\n        return int(self) == int(other)\n"
        "unique([Counted(n // 2) for n in range(20)])\nprint(len(steps))\n"
    )
    slow = "def unique(items):\n    return [x for n, x in enumerate(items) if x not in items[:n]]\n"
    agent.once("story", "sed -i 's/items\\[:n\\]/items[:n] * 2/' lists.py", says(outcome="done", summary="Doubled it."))
    agent.once("story", writes("lists.py", "def unique(items):\n    return list(dict.fromkeys(items))\n"))

    output = run_recipe("Speed", {"bench.py": bench, "lists.py": slow})

    assert "start 190, now 10, target 2x lower (95); met" in output and "* 2" not in laptop.git("log", "-p", "lists.py")
    assert "Doubled it. (No gain: Ralph measured 280, against 190 without the change.)" in agent.prompts[1]
