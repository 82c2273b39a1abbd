import os

import pytest

from tests.interop.model import scripted_model


@pytest.fixture(params=os.environ.get("INTEROP_AGENTS", "").split())
def agent_name(request):
    """Each agent that `python -m tests.interop` was asked for."""
    return request.param


@pytest.fixture
async def model():
    async with scripted_model() as running:
        yield running
