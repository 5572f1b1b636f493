import gc
import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import is_hypothesis_test, settings

from ralph_bot.fake_github.web import serving
from tests.rig import fake_downloads, fake_manifest, fake_settings
from tests.rig.agent import Agent
from tests.rig.bench import Bench
from tests.rig.github import GitHub
from tests.rig.laptop import Laptop
from tests.rig.paid_agent import PaidAgent
from tests.rig.zygote import Zygote

pytest.register_assert_rewrite("tests.rig.stored")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# The tests start thousands of short processes, which would otherwise each compile the same modules.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# Importing and collecting make a million objects that stay, so searching them for garbage is wasted.
gc.set_threshold(50_000)
SLOW_FIXTURES = {"zygote", "site", "bench", "propose"}


def pytest_collection_finish():
    gc.freeze()


def pytest_collection_modifyitems(items):
    """Mark as slow every test that starts `ralph`, serves the fake GitHub, works in a repository or generates cases."""
    for item in items:
        if SLOW_FIXTURES.intersection(item.fixturenames) or is_hypothesis_test(getattr(item, "obj", None)):
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fail a test if Ralph posted a comment that it neither read with `hear()` nor named in its `comments` mark."""
    yield
    if github := getattr(item, "funcargs", {}).get("github"):
        marks = item.iter_markers("comments")
        unexpected = github.unexpected_comments([kind for mark in marks for kind in mark.args])
        assert not unexpected, f"Ralph posted comments that the test did not expect: {unexpected}"


@pytest.fixture(scope="session")
def zygote():
    # Not under pytest's own folder, whose name is too long for a socket's.
    with tempfile.TemporaryDirectory() as folder:
        started = Zygote(Path(folder))
        yield started
        started.close()


@pytest.fixture
def site(tmp_path):
    with serving(
        tmp_path / "sandbox", fake_manifest.blueprint, fake_downloads.blueprint, fake_settings.route
    ) as served:
        yield served


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path / "agent")


@pytest.fixture
def github(site, agent, zygote):
    return GitHub(site, agent, zygote)


@pytest.fixture
def without_review(github):
    """Skip the final review, for tests that are not about it."""
    github.runner.env["RALPH_REVIEW"] = "false"


@pytest.fixture
def polling(github):
    """Let `steer` poll for checks as it does by default, for tests in which no sweep may be needed."""
    del github.runner.env["RALPH_CHECKS_POLL"]


@pytest.fixture
def paid(github, agent, tmp_path):
    """Make the scripted agent cost money."""
    made = PaidAgent(tmp_path / "paid", agent)
    del github.runner.env["RALPH_AGENT_COMMAND"]
    github.runner.env |= made.env
    return made


@pytest.fixture
def laptop(tmp_path, agent, zygote):
    made = Laptop(tmp_path, agent, zygote).init()
    yield made
    made.release()


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
