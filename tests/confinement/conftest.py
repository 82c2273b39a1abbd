import sys
from dataclasses import replace

import pytest

from sidekicks_bridge.confinement.backends import ConfinementBackend, choose_backend
from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.runtimes.local import LocalRuntime
from tests.confinement.rig import PATH, OfflineRuntime


@pytest.fixture(scope="session")
async def bubblewrap():
    backend = await choose_backend(LocalRuntime({"PATH": PATH}, {}))
    if backend.name != "bubblewrap":
        pytest.skip("bubblewrap is not installed, or cannot run here")
    return backend


@pytest.fixture(params=["bubblewrap", "Landlock"])
def backend(request):
    """A number stands for Landlock as an older kernel has it."""
    if request.param == "bubblewrap":
        return request.getfixturevalue("bubblewrap")
    landlock = ConfinementBackend("Landlock", sys.executable)
    return landlock if request.param == "Landlock" else replace(landlock, max_abi=request.param)


@pytest.fixture
def new_base():
    """Makes the runtime to confine, from the bridge's variables."""
    return lambda offered: OfflineRuntime(offered, {})


@pytest.fixture
def confine(backend, new_base, tmp_path):
    """Makes a runtime that may write in `room`. Paths are relative to the test's folder."""
    (tmp_path / "room/tmp").mkdir(parents=True)

    def make(variables=None, offered=None, **paths):
        policy = Policy(**{kind: tuple(tmp_path / path for path in each) for kind, each in paths.items()})
        own = {"HOME": str(tmp_path / "room"), "TMPDIR": str(tmp_path / "room/tmp"), **(variables or {})}
        base = new_base({"PATH": PATH, **(offered or {})})
        return ConfinedRuntime(base, backend, policy | Policy(write=(tmp_path / "room",)), own)

    return make
