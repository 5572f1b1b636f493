import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from ralph_bot.sandbox.web import serving
from tests.rig.agent import Agent
from tests.rig.github import GitHub
from tests.rig.zygote import Zygote

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def zygote():
    # Not under pytest's own folder, whose name is too long for a socket's.
    with tempfile.TemporaryDirectory() as folder:
        started = Zygote(Path(folder))
        yield started
        started.close()


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path / "sandbox") as served:
        yield served


@pytest.fixture
def agent(tmp_path):
    return Agent(tmp_path / "agent")


@pytest.fixture
def github(site, agent, zygote):
    return GitHub(site, agent, zygote)
