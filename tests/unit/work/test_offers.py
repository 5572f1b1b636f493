"""Which changes to protected files can be offered as a diff."""

import pytest

from ralph_bot.attempt.publish.offers import make_offer
from ralph_bot.config import Config
from ralph_bot.loop.model.result import OfferedFile
from tests.rig.bench import writes

WORKFLOW = ".github/workflows/ci.yml"


def test_the_gates_see_the_rest_of_the_change_without_the_offered_part(bench):
    bench.commit({WORKFLOW: "on: push\n", "ralph.json": "{}"})
    gates = {"same": f"! grep mine {WORKFLOW} && test -e ralph.json"}

    result = bench.attempt(f"echo mine >> {WORKFLOW}; rm ralph.json; touch a.txt", quality_gates=gates, setup="true")

    assert (result.failure, bench.changed(result)) == (None, ["a.txt"])
    assert [(file.path, file.text) for file in result.offered] == [(WORKFLOW, "on: push\nmine\n"), ("ralph.json", "")]


@pytest.mark.parametrize(
    "edit", [r"printf 'a\0b' > $F", r"printf '\377' > $F", "seq 9000 > $F", "ln -sf /etc/passwd $F", "touch $F$'\\n'x"]
)
def test_what_a_comment_cannot_show_in_full_is_refused(bench, edit):
    bench.commit({WORKFLOW: "on: push\n"})
    result = bench.attempt(f"F={WORKFLOW}; touch a.txt; {edit}")
    assert (result.failure.fault, result.offered, bench.changed(result)) == ("protected", [], ["a.txt"])


def test_a_repair_that_is_only_offered_has_failed(bench):
    bench.commit({WORKFLOW: "on: push\n"})
    result = bench.attempt(writes(WORKFLOW, "on: pull_request\n"), step="repair")
    assert (result.failure.fault, [file.path for file in result.offered]) == ("protected", [WORKFLOW])


@pytest.mark.parametrize(
    ("path", "mode"),
    [
        ("code.py", "100644"),
        (WORKFLOW, "120000"),
        (".github/workflows/../../.git/config", "100644"),
        (".github", "100644"),
    ],
)
def test_steer_offers_nothing_that_a_forged_result_asks_for(bench, path, mode):
    start = bench.commit({WORKFLOW: "on: push\n"})
    objects = bench.context().workspace.objects
    assert make_offer(objects, start, [OfferedFile(path=WORKFLOW, mode="100644", text="a")], Config())
    assert make_offer(objects, start, [OfferedFile(path=path, mode=mode, text="a")], Config()) is None
