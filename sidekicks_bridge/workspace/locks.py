"""One task at a time for a worktree, and one change at a time to a checkout's worktrees."""

import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from weakref import WeakValueDictionary

import anyio

from sidekicks_bridge.runtimes.folder import Folder
from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import made_in_home
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.layout import WORKTREES

_locks: WeakValueDictionary[Path | str, anyio.Lock] = WeakValueDictionary()


def lock_for(what: Path | str) -> anyio.Lock:
    """A worktree goes by its key, since its path differs from one runtime to another."""
    return _locks.setdefault(what, anyio.Lock())


@asynccontextmanager
async def exclusive_git(runtime: Runtime, top: Path) -> AsyncIterator[Git]:
    """On this machine git inherits the lock, so that one which outlives a killed bridge is waited for by the next."""
    async with lock_for(top / ".git"):
        with await runtime.do(_worktrees, runtime, top) as folder:
            for descriptor in folder.descriptors:
                await _acquire(descriptor)
            try:
                yield Git(runtime, top, inherited=folder.descriptors)
            finally:
                for descriptor in folder.descriptors:
                    fcntl.flock(descriptor, fcntl.LOCK_UN)


def _worktrees(runtime: Runtime, top: Path) -> Folder:
    with made_in_home(runtime, top, WORKTREES) as folder:
        return folder.enter()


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
