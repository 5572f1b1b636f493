import shutil

import pytest

from tests.rig.model import scripted_model
from tests.rig.servers import OTHER_HOST, web_server


@pytest.fixture(autouse=True)
def _bubblewrap():
    assert shutil.which("bwrap"), "bubblewrap is missing: run `make tools`."


@pytest.fixture
def model():
    with scripted_model() as served:
        yield served


@pytest.fixture
def local_server():
    with web_server() as server:
        yield server


@pytest.fixture
def other_host():
    with web_server(OTHER_HOST) as server:
        yield server


@pytest.fixture
def confined(bench):
    """Make a confined attempt, and return its result."""

    def attempt(*agent, **config):
        return bench.attempt(*agent, **{"confine": True, "proof": "off", **config})

    return attempt
