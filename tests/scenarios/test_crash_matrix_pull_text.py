"""A request changes a pull request's title, template and labels, whichever of those writes fails."""

import random

import pytest

from tests.released.test_format_2 import FIXTURES
from tests.rig.agent import says
from tests.rig.stored import restore
from tests.scenarios.test_crash_matrix import COMMIT, FAULTS, IS_WHOLE, Saboteur

CASES = [(fault, write) for write in (1, 2, 3) for fault in FAULTS]


class OnThePull(Saboteur):
    """Counts only the writes that follow the agent's answer: a label added, one removed, and the text."""

    def before(self, exchange):
        is_edit = exchange.method == "PATCH" and exchange.path.endswith("/pulls/2") and "title" in exchange.body
        return super().before(exchange) if is_edit or "/issues/2/labels" in exchange.path else None


@pytest.mark.parametrize(("fault", "write"), CASES if IS_WHOLE else random.Random(COMMIT).sample(CASES, 1))
@pytest.mark.comments("reply", "answer")
def test_every_fault_ends_in_the_same_place(github, agent, fault, write):
    issue = restore(github, FIXTURES / "ready")
    pull, github.delivers_events = issue.pull_request, False
    github.configure('allowed_labels = ["bug", "ui", "absent", "ralph:ready"]')
    github.repo.labels.update(["bug", "ui", "ralph:ready"])
    pull.raw.labels = ["ui", "mine"]
    pull.edit(title="My title", body=f"Mine.\n\n{pull.body}")
    github.delivers_events, saboteur = True, OnThePull(github, fault, write)
    answer = {"title": "Add two files", "template": "Deploy it first.", "labels": ["BUG", "absent", "ralph:ready"]}
    agent.always("feedback", says(outcome="done", summary="Done.", pull_request=answer))

    pull.comment("/ralph Change the title, label it as a bug, and say in the description when to deploy.")
    github.run_until_idle(sweeps=8, may_fail=True)

    assert saboteur.struck and (issue.status, agent.calls) == ("ready", ["feedback"])
    assert (pull.raw.title, pull.raw.labels) == ("Add two files", ["mine", "bug"])
    assert pull.body.startswith("Mine.") and pull.body.count("Deploy it first.") == pull.body.count("Closes #1") == 1
    assert "It is now: My title" in agent.prompts[0] and '["bug", "ui", "absent"]' in agent.prompts[0]
