"""`ralph init` runs its draft, the agent and the agent's draft in bubblewrap."""

import json
import shlex
import tomllib

import pytest

from tests.rig.checkout import Checkout
from tests.rig.ci_workflows import CI, job, workflow

CONFIG = ".ralph/config.toml"


@pytest.fixture
def checkout(tmp_path, zygote, other_host):
    scripts = {
        "setup.sh": "touch ready",
        "test.sh": "test -f ready && test ! -e ~/private",
        "lint.sh": f"curl --fail --silent --show-error {other_host.url}/rules",
    }
    ci = workflow(a=job(*(f"sh {name}" for name in scripts)))
    checkout = Checkout(tmp_path / "project", zygote, {CI: ci, **scripts})
    checkout.install("bwrap", "bash", "sh", "touch", "curl", "cat")
    checkout.commit()
    (tmp_path / "private").write_text("Mine.")
    return checkout


def correct(checkout, answer, **env):
    checkout.write({"agent.sh": f"test -e ~/private || echo {shlex.quote(json.dumps(answer))}"})
    checkout.commit()
    return checkout.init("--correct", "--agent-command", "sh agent.sh", **env).words


def test_a_gate_that_needs_a_blocked_host_stops_blocking_and_nothing_is_allowed_for_it(checkout, other_host):
    said = checkout.init("--measure").words

    config = tomllib.loads(checkout.files[CONFIG])
    assert config["quality_gates"] == {
        "test": {"cmd": "sh test.sh", "timeout": 300},
        "lint": {"cmd": "sh lint.sh", "blocking": False},
    }
    assert (config["confine"], config.get("allowed_hosts"), other_host.requests) == (True, None, [])
    assert "which confinement blocks" in said


def test_the_agents_draft_runs_confined(checkout):
    setup = "sh setup.sh && test ! -e ~/private && touch more"
    answer = {"setup": setup, "gates": {"test": "sh test.sh", "lint": "sh -n more"}}

    said = correct(checkout, answer)

    assert tomllib.loads(checkout.files[CONFIG])["setup"] == setup
    assert "These gates pass: test, lint." in said and "Read the agent's `setup`" in said


def test_the_agent_cannot_get_a_variable_by_naming_it(checkout):
    answer = {"gates": {"test": "sh test.sh", "lint": "sh -n lint.sh $DATABASE_URL"}}

    said = correct(checkout, answer, DATABASE_URL="private")

    assert "would get DATABASE_URL from your shell" in said and "DATABASE_URL" not in checkout.files[CONFIG]
