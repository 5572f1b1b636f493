from functools import partial

import pytest

from tests.rig.ci_workflows import propose_in


@pytest.fixture
def propose(tmp_path):
    return partial(propose_in, tmp_path)
