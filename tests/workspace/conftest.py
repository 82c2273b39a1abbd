import os
import subprocess
import time

import pytest

from sidekicks_bridge.confinement.policy import Policy
from sidekicks_bridge.confinement.runtime import ConfinedRuntime
from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.workspace import room_folder
from sidekicks_bridge.workspace.info import describe_workspace
from sidekicks_bridge.workspace.worktrees import IdleRemovalPolicy, ensure_worktree


@pytest.fixture
def env(tmp_path):
    who = {f"GIT_{role}_{part}": "ana" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    return {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1", **who}


@pytest.fixture
def runtime_with():
    """Given the agent's variables."""
    return lambda variables: LocalRuntime({}, variables)


@pytest.fixture
def runtime(runtime_with, env):
    return runtime_with(env)


@pytest.fixture
def git(env):
    def run(cwd, *args, check=True):
        done = subprocess.run(["git", *args], cwd=cwd, env=env, check=check, capture_output=True)
        return done.stdout.decode(errors="replace").strip()

    return run


@pytest.fixture
def commit(git):
    def make(cwd, name, text="text\n"):
        (cwd / name).parent.mkdir(exist_ok=True)
        (cwd / name).write_text(text)
        git(cwd, "add", name)
        git(cwd, "commit", "-m", name)

    return make


@pytest.fixture
def repo(tmp_path, git, commit):
    top = tmp_path.resolve() / "the: répo"
    git(tmp_path, "init", "--template=", "-b", "main", str(top))
    commit(top, "app/a.txt", "one\n")
    return top


@pytest.fixture
async def tree(repo, runtime):
    """The worktree of the key `ab12`."""
    return await ensure_worktree(runtime, repo, "ab12", None)


class Room:
    """One room's view of one workspace."""

    def __init__(self, trusted, backend, state, name, workspace):
        self.trusted = self.runtime = trusted
        self.info = describe_workspace(trusted, workspace, state / "workspaces")
        self.folder = room_folder.RoomFolder(state / "rooms" / name)
        self.folder.make(trusted, "coder", self.info)
        self.checkout = self.folder.checkout(self.info)
        if backend:
            home, tmp = self.folder.home("coder"), self.folder.tmp("coder")
            policy = Policy(read=self.info.read_paths, write=(self.folder.files, self.checkout, home, tmp))
            self.runtime = ConfinedRuntime(trusted, backend, policy, {"HOME": str(home), "TMPDIR": str(tmp)})

    @property
    def args(self):
        return self.runtime, self.trusted, self.folder, self.info

    def workspace(self):
        return room_folder.room_workspace(*self.args)

    def worktree(self, key, setup=None, command=""):
        return room_folder.room_worktree(*self.args, key, setup, command)

    def clean_up(self):
        return room_folder.remove_finished(*self.args, IdleRemovalPolicy(time.time() + 60, lambda _: False))

    def is_empty(self):
        return room_folder.room_is_empty(*self.args)

    def remove_checkout(self):
        return room_folder.remove_checkout(*self.args, lambda: False)


@pytest.fixture
def backend():
    """What confines a room's runtime. Most tests go without, to be quick, and run confined among the system tests."""


@pytest.fixture
def room_of(tmp_path, repo, runtime, backend):
    return lambda name, workspace=repo: Room(runtime, backend, tmp_path / "state", name, workspace)


@pytest.fixture
def room(room_of):
    return room_of("dm")
