from contextlib import aclosing

import pytest

from sidekicks_bridge.forges.clients import ForgeClients
from tests.support.forges.github import FakeGitHub
from tests.support.forges.gitlab import FakeGitLab


@pytest.fixture
async def github(tmp_path, cleanup):
    site = await FakeGitHub(tmp_path / "github").open()
    cleanup.push_async_callback(site.close)
    return site


@pytest.fixture
async def gitlab(tmp_path, cleanup):
    site = await FakeGitLab(tmp_path / "gitlab").open()
    cleanup.push_async_callback(site.close)
    return site


@pytest.fixture(params=["github", "gitlab"])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
async def clients():
    async with aclosing(ForgeClients()) as clients:
        yield clients
