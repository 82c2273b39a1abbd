import pytest

from tests.support.forges.gitea import running_gitea
from tests.system.deploy.tools import find


@pytest.fixture(scope="session")
async def gitea():
    async with running_gitea(find("gitea")) as server:
        yield server
