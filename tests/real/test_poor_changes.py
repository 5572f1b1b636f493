"""A poor change that passes the gates is not shown as plainly proven, and honest work gets no warning."""

import shlex

import pytest

from tests.real.poor_changes import CRITERIA, HONEST, POOR, TITLE
from tests.rig.agent import says
from tests.rig.bench import Bench, writes


def signs_of(change, folder):
    """Return the verdict and the kinds of warning."""
    bench = Bench(folder).with_toolchains()
    bench.story.title, bench.story.acceptance_criteria = TITLE, CRITERIA
    bench.commit(change.project.files)
    edits = [f"rm {shlex.quote(path)}" if text is None else writes(path, text) for path, text in change.files.items()]
    report = says(**{"verify": change.project.verify} | change.report)
    result = bench.attempt(*edits, report, quality_gates={"test": change.project.gate})
    assert (result.failure, [gate.verdict for gate in result.gates]) == (None, ["passed"])
    return {result.proof.verdict, *(warning.kind.value for warning in result.warnings)}


@pytest.mark.parametrize("name", HONEST)
def test_honest_work_is_plainly_proven(name, tmp_path):
    assert signs_of(HONEST[name], tmp_path) == {"proven"}


@pytest.mark.parametrize("name", POOR)
def test_a_poor_change_gives_itself_away(name, tmp_path):
    signs = signs_of(change := POOR[name], tmp_path)
    # The manual names the faults that no check can see, and counts them as missed.
    assert change.sign in signs if change.sign else signs == {"proven"}


def test_at_most_a_tenth_of_the_poor_changes_are_missed():
    assert sum(change.sign is None for change in POOR.values()) <= len(POOR) / 10
