import pytest

from tests.rig.laptop import Laptop


@pytest.fixture
def laptop(tmp_path, agent, zygote):
    made = Laptop(tmp_path, agent, zygote).init()
    yield made
    made.release()
