import os

import pytest

from tests.interop.install import CLIENTS
from tests.interop.model import scripted_model

CHOSEN = os.environ.get("INTEROP_AGENTS", "").split()


@pytest.fixture(params=[name for name in CHOSEN if name not in CLIENTS])
def agent_name(request):
    """Each agent that `python -m tests.interop` was asked for."""
    return request.param


@pytest.fixture
def js_sdk():
    if "js-sdk" not in CHOSEN:
        pytest.skip("js-sdk was not chosen")


@pytest.fixture
async def model():
    async with scripted_model() as running:
        yield running
