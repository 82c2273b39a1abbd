import os
import sys
from pathlib import Path

import pytest

from sidekicks_bridge.agents.catalog import by_id
from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.homes.setup import prepare_home
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime


class Homes:
    """An operator's HOME, a room's, and a login folder."""

    def __init__(self, runtime, folder):
        self.runtime, self.folder = runtime, folder
        self.operator, self.room, self.login = folder / "operator", folder / "room", folder / "logins/coder"
        self.operator.mkdir()
        self.room.mkdir()

    def write(self, folder, files):
        """A path as the content makes a link."""
        for name, content in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                path.symlink_to(content)
            else:
                path.write_text(content)

    def prepare(self, agent_id=None, files=None, untrusted=(), **variables):
        self.write(self.operator, files or {})
        known = agent_id and by_id(agent_id)
        return prepare_home(self.runtime, known, self.operator, variables, self.room, self.login, untrusted)

    def text(self, name):
        return (self.room / name).read_text()

    def reachable(self, prepared=None):
        """All the bytes in the room's HOME, and in what it is granted."""
        tops = [self.room, *(prepared.policy.read if prepared else ())]
        paths = [path for top in tops for path in (top, *top.rglob("*"))]
        return b"\n".join(path.read_bytes() for path in paths if path.is_file() and not path.is_symlink())


@pytest.fixture(params=["local", "through a shell"])
def homes(request, tmp_path):
    if request.param != "local" and sys.platform != "linux":
        pytest.skip("The shell's tools are those of Linux")
    offered = {"PATH": os.defpath}
    place = AgentLocation("container", "here", as_written=("/usr/bin/env", "-i", f"PATH={os.defpath}"))
    runtime = LocalRuntime(offered, {}) if request.param == "local" else ShellRuntime(place, offered, {})
    yield Homes(runtime, tmp_path.resolve())
    runtime.close()
