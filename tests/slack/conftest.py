"""The adapter on its own, against the fake."""

import pytest

from tests.support.adapter_host import AdapterHost


@pytest.fixture
def no_status(shared_slack):
    """The shared workspace refuses the status line."""
    shared_slack.fake.fail("assistant.threads.setStatus", "not_allowed_token_type", 100)
    yield
    shared_slack.fake.faults.clear()


@pytest.fixture
def host(slack, tmp_path):
    return AdapterHost(slack, tmp_path)


@pytest.fixture
async def adapter(host):
    async with host.running() as running:
        yield running
