import pytest

from tests.support.matrix import MatrixTeam


@pytest.fixture
async def encrypted(synapse, cleanup):
    """A team whose rooms are encrypted."""
    team = MatrixTeam(synapse)
    cleanup.push_async_callback(team.close)
    return await team.open(encrypted=True)
