"""The adapter on its own, against the fake."""

import pytest

from tests.support.adapter_host import AdapterHost


@pytest.fixture
def host(slack, tmp_path):
    return AdapterHost(slack, tmp_path)


@pytest.fixture
async def adapter(host):
    async with host.running() as running:
        yield running
