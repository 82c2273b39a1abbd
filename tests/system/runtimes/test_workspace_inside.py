"""The tests of files and worktrees again, through a shell: with GNU's tools under dash and bash, and with BusyBox."""

# ruff: noqa: F403
import os
import subprocess

import pytest

from sidekicks_bridge.config.location import AgentLocation
from sidekicks_bridge.runtimes.shell_runtime import ShellRuntime
from tests.system.runtimes.places import need
from tests.workspace.conftest import *
from tests.workspace.test_diff import *
from tests.workspace.test_exchange import *
from tests.workspace.test_git import *
from tests.workspace.test_removal import *
from tests.workspace.test_worktrees import *


@pytest.fixture(scope="module", params=["dash", "bash", "busybox"])
def tools(request, tmp_path_factory):
    """The PATH inside."""
    folder, shell = tmp_path_factory.mktemp("tools"), need(request.param, request.param)
    if request.param != "busybox":
        (folder / "sh").symlink_to(shell)
        return f"{folder}:{os.environ['PATH']}"
    subprocess.run([shell, "--install", "-s", folder], check=True)
    (folder / "git").symlink_to(need("git", "git"))
    return str(folder)


@pytest.fixture
def runtime_with(tools, cleanup):
    def make(variables):
        place = AgentLocation("container", "here", as_written=("/usr/bin/env", "-i", f"PATH={tools}"))
        runtime = ShellRuntime(place, {}, variables)
        cleanup.callback(runtime.close)
        return runtime

    return make


@pytest.mark.parametrize("data", [b"", b"-%s", bytes(range(256)), bytes(range(256)) * 100], ids=len)
def test_a_file_arrives_byte_for_byte(runtime_with, tmp_path, data):
    folder = runtime_with({}).open_real(tmp_path)
    folder.create("-new\n", data)
    assert (tmp_path / "-new\n").read_bytes() == folder.read("-new\n", 10**5)[1] == data
    with pytest.raises(FileExistsError):
        folder.create("-new\n", data)
