import os

import pytest

from tests.interop.install import CLIENTS
from tests.interop.model import scripted_model

CHOSEN = os.environ.get("INTEROP_AGENTS", "").split()


def pytest_configure(config):
    config.addinivalue_line("markers", "agents(*names): the only agents that the test is for")


def pytest_generate_tests(metafunc):
    """`agent_name` is each agent that `python -m tests.interop` was asked for."""
    if "agent_name" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("agents")
        names = [name for name in CHOSEN if name not in CLIENTS and (not only or name in only.args)]
        metafunc.parametrize("agent_name", names)


@pytest.fixture
def js_sdk():
    if "js-sdk" not in CHOSEN:
        pytest.skip("js-sdk was not chosen")


@pytest.fixture
async def model():
    async with scripted_model() as running:
        yield running
