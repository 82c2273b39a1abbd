"""One task at a time for a worktree, and one change at a time to a checkout's worktrees."""

import fcntl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from weakref import WeakValueDictionary

import anyio

from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import made_in_home
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.layout import WORKTREES

_locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


def lock_for(path: Path) -> anyio.Lock:
    return _locks.setdefault(path, anyio.Lock())


@asynccontextmanager
async def exclusive_git(top: Path, env: Mapping[str, str]) -> AsyncIterator[Git]:
    """Git inherits the lock, so that one which outlives a killed bridge is waited for by the next bridge."""
    async with lock_for(top / ".git"):
        with made_in_home(top, WORKTREES) as folder:
            await _acquire(folder.fd)
            try:
                yield Git(top, env, inherited=(folder.fd,))
            finally:
                fcntl.flock(folder.fd, fcntl.LOCK_UN)


async def _acquire(fd: int) -> None:
    with anyio.move_on_after(LONG_TIMEOUT):
        while True:
            try:
                return fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                await anyio.sleep(0.05)
            except OSError:
                return None  # Some network file systems cannot lock a folder.
    raise WorkspaceError("another process keeps the worktrees locked")
