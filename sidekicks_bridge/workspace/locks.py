"""Locks that allow one task at a time in a worktree, and one change at a time to a checkout's worktrees."""

import fcntl
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

import anyio

from sidekicks_bridge.runtimes.runtime import Runtime
from sidekicks_bridge.workspace.errors import WorkspaceError
from sidekicks_bridge.workspace.folders import made_in_home
from sidekicks_bridge.workspace.git import LONG_TIMEOUT, Git
from sidekicks_bridge.workspace.layout import WORKTREES

_locks: WeakValueDictionary[Path | str, anyio.Lock] = WeakValueDictionary()


def lock_for(what: Path | str) -> anyio.Lock:
    """Return the lock for a path, or for a worktree's key, since its path differs from one runtime to another."""
    return _locks.setdefault(what, anyio.Lock())


@asynccontextmanager
async def exclusive_git(runtime: Runtime, top: Path) -> AsyncIterator[Git]:
    """Lock a checkout, and yield the git to use in it.

    On this machine git inherits the lock, so that one which outlives a killed bridge is waited for by the next.
    """
    async with lock_for(top / ".git"):
        descriptors = await runtime.do(_open_lock_file, runtime, top)
        with ExitStack() as stack:
            for descriptor in descriptors:
                stack.callback(_release, descriptor)
                await _acquire(descriptor)
            async with Git(runtime, top, inherited=descriptors).in_one_shell() as git:
                yield git


def _open_lock_file(runtime: Runtime, top: Path) -> tuple[int, ...]:
    """Open a file to lock, if the checkout is on this machine.

    A folder would not do: from an inherited folder, a confined process can walk up and out of its mount namespace.
    """
    flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with made_in_home(runtime, top) as home, home.enter(WORKTREES, make=True):
        return tuple(os.open("lock", flags, 0o666, dir_fd=descriptor) for descriptor in home.descriptors)


def _release(fd: int) -> None:
    with suppress(OSError):
        fcntl.flock(fd, fcntl.LOCK_UN)
    os.close(fd)


async def _acquire(fd: int) -> None:
    with anyio.move_on_after(LONG_TIMEOUT):
        while True:
            try:
                return fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                await anyio.sleep(0.05)
            except OSError:
                return None  # Some network file systems have no locks.
    raise WorkspaceError("another process keeps the worktrees locked")
