import os
import subprocess

import pytest

from sidekicks_bridge.runtimes.local import LocalRuntime
from sidekicks_bridge.workspace.worktrees import ensure_worktree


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
        return subprocess.run(
            ["git", *args], cwd=cwd, env=env, check=check, capture_output=True, text=True
        ).stdout.strip()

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
