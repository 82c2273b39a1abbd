"""A file is posted once, wherever the bridge is stopped or killed."""

import signal

import pytest

from tests.support.bridge import script
from tests.support.faults import faults_for
from tests.support.matrix import MatrixTeam
from tests.support.waiting import until


@pytest.fixture
async def encrypted(synapse, cleanup):
    team = MatrixTeam(synapse)
    cleanup.push_async_callback(team.close)
    return await team.open(encrypted=True)


@pytest.fixture(params=["matrix", "encrypted", "slack"])
def team(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("step", "fault", "how"),
    [("upload", "hang", signal.SIGTERM), ("share", "hang", signal.SIGKILL), ("share", "mute", signal.SIGKILL)],
)
async def test_a_file_is_posted_once(team, new_bridge, cleanup, step, fault, how):
    faults = await faults_for(team, cleanup)
    bridge = await new_bridge(team).start()
    faults.fail(step, fault)
    thread = await team.say("@coder " + script(["shell", 'echo once > "$OUTBOX/a.txt"'], ["say", "Here."]))
    await until(lambda: not faults.pending())
    await bridge.restart(how)
    await team.ask("@coder more", "echo: more", thread)
    await team.ask("@coder last", "echo: last", thread)
    assert await team.uploads(thread) == [("a.txt", b"once\n")]
    assert all(team.texts(thread))
